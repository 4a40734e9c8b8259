"""Stay usable in the child of a `fork`, which has the parent's memory but none of its threads."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable


def around_forks(**hooks: Callable[[], object]) -> None:
    """Do as `os.register_at_fork`, on a system that has it."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


class ForkSafeLock:
    """A re-entrant lock that a forked child finds free if another thread was holding it.

    A fork does not wait for it, since waiting for several locks could deadlock. So what it guards
    must be usable when left half done.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def free_if_orphaned(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


def _free_orphaned_locks() -> None:
    for lock in _locks:
        lock.free_if_orphaned()


_locks = weakref.WeakSet[ForkSafeLock]()
around_forks(after_in_child=_free_orphaned_locks)
