"""Find the problems of names in a graph whose shape is wrong, so that one report has them all."""

from __future__ import annotations

import copy
import difflib
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from rolegraph._graph.source import Source
from rolegraph._graph.spec import GraphSpec

# With parts of the file taken out, only these can be trusted not to follow from that.
RELIABLE = {"unknown-tool", "unknown-node", "unknown-argument", "unknown-name", "unknown-field"}

_ESSENTIAL = {"tools", "needs", "input", "state", "steps", "facts", "with", "nodes", "returns"}


def without_faults(source: Source) -> tuple[Source, set[str]] | None:
    """Give the source less its faulty keys, with those keys; or None where too little is left."""
    data, dropped = copy.deepcopy(source.data), set[str]()
    for _ in range(5):
        try:
            GraphSpec.model_validate(data)
        except ValidationError as error:
            if not all(_drop(data, details["loc"], dropped) for details in error.errors()):
                return None
        else:
            return replace(source, data=data), dropped
    return None


def _drop(data: Any, trail: tuple[Any, ...], dropped: set[str]) -> bool:
    holder, key = None, None
    for part in trail:
        if isinstance(data, dict) and part in data:
            holder, key, data = data, part, data[part]
        elif isinstance(data, list) and isinstance(part, int) and part < len(data):
            data = data[part]
    if holder is None or not isinstance(key, str):
        return False
    # A misspelt section declares names that the rest of the file uses.
    if difflib.get_close_matches(key.lower(), _ESSENTIAL, cutoff=0.7):
        return False
    if "role" in holder and key in ("plan", "prompt", "uses"):  # It would have made steps.
        return False
    del holder[key]
    dropped.add(key)
    return True
