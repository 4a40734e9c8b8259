"""Looking runs up and listing them, from Python and from the command line."""

import asyncio
import contextlib
import datetime as dt
import itertools
import sqlite3

import pytest
from support import APPROVE, Bank, cli, plan

from rolegraph import RunError, RunNotFound, load, tool

PAYING = plan("a = pay(input.n)", input={"n": "int"}, name="payer")


def payer(journal, graph=PAYING):
    return load(graph, tools=[Bank().keyless(approve="amount > 100")], journal=journal)


def ids(runs):
    return [run.id for run in runs]


def test_get_gives_a_run_as_it_stands_and_moves_nothing(journal):
    agent, before = payer(journal), dt.datetime.now(dt.UTC)
    waiting = agent.run({"n": 500}, run_id="order-17")
    found = agent.get("order-17")
    assert (found, found.agent) == (waiting, "payer")
    assert before <= found.started <= found.updated <= dt.datetime.now(dt.UTC)
    done = agent.resume(waiting.id, {waiting.pending[0].id: APPROVE})
    assert done == agent.get(done.id) != waiting
    with pytest.raises(RunNotFound, match="Did you mean 'order-17'"):
        agent.get("order-71")


def test_runs_are_listed_by_status_in_either_order_and_in_pages(journal):
    agent = payer(journal)
    made = [agent.run({"n": n}, run_id=str(n)) for n in (1, 500, 2, 600, 3)]
    made[3] = agent.cancel("600")
    assert list(agent.runs()) == made
    assert ids(agent.runs(status="waiting")) == ["500"]
    assert ids(agent.runs(["cancelled", "done"], newest_first=True)) == ["3", "600", "2", "1"]
    assert ids(agent.runs(limit=2)) + ids(agent.runs(after="500")) == ids(made)
    assert ids(agent.runs("done", after="600", newest_first=True, limit=1)) == ["2"]
    assert ids(agent.runs([])) == ids(agent.runs(limit=0)) == []


def test_an_agent_lists_only_its_own_runs(durable):
    payer(durable, PAYING | {"name": "other"}).run({"n": 1}, run_id="theirs")
    (agent := payer(durable)).run({"n": 2}, run_id="mine")
    assert (ids(agent.runs()), agent.get("theirs").agent) == (["mine"], "other")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"status": "wating"}, "Did you mean 'waiting'"),
        ({"limit": -1}, "whole number"),
        ({"limit": "5"}, "whole number"),
        ({"after": "nobody"}, "has no run 'nobody'"),
    ],
)
def test_a_wrong_listing_is_refused(options, words):
    with pytest.raises(RunError, match=words):
        list(payer(None).runs(**options))


async def test_a_run_is_running_while_it_has_an_owner_and_then_interrupted(journal):
    entered = asyncio.Event()

    @tool(effect="read")
    async def hang():
        entered.set()
        await asyncio.Event().wait()

    agent = load(plan("a = hang()"), tools=[hang], journal=journal)

    async def listed():
        return [[r.id async for r in agent.aruns(s)] for s in ("running", "interrupted")]

    going = asyncio.create_task(agent.arun(run_id="r"))
    await entered.wait()
    assert await listed() == [["r"], []]
    going.cancel()
    await asyncio.wait([going])
    assert (await listed(), (await agent.aget("r")).status) == ([[], ["r"]], "interrupted")


@pytest.mark.slow
def test_the_command_lists_the_latest_and_says_how_to_go_back(durable):
    agent = payer(durable)
    for n in (1, 500, 2, 3):
        agent.run({"n": n}, run_id=f"run {n}")

    def listed(*flags):
        return [run["id"] for run in cli("runs", *flags, "--journal", durable, "--json").data]

    assert listed("--limit", 2) == ["run 2", "run 3"]
    assert listed("--limit", 9, "--before", "run 2") == ["run 1", "run 500"]
    assert listed("--limit", 1, "--pending") == ["run 500"]
    assert "add --before 'run 2'" in cli("runs", "--limit", 2, "--journal", durable).stdout
    assert "--before" not in cli("runs", "--limit", 4, "--journal", durable).stdout


def crowded(path, count):
    """Make a journal of so many finished runs, all begun at one moment, and then one that waits."""
    with payer(path) as agent:
        agent.run({"n": 1}, run_id="0")
        agent.run({"n": 500}, run_id="waits")
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {count - 1})"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            f"{numbers} INSERT INTO rolegraph_runs (id, agent, status, token, started, updated) "
            "SELECT i, agent, status, 0, started, updated FROM n, rolegraph_runs WHERE id = '0'"
        )
        db.execute(
            f"{numbers} INSERT INTO rolegraph_records (run, visit, kind, at, body) "
            'SELECT i, visit, kind, at, replace(body, \'"id":"0"\', \'"id":"\' || i || \'"\') '
            "FROM n, rolegraph_records WHERE run = '0' AND kind IN ('start', 'end')"
        )
    return payer(path)


def test_runs_that_began_at_one_moment_are_each_listed_once(tmp_path):
    with crowded(tmp_path / "j.db", 450) as agent:
        assert sorted(ids(agent.runs("done"))) == sorted(map(str, range(450)))


def test_a_page_takes_the_same_work_in_a_journal_ten_times_the_size(tmp_path, monkeypatch):
    steps = itertools.count()

    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        db.set_progress_handler(lambda: next(steps) < 0, 10)
        return db

    def work(count):
        with crowded(tmp_path / f"{count}.db", count) as agent:
            agent.get("0")  # Opening it is no part of a page.
            before = next(steps)
            assert len([*agent.runs(limit=20), *agent.runs("waiting")]) == 21
            assert len([*agent.runs(newest_first=True, after="waits", limit=20)]) == 20
            return next(steps) - before

    monkeypatch.setattr(sqlite3, "connect", connect)
    assert work(5000) < 1.1 * work(500)
