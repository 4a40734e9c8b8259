"""Say what a deploy of a graph would mean for each unfinished run. Nothing is changed."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from rolegraph._graph.graph import Graph
from rolegraph._hosts.pinned_graphs import WAYS_OUT, pinned_graph
from rolegraph._hosts.readiness import lacking_for
from rolegraph._journal import Journal, Listing
from rolegraph._state.frame import Frame
from rolegraph._state.records import version_of
from rolegraph._state.run_keys import id_of, tenant_of
from rolegraph.errors import RunError, RunNotFound

_UNFINISHED = ("queued", "running", "interrupted", "waiting", "stuck")


@dataclass(frozen=True)
class Move:
    id: str
    tenant: str | None
    status: str
    is_current: bool  # It has this graph already.
    can_move: bool  # Under `allow_changed`.
    can_stay: bool  # Its own version loads with today's Python.
    why: list[str]  # It cannot do either.

    @property
    def worded(self) -> str:
        if self.is_current:
            return "has this graph"
        move = "could move to this graph" if self.can_move else "cannot move to this graph"
        stay = "can go on with its own" if self.can_stay else "cannot go on with its own"
        return " ".join([f"{move}, and {stay}.", *self.why])


async def moves_to(graph: Graph, journal: Journal) -> list[Move]:
    own = version_of(graph.name, graph.all_files())
    misfits: dict[str | None, str] = {own: ""}
    moves = []
    async for row in journal.rows(Listing(graph.name, _UNFINISHED)):
        if row.version not in misfits:
            try:
                await pinned_graph(graph, journal, row.version or "")
                misfits[row.version] = ""
            except RunError as error:
                misfits[row.version] = str(error).removesuffix(WAYS_OUT).strip()
        with contextlib.suppress(RunNotFound):
            is_current, misfit = row.version == own, misfits[row.version]
            lacking = [] if is_current else _lacking(graph, (await journal.load(row.id)).frame)
            why = [f"This one lacks {', '.join(lacking)}."] * bool(lacking) + [misfit] * bool(
                misfit
            )
            who = id_of(row.id), tenant_of(row.id), row.status
            moves.append(Move(*who, is_current, not lacking, not misfit, why))
    return moves


def _lacking(graph: Graph, frame: Frame) -> list[str]:
    new = (name for name, it in graph.spec.input.items() if it.required and name not in frame.input)
    return lacking_for(graph, frame) + [f"a default for the new input '{name}'" for name in new]
