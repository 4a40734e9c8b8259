"""What a run does, given the answers of a `World`. Nothing here does I/O of its own."""
