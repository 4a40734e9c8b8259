"""Read a server's list of tools one tool at a time.

The client refuses a whole list for one odd entry, and fails a call that was made if it cannot read
the schema of its result. So it is shown only what it needs to make calls.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rolegraph._graph.tools.validation import Validator


@dataclass
class Remote:
    """A tool as its server describes it."""

    name: str
    entry: dict[str, Any]

    @property
    def description(self) -> str:
        return text if isinstance(text := self.entry.get("description"), str) else ""

    @property
    def parameters(self) -> Any:
        return {} if (schema := self.entry.get("inputSchema")) is None else schema

    @property
    def hints(self) -> dict[str, Any]:
        given = _mapping(self.entry.get("annotations"))
        names = {"read_only_hint": "readOnlyHint", "destructive_hint": "destructiveHint"}
        return {ours: _FLAGS.get(str(given.get(it)).lower()) for ours, it in names.items()}

    @cached_property
    def _results(self) -> Validator | None:
        with contextlib.suppress(ValueError):
            return Validator(self.entry.get("outputSchema"))
        return None

    @property
    def is_wrapped(self) -> bool:
        return bool(_mapping(self.entry.get("outputSchema")).get("x-fastmcp-wrap-result"))

    @property
    def returns(self) -> dict[str, Any]:
        """The schema of its value. One that cannot be read says nothing."""
        schema: dict[str, Any] = self.entry["outputSchema"] if self._results else {}
        if self.is_wrapped:
            inner = _mapping(_mapping(schema.get("properties")).get("result"))
            return inner | {"$defs": schema.get("$defs", {})}
        return schema

    def misfit(self, result: Any) -> str | None:
        """Say how a result differs from what was promised."""
        if result.is_error or not self._results:
            return None
        if "structured_content" not in result.model_fields_set:
            return "the result has a schema, but no structured content"
        errors = self._results.errors(result.structured_content)
        return f"the result is unlike its schema: {errors[0].message}" if errors else None


_FLAGS = {"true": True, "false": False}


def _mapping(thing: Any) -> dict[str, Any]:
    return thing if isinstance(thing, dict) else {}


class Listing:
    """A middleware of the client's session, which keeps each page of tools as it came."""

    def __init__(self) -> None:
        self._seen: dict[str, Remote] = {}

    async def __call__(self, message: Any, call_next: Any) -> Any:
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        shown = []
        for entry in map(_mapping, result["tools"]):
            if isinstance(name := entry.get("name"), str):
                self._seen[name] = Remote(name, entry)
                # The client reads from these which arguments are also sent as headers.
                given = _mapping(_mapping(entry.get("inputSchema")).get("properties"))
                parts = {key: _mapping(part) for key, part in given.items()}
                shown.append({"name": name, "inputSchema": {"type": "object", "properties": parts}})
        return result | {"tools": shown}

    async def read(self, client: Any) -> dict[str, Remote]:
        """Read every page. The connection's timeout ends a list that has no end."""
        return {it.name: self._seen[it.name] for it in await client.list_tools(max_pages=10**9)}
