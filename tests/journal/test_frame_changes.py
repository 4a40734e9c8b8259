"""A large frame is stored as its changes, and reads back as it was."""

import random
from decimal import Decimal

import pytest
from support import Bank, plan, size
from support.postgres import sql

from rolegraph import JournalError, load, tool
from rolegraph._base.codec import decode, encode
from rolegraph._journal import changes

ATOMS = [None, True, 1, 1.0, Decimal("1"), Decimal("1.0"), "", "1", [], {}]


def edited(value, rng, depth=0):
    """Give a value that shares some of its parts with this one."""
    if rng.random() < 0.4:
        return value
    if isinstance(value, dict) and depth < 4 and (depth == 0 or rng.random() < 0.9):
        items = [(k, edited(v, rng, depth + 1)) for k, v in value.items() if rng.random() < 0.9]
        items.insert(rng.randint(0, len(items)), (rng.choice("abcdef"), rng.choice(ATOMS)))
        return dict(rng.sample(items, len(items)) if rng.random() < 0.3 else items)
    if isinstance(value, list) and rng.random() < 0.8:
        return value[rng.randint(0, 1) :] + rng.sample(ATOMS, rng.randint(0, 2))
    return rng.choice(ATOMS)


def test_changes_give_the_same_values_with_the_same_order_and_spelling():
    for seed in range(size(100, full=1000)):
        rng, old, stored = random.Random(seed), {}, {}
        for _ in range(20):
            new = edited(old, rng)
            changes.apply(stored, decode(encode(list(changes.between(old, new)))))
            assert repr(stored) == repr(new), seed
            old = new


class Stop(BaseException):
    pass


@pytest.fixture
def interrupted(durable):
    """Load an agent whose run `r` has made 30 laps, each with a write, and has stopped."""
    bank, stops = Bank(), [Stop()]

    @tool(effect="read")
    async def page(n: int):
        if n == 30 and stops:
            raise stops.pop()
        return f"{n:>400}"

    again = {"continue": "plan", "max": 40, "set": {"pages": "state.pages + [a + '.']"}}
    graph = plan("a = page(meta.lap)\nb = pay(int(a))", again, state={"pages": "[]"})
    graph["edges"]["decide"][-1]["output"] = "state.pages"
    tools = [page, bank.keyless()]
    with load(graph, tools=tools, journal=durable) as agent, pytest.raises(Stop):
        agent.run(run_id="r")
    with load(graph, tools=tools, journal=durable) as agent:
        yield agent, bank


def test_a_run_goes_on_from_a_frame_and_its_changes(interrupted, durable):
    agent, bank = interrupted
    parts = sql(durable, "SELECT length(frame) FROM rolegraph_frames ORDER BY part")
    whole, *later = (length for (length,) in parts)
    assert max(later) < whole / 2
    assert agent.resume("r").output == [f"{n:>400}." for n in range(40)]
    assert bank.paid == [*range(41)]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM rolegraph_frames WHERE part = 0",
        """UPDATE rolegraph_frames SET frame = '[["drop", ["no", "such"]]]' WHERE part = 1""",
    ],
)
def test_a_damaged_part_stops_the_run(interrupted, durable, damage):
    sql(durable, damage)
    with pytest.raises(JournalError, match="The stored state of run r is damaged"):
        interrupted[0].resume("r")
