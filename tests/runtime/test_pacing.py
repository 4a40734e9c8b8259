"""Which waiting call starts first, rate limits, and hedged reads. Time is virtual."""

import asyncio
import contextvars
import itertools
import random

import pytest
from support import in_virtual_time, now, plan

from rolegraph import GraphError, ToolFailure, load, tool


def lasting(name, *seconds, **options):
    """A read that takes each of `seconds` in turn, and notes when it starts."""
    times = itertools.cycle(seconds)

    async def function(x=None):
        function.starts.append((now(), x))
        wait = next(times)
        await asyncio.sleep(abs(wait))
        if wait < 0:
            raise ToolFailure("error", "it broke")
        return wait

    function.starts = []
    return tool(name=name, **{"effect": "read"} | options)(function)


def seconds_of(agent):
    return in_virtual_time(agent.arun()).usage.seconds


@pytest.mark.parametrize(("order", "seconds"), [("longest_path", 4), ("arrival", 6)])
def test_a_free_place_goes_to_the_step_with_the_longest_way_to_go(order, seconds):
    # a0 a1 a2 a3     b0 --> b1 --> b2 --> b3
    steps = {f"a{i}": f"f(x={i})" for i in range(4)} | {"b0": "f(x=9)"}
    steps |= {f"b{i}": f"f(x=[b{i - 1}, {i}])" for i in range(1, 4)}
    agent = load(plan(steps, executor={"concurrency": 2, "order": order}), tools=[lasting("f", 1)])
    assert seconds_of(agent) == seconds


def test_the_order_learns_how_long_tools_take():
    steps = {f"a{i}": f"quick(x={i})" for i in range(4)} | {"b": "slow()"}
    spec = plan(steps, executor={"concurrency": 2})
    agent = load(spec, tools=[lasting("quick", 1), lasting("slow", 4)])
    assert [seconds_of(agent), seconds_of(agent)] == [6, 4]


async def test_another_process_learns_them_from_the_journal(durable):
    began = []

    @tool(effect="read")
    async def quick():
        began.append("quick")

    @tool(effect="read")
    async def slow():
        began.append("slow")
        await asyncio.sleep(0.2)

    for _ in range(2):
        spec = plan({"a": "quick()", "b": "slow()"}, executor={"concurrency": 1})
        with load(spec, tools=[quick, slow], journal=durable) as agent:
            await agent.arun()
    assert began == ["quick", "slow", "slow", "quick"]


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_rate_holds_across_runs_and_agents_with_no_needless_wait(effect):
    f = lasting("f", 0.3, effect=effect, rate="3/2s")
    spec = plan({"a": {"call": "f(x=i)", "for_each": "i in range(4)"}})

    async def three():
        return await asyncio.gather(*(load(spec, tools=[f]).arun() for _ in range(3)))

    assert {run.status for run in in_virtual_time(three())} == {"done"}
    assert [at for at, _ in f.starts] == [0, 0, 0, 2, 2, 2, 4, 4, 4, 6, 6, 6]


def test_calls_that_wait_for_their_rate_leave_the_executors_places_to_others():
    slow, other = lasting("slow", 0, rate="1/minute"), lasting("other", 1)
    steps = {"a": {"call": "slow(x=i)", "for_each": "i in range(5)"}, "b": "other()"}
    steps["c"] = "other(x=b)"
    run = in_virtual_time(
        load(plan(steps, executor={"concurrency": 2}), tools=[slow, other]).arun()
    )
    assert ([at for at, _ in other.starts], run.usage.seconds) == ([0, 1], 240)


def test_a_write_whose_turn_is_past_the_budget_is_never_started():
    pay = lasting("pay", 0, effect="write", rate="1/hour")
    spec = plan({"a": "pay(x=1)", "b": "pay(x=2)"}, budget={"seconds": 60})
    run = in_virtual_time(load(spec, tools=[pay]).arun())
    assert (run.reason, run.pending, len(pay.starts), run.usage.tool_calls) == ("budget", [], 1, 1)


def test_a_run_that_stops_gives_its_turn_back():
    f = lasting("f", 0, rate="1/minute")

    async def story():
        agent = load(plan({"a": "f()"}), tools=[f])
        await agent.arun()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(agent.arun(), 5)
        await agent.arun()

    in_virtual_time(story())
    assert [at for at, _ in f.starts] == [0, 60]


@pytest.mark.parametrize(
    ("times", "budget", "value", "seconds", "calls"),
    [
        ([0.5], None, 0.5, 0.5, 1),
        ([30, 2], None, 2, 3, 2),
        ([2, 30], None, 2, 2, 2),
        ([-2, 4], None, 4, 5, 2),  # The first fails, so the second is waited for.
        ([-2, -4], None, None, 5, 2),
        ([-0.5], None, None, 0.5, 1),
        ([30, 2], 1, 30, 30, 1),
    ],
)
def test_a_hedged_read_takes_the_first_answer_and_is_counted(times, budget, value, seconds, calls):
    f = lasting("f", *times, hedge=1)
    agent = load(plan({"a": "f()"}, budget={"tool_calls": budget}), tools=[f])

    async def story():
        run = await agent.arun()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return run

    run = in_virtual_time(story())
    assert (run.results.get("a"), run.usage.seconds) == (value, seconds)
    assert run.usage.tool_calls == len(f.starts) == calls <= agent.check().bounds.tool_calls
    assert agent.replay(run.id).difference is None


@pytest.mark.parametrize("seed", range(15))
def test_hedges_never_pass_a_budget_and_replay_as_they_went(seed):
    chance = random.Random(seed)
    f = lasting("f", *(chance.choice([0.3, 1.7, 5.1]) for _ in range(20)), hedge=1)
    steps = {f"s{i}": f"f(x=[{i}, {f's{chance.randrange(i)}' if i else 0}])" for i in range(8)}
    most = chance.randint(3, 14)
    agent = load(plan(steps, budget={"tool_calls": most}), tools=[f])
    run = in_virtual_time(agent.arun())
    assert run.usage.tool_calls == len(f.starts) <= most
    assert agent.replay(run.id).difference is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hedge": 1, "effect": "write"}, "must be a function that is a `read`"),
        ({"hedge": 1, "effect": None}, "must be a function that is a `read`"),
        ({"hedge": 1, "concurrency": 2}, "would exceed its `concurrency`"),
        *(({"rate": rate}, "is not a rate") for rate in (5, "0/s", "5/0s", "5/m", "5/ms", "1.5/s")),
    ],
)
def test_what_cannot_be_paced_is_refused(options, message):
    with pytest.raises(GraphError, match=message):
        load(plan({"a": "f()"}), tools=[lasting("f", 1, **options)])


@pytest.mark.parametrize("waits", [False, True])
def test_what_one_call_sets_in_its_context_reaches_no_other(waits):
    user = contextvars.ContextVar("user", default="nobody")

    @tool(effect="read")
    async def log_in(x):
        before = user.get()
        user.set(x)
        if waits:
            await asyncio.sleep(0)
        return [before, user.get()]

    run = load(plan({"a": "log_in(x='ada')", "b": "log_in(x=a[0] + '!')"}), tools=[log_in]).run()
    assert run.results == {"a": ["nobody", "ada"], "b": ["nobody", "nobody!"]}


async def test_calls_that_never_wait_let_other_tasks_run():
    turns, seen = itertools.count(), set()
    turn = 0

    async def tick():
        nonlocal turn
        while True:
            turn = next(turns)
            await asyncio.sleep(0)

    @tool(effect="read")
    async def f(x):
        seen.add(turn)
        return x + 1

    steps = {f"s{i}": f"f(x={f's{i - 1}' if i else 0})" for i in range(500)}
    ticking = asyncio.create_task(tick())
    assert (await load(plan(steps), tools=[f]).arun()).results["s499"] == 500
    ticking.cancel()
    assert len(seen) >= 5
