"""Rolegraph's speed, beside LangGraph, pydantic-graph and bare asyncio. See docs/measurements/speed.md.

A *side* is one way to do a piece of work, in one of the `on_…` modules. A *probe* runs a side in a
process of its own, checks its result and gives figures. A *measure* makes a table of them.
"""
