"""A run's life, once for all hosts: start, resume, answer, adopt a changed graph, cancel, end.

Whatever is refused is refused before anything is stored, so the run is then as it was.
"""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import getpass
import secrets
import time
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import Vault, markers
from rolegraph._checks.by_name import read_by_name
from rolegraph._engine.answers import apply_settlements, calls_by_request, check_answers
from rolegraph._engine.world import DEFAULT_TIMEOUT
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input, accept_value, require_secrets, restore_secrets
from rolegraph._hosts.changed_graphs import is_same_input, move_to
from rolegraph._hosts.host import Home, Host, Options, Resumption, Turn
from rolegraph._hosts.readiness import has_changed, require_tools
from rolegraph._journal import Journal, Lease, StoredRun, Superseded
from rolegraph._journal.claims import claim_key
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.history import ENDED
from rolegraph._state.recall import Listed, listed
from rolegraph._state.records import AnswerRecord, GraphRecord, Record, StartRecord, VisitId
from rolegraph.errors import RunBusy, RunError

_NONE = Options()

# By event loop and journal. A lock lasts only while a run holds it or waits for it.
_starting = weakref.WeakValueDictionary[tuple[int, int], asyncio.Lock]()


def new_run_id() -> str:
    return f"{dt.datetime.now(dt.UTC):%y%m%d}-{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Lifecycle:
    """The runs of one graph in one journal, on one host."""

    graph: Graph
    journal: Journal
    host: Host
    vaults: dict[str, Vault] = field(default_factory=dict)  # Of runs with secrets that may go on.

    async def start(self, given: Any, run: str | None, options: Options = _NONE) -> Frame:
        """Start a run or, if its id is known with this input, go on with that one."""
        graph, run = self.graph, new_run_id() if run is None else run
        if not isinstance(run, str) or not run.isprintable() or not 0 < len(run) <= 200:
            raise RunError(f"A run's id must be text of 1 to 200 printable characters: {run!r}.")
        require_tools(graph)
        await self.host.prepare(options)
        vault = self._vault(run)
        accepted = await vault.gently(lambda: accept_input(graph, given, vault))
        frame = Frame.new(run, graph.name, graph.spec.first, accepted, options.tenant)
        frame.files = graph.all_files()
        if turn := options.turn:
            frame.thread, frame.kept, frame.recalled = (
                turn.thread,
                turn.kept or {},
                turn.recalled or {},
            )
        self.host.vet_secrets(vault, "The input")
        async with self.host.hold(run, may_start=True) as lease:
            if await self._record_start(lease, frame, turn):
                return await self._go_on(lease, Resumption(frame, vault), options)
            start = await self.journal.start_of(run)
            is_same = is_same_input(graph, start.input, frame.input, vault)
            if not is_same or start.thread != frame.thread:
                what = "with another input" if start.thread == frame.thread else "in another thread"
                raise RunError(f"Run {run} exists already, {what}. Use a new id.")
            return await self._go_on(lease, await self.check(run, {}, options, vault), options)

    async def resume(self, run: str, answers: Mapping[str, Any], options: Options = _NONE) -> Frame:
        require_tools(self.graph)
        async with self.host.hold(run, may_start=False) as lease:
            if options.frame and not lease.token:  # The app has outlasted a journal in memory.
                thread = options.frame.thread
                await self._record_start(lease, options.frame, Turn(thread) if thread else None)
            return await self._go_on(lease, await self.check(run, answers, options), options)

    def _vault(self, run: str) -> Vault:
        return self.vaults.get(run) or Vault(run)

    async def _record_start(self, lease: Lease, frame: Frame, turn: Turn | None) -> bool:
        """False: the run is not new.

        Runs take turns at this, which costs nothing, since they share one connection. In a burst,
        those that have begun then go on ahead, and not all in step with the last to come.
        """
        home = self.host.home
        record = StartRecord(
            **self._described(frame, 0),
            ref="start",
            input=frame.input,
            first=self.graph.spec.first,
            embedded=home.embedded,
            temporal=home.temporal,
            tenant=frame.tenant,
            **(vars(turn) if turn else {}),
        )
        key = id(asyncio.get_running_loop()), id(self.journal)
        async with _starting.setdefault(key, asyncio.Lock()):
            return await lease.start(record, is_supervised=home.temporal is not None)

    def _described(self, frame: Frame, visit: int) -> dict[str, Any]:
        graph = self.graph
        return {
            "visit": VisitId(visit),
            "name": graph.name,
            "graph": graph.reference,
            "files": frame.files,
            "tools": graph.tool_files,
            "models": graph.models.names(),
        }

    async def _go_on(self, lease: Lease, resumption: Resumption, options: Options) -> Frame:
        frame, vault = resumption.frame, resumption.vault
        try:
            if resumption.can_move or resumption.is_news:
                frame = await self.host.go_on(lease, resumption, options)
            return frame
        finally:
            if vault.size and (frame.status is None or frame.all_waits()):
                self.vaults[frame.id] = vault
            else:
                self.vaults.pop(frame.id, None)

    async def check(
        self, run: str, given: Mapping[str, Any], options: Options, vault: Vault | None = None
    ) -> Resumption:
        """Work out how a run goes on with these answers, or raise `RunError`. Nothing is stored."""
        if not isinstance(given, Mapping):
            raise RunError("Answers are a mapping of each request's id to its answer.")
        graph, vault, stored = self.graph, vault or self._vault(run), await self.journal.load(run)
        is_home = self._require_right(run, stored, options)
        # In an app, a reply to an earlier pause is simply no answer to this one.
        _refuse_repeats(
            stored,
            [w.id for w in options.frame.all_waits() if w.id in given] if options.frame else given,
        )
        frame = _furthest(stored.frame, options.frame)
        was = "running" if stored.row.status == "interrupted" else stored.row.status
        if was in ENDED and not given:
            return Resumption(frame, vault, was)
        if frame.status is None and stored.cancel_asked:
            await mark_cancelled(self.journal, frame)
        known = {id: record.answer for id, record in stored.answers.items()}
        apply_settlements(frame, known, goes_on=is_home)
        records = self._adopt_graph(frame, stored, vault, allowed=options.allow_changed)
        if records:
            await self._recall_newly_named(frame, stored.start)
        if is_home and frame.status in (None, "escalated"):
            await self.host.prepare(options)
            if not stored.start.embedded:  # An app has no way to give them again.
                again = _give_to_subagents(graph, frame, vault, options.secrets or {})
                await vault.gently(lambda: restore_secrets(graph, frame.input, vault, again))
                require_secrets(graph, frame.input, vault)
            vault.expect(frame.secrets)
        answers = check_answers(graph, frame, given, vault)
        self.host.vet_secrets(vault, "An answer")
        records += _answer_records(frame, answers, options.by)
        calls = {id: call for id, call in calls_by_request(frame).items() if call.in_doubt}
        settled = {claim_key(calls[id]): answers[id] for id in answers if id in calls}
        apply_settlements(frame, answers, goes_on=is_home)
        return Resumption(frame, vault, was, known | answers, answers, settled, records)

    async def _recall_newly_named(self, frame: Frame, start: StartRecord) -> None:
        """A changed graph may look up calls that the old one did not remember."""
        if tools := [it for it in read_by_name(self.graph).tools if it not in frame.made]:
            history = await self.journal.history(frame.id)
            frame.made |= {tool: history.calls_of(tool) for tool in tools}
            if frame.thread is not None:
                runs = [it for it in await self.journal.runs_of(start.thread_key) if it != frame.id]
                frame.recalled |= await recall(self.journal, runs, tools)

    def _require_right(self, run: str, stored: StoredRun, options: Options) -> bool:
        """Refuse a run that is not this agent's to go on with. False: it may only be settled."""
        home, name = self.host.home, stored.graph.name
        home.require_server_of(run, stored.start)
        is_home = stored.start.embedded == home.embedded
        if not is_home and stored.row.status not in ENDED:
            raise RunError(
                f"Run {run} is embedded in a LangGraph app. Go on with it through that app."
            )
        if name != self.graph.name and not (options.allow_changed or options.frame):
            raise RunError(f"Run {run} belongs to the agent '{name}', not '{self.graph.name}'.")
        return is_home

    def _adopt_graph(
        self, frame: Frame, stored: StoredRun, vault: Vault, *, allowed: bool
    ) -> list[Record]:
        """Move a frame to this graph, if it is of another. Give the record that says so."""
        if has_changed(self.graph, frame, allowed=allowed):
            frame.files = self.graph.all_files()
            move_to(self.graph, frame, vault)
        is_recorded = stored.graph.files == frame.files
        return [] if is_recorded else [GraphRecord(**self._described(frame, frame.visit))]


async def recall(journal: Journal, runs: list[str], tools: list[str]) -> dict[str, list[Listed]]:
    """Read some tools' calls from earlier runs: from their records, if they kept none."""
    found: dict[str, list[Listed]] = {tool: [] for tool in tools}
    for run in runs:
        made = (await journal.load(run)).frame.made
        if lacking := [tool for tool in tools if tool not in made]:
            history = await journal.history(run)
            made = made | {tool: history.calls_of(tool) for tool in lacking}
        for tool in tools:
            found[tool] += listed(made[tool].values())
    return found


def _give_to_subagents(
    graph: Graph, frame: Frame, vault: Vault, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Take the secrets that only sub-agents have as inputs, and give back the rest."""
    rest = dict(given)
    for call in frame.calls.values() if given else ():
        if (child := call.child) and (its := graph.children.get(call.tool)):
            left = _give_to_subagents(its, child, vault, given)
            for name in (name for name in given if not markers(frame.input.get(name))):
                if name in its.spec.input and markers(child.input.get(name)):
                    with contextlib.suppress(Fault):  # It has to be the very same to count.
                        accept_value(name, its.spec.input[name], given[name], vault)
                elif name in left:
                    continue
                rest.pop(name, None)
    return rest


def _furthest(stored: Frame, apps: Frame | None) -> Frame:
    """An app's checkpoint lags after a crash. It leads if the journal is one process's memory."""
    if apps and not stored.status and (apps.visit, apps.pauses) > (stored.visit, stored.pauses):
        return apps
    return stored


def _refuse_repeats(stored: StoredRun, given: Collection[str]) -> None:
    for id, first in stored.answers.items():
        if id in given:
            when = dt.datetime.fromtimestamp(first.at, dt.UTC).isoformat(" ", "seconds")
            what = "" if first.kind == "question" else f" ({first.answer['type']})"
            raise RunError(
                f"Request {id} was answered already{what}, by {first.by} at {when}. "
                "To see the run or go on with it, resume it without that answer."
            )


def who_answers(by: str | None) -> str | None:
    """Unless someone is named, it is this process's user."""
    with contextlib.suppress(OSError, KeyError):
        return getpass.getuser() if by is None else by
    return None


def _answer_records(frame: Frame, answers: dict[str, Any], by: str | None) -> list[Record]:
    kinds = {wait.id: wait.kind for wait in frame.all_waits()}
    return [
        AnswerRecord(
            visit=VisitId(frame.visit),
            ref=f"answer:{id}",
            id=id,
            kind=kinds[id],
            answer=answer,
            by=who_answers(by),
            pause=frame.pauses,
        )
        for id, answer in answers.items()
    ]


async def cancel(
    journal: Journal,
    run: str,
    home: Home,
    seize: Callable[[str], contextlib.AbstractAsyncContextManager[Lease]],
) -> Frame:
    """End a run as cancelled. That takes no graph.

    `seize` raises `RunBusy` while the run has a live owner, who hears of the cancel from the
    journal, and first finishes the writes in flight.
    """
    stored = await journal.load(run)
    home.require_server_of(run, stored.start)
    if stored.row.status in ENDED:
        return stored.frame
    await journal.ask_cancel(run)
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while time.monotonic() < deadline:
        with contextlib.suppress(RunBusy, Superseded):
            async with seize(run) as lease:
                stored = await journal.load(run)
                if stored.row.status not in ENDED:
                    await end_as_cancelled(journal, lease, stored.frame)
                return stored.frame
        await asyncio.sleep(0.05)
    raise RunError(f"Run {run} was asked to cancel, and is still writing.")


async def end_as_cancelled(journal: Journal, lease: Lease, frame: Frame) -> None:
    await lease.flush()
    await mark_cancelled(journal, frame)
    await lease.save(frame, is_last=True)


async def mark_cancelled(journal: Journal, frame: Frame) -> None:
    """End a frame as cancelled.

    It knows nothing of a visit in which its owner died, so it learns from the records what was
    spent, and which writes were left without an outcome.
    """
    frame.status, frame.reason, frame.waits = "cancelled", "cancelled", []
    history = await journal.history(frame.id)
    history.name_the_last_visit(frame.at)
    for tool, made in frame.made.items():
        made |= {
            id: it
            for id, it in history.calls_of(tool).items()
            if it.order[0] >= frame.visit and id not in made
        }
    usage, recorded = frame.usage, history.recorded_usage()
    for unit in ("visits", "tool_calls", "model_calls", "tokens", "cost", "seconds"):
        setattr(usage, unit, max(getattr(usage, unit), getattr(recorded, unit)))
    for node, spent in recorded.by_node.items():
        known = usage.by_node.get(node, spent)
        usage.by_node = usage.by_node | {node: {k: max(n, known[k]) for k, n in spent.items()}}
    for id, last in {call.record.call: call for call in history.attempts.values()}.items():
        if last.visit.top >= frame.visit and (last.failure == "unfinished" or last.outcome.unsure):
            it = last.record
            fresh = CallState(id, it.tool, it.args, "", it.effect, frame.lap, frame.round)
            calls = next((f for f in frame.family() if id in f.calls), frame).calls
            if (call := calls.get(id, fresh)).attempts < it.attempt:
                seen: dict[str, Any] = {"attempts": it.attempt, "key": it.key, "step": it.step}
                calls[id] = replace(call, status="in_doubt", tenant=frame.tenant, **seen)
