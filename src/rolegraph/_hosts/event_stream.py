"""A run as a stream of events. Leaving the stream early stops the run, as a cancelled task does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import TypeVar

from rolegraph._base.concurrency import block_on, shielded
from rolegraph.events import Event, RunFinished
from rolegraph.run import Run

T = TypeVar("T")


async def events_of(
    go: Callable[[Callable[[Event], None]], Awaitable[Run]],
) -> AsyncGenerator[Event]:
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    running = asyncio.ensure_future(go(queue.put_nowait))
    running.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while (event := await queue.get()) is not None:
            yield event
        yield RunFinished(running.result())
    finally:
        running.cancel()
        await shielded(asyncio.gather(running, return_exceptions=True))


def blocking(items: AsyncGenerator[T]) -> Iterator[T]:
    async def following() -> T | None:
        return await anext(items, None)

    async def close() -> None:
        await items.aclose()

    try:
        while (item := block_on(following())) is not None:
            yield item
    finally:
        block_on(close())
