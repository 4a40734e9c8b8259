"""Read YAML, JSON or a dict into plain data that remembers where each part was written."""

from rolegraph._graph.source.files import locate, read_file, read_text
from rolegraph._graph.source.positions import Source, Trail

__all__ = ["Source", "Trail", "locate", "read_file", "read_text"]
