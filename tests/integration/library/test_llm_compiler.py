"""llm_compiler plans once, calls in parallel, and replans from all that it has learnt."""

import asyncio

import pytest
from acting_support import calls, census, library, text, together
from support import Bank

from rolegraph import tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow


@tool(effect="read")
async def successor(n: int) -> int:
    return n + 1


def count(name, replies):
    return library(name, tools=[successor], model=ScriptedModel(replies)).run({"task": "Count."})


@pytest.mark.parametrize("steps", [2, 8])
def test_it_takes_two_model_calls_where_react_takes_one_a_step(steps):
    chain = ["s0 = successor(n=0)", *(f"s{n} = successor(n=s{n - 1})" for n in range(1, steps))]
    compiled = count("llm_compiler", ["\n".join(chain), {"ok": True, "answer": "Done."}])
    reacted = count("react", [*(calls("successor", {"n": n}) for n in range(steps)), "Done."])

    assert compiled.output["calls"][-1]["result"] == steps
    assert compiled.usage.tool_calls == reacted.usage.tool_calls == steps
    assert (compiled.usage.model_calls, reacted.usage.model_calls) == (2, steps + 1)


def test_independent_calls_run_together():
    barrier = asyncio.Barrier(3)

    @tool(effect="read")
    async def meet(n: int) -> int:
        await together(barrier)
        return n

    plan = "a = meet(n=1)\nb = meet(n=5)\nc = meet(n=9)\nd = successor(n=a + b + c)"
    model = ScriptedModel([plan, {"ok": True, "answer": "16"}])
    run = library("llm_compiler", tools=[meet, successor], model=model).run({"task": "?"})
    assert (run.results["d"], run.usage.tool_calls) == (16, 4)


def test_a_replan_is_shown_the_failure_and_the_answer_the_results_of_every_plan():
    first = "a = population(city='Bergen')\nb = population(city='Olso')"
    model = ScriptedModel([first, "a = population(city='Oslo')", {"ok": True, "answer": "Oslo"}])
    run = library("llm_compiler", tools=[census()], model=model).run({"task": "Which is larger?"})

    assert run.output["answer"] == "Oslo"
    assert "There is no city called Olso." in model.prompts[1][-1].text
    assert "291940" in model.prompts[1][-1].text
    assert "291940" in text(model.prompts[2])
    assert "717710" in text(model.prompts[2])


def test_a_replan_is_told_what_is_missing_and_does_not_repeat_a_write():
    bank = Bank()
    model = ScriptedModel(
        [
            "paid = pay(amount=5)",
            {"ok": False, "feedback": "Bob is not yet paid.", "answer": ""},
            "ada = pay(amount=5)\nbob = pay(amount=7, to='bob')",
            {"ok": True, "answer": "Both are paid."},
        ]
    )
    run = library("llm_compiler", tools=[bank.keyless()], model=model).run({"task": "Pay both."})

    assert "Bob is not yet paid." in model.prompts[2][-1].text
    assert (run.reason, bank.paid) == ("answered", [5, 7])


def test_a_model_that_keeps_the_failing_call_in_a_new_plan_is_stopped():
    population = census()
    plans = [f"a = population(city='Olso')\nb = population(city='{c}')" for c in ("Oslo", "Bodo")]
    agent = library("llm_compiler", tools=[population], model=ScriptedModel(plans))
    run = agent.run({"task": "?", "max_replans": 5})

    assert (run.reason, population.calls.count("Olso")) == ("no_progress", 2)
    assert [call["result"] for call in run.output["calls"]] == [717710, 53712]


def test_a_later_task_of_a_named_kind_takes_one_model_call_and_has_its_own_values():
    plan, verdict = "next = successor(n=input.task_values.n)", {"ok": True, "answer": "Done."}
    model = ScriptedModel([plan, verdict, verdict, plan, verdict])
    agent = library("llm_compiler", tools=[successor], model=model)
    runs = [
        agent.run({"task": "Count on.", "task_kind": kind, "task_values": {"n": n}})
        for kind, n in (("count", 1), ("count", 41), (None, 7))
    ]

    assert [run.output["calls"][0]["result"] for run in runs] == [2, 42, 8]
    assert [run.usage.model_calls for run in runs] == [2, 1, 2]
    assert '{"n": 41}' in text(model.prompts[2])
