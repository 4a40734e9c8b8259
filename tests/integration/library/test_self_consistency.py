"""Voting, with simulated models that are right 70% of the time and otherwise make one mistake.

Every wrong sample gives the same wrong answer, which is the worst case for a vote.
"""

import asyncio
import itertools
import math
import random

import pytest
from support import ROOT, size

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "self_consistency.yaml"
ADAPTIVE = {"samples": 9, "adaptive": True}
RIGHT = 0.7


def reply(answer):
    return {"reasoning": "Worked out.", "answer": answer}


@pytest.fixture(scope="module")
def vote():
    """Runs the graph on a model that gives these answers in turn, or raises them."""
    left = []

    def answer(_):
        given = left.pop(0)
        return given if isinstance(given, Exception) else reply(given)

    agent = load(GRAPH, model=ScriptedModel(answer))

    def run(answers, **given):
        left[:] = answers
        return agent.run({"task": "6 x 7?", "samples": len(answers)} | given)

    return run


def outcomes(count):
    """Every sequence of right and wrong answers, with its probability."""
    for answers in itertools.product(["42", "13"], repeat=count):
        yield list(answers), math.prod(RIGHT if a == "42" else 1 - RIGHT for a in answers)


def test_five_votes_are_right_83_7_percent_of_the_time(vote):
    right = sum(p for answers, p in outcomes(5) if vote(answers).output["answer"] == "42")
    assert right == pytest.approx(0.83692)


def test_the_adaptive_form_spends_6_78_samples(vote):
    spent = right = 0
    for first, p in outcomes(3):
        for hits in range(7):  # Nine votes cannot tie, so the order of the last six is no matter.
            run = vote(first + ["42"] * hits + ["13"] * (6 - hits), **ADAPTIVE)
            chance = p * math.comb(6, hits) * RIGHT**hits * (1 - RIGHT) ** (6 - hits)
            spent += chance * run.usage.model_calls
            right += chance * (run.output["answer"] == "42")
    assert spent == pytest.approx(6.78)
    assert right == pytest.approx(0.8936, abs=5e-5)


def simulate(runs, **given):
    chance = random.Random(0)
    model = ScriptedModel(lambda _: reply("42" if chance.random() < RIGHT else "13"))
    agent = load(GRAPH, model=model)
    return [agent.run({"task": "6 x 7?"} | given) for _ in range(runs)]


def test_a_seeded_simulated_model_comes_within_three_standard_errors_of_both():
    fixed, adaptive = size((40, 20), full=(100, 40))
    right = sum(run.output["answer"] == "42" for run in simulate(fixed)) / fixed
    spent = sum(run.usage.model_calls for run in simulate(adaptive, **ADAPTIVE)) / adaptive
    print(f"right {right:.0%}, spent {spent:.2f}")
    assert right == pytest.approx(0.837, abs=3 * math.sqrt(0.837 * 0.163 / fixed))
    assert spent == pytest.approx(6.78, abs=3 * 6 * math.sqrt(0.37 * 0.63 / adaptive))


@pytest.mark.parametrize(
    "wordings",
    [
        ["42", " 42.", "42.0", "+42", "**42**", "The answer is 42.", r"$\boxed{42}$", "Answer: 42"],
        ["1,000", "1000", "1000.00"],
        ["-.5", "-0.50", "\N{MINUS SIGN}0.5"],
        ["0", "-0", "0.0"],
        ["New York", "new  york.", '"NEW YORK"'],
        ["café", "cafe\N{COMBINING ACUTE ACCENT}"],
    ],
)
def test_wordings_of_one_answer_vote_together(vote, wordings):
    assert vote(wordings).output["votes"] == [{"answer": wordings[0], "count": len(wordings)}]


@pytest.mark.parametrize(
    "answers",
    [
        ["5", "-5", "5!", ".5", "5%", "50", "$5", "1,5", "15", "005", "2²", "22"],
        ["C", "C++", "C#", ".", "-", "+", "0"],
        ["1" * 40, "1" * 39 + "2"],
    ],
)
def test_answers_that_only_look_alike_vote_apart(vote, answers):
    assert [each["answer"] for each in vote(answers).output["votes"]] == answers


async def test_samples_run_together_and_a_tie_goes_to_the_first_drawn_not_the_first_back():
    answers, second_is_back = ["slow", "fast"], asyncio.Event()

    async def sample(task):
        answer = answers.pop(0)
        if answer == "slow":
            await second_is_back.wait()  # Samples drawn one by one would hang here.
        second_is_back.set()
        return answer

    async with asyncio.timeout(30):
        run = await load(GRAPH, tools={"sample": sample}).arun({"task": "?", "samples": 2})
    assert (run.output["answer"], run.output["tied"]) == ("slow", True)


def test_a_failed_sample_among_the_first_three_is_no_agreement(vote):
    run = vote(["13", ValueError("down"), "13", *["42"] * 6], **ADAPTIVE)
    assert (run.output["answer"], run.output["samples"], run.output["failed"]) == ("42", 9, 1)


def test_when_every_sample_fails_the_run_says_why(vote):
    run = vote([ValueError("wrong key")] * 2)
    assert (run.status, run.reason) == ("escalated", "no_samples")
    assert "wrong key" in run.failures[0].message


@pytest.mark.parametrize("samples", [1, 2, 3])
def test_the_adaptive_form_draws_no_more_than_it_may(vote, samples):
    assert vote(["1", "2", "3"][:samples], adaptive=True).usage.model_calls == samples


def test_a_function_can_be_the_sampler_and_its_answers_need_not_be_text():
    answers = [{"b": 2, "a": 1}, 0, {"answer": {"a": 1, "b": 2}}, None, 0.0, "0"]

    async def sample(task):
        return answers.pop(0)

    run = load(GRAPH, tools={"sample": sample}).run({"task": "?", "samples": 6})
    assert run.output["votes"] == [
        {"answer": 0, "count": 3},
        {"answer": {"a": 1, "b": 2}, "count": 2},
    ]
