"""Tools that live elsewhere: behind an MCP server, or in another graph file."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import Count, Model, Seconds, Text, listed


class Server(Model):
    """How to reach an MCP server. Any text may hold `${VARIABLE}` or `${VARIABLE:-default}`."""

    command: str | None = None
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, Text] = {}
    timeout: Seconds = 30.0

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        local = {"command", "args", "env", "cwd"} & self.model_fields_set
        remote = {"url", "headers"} & self.model_fields_set
        if (local and remote) or not (self.command or self.url):
            hint = "Give `command`, with `args`, `env` and `cwd`; or `url`, with `headers`."
            raise Fault("conflicting-keys", "an MCP server is one process or one address.", hint)
        return self


class ServerTools(Model):
    mcp: Server
    only: Annotated[list[str], listed] | None = None
    prefix: str = ""


class GraphTool(Model):
    graph: str
    name: str | None = None
    description: Text = ""
    max_depth: Count | None = None
    model: str | None = None
