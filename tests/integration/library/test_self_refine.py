"""Revision under a simulated perfect critic: drafts are right 50% of the time, revisions 40%."""

import math
import random

import pytest
from support import ROOT, size

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "self_refine.yaml"
TASK = "Name the day."
DRAFT, REVISION = 0.5, 0.4


def simulated(is_right):
    """A writer that is right when `is_right(its chance)` says so, and a critic that never errs."""

    def reply(messages):
        prompt = messages[-1].text
        if prompt.startswith("Review"):
            return {"feedback": "Check the day.", "ok": "Friday" in prompt}
        return "Friday" if is_right(DRAFT if prompt == TASK else REVISION) else "Monday"

    return ScriptedModel(reply)


def outcomes(rounds):
    """Yield every run that can happen, with its probability, by forking at each text written."""
    forks, script, chances = [[]], [], []

    def is_right(chance):
        if len(chances) == len(script):
            forks.append([*script, True])
            script.append(False)
        chances.append(chance if script[len(chances)] else 1 - chance)
        return script[len(chances) - 1]

    agent = load(GRAPH, model=simulated(is_right))
    while forks:
        script[:], chances[:] = forks.pop(), []
        yield agent.run({"task": TASK, "rounds": rounds}), math.prod(chances)


@pytest.mark.parametrize(("rounds", "expected"), [(0, 0.5), (1, 0.7), (5, 0.96112)])
def test_one_round_is_right_70_percent_of_the_time_and_five_over_95(rounds, expected):
    runs = list(outcomes(rounds))
    assert sum(p for _, p in runs) == pytest.approx(1)
    assert sum(p for run, p in runs if run.output["answer"] == "Friday") == pytest.approx(expected)
    assert all((run.status == "done") == (run.output["answer"] == "Friday") for run, _ in runs)
    assert max(run.usage.model_calls for run, _ in runs) == 2 + 2 * rounds


@pytest.mark.parametrize(("rounds", "expected"), [(1, 0.7), (5, 0.961)])
def test_a_seeded_simulated_model_comes_within_three_standard_errors(rounds, expected):
    chance, count = random.Random(0), size(50, full=100)
    agent = load(GRAPH, model=simulated(lambda p: chance.random() < p))
    runs = [agent.run({"task": TASK, "rounds": rounds}) for _ in range(count)]
    right = sum(run.output["answer"] == "Friday" for run in runs) / count
    print(f"{rounds} rounds: right {right:.0%}")
    assert right == pytest.approx(expected, abs=3 * math.sqrt(expected * (1 - expected) / count))


def test_check_warns_that_there_is_no_outside_judge():
    assert [problem.code for problem in load(GRAPH).check().problems] == ["model-judged"]


def test_a_revision_sees_the_whole_latest_answer_the_criteria_and_every_critique():
    long = " ".join(f"word{n}" for n in range(3000))
    script = ["first try", {"feedback": "Too short.", "ok": False}]
    script += [long, {"feedback": "Too long.", "ok": False}, "Friday", {"ok": True}]
    model = ScriptedModel(script)
    load(GRAPH, model=model).run({"task": TASK, "criteria": "One word."})
    critique, revision = (prompt[-1].text for prompt in model.prompts[3:5])
    assert all(part in critique for part in (TASK, "One word.", long))
    assert all(part in revision for part in (TASK, "One word.", long, "Too short.", "Too long."))
    assert "first try" not in revision
