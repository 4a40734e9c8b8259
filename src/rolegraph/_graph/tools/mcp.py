"""Tools of MCP servers, through the client that `langchain[mcp]` installs.

LangChain's own adapter is passed by, since it drops an error's structured payload and a tool's
output schema, and words a lost connection as an ordinary error.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from rolegraph._base.concurrency import block_on, shielded
from rolegraph._base.diagnostics import Fault, describe, suggest
from rolegraph._base.secrets import mask_urls
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec.servers import Server, ServerTools
from rolegraph._graph.tools.declaration import tool
from rolegraph._graph.tools.mcp_failures import Exchange, Unproven, http_client, unusable
from rolegraph._graph.tools.mcp_listing import Listing, Remote
from rolegraph._graph.tools.registry import Tool
from rolegraph.errors import ToolFailure

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


@dataclass(eq=False)
class Address:
    """A server's settings, filled in from the environment whenever it is reached."""

    spec: Server
    folder: Path | None
    _filled: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return mask_urls(self.spec.url or " ".join([self.spec.command or "", *self.spec.args]))

    def _fill(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if given := os.environ.get(found[1]):
                self._filled.add(given)
            elif found[2] is None:
                message = f"the environment variable {found[1]} is not set."
                raise Fault("mcp", message, f"Set it, or write ${{{found[1]}:-default}}.")
            return given or found[2]

        return _VARIABLE.sub(value, text)

    def cleaned(self, text: str) -> str:
        """Blank whatever came from the environment, where tokens are kept."""
        for value in sorted(self._filled, key=len, reverse=True):
            text = text.replace(value, "***") if len(value) > 5 else text
        return mask_urls(text)

    def client(self, log: TextIO, listing: Listing) -> Any:
        try:
            from fastmcp import Client
            from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
        except ImportError:
            hint = "Install Rolegraph's `mcp` extra, or run: pip install 'langchain[mcp]'"
            raise Fault(
                "missing-extra", "MCP tools need a package that is missing.", hint
            ) from None
        spec, fill = self.spec, self._fill
        transport: Any
        if spec.url:
            headers = {name: fill(value) for name, value in spec.headers.items()}
            transport = StreamableHttpTransport(fill(spec.url), headers, None, http_client)
        else:
            folder = str((self.folder or Path.cwd()) / fill(spec.cwd or "."))
            env = {name: fill(value) for name, value in spec.env.items()}
            command, args = fill(spec.command or ""), [fill(arg) for arg in spec.args]
            transport = StdioTransport(command, args, env, folder, keep_alive=False, log_file=log)
        # The client has no option for a session's middleware, but a transport passes it on.
        connect = functools.partial(transport.connect_session, middleware=[listing])
        transport.connect_session = connect
        return Client(transport)


class Connection:
    """One connection, held by a task of its own so that any task can use it or close it."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._client: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.opening = Exchange()
        self._holder = asyncio.create_task(self._hold())
        self.is_lost = False

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log, self.opening.watched():
            try:
                client = self._address.client(log, listing := Listing())
                try:
                    async with asyncio.timeout(self._address.spec.timeout) as limit, client:
                        tools = await listing.read(client)
                        limit.reschedule(None)
                        self._client.set_result((client, tools))
                        await asyncio.Event().wait()
                finally:
                    with contextlib.suppress(Exception):
                        await shielded(client.close())
            except Exception as error:
                self.is_lost = True
                if not self._client.done():
                    log.seek(0)
                    self._client.set_result(self._explained(error, log.read()))

    def _explained(self, error: Exception, said: str) -> Fault:
        if isinstance(error, Fault):
            return error
        address = self._address
        cause = describe(error.__cause__ or error)
        if isinstance(error, TimeoutError):
            cause = f"it did not answer within {address.spec.timeout:g} s"
        last = " ".join(said.strip().splitlines()[-3:])
        hint = (
            f"It said: {address.cleaned(last)[-500:]}" if last else "Check that it starts and runs."
        )
        return Fault(
            "mcp", f"the MCP server `{address.name}` is not there: {address.cleaned(cause)}.", hint
        )

    async def ready(self) -> tuple[Any, dict[str, Remote]]:
        """Give the client and the server's tools, or raise a `Fault`."""
        found = await asyncio.shield(self._client)
        if isinstance(found, Fault):
            raise found
        client, tools = found
        return client, tools

    async def close(self) -> None:
        self._holder.cancel()
        await shielded(asyncio.gather(self._holder, return_exceptions=True))


class Connections:
    """The connections of one run. Each is made at its first call, and again if it is lost."""

    def __init__(self) -> None:
        self._latest: dict[Address, Connection] = {}
        self.all: list[Connection] = []

    def to(self, address: Address) -> Connection:
        if address not in self._latest or self._latest[address].is_lost:
            self._latest[address] = Connection(address)
            self.all.append(self._latest[address])
        return self._latest[address]

    async def close(self) -> None:
        connections, self.all, self._latest = self.all, [], {}
        if connections:
            await shielded(asyncio.gather(*(connection.close() for connection in connections)))


def server_tools(entry: ServerTools, folder: Path | None) -> tuple[list[Tool], list[Fault]]:
    """Ask a server for its tools and close it. Gives them, and why any were left out."""
    address = Address(entry.mcp, folder)

    async def listed() -> dict[str, Remote]:
        connection = Connection(address)
        try:
            return (await connection.ready())[1]
        finally:
            await connection.close()

    remote = block_on(listed())
    for name in set(entry.only or ()) - remote.keys():
        raise Fault(
            "unknown-tool", f"the server has no tool '{name}'.", suggest(name, remote, "tools")
        )
    written = {name: identifier(entry.prefix + name) for name in entry.only or remote}
    uses = Counter(written.values())
    tools, left_out = [], []
    for name, ours in written.items():
        try:
            if uses[ours] > 1 and ours != entry.prefix + name:
                hint = "List the server again, with `only` and a `prefix`."
                raise Fault("name-clash", f"two tools are called '{ours}'.", hint)
            tools.append(Tool.of(_function(address, remote[name], entry.prefix)))
        except Fault as fault:
            if entry.only:
                raise
            message = f"the server's tool '{name}' is left out: {fault.message}"
            left_out.append(Fault(fault.code, message, fault.hint))
    return tools, left_out


def _function(address: Address, remote: Remote, prefix: str) -> Callable[..., Any]:
    async def call(_connections: Connections, /, **arguments: Any) -> Any:
        result = await _result(_connections, address, remote.name, arguments)
        return _value(result, remote.is_wrapped, address)

    return tool(
        name=prefix + remote.name,
        description=remote.description,
        parameters=remote.parameters,
        returns=remote.returns or None,
        effect=effect_of_hints(remote.hints),
    )(call)


async def _result(
    connections: Connections, address: Address, name: str, arguments: dict[str, Any]
) -> Any:
    for _ in range(2):  # A server that has forgotten the session has not taken the call.
        connection, exchange = connections.to(address), Exchange()
        try:
            client, remote = await connection.ready()
        except Fault as fault:
            raise connection.opening.unreachable(str(fault)) from None
        try:
            with exchange.watched():
                result = await client.call_tool_mcp(name, arguments)
        except Exception as error:
            cause, code = address.cleaned(describe(error)), getattr(error, "code", None)
        else:
            if name in remote and (misfit := remote[name].misfit(result)):
                raise unusable(address.cleaned(misfit))
            return result
        connection.is_lost |= exchange.ends_session(code)
        if not exchange.has_expired(code):
            break
    raise exchange.failure(code, cause)  # Out here, it does not have the client's error behind it.


def effect_of_hints(hints: dict[str, Any]) -> Any:
    if hints.get("read_only_hint"):
        return "read"
    return (
        "write" if hints.get("read_only_hint") is False or hints.get("destructive_hint") else None
    )


def _value(result: Any, is_wrapped: bool, address: Address) -> Any:
    text = "\n".join(block.text for block in result.content if block.type == "text")
    data = result.structured_content
    if result.is_error:
        kind = data.get("kind") if isinstance(data, dict) else None
        message = address.cleaned(text or "the tool reported an error")
        if isinstance(kind, str) and kind:
            raise ToolFailure(kind, message, data)
        raise Unproven("error", message, data)
    if data is not None:
        return data.get("result", data) if is_wrapped and isinstance(data, dict) else data
    if any(block.type != "text" for block in result.content):
        return [block.model_dump(mode="json", exclude_none=True) for block in result.content]
    if (whole := parsed(text)) is text and len(result.content) > 1:
        with contextlib.suppress(ValueError, RecursionError):  # A list, with a block for each row.
            return [json.loads(block.text) for block in result.content]
    return whole


def parsed(text: Any) -> Any:
    """Open text that is a JSON object or list, as tools that can only give text return them."""
    if isinstance(text, str) and text.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
