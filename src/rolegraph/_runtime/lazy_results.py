"""Do the work that a function has only promised, by giving a generator, an iterator or a future."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import inspect
import itertools
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from rolegraph._base.concurrency import in_thread
from rolegraph.errors import ToolFailure

MAX_ITEMS = 1_000_000

_UNENTERED = contextlib.ContextDecorator, contextlib.AsyncContextDecorator
_LAZY = Awaitable, Iterator, AsyncIterator, concurrent.futures.Future, *_UNENTERED
_PLAIN = frozenset({dict, list, str, int, float, bool, type(None)})


class Endless(ToolFailure):
    """It was cut off part of the way through its work."""


def is_lazy(result: Any) -> bool:
    return type(result) not in _PLAIN and isinstance(result, _LAZY)


async def completed(result: Any) -> Any:
    """Wait for a future, and give all that an iterator yields as a list."""
    while inspect.isawaitable(result) or isinstance(result, concurrent.futures.Future):
        result = await (result if inspect.isawaitable(result) else asyncio.wrap_future(result))
    if isinstance(result, _UNENTERED):
        message = "it gave a context manager, which nobody enters. Use `with` inside the function."
        raise ToolFailure("error", message) from None
    if isinstance(result, Iterator):
        items = await in_thread(lambda: list(itertools.islice(result, MAX_ITEMS + 1)))
    elif isinstance(result, AsyncIterator):
        items = await _gathered(result)
    else:
        return result
    if len(items) > MAX_ITEMS:
        raise Endless("error", f"it yielded more than {MAX_ITEMS:,} items")
    return items


async def _gathered(source: AsyncIterator[Any]) -> list[Any]:
    items = []
    try:
        async for item in source:
            items.append(item)
            if len(items) > MAX_ITEMS:
                break
            if len(items) % 1000 == 0:  # It may never wait, and must still be able to time out.
                await asyncio.sleep(0)
    finally:
        if inspect.isasyncgen(source):
            await source.aclose()
    return items
