"""What the errors of clients for HTTP, SQL, RPC, queues and mail say became of a request.

They are read by their attributes and their classes' names, so no client is imported.
docs/reference/guarantees.md has the table that follows from this.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import email.utils
import errno
import math
import re
import time
import traceback
from enum import Enum
from http import HTTPStatus
from types import FrameType
from typing import Any

from rolegraph._runtime.error_origins import Trouble, is_vouched


class Fate(Enum):
    """Where errors disagree, the earliest of these stands."""

    LOST = "it may have arrived, and the fault may pass"
    UNCLEAR = "it may have arrived"
    HELD_UP = "it was refused for now, which does not show that nothing happened"
    PUT_OFF = "it was refused for now"
    REFUSED = "it was refused"
    UNSENT = "there was no connection to send it on"
    DISCONNECTED = "a general error of connections, whose own cause may say more"


_UNSENT = re.compile(
    r"ConnectionRefusedError|ConnectError|ConnectTimeout|PoolTimeout|gaierror|NewConnectionError"
    r"|SSLCertVerificationError"
)
_LOST = re.compile(
    r"Timeout|TimedOut|Connection(Reset|Aborted|Closed|Lost)|BrokenPipe|NetworkError|ProtocolError"
    r"|Disconnected|IncompleteRead|ChunkedEncodingError|SSLEOFError|JournalError|ClosedResource"
    r"|BrokenResource|StreamLost|ClientPayloadError|ResponseStreamingError|BadStatusLine"
)
# The name of a user's own class can only add doubt, and only where it ends in the fault itself.
_OWN_LOST = re.compile(r"(Timeout|TimedOut|Disconnected|NetworkError)(Error|Exception)?\b")
_THROTTLED = re.compile(
    r"throttl|rate_?limit|too_?many_?requests|RequestLimitExceeded|ThroughputExceeded|SlowDown",
    re.IGNORECASE,
)
_MALFORMED = re.compile(
    r"\b(MissingSchema|InvalidSchema|InvalidURL|UnsupportedProtocol|ParamValidationError"
    r"|NoCredentialsError)\b"
)
_GAVE_UP = re.compile(r"too many (\d{3}) error responses")  # All that urllib3 keeps of a status.
_CONSTRAINT = re.compile(r"Integrity(ConstraintViolation)?Error|DuplicateKeyError")
_MAIL_REFUSED = re.compile(r"SMTP(Sender|Recipients?)Refused|SMTP(Data|Authentication|Helo)Error")
_NO_SUCH_FILE = (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError)
_FILES = {"os", "io", "pathlib", "tempfile", "subprocess"}
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.ENETRESET, errno.EHOSTUNREACH)
_SQL = {
    *("psycopg", "psycopg_binary", "psycopg_c", "psycopg_pool", "psycopg2"),
    *("asyncpg", "pymysql", "sqlalchemy"),
}
_SQL_STATES = {  # By their beginnings.
    ("23",): Fate.REFUSED,
    ("40001", "40P01", "53300", "55P03"): Fate.PUT_OFF,
    ("08", "57", "40003", "25P03"): Fate.LOST,
}
_MYSQL_CODES = {(1040, 1205, 1213): Fate.PUT_OFF, (2006, 2013, 2055): Fate.LOST}
_GRPC_CODES = {
    "UNAVAILABLE DEADLINE_EXCEEDED INTERNAL CANCELLED": Fate.LOST,
    "RESOURCE_EXHAUSTED": Fate.PUT_OFF,
    "INVALID_ARGUMENT NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED": Fate.REFUSED,
    "FAILED_PRECONDITION OUT_OF_RANGE UNAUTHENTICATED UNIMPLEMENTED": Fate.REFUSED,
}
_WAITS = {"retry-after-ms": 1e-3, "x-ms-retry-after-ms": 1e-3, "grpc-retry-pushback-ms": 1e-3}
# Any other client may have tried before, unseen, and raised only what its last try met.
_NEVER_RETRY = _SQL | set(
    """os socket ssl asyncio selectors concurrent http urllib smtplib ftplib requests urllib3 httpx
    httpx2 httpcore httpcore2 anyio aiohttp aiohappyeyeballs uvloop""".split()  # noqa: SIM905
)
_RETRYING = {"tenacity", "backoff", "stamina", "retrying"}
_EARLIER = (  # Where an error tells of the requests before its own.
    ("history",),
    ("response", "history"),
    ("response", "raw", "retries", "history"),
    ("response", "ResponseMetadata", "RetryAttempts"),
)
_RESENT_BY_AIOHTTP = ("GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY")
_RETRY_COUNT = "x-stainless-retry-count"  # Sent by the SDKs of OpenAI, Anthropic and many more.


def fate_of(trouble: Trouble) -> Fate | None:
    """Say what became of the request, if its errors tell."""
    found = {_fate(error, trouble) for error in trouble.errors}
    fate = next((fate for fate in Fate if fate in found), None)
    if "connect" in trouble.functions() and trouble.clients() & _SQL:
        fate = Fate.REFUSED if fate in (None, Fate.REFUSED) else Fate.UNSENT
    if fate is Fate.UNSENT and trouble.clients() - _NEVER_RETRY:
        return Fate.HELD_UP
    if fate in (Fate.UNSENT, Fate.PUT_OFF, Fate.REFUSED) and _follows_a_request(trouble):
        return Fate.UNCLEAR if fate is Fate.REFUSED else Fate.HELD_UP
    if fate is None and not is_vouched(trouble.errors[0]) and any(map(_is_later, trouble.frames())):
        return Fate.UNCLEAR  # A hook raised an error of its own.
    return Fate.LOST if fate is Fate.DISCONNECTED else fate


def _follows_a_request(trouble: Trouble) -> bool:
    """Whether there are signs of a retry or a redirect, before which a request may have arrived."""
    return bool(
        trouble.wrappers() & _RETRYING
        or any(_get(error, *way) for error in trouble.errors for way in _EARLIER)
        or any(_headers(_get(e, "request")).get(_RETRY_COUNT, "0") != "0" for e in trouble.errors)
        or any(map(_is_later, trouble.frames()))
        or any(_has_retried(error) for error in trouble.errors)
    )


def _is_later(frame: FrameType) -> bool:
    """Whether a client's call has gone on from its first request to another."""
    code, known = frame.f_code, frame.f_locals
    is_aiohttp = code.co_qualname == "ClientSession._request" and "req" in known
    may_resend = is_aiohttp and known.get("method") in _RESENT_BY_AIOHTTP
    return bool(
        code.co_name in ("resolve_redirects", "http_error_302")
        or known.get("history")  # httpx, aiohttp
        or (may_resend and not known.get("retry_persistent_connection"))  # Its resend is spent.
    )


def _has_retried(error: BaseException) -> bool:
    """`requests` leaves the frames of urllib3's tries on the cause of its own error."""
    frames = {frame for frame, _ in traceback.walk_tb(error.__traceback__)}
    return sum(frame.f_code.co_qualname == "HTTPConnectionPool.urlopen" for frame in frames) > 1


def _fate(error: BaseException, trouble: Trouble) -> Fate | None:
    names = " ".join(trouble.class_names(error, own=False))
    if status := http_status(error):
        return _of_http(error, status, names, trouble)
    if fate := _of_sql(error, names, trouble) or _of_grpc(error, names) or _of_mail(error, names):
        return fate
    if _UNSENT.search(names):
        return Fate.UNSENT
    is_lost = _LOST.search(names) or _OWN_LOST.search(
        " ".join(trouble.class_names(error, own=True))
    )
    is_lost_to_mcp = "MCPError" in names and _get(error, "code") in (-32000, -32001)
    if is_lost or is_lost_to_mcp or type(error) is ConnectionError:
        return Fate.LOST
    # Headers are not read here, since a reply that accepts a request may have Retry-After too.
    if _THROTTLED.search(names) or _get(error, "retry_after") is not None:
        return Fate.PUT_OFF
    is_files = isinstance(error, _NO_SUCH_FILE) and trouble.clients() <= _FILES
    if is_files or _MALFORMED.search(names):
        return Fate.REFUSED
    is_cut = type(error) is EOFError and trouble.clients() - _FILES
    if is_cut or "Connection" in names or _get(error, "errno") in _NO_ROUTE:
        return Fate.DISCONNECTED
    return None


def _get(thing: Any, *path: str) -> Any:
    """Follow attributes and keys. A client's property may raise anything."""
    with contextlib.suppress(Exception):
        for name in path:
            thing = thing[name] if isinstance(thing, dict) else getattr(thing, name)
        return thing
    return None


def http_status(error: BaseException) -> int | None:
    """Give the status of the reply that an error tells of, if that was 4xx or 5xx."""
    names = ("status_code", "status", "http_status", "errcode")
    found = [_get(error, *way, name) for way in ((), ("response",), ("resp",)) for name in names]
    found.append(_get(error, "response", "ResponseMetadata", "HTTPStatusCode"))
    code = vars(error).get("code", _get(type(error), "code"))  # aiohttp warns if it is read.
    if isinstance(code, HTTPStatus) or type(error).__module__.startswith("google."):
        found.append(code)
    if type(error).__name__ == "ResponseError" and (last := _GAVE_UP.match(str(error))):
        found.append(int(last[1]))
    return next((n for n in found if isinstance(n, int) and 400 <= n < 600), None)


def _of_http(error: BaseException, status: int, names: str, trouble: Trouble) -> Fate:
    if status == 408 or status >= 499:  # 499 is a request that was cancelled on its way.
        return Fate.LOST
    words = f"{names} {_get(error, 'response', 'Error', 'Code')} {_get(error, 'error', 'code')}"
    is_spent = _headers(error).get("x-ratelimit-remaining") == "0" and status == 403
    is_put_off = status == 429 or is_spent or retry_after(error) is not None
    is_put_off |= bool(_THROTTLED.search(words))
    # Both may speak of an earlier request, which the client sent by itself.
    if "idempoten" in words.lower() or (status == 409 and "stripe" in trouble.clients()):
        return Fate.HELD_UP if is_put_off else Fate.UNCLEAR
    return Fate.PUT_OFF if is_put_off else Fate.REFUSED


def _of_sql(error: BaseException, names: str, trouble: Trouble) -> Fate | None:
    if _CONSTRAINT.search(names):
        return Fate.REFUSED
    if isinstance(state := _get(error, "sqlstate") or _get(error, "pgcode"), str):
        fate = next(
            (fate for starts, fate in _SQL_STATES.items() if state.startswith(starts)), None
        )
        if fate or not error.args or not isinstance(error.args[0], int):
            return fate
    if str(_get(error, "sqlite_errorname")).startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return Fate.HELD_UP  # A commit that found the file locked can still be made.
    if not trouble.clients() & _SQL or not re.search("OperationalError|InterfaceError", names):
        return None
    if error.args and isinstance(code := error.args[0], int):
        return next((fate for codes, fate in _MYSQL_CODES.items() if code in codes), None)
    return None if _get(error, "orig") else Fate.LOST  # No answer of the server's came with it.


def _of_grpc(error: Any, names: str) -> Fate | None:
    if "RpcError" not in names or not callable(_get(error, "code")):
        return None
    if "larger than max" in str(error.details()):  # It may be the reply that was too large.
        return Fate.UNCLEAR
    code = _get(error.code(), "name")
    return next((fate for codes, fate in _GRPC_CODES.items() if code in codes.split()), None)


def _of_mail(error: BaseException, names: str) -> Fate | None:
    if not _MAIL_REFUSED.search(names):
        return None
    each = _get(error, "recipients")
    codes = [r[0] for r in each.values()] if isinstance(each, dict) else [_get(error, "smtp_code")]
    if not all(isinstance(code, int) and code >= 400 for code in codes):
        return Fate.UNCLEAR
    return Fate.PUT_OFF if any(code < 500 for code in codes) else Fate.REFUSED


def _headers(error: Any) -> dict[str, str]:
    ways = [("headers",), ("response", "headers"), ("response", "ResponseMetadata", "HTTPHeaders")]
    found: dict[str, str] = {}
    for way in [*ways, ("resp",), ("trailing_metadata",)]:
        with contextlib.suppress(Exception):
            given = _get(error, *way)
            pairs = given() if callable(given) else given.items()
            found |= {str(name).lower(): str(value) for name, value in pairs}
    return found


def retry_after(error: BaseException) -> float | None:
    """Give the seconds that a server asked its client to wait, in whichever way it did."""
    headers = _headers(error)
    ways = [(headers.get(name), unit) for name, unit in (_WAITS | {"retry-after": 1}).items()]
    details = _get(error, "details", "error", "details")  # Google's APIs say it in the body.
    for detail in details if isinstance(details, list) else ():
        ways.append((str(_get(detail, "retryDelay")).removesuffix("s"), 1))
    for given, unit in [*ways, (_get(error, "retry_after"), 1)]:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(seconds := _seconds(given) * unit):
                return max(0.0, seconds)
    return None


def _seconds(given: Any) -> float:
    if isinstance(given, dt.timedelta):
        return given.total_seconds()
    if isinstance(given, str) and (date := email.utils.parsedate_tz(given)):
        return email.utils.mktime_tz(date) - time.time()
    return float(given)
