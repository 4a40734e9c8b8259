"""Lay a graph's data over that of the file which it `extends`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.source.limits import Limits
from rolegraph._graph.source.positions import ADDED_TO, Source, Trail, entries
from rolegraph._graph.source.reader import Reader
from rolegraph.errors import GraphError

_MOST_BASES = 20
_SHORT_FORMS = {"input": "type", "output": "type", "models": "name"}


def with_bases(source: Source, reader: Reader, limits: Limits, below: int = 0) -> Source:
    """Give the source as if all that it inherits were written in it, or raise `GraphError`."""
    if not isinstance(source.data, dict) or "extends" not in source.data:
        return source
    try:
        if not isinstance(name := source.data["extends"], str) or not name:
            raise Fault("wrong-type", "`extends` must name one graph file.")
        if below == _MOST_BASES:
            message = f"this file extends itself, or is over {_MOST_BASES} files deep."
            raise Fault("dependency-cycle", message, "Extend a file that does not extend this.")
        path = reader.locate(name, source.path.parent if source.path else None)
        base = with_bases(reader.read(path, limits), reader, limits, below + 1)
        if not isinstance(base.data, dict):
            raise Fault("wrong-type", f"'{name}' is not a graph: it holds no mapping.")
    except Fault as fault:
        raise GraphError([source.problem(("extends",), fault)]) from None
    own = {key: value for key, value in source.data.items() if value is not None}
    # A name tells agents apart in a journal, so it is never inherited.
    data = _merged({key: value for key, value in base.data.items() if key != "name"}, own, ())
    return replace(source, data=data, base=base, own=own)


def _merged(base: Any, own: Any, trail: Trail) -> Any:
    if len(trail) == 1 and trail[0] in ADDED_TO:
        return entries(base) + entries(own)
    if len(trail) == 2 and (key := _SHORT_FORMS.get(str(trail[0]))):
        base, own = ({key: it} if isinstance(it, str) else it for it in (base, own))
    if not (isinstance(base, Mapping) and isinstance(own, Mapping)) or _replaces(base, own, trail):
        return own
    return dict(base) | {
        key: _merged(base[key], value, (*trail, key)) if key in base else value
        for key, value in own.items()
    }


def _replaces(base: Mapping[str, Any], own: Mapping[str, Any], trail: Trail) -> bool:
    """A node's edges go whole, and so does a node that takes another role or way of working."""
    if len(trail) != 2 or trail[0] != "nodes":
        return len(trail) == 2 and trail[0] == "edges"
    forms = own.keys() & {"steps", "plan", "uses", "prompt", "facts", "require"}
    if "runs" in own and base.keys() & {"steps", "plan"}:
        return "role" in own
    return "role" in own and (own["role"] != base.get("role") or not forms <= base.keys())
