"""Commit the work of many runs in one transaction, and so with one wait for the disk.

Work that comes while a transaction is under way goes into the next. A piece of work is a generator,
which yields before it reads what it has asked for. So the others ask too, and one round trip
answers them all. If anything goes wrong, the transaction is rolled back and each piece is done on
its own: no run pays for another's fault.
"""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rolegraph.errors import JournalError

if TYPE_CHECKING:
    from rolegraph._journal.database import Database

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]
Undo: TypeAlias = contextlib.ExitStack[Any]  # What is on it is called after a rollback.

_MOST = 256  # Pieces of work in a transaction. Other processes may be waiting for it.


@dataclass
class Work:
    run: str
    steps: Callable[[Undo], Steps[Any]]  # It may be called again after a rollback.
    synced: bool = False  # It must outlast a loss of power.
    is_sole: bool = False  # It changes the run's row, which the run's other work reads.
    done: asyncio.Future[Any] = field(
        default_factory=lambda: asyncio.get_running_loop().create_future()
    )
    result: Any = None
    error: BaseException | None = None


class Commits:
    def __init__(self, db: Database) -> None:
        self._db, self._lock = db, threading.Lock()
        self._waiting: list[Work] = []

    def add(self, work: Work) -> bool:
        """True: nothing else is waiting, so `commit_waiting` must be called."""
        with self._lock:
            self._waiting.append(work)
            return len(self._waiting) == 1

    def commit_waiting(self) -> list[Work]:
        """Give the last group, for `report_soon` once the journal's thread is seen to be free."""
        with self._lock:
            waiting, self._waiting = self._waiting, []
        done: list[Work] = []
        for group in _grouped(waiting):
            report_soon(done)
            self.commit(done := group)
        return done

    def commit(self, group: list[Work]) -> None:
        db, is_undone = self._db, False

        def transact() -> None:
            nonlocal is_undone
            synced, has_begun = any(work.synced for work in group), False
            with contextlib.ExitStack() as undo:
                try:
                    with db.transaction(synced=synced, gives_way=len(group) > 1):
                        has_begun = True
                        _take_turns(group, undo)
                except BaseException:
                    is_undone = has_begun and db.is_open  # A lost one may have committed first.
                    raise
                undo.pop_all()

        try:
            db.now(transact)
        except BaseException as error:
            for work in group:
                if is_undone and len(group) > 1:
                    self.commit([work])
                elif len(group) == 1 or type(error) is JournalError:
                    work.error = error
                else:  # It is one run's own, such as its cancel.
                    work.error = JournalError(f"The connection to the journal {db.name} was lost.")


def _take_turns(group: list[Work], undo: Undo) -> None:
    going = [(work, work.steps(undo)) for work in group]
    while going:
        going = [(work, steps) for work, steps in going if _step(work, steps)]


def _grouped(waiting: list[Work]) -> list[list[Work]]:
    """Share work out among transactions, and keep each run's in order."""
    groups: list[list[Work]] = []
    latest: dict[str, tuple[int, Work]] = {}  # By run, with the place of its group.
    first = 0  # With room.
    for work in waiting:
        place, before = latest.get(work.run, (0, None))
        place = max(first, place + bool(before and (before.is_sole or work.is_sole)))
        if place == len(groups):
            groups.append([])
        groups[place].append(work)
        latest[work.run] = place, work
        first += len(groups[first]) >= _MOST
    return groups


def _step(work: Work, steps: Steps[Any]) -> bool:
    try:
        next(steps)
    except StopIteration as stop:
        work.result = stop.value
        return False
    return True


def report_soon(group: list[Work]) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[Work]] = {}
    for work in group:
        by_loop.setdefault(work.done.get_loop(), []).append(work)
    for loop, its in by_loop.items():
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(report, its)


def report(group: list[Work]) -> None:
    for work in group:
        if work.error:
            work.done.set_exception(work.error)
        else:
            work.done.set_result(work.result)
