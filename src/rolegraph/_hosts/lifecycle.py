"""A run's life, once for all hosts: start or submit it, resume it, and pin or change its graph.

Whatever is refused is refused before anything is stored, so the run is then as it was.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import Vault, markers
from rolegraph._checks.by_name import read_by_name
from rolegraph._engine.answers import apply_settlements, calls_by_request, check_answers
from rolegraph._graph.bundles import bundle_of
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input, accept_value, require_secrets, restore_secrets
from rolegraph._graph.released_library import may_differ_from_release
from rolegraph._hosts.answering import Answering, refuse_repeats
from rolegraph._hosts.cancelling import mark_cancelled
from rolegraph._hosts.changed_graphs import is_same_input, move_to
from rolegraph._hosts.host import Host, Options, Resumption, Turn
from rolegraph._hosts.pinned_graphs import pinned_graph, released_graph
from rolegraph._hosts.readiness import (
    has_changed,
    has_context,
    lacking_for,
    require_as_begun,
    require_tools,
)
from rolegraph._journal import Journal, Lease, StoredRun
from rolegraph._journal.claims import claim_key
from rolegraph._state.frame import Frame
from rolegraph._state.history import ENDED
from rolegraph._state.recall import Listed, listed
from rolegraph._state.records import (
    AnswerRecord,
    GraphRecord,
    Record,
    StartRecord,
    VisitId,
    version_of,
)
from rolegraph._state.run_keys import checked_labels, require_name, require_tenant, run_key
from rolegraph.errors import RunError

_NONE = Options()
_RELEASED = "0.1"  # Among the versions, today's graph with that release's library.


def new_run_id() -> str:
    return f"{dt.datetime.now(dt.UTC):%y%m%d}-{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Lifecycle:
    """The runs of one graph in one journal, on one host."""

    graph: Graph
    journal: Journal
    host: Host
    vaults: dict[str, Vault] = field(default_factory=dict)  # Of runs with secrets that may go on.
    pins: bool = False  # A run that began under another graph goes on with that one.
    others: dict[str, Lifecycle] = field(default_factory=dict)  # By version.

    async def start(self, given: Any, id: str | None, options: Options = _NONE) -> Frame:
        """Start a run or, if its id is known with this input, go on with that one."""
        require_tools(self.graph)
        frame, vault = await self._new(given, new_run_id() if id is None else id, options)
        await self.host.prepare(options)
        self.host.vet_secrets(vault, "The input")
        async with self.host.hold(frame.id, may_start=True) as lease:
            if await self._record_start(lease, frame, options):
                return await self.go_on(lease, Resumption(frame, vault), options)
            stored = await self._same_run(frame, vault)
            if stored.row.stored_status == "waiting" and not await self.is_due(stored.frame):
                self._require_right(frame.id, stored, options)
                self._keep_secrets(stored.frame, vault)
                return _furthest(stored.frame, options.frame)
            its = await self._for_run(frame.id, options)
            return await its.go_on(lease, await its.check(frame.id, {}, options, vault), options)

    async def submit(self, given: Any, id: str | None, options: Options = _NONE) -> Frame:
        """Store a run for a tick or a worker to take, unless its id is known with this input."""
        require_tools(self.graph)
        frame, vault = await self._new(given, new_run_id() if id is None else id, options)
        if markers(frame.input):
            raise RunError(
                "The input holds a secret, which is never stored, so the run could not start "
                "later. Run it now, or let its tools read the secret from their environment."
            )
        lease = self.journal.share(frame.id, 0)
        if await self._record_start(lease, frame, replace(options, is_queued=True)):
            return frame
        stored = await self._same_run(frame, vault)
        self._require_right(frame.id, stored, options)
        return stored.frame

    async def resume(self, run: str, answers: Mapping[str, Any], options: Options = _NONE) -> Frame:
        require_tools(self.graph)
        async with self.host.hold(run, may_start=False) as lease:
            if options.frame and not lease.token:  # The app has outlasted a journal in memory.
                turn = Turn(options.frame.thread) if options.frame.thread else None
                await self._record_start(lease, options.frame, Options(turn=turn))
            its = await self._for_run(run, options)
            return await its.go_on(lease, await its.check(run, answers, options), options)

    async def _new(self, given: Any, id: str, options: Options) -> tuple[Frame, Vault]:
        require_name("A run's id", id)
        require_tenant(options.tenant)
        graph, run, turn = self.graph, run_key(id, options.tenant), options.turn
        labels = checked_labels({} if options.labels is None else options.labels)
        vault = self._vault(run)
        accepted = await vault.gently(lambda: accept_input(graph, given, vault))
        frame = Frame.new(run, graph.name, graph.spec.first, accepted, options.tenant)
        frame.files, frame.labels = graph.all_files(), (turn.labels if turn else {}) | labels
        if turn:
            frame.thread, frame.kept = turn.thread, turn.kept or {}
            frame.recalled = turn.recalled or {}
        return frame, vault

    async def _same_run(self, new: Frame, vault: Vault) -> StoredRun:
        stored = await self.journal.load(new.id)
        start = stored.start
        if start.thread != new.thread or not is_same_input(
            self.graph, start.input, new.input, vault
        ):
            what = "with another input" if start.thread == new.thread else "in another thread"
            raise RunError(f"Run {new.id} exists already, {what}. Use a new id.")
        return stored

    def _vault(self, run: str) -> Vault:
        return self.vaults.get(run) or Vault(run)

    @cached_property
    def version(self) -> str:
        return version_of(self.graph.name, self.graph.all_files())

    async def keep_version(self) -> None:
        graph = self.graph
        await self.journal.keep_version(self.version, graph.name, lambda: bundle_of(graph))

    async def of_version(self, version: str | None) -> Lifecycle:
        """Give the lifecycle of a stored version, with today's Python, or raise `RunError`."""
        if version is None or version == self.version:
            return self
        if version not in self.others:
            graph = await pinned_graph(self.graph, self.journal, version)
            self.others.setdefault(version, self._with_graph(graph))
        return self.others[version]

    def _with_graph(self, graph: Graph) -> Lifecycle:
        return replace(self, graph=graph, host=self.host.for_graph(graph), pins=False)

    async def _for_run(self, run: str, options: Options) -> Lifecycle:
        pins = self.pins and not options.allow_changed
        if not (pins or may_differ_from_release(self.graph)):
            return self
        row = await self.journal.find(run)
        has_ended = row.status in ENDED and not row.pending
        if row.agent != self.graph.name or has_ended or row.version == self.version:
            return self
        if pins:
            return await self.of_version(row.version)
        frame = (await self.journal.load(run)).frame
        return await self.for_frame(frame, allow_changed=options.allow_changed)

    async def for_frame(self, frame: Frame, *, allow_changed: bool) -> Lifecycle:
        """Give this lifecycle, or one with the library of Rolegraph 0.1 if the run began with that.

        An upgrade is no change of the user's, so it needs no flag, and must not spoil a move.
        """
        if frame.files == self.graph.all_files():
            return self
        if _RELEASED not in self.others:
            if (graph := await released_graph(self.graph)) is None:
                return self
            self.others.setdefault(_RELEASED, self._with_graph(graph))
        old = self.others[_RELEASED]
        if allow_changed:
            is_needed = lacking_for(self.graph, frame) and not lacking_for(old.graph, frame)
            return old if is_needed else self
        return old if frame.files == old.graph.all_files() else self

    async def _record_start(self, lease: Lease, frame: Frame, options: Options) -> bool:
        """False: the run is not new."""
        home = self.host.home
        record = StartRecord(
            **self._described(frame, 0),
            ref="start",
            input=frame.input,
            first=self.graph.spec.first,
            embedded=home.embedded,
            temporal=home.temporal,
            tenant=frame.tenant,
            replaced=self.graph.replaced,
            has_context=has_context(self.graph, options),
            **(vars(options.turn) if options.turn else {}),
        )
        record.labels = frame.labels or None
        await self.keep_version()
        return await lease.start(record, is_queued=options.is_queued)

    def _described(self, frame: Frame, visit: int) -> dict[str, Any]:
        graph = self.graph
        return {
            "visit": VisitId(visit),
            "at": self.journal.schedule.now(),
            "name": graph.name,
            "graph": graph.reference,
            "files": frame.files,
            "tools": graph.tool_files,
            "models": graph.models.names(),
        }

    async def go_on(self, lease: Lease, resumption: Resumption, options: Options) -> Frame:
        """A wait that is over as it begins, as for an event that came early, is no pause."""
        frame, vault = resumption.frame, resumption.vault
        try:
            while resumption.can_move or resumption.is_news:
                frame = await self.host.go_on(lease, resumption, options)
                if not await self.is_due(frame):
                    break
                resumption = await self.check(frame.id, {}, options, vault)
                frame = resumption.frame
            return frame
        finally:
            self._keep_secrets(frame, vault)

    async def is_due(self, frame: Frame) -> bool:
        return frame.due() is not None and await self.journal.schedule.is_due(frame.id)

    def _keep_secrets(self, frame: Frame, vault: Vault) -> None:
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
        meant = (
            [w.id for w in options.frame.all_waits() if w.id in given] if options.frame else given
        )
        frame = _furthest(stored.frame, options.frame)
        if _needs_old_answers(options.frame or frame, stored.frame, meant):
            answered = await self.journal.records(run, AnswerRecord)
            stored = replace(stored, answers={answer.key: answer for answer in answered})
        refuse_repeats(options.frame or frame, stored.answers, meant)
        was = "running" if stored.row.status == "interrupted" else stored.row.status
        if was in ENDED and not given:
            return Resumption(frame, vault, was)
        if options.is_unattended and not (was in ENDED or stored.cancel_asked):
            require_as_begun(graph, stored.start, options)
        if frame.status is None and stored.cancel_asked:
            await mark_cancelled(self.journal, frame)
        apply_settlements(frame, stored.answers, goes_on=is_home)
        records = self._adopt_graph(frame, stored, vault, allowed=options.allow_changed)
        if records:
            await self.keep_version()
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
        answering = Answering(frame, self.journal.schedule)
        new = answering.of_people(answers, options)
        if is_home and frame.status is None:
            new |= await answering.of_the_world(stored.answers | new, vault)
        calls = {id: call for id, call in calls_by_request(frame).items() if call.in_doubt}
        settled = {claim_key(calls[id]): answers[id] for id in answers if id in calls}
        apply_settlements(frame, new, goes_on=is_home)
        records += new.values()
        return Resumption(frame, vault, was, stored.answers | new, answers, settled, records)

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


def _needs_old_answers(asking: Frame, stored: Frame, given: Collection[str]) -> bool:
    """They say which events are taken, and what became of a request that is no longer pending."""
    if not (waits := asking.all_waits()) and not given:
        return False
    is_pending = {wait.id for wait in waits}.issuperset(given) and asking.visit == stored.visit
    return not is_pending or any(wait.kind == "event" for wait in waits)


def _furthest(stored: Frame, apps: Frame | None) -> Frame:
    """An app's checkpoint lags after a crash. It leads if the journal is one process's memory."""
    if apps and not stored.status and (apps.visit, apps.pauses) > (stored.visit, stored.pauses):
        return apps
    return stored
