"""Relax a valid sequence to a partial order, and write that as the steps of a plan.

Unordered steps overlap in time, so it is not enough that each sequence of them is valid. Two
steps keep their order if one changes a fact that the other tests (a causal link, or a threat to
one), or if one adds a fact that the other deletes. Any other two commute.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rolegraph._graph.spec.steps import identifier
from rolegraph._strips.strips import Action, Atom, Task


def relax(task: Task, steps: Sequence[Action], tool: str | None) -> dict[str, dict[str, Any]]:
    names = [f"{identifier(step.name).lstrip('_')}_{n}" for n, step in enumerate(steps, 1)]
    names = [name if name.isidentifier() else f"step_{name}" for name in names]
    return {
        name: {"call": _call(task, step, tool), "after": [names[index] for index in before]}
        for name, step, before in zip(names, steps, _predecessors(steps), strict=True)
    }


def _predecessors(steps: Sequence[Action]) -> Iterator[list[int]]:
    """Give the steps that each must wait for, without those that it waits for through others."""
    # Sets of steps are the bits of an integer.
    testers, adders, deleters = (defaultdict[Atom, int](int) for _ in range(3))
    repeats = defaultdict[Atom, int](int)
    ancestors: list[int] = []
    for index, step in enumerate(steps):
        roles = (
            ([need.atom for need in step.needs], testers, (adders, deleters)),
            (step.adds, adders, (testers, deleters)),
            (step.deletes, deleters, (testers, adders)),
            ([(step.name, *step.args)], repeats, (repeats,)),  # No action overlaps itself.
        )
        earlier = 0
        for atoms, _, rivals in roles:
            for atom in atoms:
                for rival in rivals:
                    earlier |= rival[atom]
        for atoms, own, _ in roles:
            for atom in atoms:
                own[atom] |= 1 << index
        direct, covered = [], 0
        while earlier:
            direct.append(latest := earlier.bit_length() - 1)
            covered |= ancestors[latest] | 1 << latest
            earlier &= ~covered
        ancestors.append(covered)
        yield direct[::-1]


def _call(task: Task, step: Action, tool: str | None) -> str:
    name = task.spelling.get(("action", step.name), step.name)
    args = [task.spelling.get(("object", arg), arg) for arg in step.args]
    if tool is not None:
        return f"{identifier(tool)}(action={name!r}, args={args!r})"
    keys = [task.spelling.get(("parameter", step.name, key), key[1:]) for key in step.parameters]
    named = (f"{identifier(key)}={arg!r}" for key, arg in zip(keys, args, strict=True))
    return f"{identifier(name)}({', '.join(named)})"
