"""Say what pydantic found wrong with a file's data, in the terms of the file's author.

Pydantic's places hold parts that nobody wrote: the tags of unions, and the keys that short forms
stand for. Those are taken out here, so that a place is always a path through the file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault, python_object, suggest

if TYPE_CHECKING:
    from rolegraph._graph.source.positions import Trail

_EXPECTED = {
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
    "list_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}
_STEPS = "Give each step a name, as in {order: find_order(id=input.id)}."
# How to write a part, by a pattern for its place and by what it must be.
_FORMS = {
    (r"input", "a mapping"): "Give each input's name and type, as in {order_id: str}.",
    (r"state", "a mapping"): "Give each variable's name and first value, as in {tries: 0}.",
    (r"nodes", "a mapping"): "Each node's name is a key, as in {decide: {role: controller}}.",
    (r"nodes/[^/]+", "a mapping"): (
        "Give the node a role, as in {role: controller}. "
        "To run a function, write {role: observer, uses: file.py:name}."
    ),
    (r"nodes/[^/]+/uses", "text"): "Name the function, as file.py:name or package.module:name.",
    (r"nodes/[^/]+/plan", "text"): "`plan` names a file. Steps written here go under `steps`.",
    (r"(nodes/[^/]+/)?steps", "a mapping"): _STEPS,
    (r"edges", "a mapping"): "Each key is the node that an edge leaves, as in {act: decide}.",
    (r"tools", "a list"): "List files, as in [tools.py], or functions, as in [tools.py:name].",
    (r"scenarios", "a mapping"): "Each scenario's name is a key, with `input` and `expect` in it.",
    (r"(scenarios/.+/)?tools/[^/]+", "a mapping"): "Write a stub as {returns: VALUE}.",
    (r".+/expect/(calls|writes)", "a mapping"): "Give a count for each tool, as in {pay: 1}.",
}


def misfits(error: ValidationError, data: Any) -> Iterator[tuple[Trail, Fault]]:
    """Yield each fault with its place in `data`. Of a union, only the nearest form is reported."""
    found = [(_as_written(it, data), it) for it in error.errors(include_url=False)]
    entered = {trail[:length] for trail, _ in found for length in range(len(trail))}
    wanted: dict[Trail, tuple[list[str], Any]] = {}
    for trail, details in found:
        if details["type"] not in _EXPECTED:
            yield trail, _fault(trail, details)
        elif trail not in entered:
            wanted.setdefault(trail, ([], details["input"]))[0].append(_EXPECTED[details["type"]])
    for trail, (kinds, given) in wanted.items():
        yield trail, _wrong_type(trail, " or ".join(dict.fromkeys(kinds)), given)


def _as_written(details: ErrorDetails, data: Any) -> Trail:
    parts = list(details["loc"])
    missing = [parts.pop()] if details["type"] == "missing" else []
    trail: list[str | int] = []
    for part in parts:
        is_index = isinstance(data, list | tuple) and isinstance(part, int) and part < len(data)
        if is_index or (isinstance(data, Mapping) and part in data):
            trail.append(part)
            data = data[part]
        elif isinstance(data, str) and trail[-1:] in ([], ["steps"]):  # A block of statements.
            return (*trail, part, *missing)
    return (*trail, *missing)


def _subject(trail: Trail) -> str:
    keys = [part for part in trail if isinstance(part, str)]
    if not keys:
        return "the file"
    return f"'{keys[-1]}'" if isinstance(trail[-1], str) else f"each entry of '{keys[-1]}'"


def _fault(trail: Trail, details: ErrorDetails) -> Fault:
    context, subject = details.get("ctx", {}), _subject(trail)
    if isinstance(fault := context.get("error"), Fault):
        return fault
    if details["type"] == "missing":
        return Fault("missing-key", f"{subject} is missing.", f"Add `{trail[-1]}:`.")
    if details["type"] == "union_tag_not_found":
        if not isinstance(details["input"], Mapping):
            return _wrong_type(trail, "a mapping", details["input"])
        hint = "Add `role:` with planner, executor, observer, evaluator or controller."
        return Fault("missing-key", f"node {subject} has no role.", hint)
    if details["type"] == "union_tag_invalid":
        roles = re.findall(r"\w+", context["expected_tags"])
        hint = suggest(str(context["tag"]), roles, "roles")
        return Fault("unknown-role", f"'{context['tag']}' is not a role.", hint)
    if not details["msg"].startswith("Input should be "):
        return Fault("wrong-type", f"{subject}: {details['msg']}.")
    return _wrong_type(trail, details["msg"].removeprefix("Input should be "), details["input"])


def _wrong_type(trail: Trail, expected: str, given: Any) -> Fault:
    place = "/".join(map(str, trail))
    hints = (
        it for (at, kind), it in _FORMS.items() if kind == expected and re.fullmatch(at, place)
    )
    what = "empty" if given is None else python_object(given) or show(given, 60)
    message = f"{_subject(trail)} must be {expected}, but it is {what}."
    return Fault("wrong-type", message, next(hints, ""))
