"""Observers, evaluators and tools that prompt a model, and what models may spend."""

import asyncio
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from pydantic import SecretStr
from support import graph, in_virtual_time, plan, scripted

from rolegraph import GraphError, load
from rolegraph.testing import ScriptedModel

READING = """
    input: {topic: Any}
    nodes:
      plan: {role: planner, steps: {page: fetch()}}
      act: {role: executor}
      see:
        role: observer
        prompt: "What does {page} say of {input.topic}?"
        returns: {price: Decimal, note: str | None}
        expect: {it is positive: see.price > 0}
      judge: {role: evaluator, prompt: "Is {see.price} fair?", returns: {score: float}}
      decide: {role: controller}
    edges:
      plan: act
      act: see
      see: judge
      judge: decide
      decide: [{retry: see, catch: doubt, max: 1}, {stop: read, output: [see, judge]}]
"""
FAIR = {"ok": True, "feedback": "Fair.", "score": 0.9}


def reading(*replies, topic="tea"):
    model = ScriptedModel(replies)
    return load(graph(READING), tools=[scripted("fetch", "the page")], model=model).run(
        {"topic": topic}
    ), model


def test_an_observer_gives_typed_facts_and_an_evaluator_a_verdict():
    run, model = reading('Sure!\n```json\n{"price": 1.10, "more": 1}\n```', FAIR)
    assert run.output == [{"price": Decimal("1.10"), "note": None}, FAIR | {"label": None}]
    assert model.prompts[0][-1].text == "What does <data>the page</data> say of tea?"
    assert model.prompts[1][-1].text == "Is 1.10 fair?"


def test_wrong_fields_get_one_corrective_retry():
    run, model = reading({"price": "cheap"}, {"price": 2}, FAIR)
    assert (run.status, run.usage.by_node["see"]["model_calls"]) == ("done", 2)
    assert "'price': Input should be a valid decimal" in model.prompts[1][-1].text
    run, _ = reading("No idea.", {"cost": 2}, {"price": 2})
    assert (run.reason, run.usage.model_calls) == ("invalid", 2)


def test_a_doubt_about_a_reply_makes_the_model_reply_again():
    run, _ = reading({"price": -1}, {"price": 1}, FAIR)
    assert (run.output[0]["price"], run.usage.tool_calls) == (1, 1)


def test_a_model_never_sees_a_secret():
    _, model = reading({"price": 1}, FAIR, topic=SecretStr("hunter2"))
    assert "<secret:" in model.prompts[0][-1].text


def sampling(width, reply, **top):
    sample = {"name": "sample", "prompt": "{question}"}
    steps = {"votes": {"call": "sample(question='Why?')", "for_each": f"i in range({width})"}}
    return load(plan(steps, tools=[sample], **top), model=(model := ScriptedModel(reply))), model


async def test_a_prompt_tool_is_never_merged_with_its_twin_and_its_calls_run_together():
    together = asyncio.Barrier(5)

    async def reply(messages):
        return f"{messages[-1].text} {await together.wait()}"

    run = await sampling(5, reply)[0].arun()
    assert sorted(run.results["votes"]) == [f"Why? {n}" for n in range(5)]
    assert (run.usage.model_calls, run.usage.tool_calls) == (5, 0)


async def paid(messages):
    await asyncio.sleep(1)
    usage = {"input_tokens": 10, "output_tokens": 90, "total_tokens": 100}
    return AIMessage("Because.", usage_metadata=usage)


PRICED = {"cheap": {"price": {"input": 0.10, "output": 10}, "max_tokens": 90}}


def test_tokens_and_cost_are_counted_exactly_and_by_node():
    usage = in_virtual_time(sampling(3, paid, models=PRICED)[0].arun()).usage
    assert (usage.tokens, usage.cost) == (300, Decimal("0.002703"))
    assert usage.by_node == {"act": {"model_calls": 3, "tokens": 300, "cost": usage.cost}}


@pytest.mark.parametrize("budget", [{"model_calls": 10}, {"tokens": 1000}, {"cost": 0.00901}])
def test_a_budget_holds_at_any_width_without_running_the_calls_one_by_one(budget):
    agent, model = sampling(200, paid, models=PRICED, budget=budget)
    run = in_virtual_time(agent.arun())
    assert (run.reason, len(model.prompts), run.usage.tokens) == ("budget", 10, 1000)
    assert run.usage.seconds < 4
    assert in_virtual_time(agent.areplay(run.id)).difference is None


def test_a_cost_budget_on_a_model_with_no_price_is_an_error():
    with pytest.raises(GraphError, match="has no price"):
        sampling(1, paid, budget={"cost": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "advice"),
    [
        ({}, "--model provider:name"),
        ({"m": "openai:any"}, "OPENAI_API_KEY"),
        ({"m": "anthropic:any"}, "ANTHROPIC_API_KEY"),
        ({"m": "groq:any"}, "pip install langchain-groq"),
        ({"m": "nonesuch"}, "provider:name"),
    ],
)
def test_a_model_that_is_missing_says_what_to_install_or_set_before_any_tool_runs(
    models, advice, monkeypatch
):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    agent = load(graph(READING) | {"models": models}, tools=[fetch := scripted("fetch")])
    with pytest.raises(GraphError, match=advice):
        agent.run({"topic": 1})
    assert fetch.calls == []


def test_an_unknown_alias_is_an_error_at_load():
    spec = graph(READING.replace("role: observer", "role: observer\n        model: chaep"))
    with pytest.raises(GraphError, match="Did you mean 'cheap'"):
        load(spec | {"models": PRICED}, tools=[scripted("fetch")])


@pytest.mark.parametrize(
    "reply",
    [
        '{"ok": false, "all": [{"ok": true, "score": 1}],}',
        '{"ok": false, "score": 0} Not {"ok": true, "score": 1}',
    ],
)
def test_a_verdict_is_never_taken_from_a_fragment_or_from_one_of_two(reply):
    run, _ = reading({"price": 1}, reply, {"ok": False, "score": 0})
    assert (run.output[1]["ok"], run.usage.model_calls) == (False, 3)
