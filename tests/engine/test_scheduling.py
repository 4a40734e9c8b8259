import asyncio
import random
import threading

import pytest
from support import in_virtual_time, now, plan, scripted, transient

from rolegraph import ToolFailure, load, tool


def timed(name, log, **options):
    """A tool that takes `seconds`, and notes when it started and ended."""

    @tool(name=name, **options)
    async def function(id, seconds=1, inputs=()):
        started = now()
        await asyncio.sleep(seconds)
        log[id] = (started, now())
        return hash((id, *inputs)) % 1000

    return function


def random_plan(rng):
    size = rng.randint(2, 25)
    needs = {i: rng.sample(range(i), min(i, rng.randint(0, 3))) for i in range(size)}
    seconds = {i: rng.randint(1, 9) for i in needs}
    return needs, seconds, rng.sample(range(size), size)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_each_step_starts_at_the_moment_that_its_last_input_ends(seed):
    needs, seconds, written = random_plan(random.Random(seed))
    steps = {
        f"s{i}": f"work({i}, {seconds[i]}, [{', '.join(f's{n}' for n in needs[i])}])"
        for i in written
    }
    log = {}
    run = in_virtual_time(load(plan(steps), tools=[timed("work", log, effect="read")]).arun())

    serial = {}
    for i, inputs in needs.items():
        assert log[i][0] == pytest.approx(max((log[n][1] for n in inputs), default=0))
        serial[f"s{i}"] = hash((i, *(serial[f"s{n}"] for n in inputs))) % 1000
    assert run.results == serial


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_reads_and_writes_in_parallel_give_what_they_give_one_by_one(seed):
    rng = random.Random(seed)
    needs, seconds, _ = random_plan(rng)
    scopes = {"a": ["a"], "b": ["b"], "ab": ["a", "b"], "any": None}
    kinds = {i: (rng.choice(["read", "read", "write"]), rng.choice(list(scopes))) for i in needs}

    def act(cells, i, inputs):
        effect, scope = kinds[i]
        seen = [cells[name] for name in scopes[scope] or "abc"]
        if effect == "write":
            cells.update(dict.fromkeys(scopes[scope] or "abc", hash((i, *seen, *inputs)) % 999))
        return hash((*seen, *inputs)) % 999

    def make(effect, scope):
        @tool(name=f"{effect}_{scope}", effect=effect, touches=scopes[scope])
        async def function(i, inputs):
            await asyncio.sleep(seconds[i])
            return act(cells, i, inputs)

        return function

    cells, serial_cells, serial = dict.fromkeys("abc", 0), dict.fromkeys("abc", 0), {}
    steps = {}
    for i, inputs in needs.items():
        steps[f"s{i}"] = f"{'_'.join(kinds[i])}({i}, [{', '.join(f's{n}' for n in inputs)}])"
        serial[f"s{i}"] = act(serial_cells, i, [serial[f"s{n}"] for n in inputs])
    tools = [make(effect, scope) for effect in ("read", "write") for scope in scopes]

    run = in_virtual_time(load(plan(steps), tools=tools).arun())

    assert (run.results, cells) == (serial, serial_cells)


def starts(steps, **top):
    log = {}
    tools = [
        timed("read", log, effect="read"),
        timed("write", log, effect="write"),
        timed("read_a", log, effect="read", touches="a"),
        timed("write_a", log, effect="write", touches="a"),
        timed("write_b", log, effect="write", touches="b"),
        timed("other", log),
    ]
    run = in_virtual_time(load(plan(steps, **top), tools=tools).arun())
    assert run.status == "done"
    return [round(log[id][0]) for id in sorted(log)]


def test_a_write_waits_for_the_steps_before_it_and_holds_back_those_after():
    assert starts("a = read(1)\nb = read(2, 3)\nc = write(3)\nd = read(4)") == [0, 0, 3, 4]


def test_steps_that_share_no_resource_do_not_wait_for_each_other():
    assert starts("a = write_a(1)\nb = write_b(2)\nc = read_a(3)\nd = other(4)") == [0, 0, 1, 0]


def test_after_orders_steps_that_share_no_data():
    assert starts({"b": {"call": "read(2)", "after": "a"}, "a": "read(1, 5)"}) == [0, 5]


def test_an_executor_runs_no_more_calls_at_once_than_its_concurrency():
    steps = {"a": {"call": "write(i)", "for_each": "i in range(5)"}}
    assert starts(steps, executor={"concurrency": 2}) == [0, 0, 1, 1, 2]


def test_calls_that_queue_for_one_tool_do_not_hold_up_another():
    steps = "a = read(1)\nb = read(2)\nc = read(3)\nd = other(4)"
    limits = {"executor": {"concurrency": 2}, "policies": {"read": {"concurrency": 1}}}
    assert starts(steps, **limits) == [0, 1, 2, 0]


def test_blocking_tools_run_side_by_side_as_wide_as_the_executor():
    together = threading.Barrier(64, timeout=10)

    def meet(i):
        together.wait()
        return i

    graph = plan({"met": {"call": "meet(i)", "for_each": "i in range(64)"}})
    assert load(graph, tools=[meet]).run().results == {"met": list(range(64))}


def test_for_each_gives_results_in_order_and_applies_options_to_each_item():
    @tool(effect="read")
    async def slow(n):
        await asyncio.sleep(10 - n)
        return 6 // (n - 2)

    step = {"call": "slow(n)", "for_each": "n in range(5)", "when": "n != 3", "optional": True}
    graph = plan({"all": step, "none": {"call": "slow(n)", "for_each": "n in []"}})
    run = in_virtual_time(load(graph, tools=[slow]).arun())
    assert run.results == {"all": [-3, -6, None, None, 3], "none": []}


def test_for_each_over_its_limit_makes_no_call():
    echo = scripted("echo")
    graph = plan({"a": {"call": "echo(i)", "for_each": "i in range(4)", "limit": 3}})
    run = load(graph, tools=[echo]).run()
    assert (run.reason, echo.calls) == ("invalid", [])
    assert "has 4 items" in run.failures[0].message


def test_a_step_whose_when_is_false_is_none_to_those_that_need_it():
    echo = scripted("echo")
    run = load(
        plan({"a": {"call": "echo(1)", "when": "1 > 2"}, "b": "echo([a])"}), tools=[echo]
    ).run()
    assert run.results == {"a": None, "b": [None]}


def test_a_failure_skips_only_the_steps_that_need_it():
    tools = [scripted("broken", KeyError("x")), scripted("echo")]
    run = load(plan("a = broken()\nb = echo(a)\nc = echo(b)\nd = echo(4)"), tools=tools).run()
    assert (run.status, run.reason, run.results) == ("escalated", "error", {"d": 4})
    assert [(f.step, f.kind, f.message) for f in run.failures] == [("a", "error", "KeyError: 'x'")]


def test_a_write_does_not_overtake_one_that_failed():
    first = scripted("first", ToolFailure("declined"), effect="write")
    second = scripted("second", effect="write")
    run = load(plan("a = first()\nb = second()"), tools=[first, second]).run()
    assert (run.reason, second.calls) == ("declined", [])


@pytest.mark.parametrize(("retry", "status"), [(1, "escalated"), (2, "done")])
def test_retry_is_the_number_of_further_tries(retry, status):
    flaky = scripted("flaky", transient(), ConnectionResetError(), 7, effect="read")
    run = load(plan({"a": {"call": "flaky()", "retry": retry}}), tools=[flaky]).run()
    assert (run.status, len(flaky.calls), run.usage.tool_calls) == (status, retry + 1, retry + 1)


def test_only_a_transient_failure_is_tried_again():
    broken = scripted("broken", ValueError(), effect="read")
    load(plan({"a": {"call": "broken()", "retry": 5}}), tools=[broken]).run()
    assert len(broken.calls) == 1


def test_a_retry_waits_as_long_as_the_server_asks():
    class Limited(Exception):
        status_code, headers = 429, {"Retry-After": "40"}

    limited = scripted("limited", Limited(), 1, effect="write", retry=1)
    run = in_virtual_time(load(plan("a = limited()"), tools=[limited]).arun())
    assert (run.status, round(run.usage.seconds)) == ("done", 40)


@pytest.mark.parametrize(("timeout", "seconds"), [({"timeout": 2}, 2), ({}, 300)])
def test_a_tool_that_hangs_fails_its_step_and_finished_results_are_kept(timeout, seconds):
    @tool(effect="read")
    async def hang():
        await asyncio.Event().wait()

    graph = plan({"a": {"call": "hang()", **timeout}, "b": "echo(1)"})
    run = in_virtual_time(load(graph, tools=[hang, scripted("echo")]).arun())
    assert (run.reason, run.results, round(run.usage.seconds)) == ("transient", {"b": 1}, seconds)


@pytest.mark.parametrize("error", [SystemExit(3), StopIteration(), asyncio.CancelledError()])
def test_no_exception_of_a_tool_escapes_its_step(error):
    def blocking():
        raise error

    # A call that is cut off in the middle may have had its effect.
    kind = "unknown_outcome" if isinstance(error, asyncio.CancelledError) else "error"
    run = load(
        plan("a = blocking()\nb = awaited()"), tools=[blocking, scripted("awaited", error)]
    ).run()
    assert [(failure.step, failure.kind) for failure in run.failures] == [
        ("a", kind),
        ("b", kind),
    ]


@pytest.mark.parametrize("effect", ["read", "write"])
@pytest.mark.parametrize(
    ("then", "read", "said"),
    [
        ("raises", "error", "ValueError: bad id"),
        ("refuses", "invalid", "no such id"),
        ("hangs", "transient", "timed out"),
        ("recovers", None, ""),
    ],
)
def test_a_failure_in_a_tools_task_group_is_no_cancellation_of_the_run(effect, then, read, said):
    async def child():
        await asyncio.sleep(1)
        raise ValueError("bad id")

    @tool(effect=effect, timeout=5)
    async def gather():
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(child())
        except ExceptionGroup:
            if then == "raises":
                raise
            if then == "refuses":
                raise ToolFailure("invalid", "no such id") from None
            await asyncio.sleep(60 if then == "hangs" else 0)

    steps = {"a": "gather()", "b": {"call": "flaky(x=a)", "retry": 1}}
    flaky = scripted("flaky", ToolFailure("transient", "later"), "ok", effect="read")
    run = in_virtual_time(load(plan(steps), tools=[gather, flaky]).arun())
    wanted = "unknown_outcome" if (effect, then) == ("write", "hangs") else read
    assert run.reason == (wanted or "finished")
    assert all(said in failure.message for failure in run.failures)


def test_the_same_read_is_made_once_unless_a_write_lies_between():
    look, put = scripted("look", 1, 2, effect="read"), scripted("put", effect="write")
    steps = "a = look(5)\nb = look(x=5.0)\nc = put(1)\nd = put(1)\ne = look(5)"
    run = load(plan(steps), tools=[look, put]).run()
    assert run.results == {"a": 1, "b": 1, "c": 1, "d": 1, "e": 2}
    assert (len(look.calls), len(put.calls)) == (2, 2)


async def test_cancelling_a_run_cancels_its_reads_and_leaves_no_task():
    started, stopped = asyncio.Barrier(4), []

    @tool(effect="read")
    async def hang(i):
        try:
            await started.wait()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            stopped.append(i)

    agent = load(
        plan({"a": {"call": "hang(i)", "for_each": "i in [1, 2]"}, "b": "hang(3)"}), tools=[hang]
    )
    before = asyncio.all_tasks()
    running = asyncio.create_task(agent.arun())
    await started.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert sorted(stopped) == [1, 2, 3]
    assert asyncio.all_tasks() == before
