"""No run goes past the bounds that `check` gives, and simple loops reach them."""

import asyncio
import math
import os
import random

import pytest
from support import plan, scripted, size, transient, write

from rolegraph import GraphError, ToolFailure, load, tool
from rolegraph.testing import ScriptedModel

GRAPHS = int(os.environ.get("ROLEGRAPH_RANDOM_GRAPHS", size(80, full=300)))
KINDS = ["transient", "odd", "doubt"]


def measures(found):
    return found.visits, found.tool_calls, found.model_calls


def random_graph(rng):
    roles = ["planner", "executor", "controller"]
    roles += rng.choices(
        ["planner", "executor", "observer", "evaluator", "controller"], k=rng.randint(0, 5)
    )
    names = [f"n{i}" for i in range(len(roles))]
    planners = [name for name, role in zip(names, roles, strict=True) if role == "planner"]

    def coin():
        return f"(meta.usage.visits * {rng.randint(1, 97)} + input.seed) % {rng.randint(2, 4)} > 0"

    def step(i):
        options = {"retry": rng.randint(0, 2), "optional": True, "for_each": "k in range(3)"}
        options |= {"when": coin(), "undo": "put(0)", "approve": coin()}
        call = rng.choice(["get", "put", "put", "sample"])
        chosen = {
            k: v
            for k, v in options.items()
            if rng.random() < 0.25 and (k != "undo" or call == "put")
        }
        return {"call": f"{call}({i})", **chosen}

    def back(place):
        kind = rng.choice(["continue", "retry", "retry", "repair", "ask", "escalate"])
        target = rng.choice(planners if kind == "repair" else names[: place + 1])
        edge = {"escalate": "up", "to": target} if kind == "escalate" else {kind: target}
        edge |= {"for": "seed", "say": "?"} if kind == "ask" else {}
        edge |= {"undo": True} if rng.random() < 0.15 else {}
        return edge | ({"max": rng.randint(0, 3)} if rng.random() < 0.95 else {})

    nodes, edges = {}, {}
    for place, (name, role) in enumerate(zip(names, roles, strict=True)):
        onward = {"continue": names[place + 1]} if place + 1 < len(names) else {"stop": "end"}
        nodes[name], edges[name] = {"role": role}, onward
        if role == "planner" and rng.random() < 0.2:
            nodes[name] |= {"prompt": "{meta.usage.visits}", "max_steps": 2}
        elif role == "planner":
            nodes[name]["steps"] = {f"s{i}": step(i) for i in range(rng.randint(1, 3))}
        elif role == "executor" and rng.random() < 0.2:
            nodes[name]["take"] = 1
        elif role in ("observer", "evaluator"):
            nodes[name]["expect" if role == "observer" else "require"] = {"it": coin()}
        elif role == "controller":
            guards = [{"when": coin()}, {"catch": "any"}, {"catch": rng.choice(KINDS)}, {}]
            extra = [
                rng.choice(
                    [back(place), back(place), {"branch": rng.choice(names[place:]), "max": 2}]
                )
                for _ in range(rng.randint(1, 4))
            ]
            edges[name] = [*(edge | rng.choice(guards) for edge in extra), onward]
        if role != "controller" and place + 1 == len(names) and rng.random() < 0.5:
            edges[name] = back(place)
    models = {"default": {"retry": rng.randint(0, 1), "backoff": 0}}
    sample = {"name": "sample", "prompt": "{x}"}
    return {
        "input": {"seed": "int"},
        "models": models,
        "tools": [sample],
        "nodes": nodes,
        "edges": edges,
    }


async def run_at_random(graph, rng):
    writes, rate = [], rng.choice([0, 0.2, 0.6])

    def maybe_fail():
        if rng.random() < rate:
            raise rng.choice([transient(), ToolFailure("odd"), TimeoutError()])

    @tool(effect="read")
    async def get(x):
        maybe_fail()

    @tool(effect="write")
    async def put(x, idempotency_key):
        writes.append(x)
        maybe_fail()

    def reply(messages):
        maybe_fail()
        return [f"a = get({rng.random()})\n", rng.choice(["b = put(1)", "b = nothing()"])]

    agent = load(graph, tools=[get, put], model=ScriptedModel(reply))
    run = await agent.arun({"seed": rng.randint(0, 99)})
    while run.status == "waiting":
        request = run.pending[0]
        answer = (
            rng.randint(0, 99) if request.question else rng.choice(["approve"] * 3 + ["reject"])
        )
        run = await agent.aresume(run.id, {request.id: answer})
    return agent, run, len(writes)


@pytest.mark.slow
async def test_no_random_graph_runs_past_its_bounds_or_replays_otherwise():
    accepted = looped = seed = 0
    while accepted < GRAPHS:
        seed += 1
        rng = random.Random(seed)
        try:
            async with asyncio.timeout(60):
                agent, run, writes = await run_at_random(random_graph(rng), rng)
        except GraphError:
            continue
        bounds = agent.check().bounds
        spent, most = (*measures(run.usage), writes), (*measures(bounds), bounds.writes)
        assert all(a <= b for a, b in zip(spent, most, strict=True)), seed
        assert (await agent.areplay(run.id)).difference is None, seed
        accepted, looped = accepted + 1, looped + (run.usage.visits > 8)
    assert looped > GRAPHS // 5


@pytest.mark.parametrize(
    ("edges", "fails", "spent"),
    [
        ([{"continue": "plan", "max": 4}], False, (15, 5, 0)),
        ([{"continue": "act", "max": "input.n * 2 - 1"}], False, (13, 6, 0)),
        ([{"retry": "act", "catch": "any", "max": 2}], True, (7, 3, 0)),
        (
            [
                {"retry": "act", "catch": "any", "max": 2},
                {"continue": "plan", "catch": "any", "max": 1},
            ],
            True,
            (14, 6, 0),
        ),
    ],
)
def test_a_simple_loop_reaches_its_bound_exactly(edges, fails, spent):
    inputs = {"n": {"type": "int", "default": 3, "maximum": 3}}
    agent = load(
        plan("a = get()", *edges, input=inputs),
        tools=[scripted("get", transient() if fails else 1, effect="read")],
    )
    assert measures(agent.run().usage) == measures(agent.check().bounds) == spent


def test_bounds_go_through_for_each_retries_subgraphs_and_budgets(folder):
    step = {"call": "put(i)", "for_each": "i in range(input.n)", "retry": 1, "undo": "put(0)"}
    write(
        folder,
        "worker.json",
        plan({"a": step}, input={"n": {"type": "int", "maximum": 5}}, needs=["put"]),
    )
    graph = plan(
        {"a": {"call": "worker(n)", "for_each": "n in [1, 2]"}},
        {"continue": "plan", "max": 2},
        tools=[{"graph": "worker.json"}],
    )
    tools = [scripted("put", effect="write")]
    bounds = load(graph, tools=tools).check().bounds
    assert (bounds.visits, bounds.writes, bounds.heaviest["writes"]) == (
        27,
        90,
        "decide -> continue plan",
    )
    assert load(graph | {"budget": {"tool_calls": 40}}, tools=tools).check().bounds.writes == 40


def test_what_nothing_limits_has_no_bound():
    graph = plan("a = get()", {"continue": "plan", "max": "input.n"}, input={"n": "int"})
    assert measures(load(graph, tools=[scripted("get", effect="read")]).check().bounds) == (
        None,
        None,
        0,
    )


def test_many_bounded_edges_through_one_path_add_up():
    edges = [{"continue": "plan", "when": f"input.n == {i}", "max": 3} for i in range(8)]
    agent = load(plan({}, *edges, input={"n": "int"}))
    assert agent.check().bounds.visits == 3 * (1 + 8 * 3)


@pytest.mark.parametrize("last", ["https://c.example", "sftp://ann:orchard@c.example"])
def test_a_subgraphs_maximum_holds_for_input_with_a_secret(folder, last):
    inputs = {"hosts": {"type": "list[str]", "maximum": 2}}
    steps = {"a": {"call": "put(host)", "for_each": "host in input.hosts"}}
    write(folder, "worker.json", plan(steps, input=inputs, needs=["put"]))
    graph = plan("a = worker(input.all)", input={"all": "list"}, tools=[{"graph": "worker.json"}])
    put = scripted("put", effect="write")
    run = load(graph, tools=[put]).run({"all": ["a", "b", last]})
    assert (run.reason, put.calls) == ("invalid", [])


def test_a_recheck_of_facts_that_grow_with_each_lap_has_no_bound_that_is_too_low():
    graph = plan("n = get(meta.lap)", {"continue": "plan", "max": 12})
    graph["nodes"] |= {
        "new": {"role": "observer", "facts": {"ns": "[n] + (old.ns if has(old) else [])"}},
        "old": {"role": "observer", "facts": {"ns": "new.ns"}},
        "order": {"role": "planner", "steps": {"b": {"call": "put(n)", "recheck": "new.ns"}}},
        "buy": {"role": "executor"},
    }
    graph["edges"] |= {"act": "new", "new": "old", "old": "order", "order": "buy", "buy": "decide"}
    agent = load(graph, tools=[scripted("get", effect="read"), scripted("put", effect="write")])
    assert agent.run().usage.tool_calls == 13 * 2 + sum(range(1, 14))
    assert (agent.check().bounds.tool_calls or math.inf) >= 13 * 2 + sum(range(1, 14))
