"""The user's Python: tools, node functions, and the files that hold them."""
