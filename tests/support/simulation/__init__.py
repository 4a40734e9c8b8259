"""Run generated graphs under pauses, kills, cancels and lost replies, and judge what they did.

All follows from a seed. docs/project/development.md says how to run it, and how a feature joins it.
"""
