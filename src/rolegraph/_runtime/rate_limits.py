"""Keep a tool's calls within its `rate`, across all the runs and threads of this process."""

from __future__ import annotations

import asyncio
import bisect
import time
import weakref

from rolegraph._base.forks import ForkSafeLock
from rolegraph._graph.tools.registry import Tool

_lock = ForkSafeLock()
_Starts = dict[tuple[str, int, float], list[float]]  # Past and promised, in order.
_real: _Starts = {}
_virtual: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Starts] = (
    weakref.WeakKeyDictionary()
)


def _promise(tool: Tool, patience: float) -> tuple[list[float], float] | None:
    """Take the earliest start that the rate allows, unless that is more than `patience` away."""
    rate, loop = tool.policy.rate, asyncio.get_running_loop()
    assert rate is not None
    with _lock:
        now = loop.time()
        table = _real if abs(now - time.monotonic()) < 1 else _virtual.setdefault(loop, {})
        starts = table.setdefault((tool.name, *rate), [])
        del starts[: bisect.bisect(starts, now - rate.seconds)]
        start = starts[-rate.calls] + rate.seconds if len(starts) >= rate.calls else now
        start = max(start, *starts[-1:], now)
        if start - now > patience:
            return None
        starts.append(start)
        return starts, start


def take_now(tool: Tool) -> bool:
    """Count a call if it may start at once."""
    return tool.policy.rate is None or _promise(tool, 0) is not None


async def wait_turn(tool: Tool, patience: float) -> bool:
    """Wait until a call may start, and count it. False: that would outlast `patience`."""
    if tool.policy.rate is None:
        return True
    if (promised := _promise(tool, patience)) is None:
        return False
    starts, start = promised
    try:
        if (wait := start - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(wait)
    except asyncio.CancelledError:
        with _lock:
            if start in starts:
                starts.remove(start)
        raise
    return True
