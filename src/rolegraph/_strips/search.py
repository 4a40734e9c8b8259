"""Search for a plan: the cheapest by A*, or any by greedy best-first search.

Both are complete, so None means that there is no plan. Both put off estimating a state until it
is taken from the queue, as most never are. Ties go by the order of writing, so a task always
gives the same plan.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import TypeAlias

from rolegraph._strips.grounding import Ground
from rolegraph._strips.heuristics import Heuristics
from rolegraph._strips.limits import Allowance
from rolegraph._strips.strips import Action

State: TypeAlias = int  # A bit for each fact.

_BOOST = 1000  # The turns that progress earns for the queue of helpful steps.


class Search:
    def __init__(self, ground: Ground, allowance: Allowance) -> None:
        self._operators, self._allowance = ground.operators, allowance
        self._heuristics = Heuristics(ground, allowance)
        self._start, self._goal = _state(ground.init), _state(ground.goal)
        self._parents: dict[State, tuple[State, int] | None] = {self._start: None}
        self._masks = [
            (index, _state(operator.needs), _state(operator.adds), ~_state(operator.deletes))
            for index, operator in enumerate(ground.operators)
        ]

    def optimal(self) -> list[Action] | None:
        order = count()
        best = {self._start: 0}
        estimates: dict[State, int | None] = {}
        queue = [(0, 0, next(order), 0, self._start)]
        while queue:
            self._allowance.check(len(best))
            _, assumed, _, spent, state = heappop(queue)
            if spent > best[state]:
                continue
            if state & self._goal == self._goal:
                return self._path(state)
            if state not in estimates:
                estimates[state] = self._heuristics.landmark_cut(_facts(state))
            if (left := estimates[state]) is None:
                continue
            if left > assumed:
                heappush(queue, (spent + left, left, next(order), spent, state))
                continue
            for index, child in self._expand(state):
                cost = self._operators[index].cost
                # LM-cut is not consistent, so a cheaper way can reopen an expanded state.
                if child not in best or spent + cost < best[child]:
                    best[child], self._parents[child] = spent + cost, (state, index)
                    least = max(assumed - cost, 0)
                    heappush(queue, (spent + cost + least, least, next(order), spent + cost, child))
        return None

    def greedy(self) -> list[Action] | None:
        """Take turns between all steps and the helpful ones: those in the relaxed plan."""
        order = count()
        every, helpful = [(0, next(order), self._start)], list[tuple[int, int, State]]()
        closed: set[State] = set()
        record, credit = None, 0
        while every:
            self._allowance.check(len(self._parents))
            queue = helpful if helpful and credit > 0 else every
            credit += -1 if queue is helpful else 1
            *_, state = heappop(queue)
            if state in closed:
                continue
            closed.add(state)
            if state & self._goal == self._goal:
                return self._path(state)
            if (relaxed := self._heuristics.relaxed_plan(_facts(state))) is None:
                continue
            left = sum(self._operators[index].cost + 1 for index in relaxed)
            if record is None or left < record:
                record, credit = left, credit + _BOOST
            for index, child in self._expand(state):
                if child not in self._parents:
                    self._parents[child] = (state, index)
                    heappush(every, (left, next(order), child))
                if index in relaxed and child not in closed:
                    heappush(helpful, (left, next(order), child))
        return None

    def _expand(self, state: State) -> Iterator[tuple[int, State]]:
        self._allowance.expanded += 1
        for index, needs, adds, keeps in self._masks:
            if state & needs == needs:
                yield index, state & keeps | adds

    def _path(self, state: State) -> list[Action]:
        steps = []
        while parent := self._parents[state]:
            state, index = parent
            steps.append(self._operators[index].step)
        return steps[::-1]


def _state(facts: Iterable[int]) -> State:
    return sum(1 << fact for fact in facts)


def _facts(state: State) -> list[int]:
    return [fact for fact, bit in enumerate(reversed(f"{state:b}")) if bit == "1"]
