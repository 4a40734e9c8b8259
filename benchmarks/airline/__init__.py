"""Replay a model's recorded calls under tau-bench's airline policy, written as rules."""
