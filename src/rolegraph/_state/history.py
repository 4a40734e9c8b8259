"""What a run's records say: its visits, its calls, what people were asked, and how it ended.

Everything that shows, replays or counts a run reads this. It needs no journal and no graph.
After a crash a visit may be recorded twice, and the later record stands.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

from rolegraph._base.durations import moment
from rolegraph._state.recall import Made
from rolegraph._state.records import (
    REREADS,
    AnswerRecord,
    AttemptRecord,
    CallRecord,
    DecisionRecord,
    EndRecord,
    KeptRecord,
    NodeRecord,
    Outcome,
    PauseRecord,
    Record,
    RefusalRecord,
    SkippedRecord,
    StartRecord,
    StepRecord,
    VisitId,
)
from rolegraph._state.run_keys import id_of, tenant_of
from rolegraph.run import Failure, Request, Run, RunStatus, Usage, Wait

R = TypeVar("R", bound=Record)

ENDED = ("done", "escalated", "cancelled")
_UNFINISHED = "an unfinished node"
_OF_VISITS = (NodeRecord, DecisionRecord, PauseRecord, StepRecord, SkippedRecord)


@dataclass(frozen=True)
class RunRow:
    """What the journal lists of a run. Times are seconds since 1970."""

    id: str  # Its key.
    agent: str
    status: RunStatus
    reason: str | None
    started: float
    updated: float
    pending: list[Request]
    waits: list[Wait] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    version: str | None = None  # Of the graph with which it last went on.
    stored_status: str = ""  # Without `interrupted` and `stuck`.
    deaths: int = 0  # The ticks that took it up from a dead owner, since it last got any further.
    trouble: str | None = None  # Why it was set aside, also while a process holds it.
    gist: str = ""  # The start of its input, to know it by in a list.

    @property
    def public(self) -> dict[str, Any]:
        """What callers are shown of it, under the names that `RunInfo` has."""
        same = ("agent", "status", "reason", "pending", "waits", "labels")
        times = {"started": moment(self.started), "updated": moment(self.updated)}
        own = {"id": id_of(self.id), "tenant": tenant_of(self.id)}
        return own | {name: getattr(self, name) for name in same} | times


@dataclass(eq=False)
class Visit:
    """One visit of one node. `within` names the steps that led into a sub-agent."""

    number: int
    top: int  # The visit of the top graph, in which all that a sub-agent does lies.
    within: str
    node: str = ""  # Empty where the run stopped before any record named the node.
    role: str = ""
    value: Any = None
    finished: bool = False
    failures: list[Failure] = field(default_factory=list)
    decision: DecisionRecord | None = None
    calls: list[CallAttempt] = field(default_factory=list, repr=False)
    kept: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    requests: dict[str, Request] = field(default_factory=dict)  # Of all its pauses, by id.

    @property
    def steps(self) -> dict[str, str] | None:
        """The calls that a planner planned, or that an executor has of its own, as text."""
        return self.value["steps"] if self.value and self.role in ("planner", "executor") else None

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.within, self.node or _UNFINISHED)))


@dataclass(eq=False)
class CallAttempt:
    """One attempt at a call of a tool or a model. Times are seconds of the run's running time."""

    visit: Visit
    record: AttemptRecord
    outcome: Outcome  # Of the kind `unfinished` where it began, and none was recorded.
    started: float
    seconds: float
    number: int = 0
    try_number: int = 1  # Since its call last succeeded: a read made afresh is a first try.

    @property
    def failure(self) -> str | None:
        return self.outcome.kind

    @property
    def has_failed(self) -> bool:
        return self.failure not in (None, "unfinished")

    @property
    def ended(self) -> float:
        return self.started + self.seconds

    @property
    def kind(self) -> str:
        return "model" if self.record.model else self.record.effect or "undeclared"

    @property
    def look(self) -> str:
        """How its bar is coloured."""
        return "failed" if self.has_failed else self.failure or self.kind

    @property
    def name(self) -> str:
        record = self.record
        item = "" if record.item is None else f"[{record.item}]"
        purpose = f" ({record.purpose})" if record.purpose else ""
        return "/".join(filter(None, (self.visit.within, record.step + item + purpose)))


@dataclass
class Asked:
    """A request to a person, and the answer if there is one. Times are those of the calendar."""

    request: Request
    at: float
    answer: Any = None
    by: str | None = None
    answered_at: float | None = None
    has_expired: bool = False
    earlier: list[AnswerRecord] = field(default_factory=list)  # Those that left it standing.

    @property
    def edits(self) -> list[tuple[str, Any, Any]]:
        """List each argument that the person changed, with what it was and what it became."""
        if self.request.kind != "approval" or not self.answer or self.answer["type"] != "edit":
            return []
        old, new = self.request.args or {}, self.answer["edited_action"]["args"]
        return [(k, old.get(k), new.get(k)) for k in old | new if old.get(k) != new.get(k)]


@dataclass(frozen=True)
class Slept:
    wait: Wait
    end: AnswerRecord | None


@dataclass(frozen=True)
class Refused:
    """A call that a rule or a quota stopped, with the values that it read."""

    visit: Visit
    record: StepRecord
    sentence: str
    read: dict[str, Any]
    why: str = ""  # Its condition had no value.


def count_reply(usage: Usage, node: str, calls: int, tokens: int, cost: Decimal) -> None:
    """Add a model's reply to the totals and to its node. The call was counted when it began."""
    usage.tokens += tokens
    usage.cost += cost
    before = usage.by_node.get(node, {})
    spent: dict[str, Any] = {"model_calls": calls, "tokens": tokens, "cost": cost}
    usage.by_node = usage.by_node | {node: {k: before.get(k, 0) + n for k, n in spent.items()}}


class RunHistory:
    def __init__(self, row: RunRow, records: list[Record]) -> None:
        """The first record is the run's start."""
        self.row, self.records = row, records
        [self.start] = self.of(StartRecord)
        ends, pauses = self.of(EndRecord), self.of(PauseRecord)
        self.outcome: Run | None = None  # None: it is running, or was interrupted.
        self.ended_at = ""  # The node, which a spent budget may have kept from its visit.
        if row.status in ENDED and ends:
            self.outcome, self.ended_at = ends[-1].frame.to_run(), ends[-1].frame.at
        elif "waiting" in (row.status, row.stored_status) and pauses:
            pending, usage = row.pending or pauses[-1].requests, pauses[-1].usage
            self.outcome = Run(
                *(id_of(row.id), row.status, row.reason),
                pending=pending,
                usage=usage,
                waits=row.waits,
                tenant=self.start.tenant,
                labels=row.labels,
            )
        visits = _visits(records)
        self.visits = list(visits.values())
        self.refusals = _refusals(records, visits)
        self.path = [visit for visit in self.visits if not visit.within]  # Of the top graph.
        self.attempts = _attempts(records, visits)  # By call and attempt, as they were recorded.
        self.calls = sorted(self.attempts.values(), key=lambda call: call.started)
        for number, call in enumerate(self.calls, 1):
            call.number = number
            call.visit.calls.append(call)
        if len(self.path) < 2:
            self.name_the_last_visit(self.ended_at or self.start.first)
        elif self.ended_at or not (decision := self.path[-2].decision):
            self.name_the_last_visit(self.ended_at)
        else:
            self.name_the_last_visit(decision.to)

    def of(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    def name_the_last_visit(self, node: str | None) -> None:
        """Name a visit that was cut short. It has only its calls, which do not say their node."""
        if self.path and not self.path[-1].node:
            self.path[-1].node = node or ""

    @property
    def made(self) -> list[CallAttempt]:
        """The calls that reached a tool or a model, and were not settled from the journal."""
        return [call for call in self.calls if call.outcome.made]

    def calls_of(self, tool: str) -> dict[str, Made]:
        """Give a tool's calls as `meta.calls` has them, for a frame that has not kept them.

        The records do not say which writes were undone, so those are among them.
        """
        last = {c.record.call: c for c in self.calls if c.record.purpose not in REREADS}
        found = {}
        for id, call in last.items():
            it, outcome, is_read = call.record, call.outcome, call.record.effect == "read"
            unsure = not is_read and (call.failure == "unfinished" or outcome.unsure)
            if it.tool == tool and (unsure or outcome.happened or not call.failure):
                order = [call.visit.top, call.number]
                found[id] = Made(it.args, outcome.value, order, is_read, unsure)
        return found

    @property
    def counts(self) -> Counter[str]:
        return Counter(visit.node for visit in self.path if visit.node)

    @property
    def taken(self) -> Counter[tuple[str, int]]:
        """How often each edge was taken, by its node and its place among that node's edges."""
        # Only a plain `continue`, its node's one edge, is taken without a decision's record.
        path = self.path
        if path and path[-1].node == self.ended_at and not path[-1].decision:
            path = path[:-1]  # The run ended before an edge was chosen.
        edges = (
            (visit.node, visit.decision.edge if visit.decision else None if visit.failures else 0)
            for visit in path
            if visit.finished
        )
        return Counter((node, edge) for node, edge in edges if edge is not None)

    @cached_property
    def asked(self) -> list[Asked]:
        asked: dict[str, Asked] = {}
        last: dict[str, AnswerRecord] = {}
        for record in self.records:
            match record:
                case PauseRecord():
                    requests = record.requests
                case EndRecord():
                    requests = record.frame.requests()
                case AnswerRecord() if record.kind != "timer" and record.kind != "event":
                    requests = [Request(record.id, record.kind)]
                case _:
                    continue
            for request in requests:
                one = asked.setdefault(request.id, Asked(request, record.at))
                if isinstance(record, AnswerRecord):
                    one.answer, one.by, one.answered_at = record.answer, record.by, record.at
                    one.has_expired, last[request.id] = record.has_expired, record
                elif isinstance(record, PauseRecord) and request.id in last:
                    one.earlier.append(last.pop(request.id))
                    one.request, one.answer, one.by, one.answered_at = request, None, None, None
        return list(asked.values())

    @cached_property
    def slept(self) -> list[Slept]:
        """Its waits for a time or an event, in the order in which they began."""
        ends = {r.id: r for r in self.of(AnswerRecord)}
        waits = {wait.id: wait for pause in self.of(PauseRecord) for wait in pause.waits or ()}
        return [Slept(wait, ends.get(id)) for id, wait in waits.items()]

    @property
    def usage(self) -> Usage:
        return self.outcome.usage if self.outcome else self.recorded_usage()

    def recorded_usage(self) -> Usage:
        """Count what the records show to be spent. A call that left none is not in it."""
        ends = [*(c.ended for c in self.calls), *(node.seconds for node in self.of(NodeRecord))]
        usage = Usage(visits=len(self.visits), seconds=max(ends, default=0.0))
        nodes = {visit.top: visit.name for visit in self.path}
        for call in self.made:
            if call.record.model:
                usage.model_calls += 1
                cost = isinstance(call.record, CallRecord) and call.record.cost
                tokens = sum(call.outcome.tokens or ())
                count_reply(usage, nodes[call.visit.top], 1, tokens, cost or Decimal(0))
            else:
                usage.tool_calls += 1 + call.outcome.hedged
        return usage


def _visits(records: list[Record]) -> dict[VisitId, Visit]:
    records = [record for record in records if isinstance(record, _OF_VISITS)]
    ids = {record.visit for record in records}
    ids |= {VisitId(id.number) for id in ids}
    # Scopes sort so that each sub-agent's visits stay together, after the visit that called it.
    ordered = sorted(ids, key=lambda id: (id.number, _natural(id.within), id.scope))
    visits = {id: Visit(number, id.number, id.within) for number, id in enumerate(ordered, 1)}
    for record in records:
        visit = visits[record.visit]
        match record:
            case NodeRecord():
                visit.node, visit.role, visit.value = record.node, record.role, record.value
                visit.failures, visit.finished = record.failures, True
            case DecisionRecord():
                visit.node, visit.decision = record.node, record
            case PauseRecord():
                visit.node = record.node
                visit.requests |= {request.id: request for request in record.requests}
            case KeptRecord() if record.step not in visit.kept:
                visit.kept.append(record.step)
            case SkippedRecord():
                visit.skipped = record.steps
    return visits


def _refusals(records: list[Record], visits: dict[VisitId, Visit]) -> list[Refused]:
    found = {}
    for it in records:
        if isinstance(it, RefusalRecord) and it.kind == "refused":
            found[it.call, it.attempt] = Refused(visits[it.visit], it, it.sentence, it.read, it.why)
        elif isinstance(it, CallRecord) and it.outcome.kind == "refused" and not it.outcome.made:
            found[it.id] = Refused(visits[it.visit], it, it.outcome.message, it.outcome.data or {})
    return list(found.values())


def _natural(within: str) -> str:
    """Pad the indexes in a name, so that parts[2] sorts before parts[10]."""
    return "]".join(
        f"{name}{bracket}{index:0>9}" if bracket else index
        for name, bracket, index in (part.rpartition("[") for part in within.split("]"))
    )


def _attempts(
    records: list[Record], visits: dict[VisitId, Visit]
) -> dict[tuple[str, int], CallAttempt]:
    found: dict[tuple[str, int], CallAttempt] = {}
    clock, begun = 0.0, set[tuple[VisitId, str]]()
    for record in records:
        if isinstance(record, NodeRecord):
            clock = record.seconds
        elif isinstance(record, AttemptRecord):
            if record.purpose not in REREADS:
                begun.add((record.visit, record.step))
            elif record.id in found and (record.visit, record.step) in begun:
                continue  # It was made again after a crash. The first is what let the write start.
            call = CallAttempt(visits[record.visit], record, Outcome(kind="unfinished"), clock, 0.0)
            if isinstance(record, CallRecord):
                call.outcome, call.started, call.seconds = (
                    record.outcome,
                    record.started,
                    record.seconds,
                )
            found[record.id], clock = call, max(clock, call.ended)
    for id, number in sorted(found):
        if (before := found.get((id, number - 1))) and before.failure:
            found[id, number].try_number = before.try_number + 1
    return found
