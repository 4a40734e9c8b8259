"""Reads that began while their plan was still being written, until an executor adopts them.

They are kept outside the frame, by identity. If they are lost, they are simply made again.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any

from rolegraph._base.concurrency import shielded
from rolegraph._engine.world import Outcome


class EarlyReads:
    def __init__(self) -> None:
        self.tasks: dict[str, asyncio.Task[tuple[Outcome, float, float]]] = {}

    def start(
        self, signature: str, read: Coroutine[Any, Any, tuple[Outcome, float, float]]
    ) -> None:
        """`read` gives its outcome, and when it started and ended."""
        self.tasks[signature] = asyncio.create_task(read)

    async def drop(self) -> None:
        tasks, self.tasks = list(self.tasks.values()), {}
        if tasks:
            for task in tasks:
                task.cancel()
            await shielded(asyncio.gather(*tasks, return_exceptions=True))
