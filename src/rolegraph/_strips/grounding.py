"""Turn a task into numbered facts and operators, for search.

Only steps that could run if nothing were ever deleted are made, and of those only the ones that
can help towards the goal are kept. "p is false" becomes a fact of its own, so that the search
and its heuristics meet positive conditions only.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rolegraph._strips.limits import Allowance, LimitReached
from rolegraph._strips.strips import Action, Atom, Condition, Task, bind

MAX_STEPS = 100_000
MAX_FACTS = 10_000
MAX_MENTIONS = 2_000_000  # Of facts, by all the steps together.

Binding: TypeAlias = dict[str, str]


class Operator(NamedTuple):
    step: Action
    needs: list[int]
    adds: list[int]
    deletes: list[int]
    cost: int  # Scaled, so that sums are exact.


@dataclass(frozen=True)
class Ground:
    facts: list[Condition]
    operators: list[Operator]
    init: list[int]
    goal: list[int]
    impossible: list[Condition]  # Parts of the goal that no step can bring about.


def ground(task: Task, allowance: Allowance) -> Ground:
    init = frozenset(task.init)
    steps = _Reachable(task, allowance).steps()
    makers: dict[Condition, list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        allowance.check()
        for effect in _effects(step):
            makers[effect].append(index)

    def open_among(conditions: Iterable[Condition]) -> list[Condition]:
        """Leave out those that hold from start to end."""
        return [
            c for c in dict.fromkeys(conditions) if not c.met_in(init) or _opposite(c) in makers
        ]

    goal = open_among(task.goal)
    numbers = {condition: number for number, condition in enumerate(goal)}
    facts, useful = list(goal), dict[int, list[int]]()
    for fact in facts:  # The list grows as it is walked.
        for index in makers.get(fact, ()):
            allowance.check()
            if index not in useful:
                needs = open_among(steps[index].needs)
                for need in needs:
                    if numbers.setdefault(need, len(facts)) == len(facts):
                        facts.append(need)
                useful[index] = [numbers[need] for need in needs]
    if len(facts) > MAX_FACTS:
        raise LimitReached(f"the problem has more than {MAX_FACTS:,} facts that can change")
    kept = [(steps[index], useful[index]) for index in sorted(useful)]
    return Ground(
        facts,
        list(_operators(task, kept, numbers, allowance)),
        [number for number, fact in enumerate(facts) if fact.met_in(init)],
        list(range(len(goal))),
        [fact for fact in goal if not fact.met_in(init) and fact not in makers],
    )


def _operators(
    task: Task,
    steps: list[tuple[Action, list[int]]],
    numbers: dict[Condition, int],
    allowance: Allowance,
) -> Iterator[Operator]:
    costs = [task.cost(step) for step, _ in steps]
    scale = math.lcm(*{cost.denominator for cost in costs})
    for (step, needs), cost in zip(steps, costs, strict=True):
        allowance.check()
        effects = _effects(step)
        adds = [numbers[effect] for effect in effects if effect in numbers]
        deletes = [numbers[lost] for lost in map(_opposite, effects) if lost in numbers]
        if new := [fact for fact in adds if fact not in needs]:
            yield Operator(step, needs, new, deletes, int(cost * scale))


def _effects(step: Action) -> list[Condition]:
    """Say what holds after a step. Of an add and a delete of one fact, the add wins."""
    after = dict.fromkeys(step.deletes, False) | dict.fromkeys(step.adds, True)
    return [Condition(*effect) for effect in after.items()]


def _opposite(condition: Condition) -> Condition:
    return Condition(condition.atom, not condition.wanted)


class _Reachable:
    """Joins each newly reached fact with those before it, so no step is sought twice over."""

    def __init__(self, task: Task, allowance: Allowance) -> None:
        self._task, self._allowance = task, allowance
        self._init = frozenset(task.init)
        self._members = {kind: set(names) for kind, names in task.members.items()}
        self._deleted = {atom[0] for action in task.actions.values() for atom in action.deletes}
        self._reached, self._queue = set(task.init), deque(task.init)
        self._index: dict[tuple[str, int, str], list[Atom]] = defaultdict(list)
        self._steps: dict[Atom, Action] = {}
        self._mentions = 0

    def steps(self) -> list[Action]:
        triggers = defaultdict(list)
        for action in self._task.actions.values():
            atoms = [
                n.atom for n in action.needs if n.wanted and n.atom[0] in self._task.predicates
            ]
            for atom in atoms:
                triggers[atom[0]].append((action, atom, atoms))
            if not atoms:
                self._complete(action, {})
        while self._queue:
            fact = self._queue.popleft()
            for position, term in enumerate(fact):
                self._index[fact[0], position, term].append(fact)
            for action, atom, atoms in triggers[fact[0]]:
                self._allowance.check()
                if (binding := self._match(action, atom, fact, {})) is not None:
                    self._join(action, atoms, binding)
        return list(self._steps.values())

    def _join(self, action: Action, atoms: Sequence[Atom], binding: Binding) -> None:
        """Extend a binding in each way that makes all `atoms` reached facts."""
        self._allowance.check()
        unbound = []
        for atom in atoms:
            pattern = bind(atom, binding)
            if any(term in action.parameters for term in pattern):
                unbound.append(pattern)
            elif pattern not in self._reached:
                return
        if not unbound:
            self._complete(action, binding)
            return
        pattern = min(unbound, key=lambda pattern: len(self._candidates(pattern)))
        for fact in self._candidates(pattern):
            if (wider := self._match(action, pattern, fact, binding)) is not None:
                self._join(action, unbound, wider)

    def _candidates(self, pattern: Atom) -> Sequence[Atom]:
        keys = ((pattern[0], at, term) for at, term in enumerate(pattern) if term[0] != "?")
        return min((self._index.get(key, ()) for key in keys), key=len)

    def _match(self, action: Action, atom: Atom, fact: Atom, binding: Binding) -> Binding | None:
        wider = dict(binding)
        for term, name in zip(atom, fact, strict=True):
            if term not in action.parameters:
                if term != name:
                    return None
            elif (
                wider.setdefault(term, name) != name
                or name not in self._members[action.parameters[term]]
            ):
                return None
        return wider

    def _complete(self, action: Action, binding: Binding) -> None:
        """Make the steps of a binding, with every object for each parameter that it leaves free."""
        choices = [
            [binding[variable]] if variable in binding else self._task.members[kind]
            for variable, kind in action.parameters.items()
        ]
        for args in itertools.product(*choices):
            self._allowance.check()
            if (action.name, *args) not in self._steps:
                step = action.bound(args)
                if all(map(self._may_hold, step.needs)) and self._task.is_priced(step):
                    self._add(step)

    def _may_hold(self, need: Condition) -> bool:
        if need.atom[0] in self._task.predicates and (need.wanted or need.atom[0] in self._deleted):
            return True
        return need.met_in(self._init)

    def _add(self, step: Action) -> None:
        self._steps[step.name, *step.args] = step
        self._mentions += len(step.needs) + len(step.adds) + len(step.deletes)
        if len(self._steps) > MAX_STEPS:
            raise LimitReached(f"the problem has more than {MAX_STEPS:,} possible steps")
        if self._mentions > MAX_MENTIONS:
            raise LimitReached(f"its steps have more than {MAX_MENTIONS:,} conditions and effects")
        for atom in step.adds:
            if atom not in self._reached:
                self._reached.add(atom)
                self._queue.append(atom)
