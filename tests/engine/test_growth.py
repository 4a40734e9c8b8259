"""The work for an item does not grow with the number of items. It is counted, and not timed."""

import cProfile
import pstats

import pytest
from pydantic import SecretStr
from support import plan

from rolegraph import load, tool


@tool(effect="read", touches=["a"])
async def get(i: int):
    return {"i": i, "text": "x" * 100}


@tool(effect="write", touches=["b"])
async def put(i: int):
    pass


def each(call, n, **more):
    return {"call": call, "for_each": f"i in range({n})", "limit": n, **more}


def laps(n, steps, **more):
    return plan(steps, {"continue": "plan", "max": n - 1, **more}, state={"pages": "[]"})


def reads_then_writes(n):
    return plan({"r": each("get(i)", n), "w": each("put(i)", n)})


def a_pause_in_each_lap(n):
    return laps(n, {"r": "get(meta.lap)", "w": {"call": "put(meta.lap)", "approve": True}})


def a_growing_history(n):
    return laps(n, "r = get(meta.lap)\nw = put(meta.lap)", set={"pages": "state.pages + [r]"})


def a_recheck_for_each_item(n):
    write = {"call": "put(row.i)", "for_each": "row in r", "limit": n, "recheck": ["row.i"]}
    return plan({"r": each("get(i)", n), "w": write})


async def functions_called(graph):
    agent = load(graph, tools=[get, put])
    with cProfile.Profile() as profile:
        run = await agent.arun()
        while run.pending:
            run = await agent.aresume(run.id, {run.pending[0].id: "approve"})
    assert run.status == "done"
    return pstats.Stats(profile).total_calls


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", [reads_then_writes, a_pause_in_each_lap, a_growing_history, a_recheck_for_each_item]
)
async def test_ten_times_the_items_take_about_ten_times_the_work(shape):
    _, few, many = [await functions_called(shape(n)) for n in (2, 20, 200)]
    assert many / few < 13


def test_a_secret_that_is_learnt_late_is_masked_in_the_old_items_of_a_list():
    @tool(effect="read")
    def page(n: int):
        return SecretStr("hunter2-hunter2") if n == 2 else "it says hunter2-hunter2"

    graph = laps(5, "r = page(meta.lap)", set={"pages": "state.pages + [r]"})
    graph["edges"]["decide"][-1]["output"] = "state.pages"
    output = load(graph, tools=[page]).run().output
    assert (len(output), "hunter2" in str(output)) == (4, False)


def test_a_list_that_grows_a_little_in_each_lap_still_meets_the_limit_on_work():
    graph = laps(200, "r = get(0)", set={"pages": "state.pages + [range(100000)]"})
    run = load(graph, tools=[get]).run()
    assert (run.status, run.reason) == ("escalated", "error")
    assert run.usage.tool_calls > 2
