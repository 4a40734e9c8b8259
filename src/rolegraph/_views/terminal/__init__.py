"""Runs and plans in a terminal: live, or told afterwards."""
