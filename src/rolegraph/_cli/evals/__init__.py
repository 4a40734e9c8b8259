"""`rolegraph eval`: run graphs on cases with real models and tools, and compare them."""
