"""The planner is sound, complete and optimal, and never takes a limit for a proof."""

import importlib.util
import os
import subprocess
import sys
import tempfile

import pytest
from support import size
from support.action_models import YAML, cheapest, pigeons, random_model, walked

from rolegraph import ActionModel, GraphError

needs_downward = pytest.mark.skipif(
    importlib.util.find_spec("up_fast_downward") is None,
    reason="the `downward` extra is not installed (it is GPL and large, so `dev` leaves it out)",
)


def models(count):
    for seed in range(count):
        yield random_model(seed)
        yield walked(seed)[0]


@pytest.mark.slow
def test_the_optimal_cost_is_that_of_brute_force_on_random_models():
    costs, count = [], size(80, full=250)
    for data in models(count):
        if (expected := cheapest(data)) == "unknown":
            continue
        model = ActionModel.load(data)
        best, quick = model.solve(), model.solve(search="greedy")
        label = "unsolvable" if expected is None else "solved"
        assert (best.label, quick.label, best.cost) == (label, label, expected), data
        for found in (best, quick) if best.ok else ():
            verdict = model.verify(found.plan)
            assert (verdict.ok, verdict.cost) == (True, found.cost)
        costs.append(expected)
    assert costs.count(None) > 0.4 * count
    assert sum(map(bool, costs)) > 0.8 * count


@pytest.mark.parametrize("search", ["optimal", "greedy"])
def test_a_limit_is_not_taken_for_proof_that_there_is_no_plan(search):
    assert ActionModel.load(pigeons(5)).solve(search=search).label == "unsolvable"
    few_states = ActionModel.load(pigeons(5)).solve(search=search, states=20)
    assert (few_states.ok, few_states.label, few_states.plan) == (False, "limit", [])
    assert "20 states" in few_states.feedback
    assert "0.1 seconds" in ActionModel.load(pigeons(20)).solve(search=search, seconds=0.1).feedback


def test_a_goal_that_nothing_brings_about_is_named():
    verdict = ActionModel.from_yaml(YAML.replace("[parked(v),", "[parked(b),")).solve()
    assert verdict.label == "unsolvable"
    assert verdict.feedback == "There is no plan: nothing can bring about (parked b)."


def test_a_goal_that_holds_at_the_start_needs_no_step():
    verdict = ActionModel.load({"actions": {}, "init": ["done"], "goal": ["done"]}).solve()
    assert (verdict.label, verdict.plan, verdict.cost) == ("solved", [], 0)


@pytest.mark.slow
def test_a_model_too_large_to_ground_is_a_limit_but_still_verifies():
    action = {"parameters": list("abcdefgh"), "adds": ["done"]}
    objects = [f"o{n}" for n in range(50)]
    model = ActionModel.load(
        {"objects": objects, "actions": {"go": action}, "init": [], "goal": ["done"]}
    )
    assert "more than 100,000 possible steps" in model.solve().feedback
    assert "0.01 seconds" in model.solve(seconds=0.01).feedback
    assert model.verify("(go o1 o2 o3 o4 o5 o6 o7 o8)").ok


@pytest.mark.slow
def test_the_plan_does_not_depend_on_the_hash_seed():
    script = """
from support.action_models import walked
from rolegraph import ActionModel
for seed in range(30):
    model = ActionModel.load(walked(seed)[0])
    print(model.solve(), model.solve(search="greedy"))
"""
    path = os.pathsep.join(sys.path)
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": path},
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("option", [{"search": "best"}, {"planner": "fd"}, {"seconds": 0}])
def test_a_wrong_option_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ActionModel.from_yaml(YAML).solve(**option)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "up_fast_downward", None)
    with pytest.raises(GraphError, match=r"missing-extra(.|\n)*`downward` extra"):
        ActionModel.from_yaml(YAML).solve(planner="downward")


@needs_downward
def test_fast_downward_finds_the_same_costs(capfd):
    samples = [*map(ActionModel.load, [*models(2), pigeons(3)]), ActionModel.from_yaml(YAML)]
    for model in samples:
        ours, theirs = model.solve(), model.solve(planner="downward")
        assert (theirs.label, theirs.cost) == (ours.label, ours.cost)
    assert samples[-1].solve(planner="downward", search="greedy").ok
    assert capfd.readouterr() == ("", "")


@needs_downward
def test_fast_downward_leaves_nothing_behind_at_its_limit(folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert ActionModel.load(pigeons(20)).solve(planner="downward", seconds=8).label == "limit"
    assert list(folder.iterdir()) == []
    assert str(folder) not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
