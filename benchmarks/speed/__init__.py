"""Rolegraph's speed, beside LangGraph, pydantic-graph and bare asyncio.

docs/measurements/speed.md has the method and the results.

A *side* is one way to do a piece of work, in one of the `on_…` modules. A *probe* runs a side in a
process of its own, checks its result and gives figures. A *measure* makes a table of them.
"""
