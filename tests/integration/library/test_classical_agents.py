"""The reflex, deliberative and hybrid graphs, on a thermostat and on gridworld's map."""

import asyncio

import pytest
from langgraph.store.memory import InMemoryStore
from support import ROOT, graph, in_virtual_time, now, plan

from rolegraph import load, tool

pytestmark = pytest.mark.slow

GRIDWORLD = ROOT / "case_studies" / "gridworld"
TOOLS = str(GRIDWORLD / "tools.py")
MAP = """
.......
.#####.
.....#.
####.#.
.....#.
.#####.
.......
"""
GREEDY = graph((GRIDWORLD / "race.yaml").read_text())["input"]["rules"]["default"]
THERMOSTAT = graph((ROOT / "plans" / "thermostat.yaml").read_text())["rules"]
OBSTACLE = {"at": [3, 6], "after": 7}
HYBRIDS = ["hybrid_horizontal", "hybrid_vertical"]
ALL = ["reflex", "subsumption", "sense_plan_act", *HYBRIDS, "bdi"]


def shipped(name, tools=(), **options):
    return load(ROOT / "graphs" / f"{name}.yaml", tools=tools, **options)


async def walk(name, obstacle=None, tools=TOOLS, **given):
    """Run a graph on the map. Gives the run, and the world as it was left."""
    store = InMemoryStore()
    opening = plan({"world": f"open_world('w', {MAP!r}, {obstacle!r})"})
    await load(opening, tools=TOOLS, store=store).arun()
    run = await shipped(name, tools, store=store).arun({"world": {"name": "w"}, **given})
    return run, store.get(("gridworld",), "w").value


def in_a_room(name, temperatures, **given):
    readings, done = iter([*temperatures, 21]), []
    tools = {
        "sense": lambda: {"temperature": next(readings)},
        "act": lambda action: done.append(action),
    }
    return shipped(name, tools).run({"max_steps": len(temperatures), **given}), done


@pytest.mark.parametrize("name", ALL)
def test_each_is_bounded_and_needs_no_model(name):
    report = shipped(name).check()
    assert report.problems == []
    assert None not in (report.bounds.visits, report.bounds.tool_calls, report.bounds.writes)
    assert report.bounds.model_calls == 0


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("reflex", {"rules": THERMOSTAT}),
        ("subsumption", {"layers": [{"name": "comfort", "rules": THERMOSTAT}]}),
    ],
)
def test_a_thermostat_heats_at_18_holds_at_21_and_stops_at_23_5(name, given):
    run, done = in_a_room(name, [18, 21, 23.5, 20.5, 21.5], **given)
    assert done == run.output["actions"] == ["heat", "hold", "stop", "hold", "hold"]
    assert run.status == "done"


def test_the_order_of_layers_is_their_priority():
    frost = {"name": "frost", "rules": [{"when": "temperature < 5", "do": "heat"}]}
    away = {"name": "away", "rules": [{"do": "stop"}]}
    assert in_a_room("subsumption", [18, 2], layers=[frost, away])[1] == ["stop", "heat"]
    assert in_a_room("subsumption", [18, 2], layers=[away, frost])[1] == ["stop", "stop"]


def test_an_action_may_be_zero():
    rules = [{"when": "temperature > 21", "do": 0}, {"do": 100}]
    assert in_a_room("reflex", [25, 18], rules=rules)[1] == [0, 100]
    assert in_a_room("subsumption", [25], layers=[{"name": "valve", "rules": rules}])[1] == [0]


def test_rules_may_be_python():
    done = []
    tools = {
        "sense": lambda: {"n": len(done)},
        "respond": lambda percept, rules: percept["n"] ** 2,
        "act": lambda action: done.append(action),
    }
    shipped("reflex", tools).run({"max_steps": 4})
    assert done == [0, 1, 4, 9]


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (None, "rules are a list"),
        ([{"do": "heat"}, {"when": "temperature <", "do": "stop"}], "rule 2: `temperature <`"),
        ([{"do": "heat"}, {"if": "true", "do": "stop"}], "rule 2: a rule has one of"),
        ([{"when": "true"}], "rule 1: a rule has one of"),
        ([{"when": 3, "do": "heat"}], "rule 1: `when` is an expression"),
        ([{"when": "temprature < 20", "do": "heat"}], "temprature"),
    ],
)
def test_a_wrong_rule_is_named_before_any_action(rules, complaint):
    run, done = in_a_room("reflex", [18], rules=rules)
    assert (run.status, done) == ("escalated", [])
    assert complaint in run.failures[0].message


@pytest.mark.parametrize(
    ("name", "given", "moves"),
    [
        ("reflex", {"rules": GREEDY}, 20),
        ("subsumption", {"layers": [{"name": "rule", "rules": [rule]} for rule in GREEDY]}, 20),
        ("sense_plan_act", {}, 12),
        ("hybrid_horizontal", {}, 12),
        ("hybrid_vertical", {}, 12),
        ("bdi", {}, 12),
    ],
)
async def test_greed_takes_20_moves_and_a_star_takes_12(name, given, moves):
    run, world = await walk(name, **given)
    assert (run.status, run.reason) == ("done", "reached")
    assert len(run.output["actions"]) == len(world["trail"]) - 1 == moves
    assert world["trail"][-1] == [6, 6]


@pytest.mark.parametrize(("horizon", "bumps"), [(1000, 4), (3, 1), (1, 0)])
async def test_a_shorter_horizon_notices_an_obstacle_sooner(horizon, bumps):
    run, world = await walk("sense_plan_act", OBSTACLE, horizon=horizon)
    assert (run.reason, world["bumps"]) == ("reached", bumps)


@pytest.mark.parametrize("name", HYBRIDS)
async def test_a_hybrid_reaches_the_goal_past_a_new_obstacle_with_no_collision(name):
    run, world = await walk(name, OBSTACLE)
    assert world["trail"][7] == [1, 6]  # It was on its way to that very cell.
    assert (run.reason, world["trail"][-1], world["bumps"]) == ("reached", [6, 6], 0)


async def test_the_vertical_hybrid_plans_only_when_it_must():
    run, _ = await walk("hybrid_vertical", OBSTACLE)
    assert run.output["layers"] == ["planner", *["sequencer"] * 7, "planner", *["sequencer"] * 27]


def with_planner(planner):
    return [f"{TOOLS}:sense", f"{TOOLS}:act", tool(name="plan")(planner)]


@pytest.mark.parametrize("name", HYBRIDS)
def test_a_slow_planner_is_cut_off_and_the_reflexes_still_reach_the_goal(name):
    async def ponder(beliefs, goal):
        await asyncio.sleep(60)
        return ["right"]

    async def timed():
        run, world = await walk(name, None, with_planner(ponder), fallback=GREEDY, deadline=0.25)
        return run, world, now()

    run, world, seconds = in_virtual_time(timed())
    assert (run.reason, run.output["layers"], world["bumps"]) == ("reached", ["fallback"] * 20, 0)
    assert seconds == pytest.approx(20 * 0.25)


@pytest.mark.parametrize(("name", "wait"), [("hybrid_horizontal", 0.25), ("hybrid_vertical", 0)])
def test_an_overriding_reflex_waits_for_a_slow_planner_only_in_the_horizontal_hybrid(name, wait):
    async def ponder(beliefs, goal):
        await asyncio.Event().wait()

    async def timed():
        given = {"rules": [{"do": "down"}], "deadline": 0.25, "max_steps": 1}
        return *await walk(name, None, with_planner(ponder), **given), now()

    run, world, seconds = in_virtual_time(timed())
    assert (run.output["layers"], world["trail"][-1]) == (["reflex"], [1, 0])
    assert seconds == pytest.approx(wait)


async def test_the_horizontal_hybrids_layers_propose_at_once():
    everyone = asyncio.Barrier(3)

    async def respond(percept, rules):
        await everyone.wait()

    async def search(beliefs, goal):
        await everyone.wait()
        return ["go"]

    tools = {
        "sense": lambda: {"at": 0},
        "act": lambda action: None,
        "respond": respond,
        "plan": search,
    }
    given = {"rules": "urgent", "fallback": "habit", "max_steps": 1, "deadline": 30}
    async with asyncio.timeout(20):
        run = await shipped("hybrid_horizontal", tools).arun(given)
    assert run.output["layers"] == ["planner"]


def test_beliefs_outlast_the_percept_that_gave_them():
    percepts, seen = iter([{"key": "mat", "at": 0}, {"at": 1}]), []

    def search(beliefs, goal):
        seen.append(beliefs)
        return [] if beliefs["at"] == goal else ["walk"]

    tools = {"sense": lambda: next(percepts), "act": lambda action: None, "plan": search}
    assert shipped("sense_plan_act", tools).run({"goal": 1}).reason == "reached"
    assert seen[-1] == {"key": "mat", "at": 1}
