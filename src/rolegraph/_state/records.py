"""A type for each record of the journal. docs/reference/journal.md lists them.

Their fields are the journal's format. A field with a plain default is stored only where it differs
from that, so one that is added with a default needs no migration.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, Literal, NotRequired, TypeAlias, TypedDict

from rolegraph._base.codec import digest
from rolegraph._state.frame import Frame
from rolegraph._state.waits import answer_key
from rolegraph.run import Failure, Request, RequestKind, Usage, Wait

REREADS = ("given", "recheck")  # The purposes of reads that are made afresh before a call.


@dataclass(frozen=True)
class VisitId:
    """A visit. All that a sub-agent does lies inside one visit of the top graph's executor."""

    number: int
    scope: str = ""  # The visit of each sub-agent on the way down, as /id@number.
    within: str = ""  # The same way, as the steps that people know.

    @property
    def agent(self) -> str:
        """The id of the sub-agent whose visit it is, if any."""
        return self.scope.rpartition("/")[2].partition("@")[0]


@dataclass  # Not frozen, which would cost a tenth of a call. The same goes for the records.
class Outcome:
    """What came of calling a tool, a model or a node's function."""

    value: Any = None
    kind: str | None = None  # Of the failure, if it is one.
    message: str = ""
    data: Any = None
    made: bool = True  # False where the journal answered and no tool was called.
    unsure: bool = False  # It failed, but its effect may have happened.
    happened: bool = False  # It failed, but its effect did happen.
    retry_after: float = 0.0
    tokens: list[int] | None = None  # Those that a model was sent, and those that it wrote.
    cached: list[int] | None = None  # Of those sent: read from a cache, and written to it.
    reads: list[str] | None = None  # The signatures of the reads that began during a reply.
    hedged: bool = False  # The tool was called twice for it.
    # Of a write's certain failure: whether its tool has shown that nothing happened, or cannot.
    proof: Literal["given", "lacking"] | None = None
    generation: int = 0  # Of a write's claim.


@cache
def _defaults(kind: type[Any]) -> dict[str, Any]:
    return {f.name: f.default for f in fields(kind) if f.default is not MISSING}


def non_defaults(thing: Any) -> dict[str, Any]:
    """Give a dataclass's fields, except those that hold their plain default."""
    usual = _defaults(thing.__class__).get
    return {name: value for name, value in vars(thing).items() if usual(name, MISSING) != value}


@dataclass(kw_only=True)
class Record:
    KIND: ClassVar[str]
    _NESTED: ClassVar[dict[str, Callable[[Any], Any]]] = {}  # Readers of the fields with a type.

    visit: VisitId
    at: float = field(default_factory=time.time)
    ref: str | None = None  # A run holds at most one record for each ref: the first wins.

    def body(self) -> dict[str, Any]:
        """Give what is stored as JSON. The kind, the visit's number, `at` and `ref` are columns."""
        body = non_defaults(self)
        del body["visit"], body["at"]
        body.pop("ref", None)
        if outcome := body.pop("outcome", None):
            body["value"] = outcome.value
            body.update(non_defaults(outcome))
        if self.visit.scope:
            body.update(scope=self.visit.scope, within=self.visit.within)
        return body


@dataclass(kw_only=True)
class GraphRecord(Record):
    """The graph with which a run goes on from here."""

    KIND = "graph"

    name: str
    graph: str | None  # Its file, unless it was a dict.
    files: dict[str, str]  # What each of its files says, as a digest.
    tools: list[str]  # The files of tools that the caller named.
    models: dict[str, str] = field(default_factory=dict)

    @property
    def version(self) -> str:
        return version_of(self.name, self.files)


def version_of(agent: str, files: dict[str, str]) -> str:
    return digest(agent, files)


def thread_key(thread: str, tenant: str | None, embedded_agent: str | None) -> str:
    """An app's thread may have several agents in it, and each then has a thread of its own."""
    return digest(thread, tenant, embedded_agent)


@dataclass(kw_only=True)
class StartRecord(GraphRecord):
    KIND = "start"

    input: dict[str, Any]
    first: str
    embedded: bool
    temporal: str | None = None  # The address of its server.
    tenant: str | None = None
    labels: dict[str, str] | None = None
    has_context: bool = False  # It was given one, which is not stored.
    replaced: list[str] | None = None  # The graph's own tools for which its caller gave others.
    thread: str | None = None
    after: str | None = None  # The run before it in its thread,
    kept: dict[str, Any] | None = None  # and the state and the calls that this left.
    recalled: dict[str, list[dict[str, Any]]] | None = None

    @property
    def thread_key(self) -> str:
        return thread_key(self.thread or "", self.tenant, self.name if self.embedded else None)

    def frame(self, run: str, first: str, input: dict[str, Any]) -> Frame:
        """Give the frame with which the run began."""
        frame = Frame.new(run, self.name, first, input, self.tenant)
        frame.thread, frame.kept, frame.recalled = self.thread, self.kept or {}, self.recalled or {}
        frame.labels = self.labels or {}
        return frame


@dataclass(kw_only=True)
class StepRecord(Record):
    """What the records of a step's call have in common."""

    call: str
    step: str
    tool: str
    args: dict[str, Any]
    plan: str
    slot: str
    item: int | None = None
    purpose: str | None = None  # "given", "recheck" or "undo": it is not the step's own call.


@dataclass(kw_only=True)
class KeptRecord(StepRecord):
    KIND = "kept"

    def body(self) -> dict[str, Any]:
        return super().body() | {"item": self.item}


@dataclass(kw_only=True)
class ChosenRecord(StepRecord):
    """A call that no attempt records: a sub-agent's, or one that awaits approval with a secret."""

    KIND = "chosen"


@dataclass(kw_only=True)
class RefusalRecord(StepRecord):
    """Rules have stopped a call's attempt. A quota's refusal is the outcome of a `CallRecord`."""

    KIND = "refusal"

    attempt: int
    kind: str  # Of the failure: `refused`, or `transient` where a `given` read was.
    sentence: str
    read: dict[str, Any]  # The values that its condition read.
    why: str = ""  # It had no value.


@dataclass(kw_only=True)
class AttemptRecord(StepRecord):
    attempt: int
    effect: Literal["read", "write"] | None
    key: str | None = None
    model: str | None = None
    prompt: list[dict[str, Any]] | None = None
    early: bool = False

    @property
    def id(self) -> tuple[str, int]:
        """What names the attempt, in every process and in a replay."""
        return self.call, self.attempt


@dataclass(kw_only=True)
class IntentRecord(AttemptRecord):
    KIND = "intent"


@dataclass(kw_only=True)
class CallRecord(AttemptRecord):
    KIND = "call"

    outcome: Outcome
    started: float  # In seconds of the run's running time.
    seconds: float
    cost: Decimal | None = None
    looked_up: int | None = None  # After how many pauses a claim settled it, with nobody asked.

    def body(self) -> dict[str, Any]:
        """Most records are of a plain success, where the general way costs a sixth of the call."""
        if _rare_fields(self) != _RARE_DEFAULTS or self.visit.scope:
            return super().body()
        body = dict(zip(_COMMON, _common_fields(self), strict=True), value=self.outcome.value)
        return body if self.item is None else body | {"item": self.item}


_COMMON = [f.name for f in fields(CallRecord) if f.default is MISSING]
_COMMON = [name for name in _COMMON if name not in ("visit", "at", "outcome")]
_RARE = {k: usual for k, usual in _defaults(CallRecord).items() if k not in ("ref", "item")}
_RARE |= {f"outcome.{name}": usual for name, usual in _defaults(Outcome).items() if name != "value"}
_common_fields, _rare_fields = attrgetter(*_COMMON), attrgetter(*_RARE)
_RARE_DEFAULTS = tuple(_RARE.values())


@dataclass(kw_only=True)
class EarlyRecord(Record):
    KIND = "early"

    tool: str
    args: dict[str, Any]


@dataclass(kw_only=True)
class SkippedRecord(Record):
    KIND = "skipped"

    steps: list[str]


@dataclass(kw_only=True)
class NodeRecord(Record):
    KIND = "node"
    _NESTED = {"failures": lambda failures: [Failure(**failure) for failure in failures]}

    node: str
    role: str
    value: Any
    failures: list[Failure]
    seconds: float


PlanAction: TypeAlias = Literal[
    "sought",  # The journal was asked for a kind's plan, and had these steps or none.
    "reused",
    "unfit",  # The model's plan may hold something of this run's own.
    "kept",
    "dropped",
]


@dataclass(kw_only=True)
class PlanRecord(Record):
    """What became of a plan under `reuse`. The journal's table of plans follows these."""

    KIND = "plan"

    node: str
    action: PlanAction
    key: str  # A digest of the graph's version, the planner, its tools and the kind of task.
    steps: dict[str, str] | None
    task: Any = None  # That kind, in the planner's own visit.
    why: str = ""

    @property
    def question(self) -> tuple[str, str, str]:
        """What names a look-up within a run, even under a changed graph."""
        return self.visit.agent, self.node, digest(self.task)


@dataclass(kw_only=True)
class FunctionRecord(Record):
    KIND = "function"

    node: str
    outcome: Outcome


class Considered(TypedDict):
    """An edge that was looked at, and what spoke for it or against it."""

    edge: int
    kind: str
    to: str | None
    repeats: NotRequired[bool]
    taken: NotRequired[int]
    max: NotRequired[int]
    spent: NotRequired[bool]
    when: NotRequired[str]
    read: NotRequired[dict[str, Any]]
    holds: NotRequired[bool]


@dataclass(kw_only=True)
class DecisionRecord(Record):
    KIND = "decision"

    node: str
    kind: str
    to: str | None
    reason: str | None
    when: str | None
    edge: int | None  # None: no edge applied, so the run escalates.
    failures: list[str]  # The kinds that were to be caught.
    considered: list[Considered]

    @property
    def words(self) -> str:
        return " ".join(filter(None, (self.kind, self.reason, self.to)))


@dataclass(kw_only=True)
class PauseRecord(Record):
    KIND = "pause"
    _NESTED = {
        "requests": lambda requests: [Request(**request) for request in requests],
        "usage": lambda usage: Usage(**usage),
        "waits": lambda waits: [Wait(**wait) for wait in waits],
    }

    node: str
    requests: list[Request]
    usage: Usage
    waits: list[Wait] | None = None


@dataclass(kw_only=True)
class AnswerRecord(Record):
    """What ends a wait, or counts towards that: a person's word, an event, or the time."""

    KIND = "answer"

    id: str
    kind: RequestKind | Literal["timer", "event"]
    answer: Any
    by: str | None
    pause: int  # How many of the run's pauses had ended before it.
    turn: int = 0  # How many answers its request had had.
    groups: list[str] | None = None
    stages: list[int] | None = None  # Of the request's demands, by then.
    has_expired: bool = False

    @property
    def key(self) -> str:
        return answer_key(self.id, self.turn)


@dataclass(kw_only=True)
class ClockRecord(Record):
    """The time that `meta.now` gives in a visit, after so many pauses."""

    KIND = "clock"

    now: float
    pause: int


@dataclass(kw_only=True)
class BackoffRecord(Record):
    KIND = "backoff"

    name: str
    seconds: float
    due: float


@dataclass(kw_only=True)
class ReleaseRecord(Record):
    KIND = "release"

    key: str
    freed: bool
    by: str | None = None  # None: an edge.


@dataclass(kw_only=True)
class HandledRecord(Record):
    """Someone has dealt with the run's escalation."""

    KIND = "handled"

    by: str
    note: str


@dataclass(kw_only=True)
class SecretRecord(Record):
    KIND = "secret"

    tool: str
    step: str


@dataclass(kw_only=True)
class EndRecord(Record):
    KIND = "end"
    _NESTED = {"frame": Frame.of}

    frame: Frame


def _kinds(base: type[Record]) -> dict[str, type[Record]]:
    found = {base.KIND: base} if "KIND" in vars(base) else {}
    return found | {k: v for below in base.__subclasses__() for k, v in _kinds(below).items()}


_KINDS = _kinds(Record)


def read_record(kind: str, visit: int, at: float, ref: str | None, body: dict[str, Any]) -> Record:
    """Make a record out of a stored body. A wrong one raises `LookupError` or `TypeError`."""
    cls = _KINDS[kind]
    where = VisitId(visit, body.pop("scope", ""), body.pop("within", ""))
    if cls in (CallRecord, FunctionRecord):
        body["outcome"] = Outcome(**{k: body.pop(k) for k in _defaults(Outcome) if k in body})
    body |= {name: read(body[name]) for name, read in cls._NESTED.items() if name in body}
    return cls(visit=where, at=at, ref=ref, **body)
