"""The bridges between threads, event loops and cancellation."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import os
import queue
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from typing import Any, TypeVar

from rolegraph._base.forks import ForkSafeLock

T = TypeVar("T")

_IDLE_SECONDS = 30


async def shielded(work: Awaitable[T], patience: float | None = None) -> T:
    """Await `work`, and let it finish even if the caller is cancelled meanwhile.

    After a cancellation it has `patience` seconds more, and is then cancelled itself. Its result
    is returned either way, so the caller must then call `stop_if_cancelled`.
    """
    task = asyncio.ensure_future(work)
    timer = None
    while not task.done():
        woken = task.get_loop().create_future()
        task.add_done_callback(functools.partial(_wake, woken))
        try:
            await woken
        except asyncio.CancelledError:
            if timer is None and patience is not None:
                timer = asyncio.get_running_loop().call_later(patience, task.cancel)
    if timer:
        timer.cancel()
    return task.result()


def _wake(waiter: asyncio.Future[None], _: object) -> None:
    if not waiter.done():
        waiter.set_result(None)


def cancellations() -> int:
    task = asyncio.current_task()
    return task.cancelling() if task else 0


def stop_if_cancelled(since: int = 0) -> None:
    if cancellations() > since:
        raise asyncio.CancelledError


class Eager:
    """A coroutine that starts at once in this task, with context variables of its own.

    So what one call sets cannot reach the next that its task makes.
    """

    __slots__ = ("_context", "_coroutine", "_future", "is_waiting", "result")

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine, self._context = coroutine, contextvars.copy_context()
        self._step(coroutine.send, None)

    def _step(self, method: Callable[[Any], Any], argument: Any) -> None:
        try:
            self._future = self._context.run(method, argument)
            self.is_waiting, self.result = True, None
        except StopIteration as stop:
            self.is_waiting, self.result = False, stop.value

    @types.coroutine
    def rest(self) -> Generator[Any, Any, Any]:
        while self.is_waiting:
            method: Callable[[Any], Any]
            try:
                method, argument = self._coroutine.send, (yield self._future)
            except BaseException as error:
                method, argument = self._coroutine.throw, error
            self._step(method, argument)
        return self.result


class _Workers:
    """Threads for blocking functions, as many as are busy at once.

    They are daemons, unlike a ThreadPoolExecutor's, so a tool that hangs cannot hold up an exit.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="rolegraph-tool", daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
                self._idle.release()
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return


@functools.cache
def _workers(process: int) -> _Workers:
    return _Workers()


async def in_thread(function: Callable[[], T]) -> T:
    """Call a blocking function in a thread. A cancellation abandons it; nothing can stop it."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    context = contextvars.copy_context()

    def job() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(context.run(function))
            except StopIteration:  # No future can carry it.
                future.set_exception(RuntimeError("the function raised StopIteration"))
            except BaseException as error:
                future.set_exception(error)

    _workers(os.getpid()).submit(job)
    return await asyncio.wrap_future(future)


def _run_for_good(loop: asyncio.AbstractEventLoop) -> None:
    """A task's `SystemExit` stops its loop. Every later caller would then wait for ever."""
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


@functools.cache
def _background_loop(process: int) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=_run_for_good, args=[loop], name="rolegraph-loop", daemon=True)
    thread.start()
    return loop, thread


_starting = ForkSafeLock()


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, on one shared loop. Ctrl-C cancels it and waits for it."""
    with _starting:
        loop, thread = _background_loop(os.getpid())
    if threading.current_thread() is thread:
        work.close()
        raise RuntimeError("An async tool must await the async form, such as arun(), not run().")
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        return future.result()
    except BaseException:
        if future.cancel():
            with contextlib.suppress(KeyboardInterrupt):
                ended.wait()
        raise


async def together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Do jobs side by side. The first to fail stops the others, and its error is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None
    return [task.result() for task in tasks]
