"""An event loop on which a scenario's waits cost nothing, while real tools take their real time."""

from __future__ import annotations

import asyncio
import contextlib
import selectors
import time
from collections.abc import Iterator
from typing import Any


class _Skipping(selectors.DefaultSelector):
    skipped = 0.0
    sleepers = 0
    workers = 0

    def select(self, timeout: float | None = None) -> Any:
        if timeout and self.sleepers and not self.workers:
            self.skipped += timeout
            timeout = 0
        return super().select(timeout)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self) -> float:
        return time.monotonic() + self._skipping.skipped

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Let the clock jump to the next timer, unless real work is under way."""
        self._skipping.sleepers += 1
        try:
            yield
        finally:
            self._skipping.sleepers -= 1

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        self._skipping.workers += 1
        try:
            yield
        finally:
            self._skipping.workers -= 1
