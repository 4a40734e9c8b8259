"""What is stored of a run, as types: its frame, its records, and the history that they tell."""
