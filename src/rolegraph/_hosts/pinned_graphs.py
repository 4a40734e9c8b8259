"""Load a version of a graph that the journal or the library has kept, with today's Python."""

from __future__ import annotations

from pathlib import Path

from rolegraph._base.concurrency import in_thread
from rolegraph._base.diagnostics import Fault
from rolegraph._checks import checked_graph
from rolegraph._graph.bundles import unbundle
from rolegraph._graph.graph import Graph, Making
from rolegraph._graph.released_library import ReleasedReader, may_differ_from_release
from rolegraph._hosts.readiness import require_tools
from rolegraph._journal import Journal
from rolegraph._state.records import version_of
from rolegraph.errors import GraphError, RunError

WAYS_OUT = "Put back what it needs, resume the run with --allow-changed, or cancel it."


async def pinned_graph(today: Graph, journal: Journal, version: str) -> Graph:
    text = await journal.files_of(version)
    released = await released_graph(today) if text is None else None
    if released and version_of(released.name, released.all_files()) == version:
        return released
    return await in_thread(lambda: load_pinned(text, today.name, today.folder, today.making))


async def released_graph(today: Graph) -> Graph | None:
    """Load a graph with the library of Rolegraph 0.1. None: it is the same, or does not load so."""
    if not may_differ_from_release(today):
        return None
    making = today.making
    top = today.source.path or making.reader.files[None]
    try:
        graph = await in_thread(
            lambda: checked_graph(top, making.tools, making.model, ReleasedReader())
        )
        require_tools(graph)
    except GraphError:
        return None
    return None if graph.all_files() == today.all_files() else graph


def load_pinned(text: str | None, name: str, folder: Path | None, today: Making) -> Graph:
    """Raise `RunError`, with the cause, if the version was not kept or no longer loads."""
    if text is None:
        raise RunError(
            "The run's graph has changed, and the Rolegraph that started it kept no copy. "
            + WAYS_OUT
        )
    try:
        top, reader, digests = unbundle(text, folder, today.reader)
        graph = checked_graph(top, today.tools, today.model, reader)
        require_tools(graph)
    except Fault as fault:
        raise misfit(fault.message) from None
    except GraphError as error:
        raise misfit(causes_of(error)) from None
    graph.stored_as = name, digests
    return graph


def causes_of(error: GraphError) -> str:
    return " ".join([it.message for it in error.problems if it.severity == "error"][:3])


def misfit(cause: str) -> RunError:
    return RunError(f"The run's own version of the graph no longer loads: {cause} {WAYS_OUT}")
