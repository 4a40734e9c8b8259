"""Scenario tests: files beside a graph that say what happens to it, and what must come of that."""
