"""A run's records as plain values: its visits, its calls, and what people were asked.

It needs no graph. After a crash a visit may be recorded twice, and the later record stands.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rolegraph._hosts.history import OF_VISITS, UNFINISHED, usage_of
from rolegraph._journal import Journal, Record, RunInfo
from rolegraph._journal.journal import ENDED
from rolegraph._state.frame import Frame
from rolegraph.run import Failure, Request, Run, Usage

if TYPE_CHECKING:
    from rolegraph._graph.graph import Graph

ANSWER_FLAGS = {  # Those of `rolegraph resume`, for each kind of request.
    "approval": ["--approve {id}", "--reject {id}"],
    "question": ["--answer {id}=VALUE"],
    "unknown_outcome": ["--settle {id}=happened", "--settle {id}=not_happened"],
}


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
    decision: dict[str, Any] | None = None
    calls: list[Call] = field(default_factory=list, repr=False)
    kept: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.within, self.node or UNFINISHED)))


@dataclass(eq=False)
class Call:
    """One attempt at a call of a tool or a model. Times are seconds of the run's running time."""

    number: int
    visit: Visit
    body: dict[str, Any]  # Its record, as docs/journal.md describes it.
    started: float
    seconds: float
    failure: str | None  # Its kind. `unfinished`: it began, and no outcome was recorded.
    try_number: int

    @property
    def was_made(self) -> bool:
        return bool(self.body.get("made", True))

    @property
    def has_failed(self) -> bool:
        return self.failure not in (None, "unfinished")

    @property
    def look(self) -> str:
        """How its bar is coloured."""
        return "failed" if self.has_failed else self.failure or self.kind

    @property
    def ended(self) -> float:
        return self.started + self.seconds

    @property
    def step(self) -> str:
        return str(self.body["step"])

    @property
    def tool(self) -> str:
        return str(self.body["tool"])

    @property
    def kind(self) -> str:
        return "model" if "model" in self.body else self.body["effect"] or "undeclared"

    @property
    def name(self) -> str:
        item = "" if self.body.get("item") is None else f"[{self.body['item']}]"
        purpose = f" ({self.body['purpose']})" if "purpose" in self.body else ""
        return "/".join(filter(None, (self.visit.within, self.step + item + purpose)))


@dataclass
class Asked:
    """A request to a person, and the answer if there is one. Times are those of the calendar."""

    request: Request
    at: float
    answer: Any = None
    by: str | None = None
    answered_at: float | None = None

    @property
    def edits(self) -> list[tuple[str, Any, Any]]:
        """List each argument that the person changed, with what it was and what it became."""
        if self.request.kind != "approval" or not self.answer or self.answer["type"] != "edit":
            return []
        old, new = self.request.args or {}, self.answer["edited_action"]["args"]
        return [(k, old.get(k), new.get(k)) for k in old | new if old.get(k) != new.get(k)]


@dataclass
class Account:
    info: RunInfo
    start: dict[str, Any]
    graphs: list[dict[str, Any]]  # The one that it began with, then each that it went on with.
    outcome: Run | None  # None: it is running, or was interrupted.
    visits: list[Visit]
    calls: list[Call]  # By their starts.
    asked: list[Asked]
    usage: Usage
    ended_at: str  # The node, which a spent budget may have kept from its visit. Else empty.

    @property
    def made(self) -> list[Call]:
        """The calls that reached a tool or a model, and were not settled from the journal."""
        return [call for call in self.calls if call.was_made]

    def name_the_last_visit(self, graph: Graph | None) -> None:
        """A plain edge leaves no record, so only the graph knows where a cut-off run went next."""
        if graph and len(path := self.path) > 1 and not path[-1].node:
            before, last = path[-2:]
            if before.node and not before.failures:
                last.node = graph.spec.edges[before.node][0].target or ""

    @property
    def path(self) -> list[Visit]:
        """The visits of the top graph."""
        return [visit for visit in self.visits if not visit.within]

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
        return Counter(
            (visit.node, visit.decision["edge"] if visit.decision else 0)
            for visit in path
            if visit.finished
            and (visit.decision["edge"] is not None if visit.decision else not visit.failures)
        )


def read_account(journal: Journal, run: str) -> Account:
    """Read a run from a journal, or raise `RunError` if it has none of that id."""
    journal.db.now(journal.start_of, run)
    return account_of(journal.db.now(journal.find, run), journal.db.now(journal.read, run))


def account_of(info: RunInfo, records: list[Record]) -> Account:
    """Read the records of a run. The first must be its start."""
    visits = _visits(records)
    calls = _calls(records, visits)
    outcome, stopped_at = _outcome(info, records)
    ordered, start = list(visits.values()), records[0].body
    _name_the_unfinished([v for v in ordered if not v.within], start["first"], stopped_at)
    graphs = [record.body for record in records if record.kind in ("start", "graph")]
    usage = outcome.usage if outcome else usage_of(records)
    return Account(info, start, graphs, outcome, ordered, calls, _asked(records), usage, stopped_at)


def _place(record: Record) -> tuple[int, str]:
    return record.visit, record.body.get("scope", "")


def _visits(records: list[Record]) -> dict[tuple[int, str], Visit]:
    records = [record for record in records if record.kind in OF_VISITS]
    withins = {_place(record): record.body.get("within", "") for record in records}
    withins |= {(top, ""): "" for top, _ in withins}
    # Scopes sort so that each sub-agent's visits stay together, after the visit that called it.
    places = sorted(withins, key=lambda place: (place[0], _natural(withins[place]), place[1]))
    visits = {p: Visit(number, p[0], withins[p]) for number, p in enumerate(places, 1)}
    for record in records:
        visit, body = visits[_place(record)], record.body
        visit.node = body.get("node", visit.node)
        if record.kind == "node":
            visit.role, visit.value, visit.finished = body["role"], body["value"], True
            visit.failures = [Failure(**failure) for failure in body["failures"]]
        elif record.kind == "decision":
            visit.decision = body
        elif record.kind == "kept" and body["step"] not in visit.kept:
            visit.kept.append(body["step"])
        elif record.kind == "skipped":
            visit.skipped = body["steps"]
    return visits


def _natural(within: str) -> str:
    """Pad the indexes in a name, so that parts[2] sorts before parts[10]."""
    return "]".join(
        f"{name}{bracket}{index:0>9}" if bracket else index
        for name, bracket, index in (part.rpartition("[") for part in within.split("]"))
    )


def try_numbers(records: list[Record]) -> dict[tuple[str, int], int]:
    """Number each attempt since its call last succeeded: a read made afresh is a first try."""
    bodies = [record.body for record in records if record.kind in ("intent", "call")]
    good = {(b["call"], b["attempt"]) for b in bodies if "seconds" in b and "kind" not in b}
    numbers: dict[tuple[str, int], int] = {}
    for call, attempt in sorted({(body["call"], body["attempt"]) for body in bodies}):
        before = call, attempt - 1
        numbers[call, attempt] = 1 if before in good else numbers.get(before, 0) + 1
    return numbers


def _calls(records: list[Record], visits: dict[tuple[int, str], Visit]) -> list[Call]:
    found: dict[tuple[str, int], Call] = {}
    clock, tries = 0.0, try_numbers(records)
    for record in records:
        body = record.body
        if record.kind == "node":
            clock = body["seconds"]
        elif record.kind in ("intent", "call"):
            failure = body.get("kind") if record.kind == "call" else "unfinished"
            times = body.get("started", clock), body.get("seconds", 0.0)
            attempt = body["call"], body["attempt"]
            call = found[attempt] = Call(
                0, visits[_place(record)], body, *times, failure, tries[attempt]
            )
            clock = max(clock, call.ended)
    calls = sorted(found.values(), key=lambda call: call.started)
    for number, call in enumerate(calls, 1):
        call.number = number
        call.visit.calls.append(call)
    return calls


def _outcome(info: RunInfo, records: list[Record]) -> tuple[Run | None, str]:
    """Give how the run ended or what it waits for, and the node at which it ended."""
    last = {record.kind: record.body for record in records}
    if info.status in ENDED and "end" in last:
        frame = Frame.of(last["end"]["frame"])
        return frame.to_run(), frame.at
    if info.status == "waiting" and "pause" in last:
        requests = [Request(**request) for request in last["pause"]["requests"]]
        return Run(info.id, "waiting", pending=requests, usage=Usage(**last["pause"]["usage"])), ""
    return None, ""


def _name_the_unfinished(path: list[Visit], first: str, stopped_at: str) -> None:
    """A visit that was cut short has only its calls, so its node is known only from around it."""
    if path and not path[-1].node:
        decision = path[-2].decision if len(path) > 1 else {"to": first}
        path[-1].node = stopped_at or (decision and decision["to"]) or ""


def _asked(records: list[Record]) -> list[Asked]:
    asked: dict[str, Asked] = {}
    for record in records:
        body = record.body
        if record.kind in ("pause", "end"):
            requests = (
                [Request(**request) for request in body["requests"]]
                if record.kind == "pause"
                else Frame.of(body["frame"]).requests()
            )
            for request in requests:
                asked.setdefault(request.id, Asked(request, record.at))
        elif record.kind == "answer":
            one = asked.setdefault(body["id"], Asked(Request(body["id"], body["kind"]), record.at))
            one.answer, one.by, one.answered_at = body["answer"], body["by"], record.at
    return list(asked.values())
