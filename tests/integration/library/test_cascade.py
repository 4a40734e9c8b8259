"""What a cascade costs, as `run.usage` has it, with simulated models priced at 1 and 8 a call."""

import json
import math
import random

import pytest
from langchain_core.messages import AIMessage
from support import ROOT, size

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "cascade.yaml"
SHARE = {"easy": 0.75, "hard": 0.25}
CHEAP_SOLVES = {"easy": 0.9, "hard": 0.15}
PRICED = {
    "models": {
        "cheap": {"price": {"input": 1000, "output": 1000}},
        "strong": {"price": {"input": 8000, "output": 8000}},
    },
    "tools": [{"graph": str(GRAPH)}],
    "needs": ["judge"],
    "input": {"task": "str"},
    "nodes": {
        "plan": {"role": "planner", "steps": {"result": "cascade(task=input.task)"}},
        "act": {"role": "executor"},
    },
    "edges": {"plan": "act", "act": {"stop": "answered", "output": "result"}},
}


def simulated(solves):
    """A model that uses 1,000 tokens a call, and is right when `solves(the task)` says so."""

    def reply(messages):
        answer = "right" if solves(messages[-1].text.split()[0]) else "wrong"
        usage = {"input_tokens": 600, "output_tokens": 400, "total_tokens": 1000}
        return AIMessage(json.dumps({"reasoning": "So.", "answer": answer}), usage_metadata=usage)

    return ScriptedModel(reply)


async def judge(task, answer):
    return answer == "right"


def cascade(cheap_solves):
    models = {"cheap": simulated(cheap_solves), "strong": simulated(lambda _: True)}
    return load(PRICED, model=models, tools={"judge": judge})


def test_the_cascade_costs_3_30_on_average():
    lucky, unlucky = cascade(lambda _: True), cascade(lambda _: False)
    runs = [
        (agent.run({"task": task}), share * chance)
        for task, share in SHARE.items()
        for agent, chance in [(lucky, CHEAP_SOLVES[task]), (unlucky, 1 - CHEAP_SOLVES[task])]
    ]
    assert {(run.output["model"], run.usage.cost) for run, _ in runs} == {
        ("cheap", 1),
        ("strong", 9),
    }
    assert sum(float(run.usage.cost) * p for run, p in runs) == pytest.approx(3.30)


def test_seeded_simulated_models_come_within_three_standard_errors():
    chance = random.Random(0)
    agent = cascade(lambda task: chance.random() < CHEAP_SOLVES[task])
    runs = [
        agent.run({"task": task}) for task in ["easy", "easy", "easy", "hard"] * size(20, full=40)
    ]
    cost = float(sum(run.usage.cost for run in runs)) / len(runs)
    print(f"cost {cost:.2f}")
    error = 8 * math.sqrt((0.75 * 0.9 * 0.1 + 0.25 * 0.15 * 0.85) / len(runs))
    assert cost == pytest.approx(3.30, abs=3 * error)
    assert all(run.output["answer"] == "right" for run in runs)


def test_a_solver_that_gives_plain_text_is_judged_and_not_paid_around():
    strong = simulated(lambda _: True)
    tools = {"judge": judge, "solve_cheap": lambda task: "right"}
    run = load(GRAPH, model=strong, tools=tools).run({"task": "easy"})
    assert (run.status, run.reason, strong.prompts) == ("done", "answered", [])
    assert run.output["answer"] == "right"
