"""An event loop on which a scenario's waits cost nothing, while real tools take their real time."""

from __future__ import annotations

import asyncio
import contextlib
import selectors
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal


class _Skipping(selectors.DefaultSelector):
    def __init__(self) -> None:
        super().__init__()
        self.skipped = 0.0
        self.doing: Counter[str] = Counter()

    def select(self, timeout: float | None = None) -> Any:
        if timeout and self.doing["waiting"] and not self.doing["working"]:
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
    def doing(self, what: Literal["waiting", "working"]) -> Iterator[None]:
        """While a task is waiting the clock jumps to the next timer, unless another is working."""
        self._skipping.doing[what] += 1
        try:
            yield
        finally:
            self._skipping.doing[what] -= 1
