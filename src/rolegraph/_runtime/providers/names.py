"""Give tools, arguments and calls names that a provider takes, and read its calls back.

A name that fits is never changed. Another always gets the same stand-in, so prompt caches hold.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from rolegraph._base.codec import digest

_TOOL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_STRICT = {"anthropic", "aws"}  # The others take any name of an argument, and any letter in an id.
_STRICT_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
# Gateways to Gemini keep its signature in an id, however long.
_ID = re.compile(r"[!-~]{1,40}|[!-~]*__thought__[!-~]*")


def _fitted(name: str, pattern: re.Pattern[str]) -> str:
    if pattern.fullmatch(name):
        return name
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^A-Za-z0-9]+", "_", letters).lstrip("_0123456789")[:55] or "name"
    return f"{stem}_{digest(name)[:8]}"


def refuses_fields(packages: set[str], schema: Mapping[str, Any]) -> bool:
    """Whether a structured reply has a field whose name the provider would refuse."""
    return bool(packages & _STRICT) and not all(map(_ARGUMENT.fullmatch, schema["properties"]))


class Names:
    """The names of one request."""

    def __init__(self, packages: set[str]) -> None:
        self._is_strict = bool(packages & _STRICT)
        self._meant: dict[str, str] = {}  # By the stand-in.
        self._ids: set[str] = set()

    def _name(self, name: str, pattern: re.Pattern[str]) -> str:
        if (fitted := _fitted(name, pattern)) != name:
            self._meant[fitted] = name
        return fitted

    def tool(self, name: str) -> str:
        return self._name(name, _TOOL)

    def argument(self, name: str) -> str:
        return self._name(name, _ARGUMENT) if self._is_strict else name

    def call(self, call: Mapping[str, Any]) -> dict[str, Any]:
        """Give an earlier call as the provider takes it, with an id that no other call has."""
        id = call["id"] or ""
        if id in self._ids or not (_STRICT_ID if self._is_strict else _ID).fullmatch(id):
            id = f"call_{digest(id, len(self._ids))[:24]}"
        self._ids.add(id)
        args = {self.argument(name): value for name, value in call["args"].items()}
        return {**call, "id": id, "name": self.tool(call["name"]), "args": args}

    def meant(self, call: Mapping[str, Any]) -> dict[str, Any]:
        """Give a call of the model's under the names that the graph knows."""
        args = {self._meant.get(name, name): value for name, value in call["args"].items()}
        return {"id": call["id"], "name": self._meant.get(call["name"], call["name"]), "args": args}
