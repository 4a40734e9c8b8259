"""What an action model means, whichever form it was written in.

Every name is in lower case, and a variable begins with `?`. All values here have been checked.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

Atom: TypeAlias = tuple[str, ...]  # A predicate, function or action, then its arguments.

ROOT_TYPE = "object"
EQUALS = "="


class Condition(NamedTuple):
    atom: Atom
    wanted: bool = True

    def met_in(self, state: frozenset[Atom] | set[Atom]) -> bool:
        atom = self.atom
        return (atom[1] == atom[2] if atom[0] == EQUALS else atom in state) == self.wanted

    def __str__(self) -> str:
        return written(self.atom) if self.wanted else f"(not {written(self.atom)})"


@dataclass(frozen=True)
class Action:
    """An action over its parameters or, once `bound`, over objects."""

    name: str
    parameters: Mapping[str, str]  # Each variable's type.
    needs: tuple[Condition, ...]
    adds: tuple[Atom, ...]
    deletes: tuple[Atom, ...]
    cost: Fraction | Atom  # A number, or a function whose values the problem gives.
    args: tuple[str, ...] = ()

    def bound(self, args: Iterable[str]) -> Action:
        binding = dict(zip(self.parameters, args, strict=True))
        return Action(
            self.name,
            self.parameters,
            tuple(Condition(bind(need.atom, binding), need.wanted) for need in self.needs),
            tuple(bind(atom, binding) for atom in self.adds),
            tuple(bind(atom, binding) for atom in self.deletes),
            bind(self.cost, binding) if isinstance(self.cost, tuple) else self.cost,
            tuple(binding.values()),
        )

    def __str__(self) -> str:
        return written((self.name, *self.args))


@dataclass(frozen=True)
class Task:
    """A domain and a problem together."""

    domain: str
    problem: str
    types: Mapping[str, str]  # Each type's parent. The root has no entry.
    objects: Mapping[str, str]  # Each object's type, constants included.
    constants: frozenset[str]
    predicates: Mapping[str, Mapping[str, str]]  # The parameters of each.
    functions: Mapping[str, Mapping[str, str]]
    actions: Mapping[str, Action]
    init: tuple[Atom, ...]
    values: Mapping[Atom, Fraction]
    goal: tuple[Condition, ...]
    spelling: Mapping[Atom, str]  # ("object", "readme") was written README. For tool calls.

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The objects of each type, those of its subtypes included."""
        members: dict[str, list[str]] = {kind: [] for kind in (ROOT_TYPE, *self.types)}
        for name, own in self.objects.items():
            for kind in lineage(own, self.types):
                members[kind].append(name)
        return members

    @property
    def has_costs(self) -> bool:
        return any(action.cost != 1 for action in self.actions.values())

    def is_priced(self, step: Action) -> bool:
        """A step whose cost function has no value cannot run."""
        return not isinstance(step.cost, tuple) or step.cost in self.values

    def cost(self, *steps: Action) -> Fraction:
        costs = (self.values[s.cost] if isinstance(s.cost, tuple) else s.cost for s in steps)
        return sum(costs, Fraction())


def lineage(kind: str, types: Mapping[str, str]) -> list[str]:
    """List a type and its ancestors, up to the root."""
    line = [kind]
    while line[-1] in types:
        line.append(types[line[-1]])
    return line


def bind(atom: Atom, binding: Mapping[str, str]) -> Atom:
    return tuple([binding.get(term, term) for term in atom])


def written(atom: Iterable[str]) -> str:
    return f"({' '.join(atom)})"


def typed(names: Mapping[str, str]) -> list[str]:
    """Write `name - type` for each. PDDL would give an untyped name the type of the next."""
    if all(kind == ROOT_TYPE for kind in names.values()):
        return list(names)
    return [f"{name} - {kind}" for name, kind in names.items()]


def plain(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 else float(number)
