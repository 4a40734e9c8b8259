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

    def commit_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        for group in _grouped(waiting):
            self.commit(group)
            by_loop: dict[asyncio.AbstractEventLoop, list[Work]] = {}
            for work in group:
                by_loop.setdefault(work.done.get_loop(), []).append(work)
            for loop, its in by_loop.items():
                with contextlib.suppress(RuntimeError):  # The loop has been closed.
                    loop.call_soon_threadsafe(report, its)

    def commit(self, group: list[Work]) -> None:
        has_begun = False

        def transact() -> None:
            nonlocal has_begun
            db, synced = self._db, any(work.synced for work in group)
            with contextlib.ExitStack() as undo:
                with db.transaction(synced=synced, gives_way=len(group) > 1):
                    has_begun = True
                    going = [(work, work.steps(undo)) for work in group]
                    while going := [(work, steps) for work, steps in going if _step(work, steps)]:
                        pass
                undo.pop_all()

        try:
            self._db.now(transact)
        except BaseException as error:
            # A connection that is lost may have committed first.
            is_undone = has_begun and self._db.is_open
            for work in group:
                if is_undone and len(group) > 1:
                    self.commit([work])
                else:
                    work.error = error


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


def report(group: list[Work]) -> None:
    for work in group:
        if work.error:
            work.done.set_exception(work.error)
        else:
            work.done.set_result(work.result)
