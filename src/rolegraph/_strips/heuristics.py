"""Estimate the cost from a state to the goal, as if no step deleted anything.

Both estimates give None only where even that easier problem has no plan, which proves that the
real one has none. These loops are where a search spends its time, hence the flat lists.
"""

from __future__ import annotations

from heapq import heappop, heappush

from rolegraph._strips.grounding import Ground
from rolegraph._strips.limits import Allowance

_FAR = 1 << 200  # An integer, as all costs are.


class Heuristics:
    def __init__(self, ground: Ground, allowance: Allowance) -> None:
        # Two more facts: one that always holds, and one that a free operator adds at the goal.
        self._true, self._done = len(ground.facts), len(ground.facts) + 1
        self._allowance = allowance
        needs = [*(operator.needs for operator in ground.operators), ground.goal]
        self._needs = [facts or [self._true] for facts in needs]
        self._adds = [*(operator.adds for operator in ground.operators), [self._done]]
        self._costs = [*(operator.cost for operator in ground.operators), 0]
        self._counts = [len(facts) for facts in self._needs]
        self._users: list[list[int]] = [[] for _ in range(self._done + 1)]
        self._makers: list[list[int]] = [[] for _ in range(self._done + 1)]
        for operator, facts in enumerate(self._needs):
            for fact in facts:
                self._users[fact].append(operator)
            for fact in self._adds[operator]:
                self._makers[fact].append(operator)

    def landmark_cut(self, state: list[int]) -> int | None:
        """LM-cut (Helmert and Domshlak, 2009), which never overestimates.

        Each round finds operators of which every plan must use one, and charges for the cheapest.
        """
        start = [*state, self._true]
        costs = self._costs.copy()
        distance, dearest = self._h_max(start)
        if distance[self._done] == _FAR:
            return None
        total = 0
        while distance[self._done]:
            self._allowance.check()
            cut = self._cut(start, costs, dearest)
            least = min([costs[operator] for operator in cut])
            total += least
            for operator in cut:
                costs[operator] -= least
            self._lower(cut, costs, distance, dearest)
        return total

    def _h_max(self, start: list[int]) -> tuple[list[int], list[int]]:
        """Give each fact's h_max, and each operator's dearest need (-1 if it is out of reach)."""
        users, adds, costs = self._users, self._adds, self._costs
        distance, dearest, waiting = [_FAR] * len(users), [-1] * len(adds), self._counts.copy()
        for fact in start:
            distance[fact] = 0
        queue = [(0, fact) for fact in start]
        while queue:
            reached, fact = heappop(queue)
            if reached > distance[fact]:
                continue
            for operator in users[fact]:
                waiting[operator] -= 1
                if not waiting[operator]:
                    dearest[operator] = fact
                    after = reached + costs[operator]
                    for added in adds[operator]:
                        if after < distance[added]:
                            distance[added] = after
                            heappush(queue, (after, added))
        return distance, dearest

    def _cut(self, start: list[int], costs: list[int], dearest: list[int]) -> list[int]:
        """List the operators that lead from the start into the facts that reach the goal free."""
        users, adds = self._users, self._adds
        free, zone = [self._done], {self._done}
        for fact in free:
            for operator in self._makers[fact]:
                if not costs[operator] and (need := dearest[operator]) >= 0 and need not in zone:
                    zone.add(need)
                    free.append(need)
        cut, before, seen = [], list(start), set(start)
        for fact in before:
            for operator in users[fact]:
                if dearest[operator] != fact:
                    continue
                if not zone.isdisjoint(adds[operator]):
                    cut.append(operator)
                    continue
                for added in adds[operator]:
                    if added not in seen:
                        seen.add(added)
                        before.append(added)
        return cut

    def _lower(
        self, cut: list[int], costs: list[int], distance: list[int], dearest: list[int]
    ) -> None:
        """Bring h_max up to date after the operators in `cut` became cheaper."""
        users, adds, needs, distance_of = self._users, self._adds, self._needs, distance.__getitem__
        queue: list[tuple[int, int]] = []
        changed = cut
        while True:
            for operator in changed:
                dearest[operator] = need = max(needs[operator], key=distance_of)
                after = distance[need] + costs[operator]
                for added in adds[operator]:
                    if after < distance[added]:
                        distance[added] = after
                        heappush(queue, (after, added))
            if not queue:
                return
            reached, fact = heappop(queue)
            is_current = reached == distance[fact]
            changed = [user for user in users[fact] if dearest[user] == fact] if is_current else []

    def relaxed_plan(self, state: list[int]) -> set[int] | None:
        """The operators of h_FF (Hoffmann and Nebel, 2001), which may overestimate."""
        users, adds = self._users, self._adds
        distance, maker = [_FAR] * len(users), [-1] * len(users)
        waiting = self._counts.copy()
        sums = [cost + 1 for cost in self._costs]  # So that free steps count for something.
        queue = [(0, fact) for fact in (*state, self._true)]
        for _, fact in queue:
            distance[fact] = 0
        while queue and maker[self._done] < 0:
            reached, fact = heappop(queue)
            if reached > distance[fact]:
                continue
            for operator in users[fact]:
                sums[operator] += reached
                waiting[operator] -= 1
                if not waiting[operator]:
                    after = min(sums[operator], _FAR - 1)  # Sums can double at each step.
                    for added in adds[operator]:
                        if after < distance[added]:
                            distance[added], maker[added] = after, operator
                            heappush(queue, (after, added))
        if maker[self._done] < 0:
            return None
        plan, wanted = set(), list(self._needs[-1])
        for fact in wanted:
            if (operator := maker[fact]) >= 0 and operator not in plan:
                plan.add(operator)
                wanted += self._needs[operator]
        return plan
