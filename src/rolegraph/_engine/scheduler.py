"""Run each step of a plan as soon as the steps it needs have finished.

Steps do not advance in waves, because one slow lookup would then hold up unrelated work. A step
that does not finish leaves those that need it unstarted; the rest go on.

A task that finishes one step takes the next, since a task costs more than a quick call does. Before
it starts a step it sees to it that other tasks will take the rest, should this one have to wait.

The compiler has already ruled out cycles. The scheduler knows nothing of tools.
"""

from __future__ import annotations

import asyncio
import heapq
import itertools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Generic, TypeVar

from rolegraph._base.concurrency import shielded

K = TypeVar("K")

_TURN = 50  # Steps that one task takes, so that calls that never wait cannot hog the event loop.


def remaining_paths(needs: Mapping[K, Iterable[K]], seconds: Mapping[K, float]) -> dict[K, float]:
    """Give the longest way from each step's start to the end. Each follows those that it needs."""
    ahead = dict.fromkeys(needs, 0.0)
    for step in reversed(list(needs)):
        length = ahead[step] = ahead[step] + seconds[step]
        for earlier in needs[step]:
            if ahead.get(earlier, length) < length:
                ahead[earlier] = length
    return ahead


async def schedule(
    needs: Mapping[K, Iterable[K]],
    run: Callable[[K], Coroutine[Any, Any, bool]],
    ranks: Mapping[K, float] = {},
) -> None:
    """Run the steps that are the keys of `needs`. `run` says whether a step finished.

    Of those that are ready, the highest in `ranks` starts first. However this ends, no task is
    left behind: on a cancellation or an exception the running steps are cancelled and awaited.
    """
    await _Schedule(needs, run, ranks).finish()


class _Schedule(Generic[K]):
    def __init__(
        self,
        needs: Mapping[K, Iterable[K]],
        run: Callable[[K], Coroutine[Any, Any, bool]],
        ranks: Mapping[K, float],
    ) -> None:
        self._run, self._ranks, self._arrivals = run, ranks, itertools.count()
        self._lacking = lacking = dict.fromkeys(needs, 0)
        self._followers: dict[K, list[K]] = {}
        for step, earlier in needs.items():
            for other in earlier:
                if other in lacking:
                    self._followers.setdefault(other, []).append(step)
                    lacking[step] += 1
        self._ready = [self._entry(step) for step in needs if not lacking[step]]
        heapq.heapify(self._ready)
        self._tasks: dict[asyncio.Task[None], None] = {}
        self._unstarted = 0
        self._is_over = False
        # A queue, unlike asyncio.wait's sets, gives the same order each time that events replay.
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    def _entry(self, step: K) -> tuple[float, int, K]:
        return -self._ranks.get(step, 0), next(self._arrivals), step

    async def finish(self) -> None:
        try:
            self._hire()
            while self._tasks:
                task = await self._ended.get()
                del self._tasks[task]
                task.result()
        finally:
            self._is_over = True
            if self._tasks:
                for task in self._tasks:
                    task.cancel()
                await shielded(asyncio.gather(*self._tasks, return_exceptions=True))

    def _hire(self) -> None:
        """Have tasks on their way for the ready steps, at most doubling those that are at work."""
        wanted = min(len(self._ready), max(len(self._tasks) - self._unstarted, 1))
        for _ in range(wanted - self._unstarted):
            task = asyncio.create_task(self._work())
            self._tasks[task] = None
            task.add_done_callback(self._ended.put_nowait)
            self._unstarted += 1

    async def _work(self) -> None:
        self._unstarted -= 1
        ready, lacking, task = self._ready, self._lacking, asyncio.current_task()
        assert task is not None
        for _ in range(_TURN):
            if not ready or self._is_over or task.cancelling():
                break
            step = heapq.heappop(ready)[2]
            if ready and not self._unstarted:
                self._hire()
            try:
                is_finished = await self._run(step)
            except BaseException:
                self._is_over = True
                raise
            for follower in self._followers.get(step, ()) if is_finished else ():
                lacking[follower] -= 1
                if not lacking[follower]:
                    heapq.heappush(ready, self._entry(follower))
        if not self._is_over:
            self._hire()
