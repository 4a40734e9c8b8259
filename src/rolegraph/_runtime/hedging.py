"""Repeat a slow read beside the first try, and take whichever answers first."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from rolegraph._base.concurrency import shielded
from rolegraph._state.records import Outcome


async def hedged(
    make: Callable[[float], Coroutine[Any, Any, Outcome]], after: float, may: Callable[[], bool]
) -> Outcome:
    """`make` is told how late it starts. A failure stands only once both tries have failed."""
    ended: asyncio.Queue[asyncio.Task[Outcome]] = asyncio.Queue()
    tries: list[asyncio.Task[Outcome]] = []

    def start(late: float) -> None:
        tries.append(asyncio.create_task(make(late)))
        tries[-1].add_done_callback(ended.put_nowait)

    try:
        start(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(after):
                return (await ended.get()).result()
        if not tries[0].done() and may():
            start(after)
        for _ in tries:
            if not (outcome := (await ended.get()).result()).kind:
                break
        return replace(outcome, hedged=len(tries) > 1)
    finally:
        if unfinished := [task for task in tries if task.cancel()]:
            await shielded(asyncio.gather(*unfinished, return_exceptions=True))
