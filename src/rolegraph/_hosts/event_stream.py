"""A run as a stream of events. Leaving the stream early stops the run, as a cancelled task does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator

from rolegraph._base.concurrency import block_on, shielded
from rolegraph.events import Event, RunFinished
from rolegraph.run import Run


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


def blocking(events: AsyncGenerator[Event]) -> Iterator[Event]:
    async def following() -> Event | None:
        return await anext(events, None)

    async def close() -> None:
        await events.aclose()

    try:
        while (event := block_on(following())) is not None:
            yield event
    finally:
        block_on(close())
