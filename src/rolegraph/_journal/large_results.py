"""Store a large result once, in its call's record, however often a frame holds it.

A stored frame has None in each such place. Its `recorded` lists, for a call's id and attempt, the
paths to those places, and `recorded_since` is the first visit that made one of these calls. This is
part of the journal's format.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rolegraph._state.records import CallRecord

_LARGE = 500  # Characters of a record. Below that, a reference saves too little.


class Results:
    """The large results that one stretch of a run has recorded, known by their identity."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[str, int, Any]] = {}  # Holding a value keeps its id its own.

    def note(self, record: CallRecord, size: int) -> None:
        value = record.outcome.value
        if size > _LARGE and not record.model:
            is_text = isinstance(value, str | bytes)
            if len(value) > _LARGE // 2 if is_text else isinstance(value, dict | list):
                self._held[id(value)] = (
                    f"{record.call}/{record.attempt}",
                    record.visit.number,
                    value,
                )

    def stored(self, frame: dict[str, Any]) -> dict[str, Any]:
        """Give what to encode of a snapshot, and forget the results that it no longer holds."""
        held, kept = self._held, dict[int, tuple[str, int, Any]]()
        if not held:
            return frame
        paths: dict[str, list[list[Any]]] = {}

        def without(part: Any, path: list[Any], depth: int) -> Any:
            if known := held.get(id(part)):
                kept[id(part)] = known
                paths.setdefault(known[0], []).append(path)
                return None
            if depth and isinstance(part, dict):  # An executor's value has its steps a level down.
                return {
                    key: without(
                        inner, [*path, key], 2 if key == "results" and len(path) == 2 else depth - 1
                    )
                    for key, inner in part.items()
                }
            if depth and isinstance(part, list) and part and id(part[0]) in held:
                return [without(item, [*path, place], 0) for place, item in enumerate(part)]
            return part

        def parts(name: str, field: str, depth: int) -> dict[str, Any]:
            return {
                key: it | {field: without(it[field], [name, key, field], depth)}
                for key, it in frame[name].items()
            }

        data = frame | {
            "results": without(frame["results"], ["results"], 2),
            "values": without(frame["values"], ["values"], 2),
            "plans": parts("plans", "results", 2),
            "calls": parts("calls", "value", 0),
        }
        self._held = kept
        since = min((visit for _, visit, _ in kept.values()), default=0)
        return data | {"recorded": paths, "recorded_since": since}


def restore(data: dict[str, Any], calls: Iterable[CallRecord]) -> None:
    """Put the results back into a stored frame. Raises `LookupError` if a record is missing."""
    values = {f"{record.call}/{record.attempt}": record.outcome.value for record in calls}
    for call, paths in data.pop("recorded").items():
        for *way, last in paths:
            holder = data
            for key in way:
                holder = holder[key]
            holder[last] = values[call]
