"""The gridworld case study, as a user runs it."""

import asyncio
import random
import shutil

import networkx as nx
import pytest
from langgraph.store.memory import InMemoryStore
from support import ROOT, cli, plan

from rolegraph import load

pytestmark = pytest.mark.slow

GRIDWORLD = ROOT / "case_studies" / "gridworld"
RACE = GRIDWORLD / "race.yaml"


@pytest.fixture(scope="module")
def race():
    return load(RACE)


def figures(run, what):
    return [
        run.output["agents"][name][what] for name in ("reflex", "deliberative", "hybrid", "bdi")
    ]


def test_a_copy_of_the_folder_prints_the_picture_in_the_docs(folder):
    shutil.copytree(GRIDWORLD, folder / "mine")
    result = cli("run", "mine/race.yaml")
    picture = (
        (ROOT / "docs/examples/gridworld.md").read_text().split("```text\n")[1].split("```")[0]
    )
    assert result.returncode == 0
    assert "20 moves" in picture
    assert result.stdout.endswith(picture)


def test_it_checks_with_no_warning(race):
    assert race.check().problems == []


async def test_runs_at_once_share_no_world_and_leave_none_behind():
    store = InMemoryStore()
    agent = load(RACE, store=store)
    runs = await asyncio.gather(*(agent.arun({"map": f"S{'.' * n}G"}) for n in (1, 3, 3)))
    assert [figures(run, "moves") for run in runs] == [[2] * 4, [4] * 4, [4] * 4]
    assert store.search(("gridworld",)) == []


def test_only_the_bdi_agent_goes_out_of_its_way_for_a_coin(race):
    run = race.run({"map": "*.S.G*"})  # The coin behind the goal cannot be had.
    assert (figures(run, "coins"), figures(run, "moves")) == ([0, 0, 0, 1], [2, 2, 2, 6])


def test_an_obstacle_waits_until_the_agent_has_left_its_cell(race):
    run = race.run({"map": "S..G", "obstacle": {"at": [0, 1], "after": 1}})
    assert figures(run, "ending") == ["reached"] * 4
    assert run.output["reply"].count("S X > G") == 4


@pytest.mark.parametrize("width", [2, 9, 10, 18, 19, 26, 39, 40])
def test_the_picture_fits_80_columns(race, width):
    reply = race.run({"map": "SG".ljust(width, "#")}).output["reply"]
    assert max(map(len, reply.splitlines())) <= 80
    assert reply.replace(" ", "").count("SG".ljust(width, "#")) == 4


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"map": " \n"}, "The map is empty."),
        ({"map": "..\n.o"}, "Row 1, column 1 is 'o'."),
        ({"map": "S.S\n..."}, "2 cells marked S"),
        ({"map": "..\n.#"}, "no G, and its bottom right cell is taken"),
        ({"map": "."}, "no G"),
        ({"map": "." * 41}, "The map is 1 by 41"),
        ({"obstacle": {"at": [1, 1], "after": 2}}, "row 1, column 1"),
        ({"obstacle": {"at": [-1, 0], "after": 2}}, "row -1, column 0"),
        ({"obstacle": {"at": [6, 6], "after": 2}}, "row 6, column 6"),
        ({"obstacle": {"at": [0, 3]}}, "Write the obstacle as"),
    ],
)
def test_a_bad_map_is_refused_with_what_is_wrong(race, given, complaint):
    run = race.run(given)
    assert (run.status, run.reason, run.usage.tool_calls) == ("escalated", "bad_map", 0)
    assert complaint in run.output["reply"]


def test_a_star_is_as_short_as_breadth_first_search_on_random_maps():
    rng, beliefs, shortest = random.Random(7), [], []
    for _ in range(100):
        cells = nx.grid_2d_graph(9, 9)
        cells.remove_nodes_from([c for c in list(cells)[1:-1] if rng.random() < 0.25])
        rows = ["".join(".#"[(r, c) not in cells] for c in range(9)) for r in range(9)]
        beliefs.append({"map": rows, "at": [0, 0], "goal": [8, 8]})
        shortest.append(nx.single_source_shortest_path_length(cells, (0, 0)).get((8, 8)))
    steps = {"ways": {"call": "plan(b, None)", "for_each": "b in input.beliefs"}}
    agent = load(plan(steps, input={"beliefs": "list"}), tools=str(GRIDWORLD / "tools.py"))
    ways = agent.run({"beliefs": beliefs}).results["ways"]
    assert [way and len(way) for way in ways] == shortest
    assert {None, 16, 18} <= set(shortest)
