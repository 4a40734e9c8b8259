"""Entropy over meanings and over wordings, with scripted samples."""

import json
import math
import re

import pytest
from support import ROOT

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "semantic_entropy.yaml"
TASK = {"task": "What is the capital of Australia?"}
ONE_CLAIM = [
    "Canberra",
    "It is Canberra.",
    "The capital is Canberra.",
    "Canberra is the capital.",
    "That would be Canberra.",
    "The city of Canberra",
    "Canberra, in the ACT",
    "Australia's capital is Canberra.",
]
TWO_CLAIMS = ["Canberra"] * 3 + ["It is Canberra."] + ["Sydney"] * 3 + ["It is Sydney."]


def city(answer):
    return re.search("Canberra|Sydney", answer)[0]


def simulated(samples):
    """A model that gives these samples, and labels the answers that it is shown by their city."""
    left = list(samples)

    def reply(messages):
        if shown := re.search("<data>(.*)</data>", messages[-1].text):
            return {"labels": [city(answer) for answer in json.loads(shown[1])]}
        return left.pop(0)

    return ScriptedModel(reply)


def run_on(samples, cluster=None, **given):
    strong = ScriptedModel({"reasoning": "Parliament sits there.", "answer": "Canberra, surely"})
    tools = {"cluster": cluster} if cluster else {}
    agent = load(GRAPH, model={"cheap": simulated(samples), "strong": strong}, tools=tools)
    return agent.run(TASK | given)


def test_eight_wordings_of_one_claim_have_no_entropy():
    run = run_on(ONE_CLAIM)
    assert (run.reason, run.output["answer"], run.output["entropy"]) == ("answered", "Canberra", 0)
    assert run.output["wording_entropy"] == pytest.approx(math.log(8))
    assert run.usage.model_calls == 9


@pytest.mark.parametrize(
    ("cluster", "calls"),
    [
        (None, 9),
        (lambda task, answers: [city(answer) for answer in answers], 8),
        (lambda task, answers: [int("Sydney" in answer) for answer in answers], 8),
    ],
    ids=["a model", "a function", "numbers as labels"],
)
def test_counts_of_3_1_3_1_in_two_meanings_give_ln_2_against_1_255_over_strings(cluster, calls):
    run = run_on(TWO_CLAIMS, cluster, on_doubt="escalate")
    assert run.output["entropy"] == pytest.approx(math.log(2))
    assert run.output["wording_entropy"] == pytest.approx(1.255, abs=5e-4)
    assert run.output["meanings"] == [
        {"answers": ["Canberra", "It is Canberra."], "count": 4},
        {"answers": ["Sydney", "It is Sydney."], "count": 4},
    ]
    assert run.usage.model_calls == calls


@pytest.mark.parametrize(
    ("on_doubt", "ending", "calls"),
    [
        ("think", ("done", "answered", "Canberra, surely"), 10),
        ("abstain", ("done", "abstained", None), 9),
        ("escalate", ("escalated", "uncertain", "Canberra"), 9),
    ],
)
def test_on_doubt_it_thinks_harder_abstains_or_escalates(on_doubt, ending, calls):
    run = run_on(TWO_CLAIMS, on_doubt=on_doubt)
    assert (run.status, run.reason, run.output["answer"]) == ending
    assert (run.output["agreed"], run.usage.model_calls) == (False, calls)


@pytest.mark.parametrize(
    ("dissenters", "given", "agreed"),
    [(1, {}, True), (2, {}, False), (2, {"threshold": 0.6}, True)],
)
def test_the_threshold_says_how_much_dissent_is_doubt(dissenters, given, agreed):
    run = run_on(["Sydney"] * dissenters + ONE_CLAIM[dissenters:], on_doubt="escalate", **given)
    assert run.output["agreed"] is agreed
    assert city(run.output["answer"]) == "Canberra"  # Though no wording of it outnumbers Sydney.


@pytest.mark.parametrize(
    "cluster",
    [
        lambda task, answers: 1 / 0,
        lambda task, answers: ["same"],
        lambda task, answers: [""] * len(answers),
        lambda task, answers: "same",
    ],
    ids=["raises", "too few labels", "blank labels", "no list"],
)
def test_broken_clustering_errs_towards_doubt(cluster):
    output = run_on(TWO_CLAIMS, cluster, on_doubt="abstain").output
    assert (output["clustered"], output["agreed"]) == (False, False)
    assert output["entropy"] == pytest.approx(1.255, abs=5e-4)
