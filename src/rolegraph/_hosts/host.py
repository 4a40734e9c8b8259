"""What differs between the places where a run can go on. `lifecycle` has all that does not."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from rolegraph._base.secrets import Vault
from rolegraph._journal import Lease
from rolegraph._state.frame import Frame
from rolegraph._state.recall import Listed
from rolegraph._state.records import AnswerRecord, GraphRecord, Record, StartRecord
from rolegraph.errors import RunError
from rolegraph.events import Event

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from rolegraph._graph.graph import Graph


@dataclass(frozen=True)
class Home:
    """Where a run began, and so where it stays. With neither field, in any process that has it."""

    embedded: bool = False
    temporal: str | None = None  # The address of the server.

    def require_server_of(self, run: str, start: StartRecord) -> None:
        if (address := start.temporal) and not self.temporal:
            raise RunError(
                f"Run {run} lives on Temporal. Add --temporal {address} (temporal={address!r})."
            )
        if self.temporal and not address:
            raise RunError(f"Run {run} is not on Temporal. Leave out --temporal (temporal=).")


@dataclass(frozen=True)
class Turn:
    """A new run's place in its thread, and what the earlier runs have left it."""

    thread: str
    after: str | None = None
    kept: dict[str, Any] | None = None
    recalled: dict[str, list[Listed]] | None = None
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    """What a caller gives beside a run's input or answers."""

    config: RunnableConfig | None = None
    context: Any = None
    emit: Callable[[Event], None] | None = None
    by: str | None = None
    secrets: Mapping[str, Any] | None = None
    allow_changed: bool = False
    groups: Collection[str] = ()
    tenant: str | None = None  # These three are for a new run.
    labels: Mapping[str, str] | None = None
    is_queued: bool = False  # It is only to be stored.
    is_unattended: bool = False  # No caller awaits its ending.
    turn: Turn | None = None
    frame: Frame | None = None  # The frame that an app's own checkpoint holds,
    node: str | None = None  # and the node that the app has come to.

    @classmethod
    def of(cls, keywords: Mapping[str, Any], **own: Any) -> Options:
        """Take the keywords of one of `Agent`'s methods."""
        for name in sorted(keywords.keys() - cls.__dataclass_fields__.keys()):
            raise TypeError(
                f"unexpected keyword argument '{name}'. A graph's inputs go in one mapping, as in "
                f"run({{'{name}': …}}), and answers in another, as in resume(id, {{request: …}})."
            )
        return cls(**keywords, **own)


@dataclass(frozen=True)
class Resumption:
    """How a run is to go on. All of it has been checked, and none of it is stored yet."""

    frame: Frame
    vault: Vault
    was: str | None = None  # The run's status in the journal. None: it has just been started.
    answers: dict[str, AnswerRecord] = field(default_factory=dict)  # All that it has had, by key.
    given: dict[str, Any] = field(default_factory=dict)  # People's new ones, by request.
    settled: dict[str, Any] = field(default_factory=dict)  # The new ones on doubt, by claim.
    records: list[Record] = field(default_factory=list)  # Of these, and of a changed graph.

    @property
    def can_move(self) -> bool:
        waits = self.frame.waits
        return not self.frame.status and (not waits or any(w.key in self.answers for w in waits))

    @property
    def is_news(self) -> bool:
        """Whether the journal must be told."""
        status = self.frame.status or ("running" if self.can_move else "waiting")
        return bool(self.records) or self.was not in (None, status)

    @property
    def graph(self) -> GraphRecord | None:
        """The changed graph that it moves to."""
        return next((record for record in self.records if isinstance(record, GraphRecord)), None)

    async def commit(self, lease: Lease) -> None:
        """Store the answers, a changed graph and the frame: all, or none."""
        if self.is_news:
            for record in self.records:
                lease.note(record)
            settled = self.settled if self.given else None
            await lease.save(
                self.frame, is_answered=self.can_move, settled=settled, graph=self.graph
            )


class Host(Protocol):
    @property
    def home(self) -> Home: ...

    def for_graph(self, graph: Graph) -> Host:
        """Give a host like this one, for another version of its graph."""

    async def prepare(self, options: Options) -> None:
        """Get ready to make calls, or raise while the run is still untouched."""

    def vet_secrets(self, vault: Vault, what: str) -> None:
        """Raise `RunError` if secrets cannot go where this host's runs do."""

    def hold(self, run: str, *, may_start: bool) -> AbstractAsyncContextManager[Lease]:
        """Keep others from the run for as long as this host needs that, or raise `RunBusy`."""

    async def go_on(self, lease: Lease, resumption: Resumption, options: Options) -> Frame:
        """Have the resumption committed, and take the run as far as this host does at once."""
