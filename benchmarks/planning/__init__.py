"""Planning ahead against ReAct: latency, model calls and tokens.

See docs/measurements/planning-speed.md.
"""
