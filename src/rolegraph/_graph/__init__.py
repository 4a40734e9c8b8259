"""A graph file, read and loaded: its source, its spec, its plans and its tools."""
