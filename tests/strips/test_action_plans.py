"""The verifier says exactly why a plan fails, and a relaxed plan is safe in any order."""

import asyncio
import itertools
import json
import random

import networkx
import pytest
from ruamel.yaml import YAML as Yaml
from support import ROOT, sample, write
from support.action_models import YAML, ground_steps, walked

from rolegraph import ActionModel, ToolFailure, load, tool

SHIP = ["(write_patch)", "(run_tests)", "(request_review)", "(merge)", "(deploy)"]
POST = ActionModel.from_yaml(YAML)
TWO = ["(open-up mill)", "(drive v home mill)"]


@pytest.fixture(params=[["release.yaml"], ["release.domain.pddl", "release.problem.pddl"]])
def release(request):
    return ActionModel.load(*(f"rolegraph:plans/{name}" for name in request.param))


@pytest.fixture
def planbench(data):
    rows = [json.loads(line) for line in (data / "planbench.jsonl").read_text().splitlines()]
    for row in rows:
        domain = (data / f"{row['domain']}_domain.pddl").read_text()
        row["model"] = ActionModel.from_pddl(domain, row["problem_pddl"])
    return rows


def test_the_shortest_release_has_five_steps(release):
    assert release.solve().plan == SHIP
    assert (release.verify(SHIP).label, release.verify(SHIP).cost) == ("valid", 5)


def test_a_release_has_four_steps_if_deletes_are_ignored():
    model = Yaml(typ="safe").load(ROOT / "plans" / "release.yaml")
    for action in model["actions"].values():
        action.pop("deletes", None)
    assert len(ActionModel.load(model).solve().plan) == 4


def test_review_before_tests_fails_at_step_two(release):
    verdict = release.verify([SHIP[0], SHIP[2], SHIP[1], *SHIP[3:]])
    assert (verdict.label, verdict.step, verdict.lacking) == ("inapplicable", 2, ["(tests_pass)"])
    assert verdict.feedback == (
        "Step 2, (request_review), cannot run: it lacks (tests_pass), "
        "which step 1, (write_patch), made false."
    )


def test_skipping_review_fails_at_merge(release):
    verdict = release.verify(SHIP[:2] + SHIP[3:])
    assert (verdict.ok, verdict.action, verdict.lacking) == (
        False,
        "(merge)",
        ["(review_approved)"],
    )


def test_a_second_patch_at_the_end_leaves_the_tests_unmet(release):
    verdict = release.verify([*SHIP, SHIP[0]])
    assert (verdict.ok, verdict.label, verdict.unmet) == (False, "goal_unmet", ["(tests_pass)"])


@pytest.mark.slow
def test_the_verifier_agrees_with_val_on_planbench(planbench):
    assert len(planbench) == 600
    assert [r["id"] for r in planbench if r["model"].verify(r["plan"]).ok != r["valid"]] == []


@pytest.mark.parametrize(
    ("step", "lacking"),
    [
        ("(drive v home mill)", ["(not (closed mill))"]),
        ("(drive v home home)", ["(not (= home home))"]),
        ("(drive v depot mill)", ["(at v depot)", "(not (closed mill))"]),
    ],
)
def test_all_that_a_step_lacks_is_named(step, lacking):
    assert POST.verify(step).lacking == lacking


def test_a_step_whose_cost_has_no_value_cannot_run():
    verdict = POST.verify(["drive(v, home, depot)", "drive(v, depot, home)"])
    assert (verdict.step, verdict.lacking) == (2, ["(distance depot home)"])


@pytest.mark.parametrize(
    "text",
    [
        "(OPEN-UP Mill)\r\n(drive v home mill)\r\n; cost = 2.5 (general cost)",
        "open_up(mill)\ndrive(v, to='mill', from_ = \"home\")",
        "1. `(open-up mill)`\n2) **drive(v, home, mill)**  # it is open now",
        "Here is the plan:\n\n- Step 1: open-up mill\n- Step 2: drive v home mill.",
        "Sure.\n```lisp\n(open-up mill) ; open-up is first\n(drive v home mill)\n```\nDone!",
        "### Step 1: (open-up mill)\n### Step 2: (drive v home mill)",
        "[PLAN]\n0.000: (open-up mill) (drive v home mill)\n[PLAN END]",
        json.dumps(TWO),
        json.dumps(TWO, indent=2),
    ],
)
def test_a_plan_is_read_through_its_decoration(text):
    verdict = POST.verify(text)
    assert (verdict.label, verdict.plan) == ("goal_unmet", TWO)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("(fly v)", "The actions are: drive, open-up, park."),
        ("(park v depot)", "takes 1 argument, not 2: (park ?v - van)"),
        ("(park w)", "The objects that fit are: v."),
        ("(park b)", "'b' has the type 'bike'"),
        ("park(w=v)", "do not fit"),
        ("(park v", "one action a line"),
        ("(park v) and then (park v)", "one action a line"),
        ("park(v); park(v)", "a line of its own"),
        ("park v; park v; park v", "a line of its own"),
        ("Now take the van to the mill", "one action a line"),
        ("Then park v:", "one action a line"),
        ("```\n```\nFinally, park v.", "one action a line"),
        ("(park v)" * 2000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_line_that_may_be_an_action_is_never_skipped(line, said):
    verdict = POST.verify(f"(open-up mill)\n{line}")
    assert (verdict.ok, verdict.label, verdict.step) == (False, "malformed", 2)
    assert said in verdict.feedback


def test_a_relaxed_plan_waits_only_where_it_must():
    plan = [*TWO, "(drive b home mill)", "(drive v mill depot)", "(park v)"]
    assert POST.relax(plan) == {
        "open_up_1": {"call": "open_up(p='mill')", "after": []},
        "drive_2": {"call": "drive(v='v', from_='home', to='mill')", "after": ["open_up_1"]},
        "drive_3": {"call": "drive(v='b', from_='home', to='mill')", "after": ["open_up_1"]},
        "drive_4": {"call": "drive(v='v', from_='mill', to='depot')", "after": ["drive_2"]},
        "park_5": {"call": "park(v='v')", "after": ["drive_4"]},
    }
    call = POST.relax(plan, tool="perform")["open_up_1"]["call"]
    assert call == "perform(action='open-up', args=['mill'])"


def test_calls_keep_the_spelling_of_a_yaml_model():
    edit = {"parameters": ["filePath"], "adds": ["edited(filePath)"]}
    model = {"objects": ["README.md"], "actions": {"editFile": edit}, "init": [], "goal": []}
    [step] = ActionModel.load(model).relax("(editfile readme.md)").values()
    assert step["call"] == "editFile(filePath='README.md')"


def test_a_plan_that_is_not_valid_is_not_relaxed():
    with pytest.raises(ToolFailure, match="invalid: Every step can run, but"):
        POST.relax(TWO)


def precedence(steps):
    """The order of relaxed steps, as a graph over their places in the plan."""
    places = {name: place for place, name in enumerate(steps)}
    after = {places[name]: [places[a] for a in step["after"]] for name, step in steps.items()}
    return networkx.DiGraph(after).reverse()


def count_new_orders(model, plan, rng):
    """Verify random orders of a relaxed plan, and count those unlike the plan itself."""
    graph, orders = precedence(model.relax(plan)), set()
    assert graph.edges == networkx.transitive_reduction(graph).edges
    for _ in range(10):
        rank = {place: rng.random() for place in graph}
        orders.add(tuple(networkx.lexicographical_topological_sort(graph, rank.get)))
    for order in orders:
        assert model.verify([plan[place] for place in order]).ok
    return len(orders - {tuple(range(len(plan)))})


@pytest.mark.slow
def test_random_orders_of_each_valid_planbench_plan_verify(planbench):
    rng, valid = random.Random(0), [row for row in planbench if row["valid"]]
    assert len(valid) == 300
    valid = sample(valid, every=3)
    assert sum(count_new_orders(row["model"], row["plan"], rng) for row in valid) > len(valid)


@pytest.mark.slow
def test_random_orders_of_plans_in_random_models_verify():
    rng, walks = random.Random(0), map(walked, range(200))
    assert sum(count_new_orders(ActionModel.load(m), plan, rng) for m, plan in walks) > 500


def test_steps_that_may_overlap_do_not_interfere():
    pairs = 0
    for model, plan in map(walked, range(200)):
        graph = networkx.transitive_closure_dag(precedence(ActionModel.load(model).relax(plan)))
        steps = ground_steps(model)
        for one, other in itertools.permutations(graph, 2):
            if not graph.has_edge(one, other) and not graph.has_edge(other, one):
                (needs, makes, _, _), (_, adds, deletes, _) = steps[plan[one]], steps[plan[other]]
                assert not {need.removeprefix("not ") for need in needs} & (adds | deletes)
                assert not makes & deletes
                pairs += 1
    assert pairs > 1000


async def test_the_engine_runs_a_relaxed_plan_in_parallel(folder):
    write(folder, "post.yaml", YAML)
    planning = """
        from rolegraph import ActionModel

        def steps():
            model = ActionModel.load("post.yaml")
            return model.relax(model.solve().plan, tool="perform")
    """
    graph = """
        needs: [perform]
        nodes:
          plan: {role: planner, uses: "planning.py:steps"}
          act: {role: executor}
        edges: {plan: act, act: {stop: done}}
    """
    write(folder, "planning.py", planning)
    both_left, done = asyncio.Barrier(2), []

    @tool(effect="read")
    async def perform(action: str, args: list[str]) -> None:
        if "home" in args:
            await both_left.wait()  # Steps that run one at a time hang here.
        done.append(f"({action} {' '.join(args)})")

    async with asyncio.timeout(30):
        run = await load(write(folder, "graph.yaml", graph), tools=[perform]).arun()
    assert (run.status, POST.verify(done).ok) == ("done", True)
