"""Do the work that a function has only promised, by giving a generator, an iterator or a future."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import inspect
import itertools
import os
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from rolegraph._base.concurrency import in_thread
from rolegraph._base.sizes import objects_in
from rolegraph._graph.tools.function import Function
from rolegraph._state.records import Outcome
from rolegraph.errors import ToolFailure

MAX_ITEMS = 1_000_000

_LAZY = Awaitable, Iterator, AsyncIterator, concurrent.futures.Future
_MANAGERS = contextlib.AbstractContextManager, contextlib.AbstractAsyncContextManager
_PLAIN = frozenset({dict, list, str, int, float, bool, type(None)})


class Endless(ToolFailure):
    """It was cut off part of the way through its work."""


def is_lazy(result: Any) -> bool:
    return type(result) not in _PLAIN and isinstance(result, _LAZY)


def _is_spent(thing: Any) -> bool:
    """Whether it only holds data, as a reply, a file and a list's iterator do."""
    is_resource = isinstance(thing, _MANAGERS) and hasattr(thing, "close")
    return is_resource or hasattr(thing, "__length_hint__")


def left_undone(function: Function, result: Any) -> Outcome | None:
    """Give the failure of a call whose result still holds work, which nobody will do."""
    for thing in objects_in(result):
        if _is_spent(thing):
            continue
        if is_lazy(thing):
            message = f"its result holds a {type(thing).__name__}, which nobody runs or waits for."
            return Outcome(kind="error", message=f"{message} Do so in the function.", unsure=True)
        if isinstance(thing, _MANAGERS) and not isinstance(thing, os.PathLike | memoryview):
            # Only a generator under @contextmanager is known not to have begun.
            body = inspect.unwrap(function.function)
            is_generator = inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body)
            is_unbegun = is_generator and getattr(result, "func", None) is body
            message = "it gave a context manager, which nobody enters. Use `with` in the function."
            return Outcome(kind="error", message=message, unsure=not is_unbegun)
    return None


async def completed(result: Any) -> Any:
    """Wait for a future, and give all that an iterator yields as a list."""
    while inspect.isawaitable(result) or isinstance(result, concurrent.futures.Future):
        result = await (result if inspect.isawaitable(result) else asyncio.wrap_future(result))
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
