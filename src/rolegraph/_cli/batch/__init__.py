"""`rolegraph run --each`: one run for each line of a file."""
