"""Queued runs, ticks, recovery, and what sets a run aside."""

import asyncio
import datetime as dt
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr
from support import APPROVE, Bank, cli, command, plan, scripted, transient, write
from support.temporal import until
from support.waiting import approved, event, then_pay, timer

from rolegraph import InputError, RunBusy, RunError, load, tool


@pytest.fixture
def bank():
    return Bank()


def endings(runs):
    return [(run.id, run.status) for run in runs]


def test_a_submitted_run_waits_for_a_tick_and_its_id_is_never_run_twice(bank, journal):
    agent = load(
        plan("paid = pay(input.n)", input={"n": "int"}), tools=bank.keyless(), journal=journal
    )
    queued = agent.submit({"n": 5}, run_id="t")
    assert (queued.status, agent.submit({"n": 5}, run_id="t"), bank.paid) == ("queued", queued, [])
    with pytest.raises(RunError, match="another input"):
        agent.submit({"n": 6}, run_id="t")
    with pytest.raises(InputError):
        agent.submit({"n": "many"})
    assert endings(agent.runs("queued")) == [("t", "queued")]
    assert (endings(agent.tick()), agent.tick()) == ([("t", "done")], [])
    assert (agent.submit({"n": 5}, run_id="t").status, bank.paid) == ("done", [5])


def test_a_queued_run_can_be_run_or_cancelled_by_hand(bank):
    agent = load(plan("paid = pay(5)"), tools=bank.keyless())
    agent.submit(run_id="a")
    agent.submit(run_id="b")
    assert (agent.run(run_id="a").status, agent.cancel("b").status) == ("done", "cancelled")
    assert (agent.tick(), bank.paid) == ([], [5])


def test_a_thread_takes_one_queued_run_at_a_time(bank):
    agent = load(plan("paid = pay(5)"), tools=bank.keyless())
    first = agent.submit(run_id="a", thread="t")
    with pytest.raises(RunBusy):
        agent.submit(run_id="b", thread="t")
    assert (agent.submit(run_id="a", thread="t"), bank.paid) == (first, [])
    agent.tick()
    assert agent.submit(run_id="b", thread="t").status == "queued"


@pytest.mark.parametrize("kind", ["SecretStr", "str"])
def test_submit_refuses_a_secret(kind):
    agent = load(plan("x = f(input.url)", input={"url": kind}), tools=scripted("f"))
    with pytest.raises(RunError, match="secret"):
        agent.submit({"url": "https://ada:hunter2hunter2@db.example/x"})
    assert list(agent.runs()) == []


def test_what_fell_due_while_nobody_ticked_is_done_once_and_in_order(bank, clock, journal):
    graph = timer("input.days * 86400", steps="paid = pay(input.days)", input={"days": "int"})
    agent = load(graph, tools=bank.keyless(), journal=journal)
    for days in (3, 1, 40, 2):
        agent.run({"days": days}, run_id=str(days))
    clock(days=-400)
    assert agent.tick() == []
    clock(days=410)
    assert ([run.id for run in agent.tick()], bank.paid) == (["1", "2", "3"], [1, 2, 3])
    clock(days=-10)
    assert agent.tick() == []
    clock(days=10)
    assert (agent.tick(), bank.paid) == ([], [1, 2, 3])


def test_queued_runs_and_events_do_not_wait_for_a_clock_that_went_back(bank, clock):
    agent = load(event(), tools=bank.keyless())
    agent.run(run_id="a")
    agent.signal("landed")
    agent.submit(run_id="b")
    clock(days=-30)
    assert endings(agent.tick()) == [("a", "done"), ("b", "done")]


@pytest.mark.parametrize(("hours", "seen"), [(1, {"name": "landed", "data": None}), (3, None)])
def test_an_event_beats_its_timeout_only_if_it_came_in_time(bank, clock, hours, seen):
    agent = load(event(timeout="2h"), tools=bank.keyless())
    agent.run()
    clock(hours=hours)
    agent.signal("landed")
    clock(days=9)
    assert ([run.output for run in agent.tick()], bank.paid) == ([seen], [5])


def test_each_run_takes_an_event_once_and_a_repeated_id_is_dropped(journal):
    listen = {"wait": "gate", "event": "tick", "timeout": "1d", "max": 2}
    graph = then_pay(
        listen | {"set": {"seen": "(state.seen or []) + [event and event.data]"}}, "x = f()"
    )
    graph["edges"]["gate"].append({"continue": "plan"})
    agent = load(graph, tools=scripted("f"), journal=journal)
    agent.run(run_id="a")
    assert [agent.signal("tick", n, id="one") for n in (1, 9)] == [True, False]
    assert (endings(agent.tick()), agent.run(run_id="b").status) == ([("a", "waiting")], "waiting")
    agent.signal("tick", 2)
    assert [run.output for run in agent.tick()] == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("event_", "cause"),
    [
        (("big", "x" * 2**20), "larger than 1 MiB"),
        (("", None), "name must be text"),
        ((7, None), "name must be text"),
        (("big", object()), "was not taken"),
        (("big", "https://ada:hunter2hunter2@db.example/x"), "holds a secret"),
    ],
    ids=["large", "nameless", "number", "object", "secret"],
)
def test_a_bad_event_is_refused_and_its_id_stays_unused(bank, event_, cause):
    agent = load(event("big"), tools=bank.keyless())
    agent.run()
    with pytest.raises(RunError, match=cause):
        agent.signal(*event_, id="e")
    assert (agent.tick(), agent.signal("big", id="e")) == ([], True)


@pytest.mark.parametrize("value", ["soon", -1, None, 1e12, True])
def test_a_duration_that_is_wrong_when_it_is_worked_out_ends_the_run(bank, value):
    run = load(timer("input.d", input={"d": "Any"}), tools=bank.keyless()).run({"d": value})
    assert (run.status, run.reason, run.waits, bank.paid) == ("escalated", "error", [], [])
    assert "input.d" in run.failures[0].message


@pytest.mark.parametrize(
    "when", ["2999-01-31T10:00+01:00", "2999-01-31 09:00", dt.datetime(2999, 1, 31, 9), 32474768400]
)
def test_until_takes_a_time_in_any_usual_form(bank, when):
    graph = then_pay({"wait": "plan", "until": "input.t"}, input={"t": "Any"})
    [wait] = load(graph, tools=bank.keyless()).run({"t": when}).waits
    assert wait.due == dt.datetime(2999, 1, 31, 9, tzinfo=dt.UTC)


def test_a_time_that_has_passed_is_not_waited_for(bank):
    assert (
        load(then_pay({"wait": "plan", "until": "1960-01-01"}), tools=bank.keyless()).run().status
        == "done"
    )


def test_a_kept_write_whose_arguments_have_the_time_is_not_made_again_unasked(clock):
    note = scripted("note", effect="write")
    agent = load(plan("x = note(meta.now)", {"wait": "act", "after": "1d", "max": 1}), tools=note)
    agent.run()
    clock(days=2)
    assert ([r.kind for r in agent.tick()[0].pending], len(note.calls)) == (["approval"], 1)


def test_after_a_wait_another_plan_may_write_what_the_event_said():
    tell = scripted("tell", effect="write")
    graph = event(steps="last = tell(state.seen.data)")
    first = {
        "greet": {"role": "planner", "steps": "first = tell('soon')"},
        "send": {"role": "executor"},
    }
    graph["nodes"], graph["edges"] = (
        first | graph["nodes"],
        graph["edges"] | {"greet": "send", "send": "gate"},
    )
    agent = load(graph, tools=tell)
    agent.run()
    agent.signal("landed", "it has landed")
    assert ([run.status for run in agent.tick()], tell.calls) == (
        ["done"],
        ["soon", "it has landed"],
    )


def test_two_tickers_and_an_approver_do_nothing_twice(durable, clock):
    bank, graph = Bank(), approved({"expires": "1h"})
    agents = [load(graph, tools=bank.keyless(), journal=durable) for _ in range(3)]
    for number in range(30):
        agents[0].submit(run_id=str(number))

    def approve():
        taken = 0
        for number, run in enumerate(list(agents[2].runs())):
            clock(hours=2 * (number == 15))
            try:
                taken += (
                    agents[2].resume(run.id, {r.id: APPROVE for r in run.pending}).status == "done"
                )
            except RunError:
                continue
        return taken

    def tick(agent, until):
        moved = agent.tick()
        while not until():
            moved += agent.tick()
        return [run.id for run in moved + agent.tick()]

    with ThreadPoolExecutor() as pool:
        assert sum(map(len, pool.map(tick, agents[:2], [lambda: True] * 2))) == 30
        approving = pool.submit(approve)
        expired = [id for ids in pool.map(tick, agents[:2], [approving.done] * 2) for id in ids]
    assert (approving.result(), len(bank.paid), len(expired), len(set(expired))) == (15, 15, 15, 15)


def test_no_event_is_missed_by_a_run_that_begins_to_wait_at_that_moment(durable):
    graph = event("landed:{meta.id}")
    runner, sender = (load(graph, tools=Bank().keyless(), journal=durable) for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        for id in map(str, range(40)):
            jobs = pool.submit(runner.run, run_id=id), pool.submit(sender.signal, f"landed:{id}")
            assert all(job.result() for job in jobs)
    runner.tick()
    assert {run.status for run in runner.runs()} == {"done"}


async def test_serve_starts_a_run_while_another_is_slow_and_drains_its_write(gate, bank):
    steps = {"a": {"call": "gate()", "when": "input.slow"}, "b": {"call": "pay(5)", "after": "a"}}
    agent = load(plan(steps, input={"slow": "bool"}), tools=[gate("write"), bank.keyless()])
    serving = asyncio.create_task(agent.aserve())
    await agent.asubmit({"slow": True}, run_id="slow")
    await gate.reached()
    await agent.asubmit({"slow": False}, run_id="quick")
    await asyncio.to_thread(until, lambda: agent.get("quick").status == "done")
    serving.cancel()
    await asyncio.sleep(0)
    gate.open()
    await asyncio.wait([serving])
    assert (endings(await agent.atick()), bank.paid) == ([("slow", "done")], [5, 5])


@pytest.mark.parametrize("on", ["edge", "step"])
def test_under_a_tick_a_long_backoff_is_a_wait(clock, on):
    look = scripted("look", transient(), "fine", effect="read")
    retry = {"retry": "act", "catch": "transient", "max": 1, "backoff": 3600}
    step = {"x": {"call": "look()", "retry": 1, "backoff": 3600}}
    agent = load(plan("x = look()", retry) if on == "edge" else plan(step), tools=look)
    agent.submit(run_id="r")
    [wait] = agent.tick()[0].waits
    assert 2700 <= (wait.due - wait.since).seconds + 1 <= 4501
    assert (agent.tick(), agent.resume("r").status, agent.replay("r").difference) == (
        [],
        "waiting",
        None,
    )
    clock(hours=2)
    assert ([run.results for run in agent.tick()], agent.replay("r").difference) == (
        [{"x": "fine"}],
        None,
    )


@pytest.mark.parametrize("on", ["edge", "step"])
async def test_a_long_backoff_keeps_its_due_time_across_a_restart(clock, on, durable):
    look = scripted("look", transient(), "fine", effect="read")
    retry = {"retry": "act", "catch": "transient", "max": 1, "backoff": 3600}
    step = {"x": {"call": "look()", "retry": 1, "backoff": 3600}}
    agent = load(
        plan("x = look()", retry) if on == "edge" else plan(step), tools=look, journal=durable
    )
    going = asyncio.create_task(agent.arun(run_id="r"))

    def due():
        records = cli("show", "r", "--journal", durable, "--json").data.get("records", ())
        return [dt.datetime.fromtimestamp(r["due"], dt.UTC) for r in records if "due" in r]

    first = await asyncio.to_thread(until, due)
    going.cancel()
    await asyncio.wait([going])
    clock(minutes=30)
    assert [wait.due for wait in (await agent.atick())[0].waits] == first
    clock(hours=1)
    assert ((await agent.aresume("r")).status, len(look.calls)) == ("done", 2)


def test_a_run_that_lacks_its_secret_is_stuck_until_it_is_given(durable, clock):
    @tool(effect="read")
    def use(token: SecretStr):
        return len(token.get_secret_value())

    graph = timer(steps="x = use(input.token)", input={"token": "SecretStr"})
    first, second = (load(graph, tools=use, journal=durable) for _ in range(2))
    first.run({"token": "hunter2hunter2"}, run_id="r")
    clock(days=4)
    [run] = second.tick()
    third = load(graph, tools=use, journal=durable)
    third.run({"token": "hunter2"}, run_id="its")
    clock(days=4)
    assert (endings(second.tick()), endings(third.tick())) == (
        [("its", "stuck")],
        [("its", "done")],
    )
    assert (run.status, "secret input 'token'" in run.reason, second.tick()) == ("stuck", True, [])
    assert endings(second.runs("stuck")) == [("r", "stuck")]
    assert list(second.runs("waiting")) == []
    assert second.resume("r", secrets={"token": "hunter2hunter2"}).results == {"x": 14}


def test_a_run_that_lacks_its_context_is_stuck_until_a_tick_has_one(bank, clock):
    agent = load(timer(), tools=bank.keyless())
    agent.run(run_id="r", context={"user": "ada"})
    clock(days=4)
    assert ("context" in agent.tick()[0].reason, bank.paid) == (True, [])
    assert endings(agent.tick(context={"user": "ada"})) == [("r", "done")]


def test_a_tick_leaves_another_agents_runs(bank, durable):
    ours, theirs = (
        load(timer(0, name=name), tools=bank.keyless(), journal=durable) for name in "ab"
    )
    theirs.submit()
    assert (ours.tick(), len(theirs.tick())) == ([], 1)


KILLER = """
    import os, pathlib, time
    from rolegraph import tool

    @tool(effect="read")
    def work(poison: bool):
        if poison and not pathlib.Path("mended").exists():
            time.sleep(0.2)
            os._exit(9)
        if not poison and len(os.listdir("deaths")) < 2:
            time.sleep(60)
"""


@pytest.mark.slow
def test_a_run_that_kills_its_worker_is_set_aside_and_its_neighbours_are_not(folder, durable):
    write(folder, "tools.py", KILLER)
    graph = write(
        folder, "g.json", plan("x = work(input.poison)", tools="tools.py", input={"poison": "bool"})
    )
    (folder / "deaths").mkdir()
    agent = load(graph, journal=durable)
    for id in ("guilty", "innocent"):
        agent.submit({"poison": id == "guilty"}, run_id=id)
    deaths = 0
    while subprocess.run(
        command("tick", graph, "--journal", durable), capture_output=True
    ).returncode:
        (folder / "deaths" / str(deaths := deaths + 1)).touch()
        assert deaths <= 6
    guilty = agent.get("guilty")
    assert (deaths, guilty.status, agent.get("innocent").status) == (6, "stuck", "done")
    assert guilty.reason.startswith("Its worker died 6 times")
    assert "set aside" in cli("runs", "--pending", "--journal", durable).stdout
    (folder / "mended").touch()
    assert (agent.tick(), agent.resume("guilty").status) == ([], "done")


@pytest.mark.slow
def test_a_worker_that_is_up_already_takes_over_from_one_that_is_killed(folder, durable, bank):
    graph = plan({"a": "pay(5)", "b": {"call": "hang()", "after": "a"}})
    script = f"""
import time, rolegraph
pay = rolegraph.tool(effect="write")(lambda amount: 1)
hang = rolegraph.tool(effect="read")(lambda: print(flush=True) or time.sleep(60))
agent = rolegraph.load({json.dumps(graph)}, tools=dict(pay=pay, hang=hang), journal={durable!r})
agent.run(run_id="r")
"""
    agent = load(graph, tools=[bank.keyless(), scripted("hang", effect="read")], journal=durable)
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert (agent.tick(), agent.get("r").status) == ([], "running")
        owner.kill()
    assert (endings(until(agent.tick)), bank.paid) == ([("r", "done")], [])


def test_a_backoff_that_is_a_wait_still_counts_against_the_budget(clock):
    retry = {"retry": "act", "catch": "transient", "max": 9, "backoff": 50}
    graph = plan("x = look()", retry, budget={"seconds": 200})
    agent = load(graph, tools=(look := scripted("look", transient(), effect="read")))
    agent.submit(run_id="r")
    while agent.tick()[0].status == "waiting":
        clock(seconds=300)
    assert (agent.get("r").reason, len(look.calls) <= 4) == ("budget", True)
