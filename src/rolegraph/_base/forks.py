"""Stay usable in the child of a `fork`, which has the parent's memory but none of its threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable


def around_forks(
    before: Callable[[], object], in_parent: Callable[[], object], in_child: Callable[[], object]
) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def fork_safe_lock() -> threading.Lock:
    """Give a module's lock, which no other thread can be holding as the process forks."""
    lock = threading.Lock()
    around_forks(lock.acquire, lock.release, lock.release)
    return lock
