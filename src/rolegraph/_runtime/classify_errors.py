"""Sort an exception into a kind of failure, and say whether its effect may have happened.

HTTP clients are recognised by their exceptions' names and attributes, so none is imported.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator

from pydantic import ValidationError

from rolegraph._base.diagnostics import describe
from rolegraph._state.records import Outcome
from rolegraph.errors import ToolFailure

MAX_MESSAGE = 4000

_NEVER_SENT = re.compile(r"ConnectionRefusedError|ConnectError|ConnectTimeout|PoolTimeout|gaierror")
_MAYBE_SENT = re.compile(
    r"Timeout|Connection(Reset|Aborted)|BrokenPipe|NetworkError|ProtocolError|Disconnected"
    r"|IncompleteRead|ChunkedEncodingError|SSLEOFError|JournalError|ClosedResource|BrokenResource"
)


def timed_out(timeout: float, left: float) -> Outcome:
    if left < timeout:
        return Outcome(kind="budget", message="the budget of seconds ran out", unsure=True)
    return Outcome(kind="transient", message=f"timed out after {timeout:g} s", unsure=True)


def outcome_of(error: BaseException) -> Outcome:
    causes = list(_causes(error))
    found = {_delivery(cause) for cause in causes} - {None}
    # One tool may send several requests, so any that may have arrived counts.
    unsure = "maybe" in found or found == {"wrapper"} or isinstance(error, asyncio.CancelledError)
    wait = max(map(_retry_after, causes))
    if isinstance(error, ToolFailure):
        unsure |= error.kind == "unknown_outcome"
        return Outcome(
            kind=error.kind, message=error.message, data=error.data, unsure=unsure, retry_after=wait
        )
    kind = "transient" if found else "error"
    return Outcome(kind=kind, message=_worded(error), unsure=unsure, retry_after=wait)


def _worded(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_worded, error.exceptions[:5]))
    if not isinstance(error, ValidationError):
        return describe(error)
    # pydantic's own text quotes the input, which may be a secret that no vault has seen.
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
    return f"ValidationError for {error.title}: {'; '.join(faults)}"


def _causes(error: BaseException | None, depth: int = 0) -> Iterator[BaseException]:
    if error is not None and depth < 20:
        yield error
        for inner in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            yield from _causes(inner, depth + 1)
        # `raise ToolFailure(…) from None` is how a tool vouches that nothing happened.
        vouched = isinstance(error, ToolFailure) and error.__suppress_context__
        yield from _causes(error.__cause__ or (None if vouched else error.__context__), depth + 1)


def _delivery(error: BaseException) -> str | None:
    """For a passing fault, say whether the request was acted on: "no" or "maybe".

    A "wrapper" is a client's general error for connections, whose own cause may say more.
    """
    status = _status(error)
    if status is not None:
        return "no" if status == 429 else "maybe" if status == 408 or status >= 500 else None
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if _NEVER_SENT.search(names) or "NewConnectionError" in names:
        return "no"
    is_lost_to_mcp = "MCPError" in names and getattr(error, "code", 0) in (-32000, -32001)
    if is_lost_to_mcp or _MAYBE_SENT.search(names) or type(error) is ConnectionError:
        return "maybe"
    return "wrapper" if "Connection" in names else None


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "http_status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def _retry_after(error: BaseException) -> float:
    for holder in (error, getattr(error, "response", None)):
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            return max(0.0, float(holder.headers.get("Retry-After")))  # type: ignore[union-attr]
    return 0.0
