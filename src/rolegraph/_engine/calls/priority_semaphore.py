"""A limit on calls at once, whose free places go to the waiting calls of the highest rank.

A freed place is handed on a few turns of the event loop later, since the steps that follow the
finished call may outrank all that wait, and have yet to arrive. Turns are counted, not timed, so
the order is the same whenever a Temporal workflow replays.

The place cannot be held until those steps do arrive: one may first need a place for a recheck, or
wait for the journal. Nor does a turn with no arrival show that none is on its way.
"""

from __future__ import annotations

import asyncio
import heapq
import itertools

# The longest hand-over, from one `for_each` step to the next, takes four turns: the last item's
# task reports its end, its step wakes, the next step's first item starts, and the place is given.
# Two more let the scheduler start further tasks. Too few can only make the order worse.
_TURNS = 6


class PrioritySemaphore:
    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._is_opening = False

    def try_enter(self) -> bool:
        if self._waiting or not self._free:
            return False
        self._free -= 1
        return True

    async def enter(self, rank: float) -> None:
        if self.try_enter():
            return
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-rank, next(self._arrivals), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._free += 1
        if self._waiting and not self._is_opening:
            self._is_opening = True
            self._open(_TURNS)

    def _open(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._open, turns - 1)
            return
        self._is_opening = False
        while self._waiting and self._free:
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                self._free -= 1
                turn.set_result(None)
