"""Keep the promises about Ctrl-C and SIGTERM, for as long as a command works on a run.

The first signal cancels the work, which lets its writes in flight finish. The second does not wait.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

import typer

from rolegraph._views.terminal.output import complain, safe

T = TypeVar("T")


class Stopped(BaseException):
    """A signal came, and the work has stopped."""


def _say_unbuffered(text: str) -> None:
    os.write(2, f"{safe(text)}\n".encode())


class Loop:
    """One event loop for all of a command's work, since clients are bound to their first."""

    def __init__(self, resume: str) -> None:
        self._resume = resume
        self.caught: int | None = None
        self.say_last: Callable[[str], None] = _say_unbuffered  # The second signal unwinds nothing.
        self.events = asyncio.new_event_loop()
        self._task: asyncio.Task[Any] | None = None
        self._is_interruptible = False

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        task = self.events.create_task(work)
        self._task = task
        if self.caught:
            self._task.cancel()
        try:
            return self.events.run_until_complete(task)
        except asyncio.CancelledError:
            raise Stopped from None
        finally:
            self._task = None

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a signal raise `Stopped` at once, in code that only waits for a person."""
        self._is_interruptible = True
        try:
            if self.caught:
                raise Stopped
            yield
        finally:
            self._is_interruptible = False

    def on_signal(self, number: int, _: object) -> None:
        if self.caught:
            try:
                self.say_last(
                    "Stopped without waiting. The outcome of any write in flight is unknown.\n"
                    f"To go on: {self._resume}"
                )
            finally:
                os._exit(128 + number)
        self.caught = number
        if self._task:
            self.events.call_soon_threadsafe(self._task.cancel)
            os.write(2, b"Stopping once the writes in flight finish. Signal again to stop now.\n")
        elif self._is_interruptible:
            raise Stopped


@contextlib.contextmanager
def until_signal(resume: str) -> Iterator[Loop]:
    """Give a loop to work on. If a signal stops the work, print `resume` and exit."""
    loop = Loop(resume)
    before = {n: signal.signal(n, loop.on_signal) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield loop
    except Stopped:
        complain(f"Stopped. To go on: {resume}")
        raise typer.Exit(128 + (loop.caught or signal.SIGINT)) from None
    finally:
        # Not as asyncio.run does, which waits for any thread that a hung tool left in the pool.
        loop.events.close()
        for number, handler in before.items():
            signal.signal(number, handler)
