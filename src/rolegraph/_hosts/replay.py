"""Take a graph through a recorded run, and find the first place where it would go otherwise."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from rolegraph._base.codec import show, show_call
from rolegraph._base.durations import moment
from rolegraph._base.secrets import Vault, alike
from rolegraph._engine.answers import apply_answers, apply_settlements
from rolegraph._engine.context import Context
from rolegraph._engine.world import Attempt
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._hosts.langgraph.driver import Driver
from rolegraph._hosts.pinned_graphs import released_graph
from rolegraph._hosts.readiness import require_tools
from rolegraph._hosts.session import Session
from rolegraph._runtime.replay import ReplayWorld, Unrecorded
from rolegraph._state.frame import Frame
from rolegraph._state.history import RunHistory
from rolegraph._state.records import (
    REREADS,
    AnswerRecord,
    BackoffRecord,
    CallRecord,
    EndRecord,
    GraphRecord,
    NodeRecord,
    PauseRecord,
)
from rolegraph._state.run_keys import id_of


@dataclass(frozen=True)
class Difference:
    """Where a replay parts from its run: what was `recorded` at a node, and what it would do."""

    kind: Literal["decision", "call", "output"]
    node: str
    recorded: str
    replayed: str


@dataclass(frozen=True)
class Replay:
    """What `Agent.replay` found for the run `id`.

    `difference` is None if the graph would do just what the run did. Otherwise it is the first
    difference, with its `kind` (`decision`, `call` or `output`), the `node` where it arose, and in
    words what was `recorded` and what was `replayed`.
    """

    id: str
    difference: Difference | None  # The first, or None where the run would go as it went.


@dataclass(frozen=True)
class _Turn:
    """A decision: an edge that was taken, or the approvals that a visit asked for."""

    node: str
    what: str
    top: int = field(compare=False)  # The top graph's visit.
    place: tuple[int, str, str, int] = field(compare=False)  # It is there once in a run.


class Replayer:
    def __init__(self, graph: Graph) -> None:
        require_tools(graph)
        self._graph, self._driver = graph, Driver()
        self._versions = [graph]  # Then, once a run has not matched, that with the library of 0.1.

    async def _graph_for(self, history: RunHistory) -> Graph:
        """A run of Rolegraph 0.1 meets the shipped graphs that it had, if nothing else differs."""
        files = history.of(GraphRecord)[-1].files
        if len(self._versions) == 1 and files != self._graph.all_files():
            self._versions.append(await released_graph(self._graph) or self._graph)
        return next((it for it in self._versions if it.all_files() == files), self._graph)

    async def replay(self, history: RunHistory) -> Replay:
        graph, run, vault = await self._graph_for(history), history.row.id, Vault(history.row.id)
        given = _input(graph, run, history.start.input)
        frame = history.start.frame(run, graph.spec.first, given)
        run = id_of(run)
        world, missing = ReplayWorld(history, vault), None
        try:
            context = Context(graph, frame, world, vault, self._driver.drive_subagent)
            session = _Replaying(context, history.of(AnswerRecord))
            await self._play(graph, session, history.start.embedded)
        except Unrecorded as unrecorded:
            missing = _wanted(*unrecorded.args)
        end = min(_break(history), _race(history))
        replayed = RunHistory(history.row, [history.start, *world.noted])
        for old, new in itertools.zip_longest(*_comparable(history, replayed, end)):
            if old != new and (new or not missing):
                was, would = (turn.what if turn else "nothing more" for turn in (old, new))
                node = (new or old).node
                return Replay(run, Difference("decision", node, _at(old, node) + was, would))
        if missing and frame.visit < end:
            return Replay(run, Difference("call", frame.at, "no such call", missing))
        return Replay(run, _leftover(history, world, frame) if end == math.inf else None)

    async def _play(self, graph: Graph, session: _Replaying, is_embedded: bool) -> None:
        frame = session.frame
        while True:
            if not (frame.status or frame.waits):
                await self._driver.drive(session)
            if not (answers := session.due(even_early=True)):
                return
            # An app has gone on from the ending that it was given, so that stands.
            apply_settlements(frame, answers, goes_on=not (is_embedded and frame.status))
            apply_answers(graph, frame, answers)


def _input(graph: Graph, run: str, recorded: dict[str, Any]) -> dict[str, Any]:
    """Give the recorded input, then the defaults of inputs that the graph has gained since."""
    gained = ((n, spec) for n, spec in graph.spec.input.items() if n not in recorded)
    vault = Vault(run)
    return recorded | {n: accept_value(n, s, s.default, vault) for n, s in gained if not s.required}


class _Replaying(Session):
    """Each answer comes where it came in the run, since that can change the run's way."""

    def __init__(self, context: Context, answers: list[AnswerRecord]) -> None:
        super().__init__(context)
        self._answers = {answer.key: answer for answer in answers}

    async def visit(self) -> None:
        await super().visit()
        if self._answers and not (self.frame.status or self.frame.waits):
            apply_settlements(self.frame, self.due())  # Of a run that was interrupted here.

    def due(self, *, even_early: bool = False) -> dict[str, AnswerRecord]:
        """Take the next batch. In a changed graph, its request may come at another place."""
        frame = self.frame
        given = [self._answers[it.key] for it in frame.all_waits() if it.key in self._answers]
        first = min(map(_place, given), default=None)
        if first is None or (first > (frame.visit, frame.pauses) and not even_early):
            return {}
        return {a.key: self._answers.pop(a.key) for a in given if _place(a) == first}


def _place(answer: AnswerRecord) -> tuple[int, int]:
    return answer.visit.number, answer.pause


def _at(turn: _Turn | None, node: str) -> str:
    return f"at {turn.node}, " if turn and turn.node != node else ""


def _wanted(what: Attempt | str) -> str:
    if isinstance(what, str):
        return what
    if what.prompt:
        return f"a prompt to the model '{what.prompt.model}' that the run never sent"
    again = f", attempt {what.number}" if what.number > 1 else ""
    return show_call(what.call.tool, what.call.args) + again


def _turns(history: RunHistory) -> Iterator[_Turn]:
    """List a run's decisions: in each visit those of its sub-agents, its requests, its edge."""
    seen = Counter[tuple[int, str, str]]()
    for visit in sorted(history.visits, key=lambda visit: (visit.top, not visit.within)):
        asked = (r for r in visit.requests.values() if r.kind in ("approval", "confirmation"))
        calls = sorted((show_call(r.tool or "", r.args or {}), r.kind) for r in asked)
        turns = [(call, f"ask {kind} of {call}") for call, kind in calls]
        for call, words in turns + ([("", visit.decision.words)] if visit.decision else []):
            seen[where := (visit.top, visit.name, call)] += 1
            yield _Turn(visit.name, words, visit.top, (*where, seen[where]))


def _break(history: RunHistory) -> float:
    """Give the visit in which a run broke off, or infinity if it came to an end or to a pause."""
    last = next(r for r in reversed(history.records) if not isinstance(r, EndRecord))
    is_at_rest = history.row.stored_status in ("done", "escalated", "waiting")
    dues = {moment(record.due) for record in history.of(BackoffRecord)}
    is_backing_off = any(it.wait.due in dues and not it.end for it in history.slept)
    if (is_at_rest or isinstance(last, PauseRecord)) and not is_backing_off:
        return math.inf
    return history.path[-1].top if history.path else 0


def _race(history: RunHistory) -> float:
    """Give the first visit in which a budget ran out among sub-agents, as timing decided."""
    nodes = history.of(NodeRecord)
    agents = {(r.visit.number, r.visit.scope.rpartition("@")[0]) for r in nodes if r.visit.scope}
    callers = Counter((top, scope.rpartition("/")[0]) for top, scope in agents)
    spent = {r.visit.number for r in nodes if any(f.kind == "budget" for f in r.failures)}
    return min((top for (top, _), n in callers.items() if n > 1 and top in spent), default=math.inf)


def _comparable(history: RunHistory, replayed: RunHistory, end: float) -> list[list[_Turn]]:
    """Give the turns of both. In a visit that was cut short, only those that both came to count.

    That is where the run broke off, and where a recheck was made anew after an interruption,
    since the new one may have stopped a sub-agent that the old one had let begin.
    """
    rechecks = Counter(
        (r.visit.number, r.id) for r in history.of(CallRecord) if r.purpose in REREADS
    )
    cut = {top for (top, _), times in rechecks.items() if times > 1}
    then, now = list(_turns(history)), list(_turns(replayed))
    shared = {turn.place for turn in then if turn.top <= end} & {turn.place for turn in now}
    return [
        [turn for turn in turns if turn.place in shared or (turn.top < end and turn.top not in cut)]
        for turns in (then, now)
    ]


def _leftover(history: RunHistory, world: ReplayWorld, frame: Frame) -> Difference | None:
    """With every decision the same, look for a write that is no longer made, or another ending."""
    nodes = {visit.top: visit.node for visit in history.path}
    for call in history.of(CallRecord):
        if call.effect != "read" and call.id not in world.used:
            made = show_call(call.tool, call.args)
            return Difference("call", nodes[call.visit.number] or frame.at, made, "no such call")
    ends = history.of(EndRecord)
    if not ends or frame.status is None:
        return None
    old = ends[-1].frame
    if (old.status, old.reason) != (frame.status, frame.reason):
        was, would = f"{old.status}: {old.reason}", f"{frame.status}: {frame.reason}"
        return Difference("decision", frame.at, was, would)
    if not alike(old.output, frame.output):
        return Difference("output", frame.at, show(old.output, 1000), show(frame.output, 1000))
    return None
