"""Times and lengths of time, as files and tools give them."""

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
LONGEST_WAIT = 36500 * 86400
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


def wait_of(value: Any) -> float:
    """Read how long something is to be waited for, or raise a `Fault`."""
    if (seconds := seconds_of(value)) > LONGEST_WAIT:
        raise Fault("limit", f"{show(value, 60)} is over 100 years.", "A number is in seconds.")
    return seconds


def time_of(value: Any) -> float:
    """Read a time as seconds since 1970, or raise a `Fault`. Without a zone, it is in UTC."""
    with contextlib.suppress(TypeError, ValueError, OverflowError, OSError):
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return moment(float(value)).timestamp()
        found = dt.datetime.fromisoformat(str(value) if isinstance(value, dt.date) else value)
        return moment(found.replace(tzinfo=found.tzinfo or dt.UTC).timestamp()).timestamp()
    hint = "Give a date, a time such as 2030-01-31T09:00Z, or seconds since 1970."
    raise Fault("wrong-type", f"{show(value, 60)} is not a time.", hint)


def moment(seconds: float) -> dt.datetime:
    return dt.datetime.fromtimestamp(seconds, dt.UTC)


def span(seconds: float) -> str:
    """Write a length of time in its two largest units, rounded up, as `3d 2h`."""
    left, parts = math.ceil(seconds), []
    sizes = [(unit, size) for unit, size in reversed(_UNITS.items()) if unit and size <= left][:2]
    left += -left % sizes[-1][1] if sizes else 0
    for unit, size in sizes:
        count, left = divmod(left, size)
        parts += [f"{count:,}{unit}"] if count else []
    return " ".join(parts) or "0s"
