"""What commitment and reconsideration do to the shipped BDI agent."""

from fractions import Fraction
from functools import cache

import pytest
from support import ROOT

from rolegraph import load

pytestmark = pytest.mark.slow

PERIODS = [1, 2, 3, 6, 12]
COST_OF_RECONSIDERING = 2


def run_in(world, **given):
    tools = {name: getattr(world, name) for name in ("sense", "act", "desires", "plan")}
    return load(ROOT / "graphs" / "bdi.yaml", tools=tools).run(given)


class Courier:
    """A six-step errand, which is cancelled in cycle 3, and whose road is shut in 5 and 6."""

    cycle = walked = 0

    async def sense(self):
        self.cycle += 1
        return {"cycle": self.cycle, "walked": self.walked}

    async def act(self, action):
        self.walked += 1

    async def desires(self, beliefs):
        return [{"goal": "deliver", "value": 1}] if beliefs["cycle"] < 3 else []

    async def plan(self, beliefs, goal):
        return None if beliefs["cycle"] in (5, 6) else ["walk"] * (6 - beliefs["walked"])


@pytest.mark.parametrize(
    ("commitment", "every", "cycle", "why", "walked"),
    [
        ("open_minded", 1, 3, "unwanted", 2),
        ("single_minded", 1, 5, "impossible", 4),
        ("blind", 1, 9, "achieved", 6),
        ("open_minded", 3, 4, "unwanted", 3),
    ],
)
def test_the_three_commitments_drop_a_goal_at_different_times(
    commitment, every, cycle, why, walked
):
    world = Courier()
    run = run_in(world, commitment=commitment, reconsider_every=every)
    assert run.output["dropped"] == [{"goal": "deliver", "why": why, "cycle": cycle}]
    assert (run.reason, world.walked) == ("reached", walked)


class Shifting:
    """A target that moves just before one step, after the agent has chosen that step."""

    def __init__(self, shift_before):
        self.shift_before, self.target = shift_before, 0
        self.useful, self.reconsidered = [], 0

    async def sense(self):
        return {"target": self.target}

    async def act(self, action):
        self.target += len(self.useful) == self.shift_before
        self.useful.append(action == self.target)

    async def desires(self, beliefs):
        self.reconsidered += 1
        return [{"goal": beliefs["target"], "value": 1}]

    async def plan(self, beliefs, goal):
        return [goal] * 50


@cache
def after_each_shift(k):
    steps = min(2 * k, 12)  # Whole periods: two show that reconsidering makes steps useful again.
    worlds = [Shifting(step) for step in range(steps)]
    for world in worlds:
        run_in(world, reconsider_every=k, max_steps=steps)
    return worlds


def cost_per_useful_step(k, q):
    """Exact, from one run for each moment at which the world can shift.

    A target never moves back, so a step is useful if none of the shifts that spoil it happens.
    """
    worlds = after_each_shift(k)
    [cost] = {len(world.useful) + COST_OF_RECONSIDERING * world.reconsidered for world in worlds}
    spoilers = [step.count(False) for step in zip(*(w.useful for w in worlds), strict=True)]
    return cost / sum((1 - q) ** count for count in spoilers)


@pytest.mark.parametrize(("q", "best"), [(Fraction("0.25"), 3), (Fraction("0.02"), 12)])
def test_the_faster_the_world_shifts_the_sooner_it_pays_to_reconsider(q, best):
    costs = {k: cost_per_useful_step(k, q) for k in PERIODS}
    assert costs == {k: (k + 2) / sum((1 - q) ** i for i in range(1, k + 1)) for k in PERIODS}
    assert min(costs, key=costs.get) == best
