"""Runs share commits, and wait for the journal only around writes. No promise rests on luck."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import Bank, plan, scripted, write
from support.postgres import sql

from rolegraph import JournalError, load, tool
from rolegraph._journal.database import Database

PAYING = plan("a = look(input.n)\nb = pay(a)", input={"n": "int"})
RUNS = 40


def all_at_once(agent, inputs):
    runs = (agent.arun({"n": n}, run_id=f"r{i}") for i, n in enumerate(inputs))
    return asyncio.gather(*runs, return_exceptions=True)


async def test_runs_that_go_on_together_take_fewer_transactions_than_there_are_runs(postgres):
    url, bank = postgres.new_database("shared_commits"), Bank()
    with load(PAYING, tools=[scripted("look", effect="read"), bank.keyed()], journal=url) as agent:
        await all_at_once(agent, range(RUNS))
    assert sorted(bank.paid) == [*range(RUNS)]
    [(transactions,)] = sql(url, "SELECT count(DISTINCT xmin::text) FROM rolegraph_records")
    assert transactions < RUNS


async def test_runs_that_claim_one_key_in_one_commit_pay_once(durable):
    bank = Bank()
    tools = [scripted("look", effect="read"), bank.keyless(key="pay:{amount}")]
    with load(PAYING, tools=tools, journal=durable) as agent:
        runs = await all_at_once(agent, [5, 6] * (RUNS // 2))
    assert sorted(bank.paid) == [5, 6]
    assert [run.results["b"]["paid"] for run in runs] == [5, 6] * (RUNS // 2)


async def test_a_run_whose_intent_is_refused_makes_no_write_and_harms_no_other(durable):
    bank, unwanted = Bank(), "{0}run = 'r7' AND {0}kind = 'intent'"
    tools = [scripted("look", effect="read"), bank.keyless()]
    with load(PAYING, tools=tools, journal=durable) as agent:
        assert [run async for run in agent.aruns()] == []
        if durable.startswith("postgres"):
            sql(durable, f"ALTER TABLE rolegraph_records ADD CHECK (NOT ({unwanted.format('')}))")
        else:
            sql(
                durable,
                f"""CREATE TRIGGER refuse BEFORE INSERT ON rolegraph_records
                WHEN {unwanted.format("NEW.")} BEGIN SELECT RAISE(ABORT, 'no'); END""",
            )
        runs = await all_at_once(agent, range(RUNS))
    assert isinstance(runs.pop(7), JournalError)
    assert {run.status for run in runs} == {"done"}
    assert sorted(bank.paid) == [n for n in range(RUNS) if n != 7]


async def test_another_connection_sees_each_intent_and_its_reads_before_the_write_starts(durable):
    seen = {}

    @tool(effect="write")
    def pay(n: int):
        rows = sql(durable, f"SELECT kind FROM rolegraph_records WHERE run = 'r{n}'")
        seen[n] = {kind for (kind,) in rows} >= {"start", "call", "intent"}

    with load(PAYING, tools=[scripted("look", effect="read"), pay], journal=durable) as agent:
        await all_at_once(agent, range(10))
    assert seen == dict.fromkeys(range(10), True)


def test_a_crash_in_a_write_keeps_the_plan_that_a_function_would_not_make_again(folder):
    write(folder, "fickle.py", "AMOUNTS = [6, 5]\ndef steps(): return f'a = pay({AMOUNTS.pop()})'")
    graph, paid = plan(""), []
    graph["nodes"]["plan"] = {"role": "planner", "uses": "fickle.py:steps"}

    @tool(effect="write")
    def pay(amount: int):
        paid.append(amount)
        with closing(sqlite3.connect("j.db")) as live, closing(sqlite3.connect("crash.db")) as copy:
            live.backup(copy)

    with load(graph, tools=[pay], journal="j.db") as agent:
        agent.run(run_id="r")
    with load(graph, tools=[pay], journal="crash.db") as agent:
        [request] = agent.resume("r").pending
    assert (paid, request.kind, request.args) == ([5], "unknown_outcome", {"amount": 5})


async def test_finished_visits_reach_the_journal_while_a_later_read_hangs(durable):
    is_stored = asyncio.Event()

    @tool(effect="read")
    async def look(lap: int):
        if lap:
            await is_stored.wait()

    graph = plan("a = look(meta.lap)", {"continue": "plan", "max": 1})
    with load(graph, tools=[look], journal=durable) as agent:
        assert [run async for run in agent.aruns()] == []
        going = asyncio.create_task(agent.arun())
        async with asyncio.timeout(30):
            while not await asyncio.to_thread(sql, durable, "SELECT 1 FROM rolegraph_frames"):
                pass
        assert sql(durable, "SELECT count(*) FROM rolegraph_records WHERE kind = 'call'") == [(1,)]
        is_stored.set()
        assert (await going).status == "done"


@pytest.mark.parametrize("limit", [1, -1], ids=["no connection to spare", "no limit"])
async def test_reads_are_answered_while_runs_commit(postgres, limit):
    role = f"reader_{limit + 1}"
    sql(postgres.url(), f"CREATE ROLE {role} LOGIN PASSWORD 'x' CONNECTION LIMIT {limit}")
    sql(postgres.url(), f"CREATE SCHEMA AUTHORIZATION {role}")
    url = f"postgresql://{role}:x@127.0.0.1:{postgres.port}/postgres"
    tools = [scripted("look", effect="read"), Bank().keyless()]
    with load(PAYING, tools=tools, journal=url) as agent:
        first = await agent.arun({"n": 1})
        going = all_at_once(agent, range(RUNS))
        while not going.done():
            assert await agent.aget(first.id) == first
        assert {run.status for run in await going} == {"done"}
        sessions = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}'"
        [(connections,)] = sql(postgres.url(), sessions)
    assert connections == 1 if limit == 1 else 1 < connections <= 5


async def test_a_cancel_ends_one_run_even_if_a_fork_closes_the_file_just_then(folder, monkeypatch):
    def now(self, *args, now=Database.now):
        try:
            return now(self, *args)
        except Exception:
            self._before_fork()
            raise

    together = asyncio.Barrier(9)

    @tool(effect="read")
    async def look(n: int):
        await together.wait()
        await together.wait()
        return n

    monkeypatch.setattr(Database, "now", now)
    with load(PAYING, tools=[look, Bank().keyless()], journal="j.db") as agent:
        going = all_at_once(agent, range(8))
        await together.wait()
        await agent._journal.ask_cancel("r4")
        await together.wait()
        assert [run.status for run in await going] == [*["done"] * 4, "cancelled", *["done"] * 3]


@pytest.mark.slow
def test_a_run_in_a_thread_ends_although_the_main_thread_has_returned(durable, folder):
    script = """
        import sys, threading
        from rolegraph import load, tool

        began = threading.Event()

        @tool(effect="read")
        def look():
            began.set()
            threading.main_thread().join()

        @tool(effect="write")
        def pay(x): ...

        act = {"role": "executor", "steps": {"a": "look()", "b": "pay(a)"}}
        graph = {"nodes": {"act": act}, "edges": {"act": {"stop": "paid"}}}
        agent = load(graph, tools=[look, pay], journal=sys.argv[1])
        threading.Thread(target=lambda: print(agent.run().reason)).start()
        began.wait()
    """
    command = [sys.executable, write(folder, "app.py", script), durable]
    assert subprocess.run(command, capture_output=True, text=True, timeout=100).stdout == "paid\n"
