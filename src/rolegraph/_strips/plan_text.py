"""Read a plan as a model writes it.

Decoration is dropped, but never a line that may be an action: skipping one would have the
verifier judge another plan than the one proposed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from rolegraph._base.diagnostics import plural, suggest
from rolegraph._strips.strips import Action, Task, lineage, typed, written

MAX_STEPS = 10_000
MAX_LINE = 10_000

_LEAD = re.compile(
    r"(?:[-*+•>]\s+)?(?:(?:#*\s*(?:step|action)\s*\d+\s*[.):-]?|#\d+[.):]?|\d+(?:\.\d+)?[.):]"
    r"|\(\d+\)|\[\d+\]|\d+(?=\s))\s*)?",
    re.IGNORECASE,
)
_COMMENT = re.compile(r";|#|//")
_FENCE = re.compile(r"(?:```+|~~~+)\s*([\w-]*)")
_MARKER = re.compile(r"\[plan( end)?\]|[-=_*\[\],]*", re.IGNORECASE)
_CALL = re.compile(r"[\s,\[\]]*+(?:\(([^()]*)\)|([\w.-]++) ?\(([^()]*)\))[\s,.\[\]]*+")
_BARE = re.compile(r"[\w.-]++(?:\s++[\w.-]++)*+")


class Malformed(Exception):
    """The text of a step is not an action of this model."""

    def __init__(self, text: str, reason: str) -> None:
        self.text, self.reason = text[:200], reason


def read_plan(task: Task, plan: str | Sequence[str]) -> Iterator[Action]:
    """Give each step in turn, or raise `Malformed` on reaching one that cannot be read."""
    if not isinstance(plan, str | list | tuple):
        raise Malformed(repr(plan), "A plan is text, or a list of texts.")
    items = [plan] if isinstance(plan, str) else plan
    lines = [line for item in items for line in str(item).removeprefix("\ufeff").splitlines()]
    names = {_loose(name) for name in task.actions}
    fences = [_is_fence(line, names) for line in lines]
    is_prose, steps = sum(fences) > 1, 0
    has_blocks = is_prose
    for line, is_fence in zip(lines, fences, strict=True):
        if is_fence:
            is_prose = has_blocks and not is_prose
            continue
        for name, *args in _calls(line.strip(), names, task, is_prose):
            if (steps := steps + 1) > MAX_STEPS:
                raise Malformed(line, f"A plan has at most {MAX_STEPS:,} steps.")
            yield _step(task, name, args)


def _is_fence(line: str, names: set[str]) -> bool:
    fence = _FENCE.fullmatch(line.strip())
    return fence is not None and _loose(fence[1]) not in names


def _calls(line: str, names: set[str], task: Task, is_prose: bool) -> list[list[str]]:
    if len(line) > MAX_LINE:
        raise Malformed(line, f"A line has at most {MAX_LINE:,} characters.")
    text = re.sub("\\*\\*|[`'\"\u2018\u2019\u201c\u201d]", "", line).strip().lower()
    lead = _LEAD.match(text)
    assert lead is not None
    text, comment = [*_COMMENT.split(text[lead.end() :], maxsplit=1), ""][:2]
    if _MARKER.fullmatch(text := text.strip()):
        return []
    if ";" in line and any(_is_step(part, names, task) for part in comment.split(";")):
        raise Malformed(line, "A ';' begins a comment. Put each action on a line of its own.")
    if calls := _bracketed(text):
        return calls
    is_named = any(_loose(word) in names for word in re.findall(r"\w(?:[\w.-]*\w)?", text))
    is_heading = text.endswith(":") and "(" not in text
    if not is_named and (is_heading or (is_prose and not lead[0])):
        return []
    words = text.rstrip(".,").split()
    if _BARE.fullmatch(" ".join(words)) and (len(words) == 1 or _loose(words[0]) in names):
        return [words]
    raise Malformed(line, "Write one action a line, as (name argument …), and no other text.")


def _is_step(text: str, names: set[str], task: Task) -> bool:
    """Tell a step from a remark, in what follows a `;`."""
    calls = _bracketed(text)
    name, *args = calls[0] if calls else text.rstrip(". ").split() or [""]
    return _loose(name) in names and (bool(calls) or all(arg in task.objects for arg in args))


def _bracketed(text: str) -> list[list[str]]:
    """Read text that is nothing but `(a b)` and `a(b)`. Give no calls for any other."""
    calls, at = [], 0
    while call := _CALL.match(text, at):
        inside = call[1] if call[2] is None else f"{call[2]} {call[3]}"
        calls.append("=".join(map(str.strip, inside.split("="))).replace(",", " ").split())
        at = call.end()
    return calls if at == len(text) and all(calls) else []


def _step(task: Task, name: str, args: list[str]) -> Action:
    text = written([name, *args])
    action = task.actions.get(_declared(name, task.actions))
    if action is None:
        hint = suggest(name[:200], task.actions, "actions")
        raise Malformed(text, f"There is no action '{name[:200]}'. {hint}")
    usage = written([action.name, *typed(action.parameters)])
    if len(args) != len(action.parameters):
        takes = plural(len(action.parameters), "argument")
        raise Malformed(text, f"'{action.name}' takes {takes}, not {len(args)}: {usage}.")
    if any("=" in arg for arg in args):
        args = _in_order(action, args, Malformed(text, f"The arguments do not fit {usage}."))
    objects = [_declared(arg, task.objects) for arg in args]
    for arg, kind in zip(objects, action.parameters.values(), strict=True):
        if arg not in task.objects:
            hint = suggest(arg[:200], task.members[kind], "objects that fit")
            raise Malformed(text, f"There is no object '{arg[:200]}'. {hint}")
        if kind not in lineage(task.objects[arg], task.types):
            reason = (
                f"'{arg}' has the type '{task.objects[arg]}', but {usage} needs '{kind}' there."
            )
            raise Malformed(text, reason)
    return action.bound(objects)


def _in_order(action: Action, args: list[str], misfit: Malformed) -> list[str]:
    """Put arguments such as `y=b` in the order of the action's parameters."""
    keys = [_loose(variable[1:]).rstrip("_") for variable in action.parameters]
    given = {}
    for own, arg in zip(keys, args, strict=True):
        key, _, value = arg.rpartition("=")
        given[_loose(key).rstrip("_") or own] = value
    if sorted(given) != sorted(keys):
        raise misfit
    return [given[key] for key in keys]


def _declared(name: str, names: Mapping[str, object]) -> str:
    """Take `pick_up` for `pick-up`, if only one name can be meant."""
    if name in names:
        return name
    alike = [other for other in names if _loose(other) == _loose(name)]
    return alike[0] if len(alike) == 1 else name


def _loose(name: str) -> str:
    return name.lower().replace("-", "_")
