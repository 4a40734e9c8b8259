"""Take a graph through a recorded run, and find the first place where it would go otherwise."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rolegraph._base.codec import decode, digest, encode, show, show_call
from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import apply_settlements
from rolegraph._engine.context import Context
from rolegraph._engine.world import Attempt
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._hosts.langgraph.driver import Driver, drive_subagent
from rolegraph._hosts.readiness import require_tools
from rolegraph._hosts.session import Session
from rolegraph._journal import Journal, Record
from rolegraph._runtime.replay import ReplayWorld, Unrecorded
from rolegraph._state.frame import Frame


@dataclass(frozen=True)
class Difference:
    kind: Literal["decision", "call", "output"]
    node: str
    recorded: str
    replayed: str


@dataclass(frozen=True)
class Replay:
    id: str
    difference: Difference | None  # The first, or None where the run would go as it went.


@dataclass(frozen=True)
class _Turn:
    """A decision: an edge that was taken, or the approvals that a visit asked for."""

    node: str
    what: str


class Replayer:
    def __init__(self, graph: Graph, journal: Journal) -> None:
        require_tools(graph)
        self._graph, self._journal = graph, journal
        self._driver = Driver(graph, None)

    async def replay(self, run: str) -> Replay:
        journal = self._journal
        start = await journal.db.do(journal.start_of, run)
        info = await journal.db.do(journal.find, run)
        records = await journal.db.do(journal.read, run)
        frame = Frame.new(run, info.agent, self._graph.spec.first, self._input(run, start["input"]))
        world = ReplayWorld(run, records)
        missing = None
        try:
            await self._play(Session(Context(self._graph, frame, world, drive_subagent)))
        except Unrecorded as unrecorded:
            missing = _wanted(*unrecorded.args)
        is_whole = info.status in (
            "done",
            "escalated",
            "waiting",
        )  # Else the record just breaks off.
        then, now = list(_turns(records)), list(_turns(world.noted))
        for old, new in itertools.zip_longest(then, now):
            if old != new and (new or not missing) and (old or is_whole):
                was, would = (turn.what if turn else "nothing more" for turn in (old, new))
                node = (new or old).node
                return Replay(run, Difference("decision", node, _at(old, node) + was, would))
        if missing and (is_whole or len(now) < len(then)):
            return Replay(run, Difference("call", frame.at, "no such call", missing))
        return Replay(run, _leftover(records, world, frame) if is_whole else None)

    def _input(self, run: str, recorded: dict[str, Any]) -> dict[str, Any]:
        """Give the recorded input, then the defaults of inputs that the graph has gained since."""
        gained = ((n, spec) for n, spec in self._graph.spec.input.items() if n not in recorded)
        vault = Vault(run)
        return recorded | {
            n: accept_value(n, s, s.default, vault) for n, s in gained if not s.required
        }

    async def _play(self, session: Session) -> None:
        frame = session.frame
        while frame.status is None:
            await self._driver.drive(session)
            ids = [request.id for request in frame.requests() if request.kind == "unknown_outcome"]
            settled = await session.context.world.answers(ids)
            if not settled:
                return
            apply_settlements(frame, settled)


def _at(turn: _Turn | None, node: str) -> str:
    return f"at {turn.node}, " if turn and turn.node != node else ""


def _wanted(what: Attempt | str) -> str:
    if isinstance(what, str):
        return what
    if what.prompt:
        return f"a prompt to the model '{what.prompt.model}' that the run never sent"
    again = f", attempt {what.number}" if what.number > 1 else ""
    return show_call(what.call.tool, what.call.args) + again


def _turns(records: list[Record]) -> Iterator[_Turn]:
    """List a run's decisions. A visit that was made twice, around a crash, counts once."""
    edges: dict[tuple[int, str], _Turn] = {}  # Sub-agents run side by side, so they are sorted.
    asked: dict[tuple[int, str], dict[str, _Turn]] = {}
    for record in records:
        body = decode(encode(record.body)) if record.kind == "pause" else record.body
        if record.kind == "decision":
            what = " ".join(filter(None, (body["kind"], body["reason"], body["to"])))
            node = "/".join(filter(None, (body.get("within"), body["node"])))
            edges[record.visit, body.get("scope", "~")] = _Turn(node, what)
        for request in body["requests"] if record.kind == "pause" else ():
            if request["kind"] == "approval":
                what = f"ask approval of {show_call(request['tool'], request['args'])}"
                asked.setdefault((record.visit, "~"), {})[request["id"]] = _Turn(body["node"], what)
    for visit in sorted({*edges, *asked}):
        yield from sorted(asked.get(visit, {}).values(), key=lambda turn: turn.what)
        if visit in edges:
            yield edges[visit]


def _leftover(records: list[Record], world: ReplayWorld, frame: Frame) -> Difference | None:
    """With every decision the same, look for a write that is no longer made, or another ending."""
    nodes = {
        record.visit: record.body["node"]
        for record in records
        if record.kind == "node" and "scope" not in record.body
    }
    for record in records:
        body = record.body
        if (
            record.kind == "call"
            and body["effect"] != "read"
            and (body["call"], body["attempt"]) not in world.used
        ):
            made = show_call(body["tool"], body["args"])
            return Difference("call", nodes.get(record.visit, frame.at), made, "no such call")
    ends = [record.body["frame"] for record in records if record.kind == "end"]
    if not ends or frame.status is None:
        return None
    old = ends[-1]
    if (old["status"], old["reason"]) != (frame.status, frame.reason):
        was, would = f"{old['status']}: {old['reason']}", f"{frame.status}: {frame.reason}"
        return Difference("decision", frame.at, was, would)
    if digest(old["output"]) != digest(frame.output):
        return Difference("output", frame.at, show(old["output"], 1000), show(frame.output, 1000))
    return None
