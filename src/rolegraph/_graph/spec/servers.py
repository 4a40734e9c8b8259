"""Tools that live elsewhere: behind an MCP server, or in another graph file."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import Count, Model, Names, Seconds, Text


class Server(Model):
    """How to reach an MCP server. Any text may hold `${VARIABLE}` or `${VARIABLE:-default}`."""

    command: Annotated[str | None, "A program to talk to over stdio."] = None
    args: Annotated[list[Text], "Its arguments."] = []
    env: Annotated[dict[str, Text], "Its environment. ${NAME} is read from ours."] = {}
    cwd: Annotated[str | None, "Its folder."] = None
    url: Annotated[str | None, "A server over HTTP."] = None
    headers: Annotated[
        dict[str, Text], "Headers for it. ${NAME} is read from the environment."
    ] = {}
    timeout: Annotated[Seconds, "Seconds to connect."] = 30.0

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        local = {"command", "args", "env", "cwd"} & self.model_fields_set
        remote = {"url", "headers"} & self.model_fields_set
        if (local and remote) or not (self.command or self.url):
            hint = "Give `command`, with `args`, `env` and `cwd`; or `url`, with `headers`."
            raise Fault("conflicting-keys", "an MCP server is one process or one address.", hint)
        return self


class ServerTools(Model):
    mcp: Annotated[Server, "An MCP server."]
    only: Annotated[Names | None, "Take only these tools."] = None
    prefix: Annotated[str, "Put this before each name."] = ""


class GraphTool(Model):
    graph: Annotated[str, "Another graph file."]
    name: Annotated[str | None, "The name to call it by."] = None
    description: Annotated[Text, "What it does, for models."] = ""
    max_depth: Annotated[Count | None, "How deep it may call itself."] = None
    model: Annotated[str | None, "The alias that is its default model."] = None
