"""All that a run knows between two nodes.

A frame is stored, so its fields are part of the journal's format: add a field with a default, and
for any other change add a step to `upgrades`.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from typing import Any, Literal, TypeAlias

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from rolegraph._base.codec import decode, digest, encode
from rolegraph._state.demands import Demand
from rolegraph._state.provenance import Origin
from rolegraph._state.recall import Listed, Made, Order, certain, listed
from rolegraph._state.reuse import Reuse
from rolegraph._state.run_keys import id_of
from rolegraph._state.upgrades import FORMAT, upgrade
from rolegraph._state.waits import Approval, Confirmation, Sleep, UnknownOutcome, Wait, due_of
from rolegraph.errors import JournalError
from rolegraph.run import Failure, Request, Run, Status, Usage

CallStatus: TypeAlias = Literal[
    "open",  # It has had no effect: it is yet to be tried, or it failed for certain.
    "in_doubt",  # It may have happened.
    "done",
    "undone",
]
Freshness: TypeAlias = Literal[
    "fresh",
    "touched",  # A write came after this read.
    "doubted",  # An observer or a recheck has found it wanting.
]
Leave: TypeAlias = Literal[
    "unasked",
    "asked",
    "given",
    "withheld",  # It was rejected, or approved on facts that have changed.
]
Stage: TypeAlias = Literal[
    "arriving",  # The visit of the node `at` is yet to begin.
    "failing",  # The same, with failures for that node to catch.
    "paused",  # Its visit has begun, and goes on once people have answered.
    "reopened",  # Its visit failed, and is made again now that the cause is settled.
]


@dataclass(frozen=True)
class CallFailure:
    kind: str
    message: str
    data: Any = None


@dataclass(frozen=True)
class Undo:
    """The call that undoes a write or, as `error`, why there is none."""

    order: list[int]
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    why: str = ""  # It needs approval.
    error: str | None = None


class Share(TypedDict):
    """What a write takes of a quota."""

    name: str  # A digest of what is counted, and for whom.
    amount: Decimal
    most: Decimal
    seconds: float
    sentence: str


@dataclass
class CallState:
    """One call, from the moment that a step wants it, across all its attempts.

    A round is the stretch between two edges that keep calls, such as `retry`.
    """

    id: str
    tool: str
    args: dict[str, Any]
    signature: str  # A digest of the tool and the arguments.
    effect: Literal["read", "write"] | None
    lap: int
    round: int  # The last round in which a step wanted it.
    plan: str = ""  # Which plan wanted it then,
    slot: str = ""  # and where in that plan.
    step: str = ""
    model: str | None = None  # The alias, where this is a question for a model.

    attempts: int = 0
    tries: int = 0  # Attempts in this round.
    status: CallStatus = "open"
    value: Any = None
    failure: CallFailure | None = None  # Of the latest attempt, until the call gets another.
    made_in: int | None = None  # The round in which this run last made it, or may have.
    is_behind: bool = False  # A wait has come since, and no repair: other plans do not redo it.
    is_unsent: bool = False  # It is in doubt only because another call with its key is.

    freshness: Freshness = "fresh"
    again: bool = False  # This read had a result in an earlier round, and is made afresh.

    key: str | None = None
    tenant: str | None = None  # Whose `key` it is.
    generation: int = 0  # Of its key's claim, when it was last made or found made.
    leave: Leave = "unasked"
    request: Approval | None = None  # From when it is asked for, until it is granted or refused.
    demands: list[Demand] | None = None  # Those of its latest request.
    asked: int = 0  # The answers that people have given about it.
    edited: str | None = None  # The signature after a person's edit.
    unedited: dict[str, Any] | None = None  # The arguments before it.
    awaits: Approval | Confirmation | None = None  # Its rules are not judged again meanwhile.
    question: str | None = None  # What the person in the conversation was asked,
    is_confirmed: bool = False  # and whether they said yes.
    is_cleared: bool = False  # In this round it has been found to need no further answer.
    resting: Sleep | None = None  # The long back-off before its next try.
    shares: list[Share] | None = None
    undo: Undo | None = None
    child: Frame | None = None  # Where the tool is a graph, which has not finished with it.

    @property
    def has_happened(self) -> bool:
        return self.status in ("done", "undone")

    @property
    def in_doubt(self) -> bool:
        return self.status == "in_doubt"

    @property
    def is_under_way(self) -> bool:
        """What may have happened is seen through, under the same key, and needs no new leave."""
        return (self.in_doubt and not self.is_unsent) or self.child is not None

    def request_id(self, run: str) -> str:
        return digest(run, self.id, self.asked, self.attempts if self.in_doubt else None)[:12]


@dataclass
class PlanState:
    """A planner's latest plan, and how far executors have got with it."""

    steps: Any = None  # What a function or a model planned. A written plan is in the graph.
    bindings: dict[str, Any] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)  # Of the plan itself; its parts, of `bindings`.
    results: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    taken: int = 0
    starts: dict[str, list[int]] = field(default_factory=dict)  # Executor -> its lap and start.

    history: list[dict[str, Any]] | None = None  # A model's conversation, up to this plan.
    call_ids: dict[str, str] = field(default_factory=dict)  # Of its native tool calls, by step.
    data_limit: int = 0
    calls: list[dict[str, Any]] | None = None  # The planner's `calls`, if the graph reads them.
    # Of an executor's own steps: whether its next visit retries them, and so keeps `bindings`.
    own: Literal["made", "retried"] | None = None


@dataclass
class Entry:
    """What an executor's visit saw as it began, and the calls that it has decided on since.

    It is kept while the visit may be entered again, so that it then comes to the same calls.
    """

    node: str
    usage: Usage
    failures: list[Failure]
    visits: dict[str, int]
    round: int
    slots: dict[str, list[str | None]] = field(default_factory=dict)  # By step, for each item.
    now: dt.datetime | None = None


@dataclass
class Frame:
    id: str  # Of a top run, its key in the journal.
    at: str  # The node to visit next, or the one that is paused.
    input: dict[str, Any]
    seed: str  # What makes the ids of its calls its own.
    format: int = FORMAT
    tenant: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # The digests of a top run's graph.
    state: dict[str, Any] | None = None  # None until the first visit.
    values: dict[str, Any] = field(default_factory=dict)  # Of nodes and written steps.
    origins: dict[str, Origin] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    thread: str | None = None  # Of a top run.
    kept: dict[str, Any] = field(default_factory=dict)  # The thread's state, until the first visit.
    recalled: dict[str, list[Listed]] = field(default_factory=dict)  # Its earlier runs' calls.
    made: dict[str, dict[str, Made]] = field(default_factory=dict)  # This run's, by tool and id.

    plans: dict[str, PlanState] = field(default_factory=dict)
    planner: str | None = None  # The latest.
    planner_at: dict[str, str | None] = field(default_factory=dict)  # When each node last ran.
    calls: dict[str, CallState] = field(default_factory=dict)
    rechecks: dict[str, int] = field(default_factory=dict)
    # The steps, by call, that a person had been asked about when the graph changed in this lap.
    # None: the step is gone.
    asked_before: dict[str, str | None] = field(default_factory=dict)

    # The generation of each business key that it has spent or found spent, if it may release any.
    spent: dict[str, int] = field(default_factory=dict)
    early: list[str] = field(default_factory=list)  # Reads begun and counted, but not adopted.
    retry_after: float = 0.0  # The longest wait that a server asked of the failed calls.

    repairing: bool = False  # The last edge was one that mends a plan.
    proposal: str = ""  # The latest plan as text, even if it was refused.
    proposed: dict[str, list[str]] = field(default_factory=dict)  # By planner, since it began anew.
    judge: str | None = None  # The last evaluator to run since the latest plan.
    reuse: Reuse | None = None  # It is replaced whole, never changed.

    visit: int = 0  # The number of the latest.
    began: float | None = 0.0  # By the top run's clock. None: it is a sub-agent yet to start.
    finished: list[str] = field(default_factory=list)  # Sub-agents that ended in this visit.
    overspent: bool = False  # Its own budget, and not a caller's, has run out.
    lap: int = 0
    round: int = 0
    visits: dict[str, int] = field(default_factory=dict)
    taken: dict[str, int] = field(default_factory=dict)  # How often each bounded edge was.
    taking: int | None = None  # The edge that was chosen, while it undoes or waits.
    woken: dict[str, Any] | None = None  # That wait is over: the names that the edge's `set` gains.
    heard: list[int] = field(default_factory=list)  # The events that a top run has taken.
    now: dt.datetime | None = None  # When its visit began or went on, if the graph reads that.
    failures: list[Failure] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    stage: Stage = "arriving"
    entry: Entry | None = None
    secrets: list[str] = field(default_factory=list)  # The markers of all that it has met.
    waits: list[Wait] = field(default_factory=list)  # What pauses it, or pauses its sub-agents.
    pauses: int = 0  # Those that have ended.
    status: Status | None = None  # None until the run ends.
    reason: str | None = None
    output: Any = None

    @classmethod
    def new(
        cls, run: str, agent: str, first: str, input: dict[str, Any], tenant: str | None = None
    ) -> Frame:
        return cls(run, first, input, digest(agent, run), tenant=tenant)

    def family(self) -> Iterator[Frame]:
        """Yield this frame, then those of its sub-agents."""
        yield self
        for call in self.calls.values():
            yield from call.child.family() if call.child else ()

    def basics(self, entry: Entry | None = None) -> dict[str, Any]:
        then = entry or self
        meta = {"id": id_of(self.id), "usage": dict(vars(then.usage)), "lap": self.lap}
        return {
            "input": self.input,
            "state": self.state or {},
            "failures": [dict(vars(failure)) for failure in then.failures],
            "meta": meta | {"visits": dict(then.visits), "results": dict(self.results)},
            "meta.thread": self.thread,
            "meta.tenant": self.tenant,
            "meta.labels": self.labels,
        } | ({"meta.now": then.now or self.now} if self.now else {})

    def names(self, entry: Entry | None = None) -> dict[str, Any]:
        """Give all that an expression may read: now, or as a visit began."""
        names = self.values | self.basics(entry)
        if self.made:
            names["meta.calls"] = certain(self.calls_so_far(entry=entry))
        for planner, plan in self.plans.items():
            if plan.calls is not None and planner in self.values:
                names[f"{planner}.calls"] = plan.calls
        return names

    def calls_so_far(
        self, before: Order | None = None, entry: Entry | None = None
    ) -> dict[str, list[Listed]]:
        """List the thread's calls by tool: for the call at `before`, or as a visit began."""
        return {
            tool: self.recalled.get(tool, [])
            + listed((c for c in made.values() if not entry or c.order[0] < self.visit), before)
            for tool, made in self.made.items()
        }

    def remember(
        self, call: CallState, order: Order | None = None, args: dict[str, Any] | None = None
    ) -> None:
        """Note what has become of a call, its own or a sub-agent's, if the graph looks it up.

        `args` has its arguments as its tool got them.
        """
        if (made := self.made.get(call.tool)) is None:
            return
        is_read, old = call.effect == "read", made.pop(call.id, None)
        if (old or order) and (call.in_doubt or call.status == "done"):
            place = old.order if old else order or []
            args = old.args if old and args is None else args or {}
            made[call.id] = Made(args, call.value, place, is_read, call.in_doubt)

    def set(self, name: str, value: Any, origin: Origin) -> None:
        self.values[name], self.origins[name] = value, origin

    def unset(self, names: Iterable[str]) -> None:
        for name in names:
            self.values.pop(name, None)
            self.origins.pop(name, None)

    def all_waits(self) -> list[Wait]:
        """List what pauses the run, then its calls in doubt."""
        return self.waits + [
            UnknownOutcome(
                call.request_id(frame.id),
                call.tool,
                call.args,
                call.step,
                group=next(filter(None, (it.stage.group for it in call.demands or ())), None),
            )
            for frame in self.family()
            for call in frame.calls.values()
            if call.in_doubt and not call.child
        ]

    def own_waits(self) -> list[Wait]:
        """List what pauses this agent itself, and not one of its sub-agents."""
        theirs = {wait.id for c in self.calls.values() if c.child for wait in c.child.waits}
        return [wait for wait in self.waits if wait.id not in theirs]

    @property
    def may_be_forgotten(self) -> bool:
        """Whether `forget` may come for it, by its own labels or by those of a later turn."""
        return bool(self.labels) or self.thread is not None

    def requests(self) -> list[Request]:
        return [wait.request() for wait in self.all_waits() if not isinstance(wait, Sleep)]

    def sleeps(self) -> list[Sleep]:
        return [wait for wait in self.waits if isinstance(wait, Sleep)]

    def due(self) -> float | None:
        """Give the first time at which one of its waits ends or changes by itself."""
        return min((at for at in map(due_of, self.waits) if at is not None), default=None)

    def to_run(self) -> Run:
        return Run(
            id_of(self.id),
            self.status or "waiting",
            self.reason,
            self.output,
            self.results,
            self.failures,
            self.requests(),
            self.usage,
            [sleep.shown() for sleep in self.sleeps()],
            self.tenant,
            self.labels,
        )

    def remains(self) -> Frame:
        """Give what is worth storing of a run that ended. With an unknown outcome it may go on."""
        if self.all_waits():
            return self
        emptied = "files", "values", "origins", "plans", "calls", "rechecks", "recalled", "spent"
        parts: dict[str, Any] = {name: {} for name in emptied}
        made = self.made if self.thread else {}
        return replace(self, **parts, entry=None, secrets=[], made=made, heard=[])

    def dumps(self) -> str:
        return encode(self)

    @staticmethod
    def of(stored: str | dict[str, Any]) -> Frame:
        """Read a frame from its text, or from that text decoded."""
        try:
            data = decode(stored) if isinstance(stored, str) else stored
            if data["format"] > FORMAT:
                raise JournalError("This run was stored by a newer Rolegraph. Upgrade to open it.")
            return _adapter().validate_python(upgrade(data))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
            raise JournalError("The stored state of this run is damaged.") from None


@cache
def _adapter() -> TypeAdapter[Frame]:
    return TypeAdapter(Frame)
