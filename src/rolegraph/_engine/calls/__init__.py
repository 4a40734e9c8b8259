"""Carry out a plan: which calls are new, which need a person, and what each step comes to."""
