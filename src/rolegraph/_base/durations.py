"""Lengths of time, as files and tools give them."""

from __future__ import annotations

import contextlib
import datetime as dt
import math
import re
from decimal import Decimal
from typing import Any

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
WRITTEN = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([smhd]?)\s*")


def seconds_of(value: Any) -> float:
    """Read a number of seconds, a `timedelta`, or text such as `90s`, or raise a `Fault`."""
    seconds = math.nan
    if isinstance(value, dt.timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and (found := WRITTEN.fullmatch(value)):
        seconds = float(found[1]) * _UNITS[found[2]]
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError, ValueError):
            seconds = float(value)
    if not 0 <= seconds < math.inf:
        hint = "Write seconds, or text such as 90s, 30m, 48h or 3d."
        raise Fault("wrong-type", f"{show(value, 60)} is not a duration.", hint)
    return seconds
