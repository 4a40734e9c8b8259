"""What a failed call of an MCP tool shows about its effect.

The client gives the same few codes for a server's refusal and for a reply that it could not read,
and drops the HTTP status. So the replies are watched as they come.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from rolegraph.errors import ToolFailure

_BAD_REQUEST, _NO_METHOD, _BAD_PARAMETERS = -32600, -32601, -32602
_LOST = (-32000, -32001)  # MCP's codes for a closed connection and for a timeout.
_READABLE = ("application/json", "text/event-stream")
_BAD_RESULT = re.compile(r"output (validation|schema)|structured content", re.IGNORECASE)
_NO_SESSION = re.compile(
    rb"(no valid|invalid|unknown|expired) session|session( id)? (not found|(has )?expired)",
    re.IGNORECASE,
)

# The client sends each request in the context of the task that asked for it.
_exchange: ContextVar[Exchange | None] = ContextVar("mcp_exchange", default=None)


class Unproven(ToolFailure):
    """A server words a fault after the effect just as it words a refusal, so no key is freed."""

    is_proof = False


class McpServerError(Exception):
    """It has a status and headers, so that it is sorted as any HTTP client's error is."""

    def __init__(self, message: str, status: int, headers: Mapping[str, str]) -> None:
        super().__init__(message)
        self.status_code, self.headers = status, headers


def unusable(cause: str) -> McpServerError:
    return McpServerError(f"the server gave no usable answer ({cause})", 500, {})


class _Unreachable(ToolFailure):
    headers: Mapping[str, str]  # They may say when to come back.


def http_client(headers: Any = None, timeout: Any = None, auth: Any = None, **more: Any) -> Any:
    import httpx2

    async def note(response: httpx2.Response) -> None:
        if (exchange := _exchange.get()) and response.status_code not in (307, 308):
            exchange.first, exchange.last = exchange.first or response, response
            if response is exchange.first and response.status_code == 400:
                exchange.blames_session = bool(_NO_SESSION.search(await response.aread()))

    more["timeout"] = timeout or httpx2.Timeout(30.0, read=None)  # As the client's own has it.
    return httpx2.AsyncClient(headers=headers, auth=auth, event_hooks={"response": [note]}, **more)


class Exchange:
    """The HTTP replies to one call, or to the opening of a connection. Over stdio there are none.

    Only the first can refuse a call: a later one answers a request that followed its delivery.
    """

    first: Any = None
    last: Any = None
    blames_session = False

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        token = _exchange.set(self)
        try:
            yield
        finally:
            _exchange.reset(token)

    @property
    def _status(self) -> int:
        return int(self.first.status_code) if self.first else 200

    def has_expired(self, code: Any) -> bool:
        """Whether the call was refused for its session. Some servers say so with 400, not 404."""
        is_gone = self._status == 404 or (self.blames_session and code != _BAD_PARAMETERS)
        return is_gone and "mcp-session-id" in self.first.request.headers

    def ends_session(self, code: Any) -> bool:
        """Whether the next call should connect afresh. Some servers say 400 to an old session."""
        return code is None or code in _LOST or self._status in (400, 404)

    def unreachable(self, message: str) -> ToolFailure:
        failure = _Unreachable("transient", message)
        failure.headers = self.last.headers if self.last else {}
        return failure

    def failure(self, code: Any, cause: str) -> Exception:
        status, headers = self._status, self.first.headers if self.first else {}
        is_readable = headers.get("content-type", "").lower().startswith(_READABLE)
        is_servers = self.first is None or (status in (200, 400, 404) and is_readable)
        is_answer = is_servers and self.first is self.last and not self.has_expired(code)
        if is_answer and code == _NO_METHOD:
            return ToolFailure("invalid", cause)
        if is_answer and code in (_BAD_REQUEST, _BAD_PARAMETERS):
            if not _BAD_RESULT.search(cause):
                # With any other status, it may have come from the middle of the tool's work.
                return (ToolFailure if status >= 400 else Unproven)("invalid", cause)
        elif status >= 400:
            return McpServerError(
                f"the server answered with HTTP {status} ({cause})", status, headers
            )
        return unusable(cause)
