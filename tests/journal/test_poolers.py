"""PgBouncer works in session mode. In the others a run stops before it can do harm."""

import asyncio
import os

import psycopg
import pytest
from support import APPROVE, Bank, plan, program
from support.postgres import sql

from rolegraph import JournalError, RunBusy, load, tool

PAYING = plan({"a": {"call": "pay(5)", "approve": True}})


@pytest.fixture
def pooled(postgres, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return lambda mode: postgres.pooled(program("pgbouncer"), mode)


async def test_in_session_mode_a_run_has_one_owner(pooled):
    paying, may_finish = asyncio.Event(), asyncio.Event()

    @tool(effect="write")
    async def pay(amount: int):
        paying.set()
        await may_finish.wait()

    with (
        pooled("session") as url,
        load(PAYING, tools=[pay], journal=url) as one,
        load(PAYING, tools=[pay], journal=url) as other,
    ):
        run = await one.arun()
        going = asyncio.create_task(other.aresume(run.id, {run.pending[0].id: APPROVE}))
        await paying.wait()
        with pytest.raises(RunBusy):
            await one.aresume(run.id)
        may_finish.set()
        assert (await going).status == (await one.aresume(run.id)).status == "done"


def test_a_pooler_that_was_not_found_out_at_first_is_refused_at_a_commit(pooled, monkeypatch):
    monkeypatch.setattr("rolegraph._journal.postgres.shares_sessions", lambda *_: False)
    bank = Bank()
    with pooled("transaction") as url, load(PAYING, tools=[bank.keyless()], journal=url) as agent:
        run = agent.run()
        with psycopg.connect(url) as app:
            app.execute("SELECT 1")  # Its open transaction holds the session that the agent had.
            with pytest.raises(JournalError, match="A pooler must be in session mode"):
                agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert bank.paid == []


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_other_modes_are_refused_before_anything_is_left_on_a_session(pooled, mode):
    with pooled(mode) as url, load(PAYING, tools=[Bank().keyless()], journal=url) as agent:
        with pytest.raises(JournalError, match="A pooler must be in session mode"):
            agent.run()
        assert sql(url, "SHOW lock_timeout") == [("0",)]


async def test_a_busy_agent_keeps_to_one_of_a_poolers_sessions(pooled):
    with pooled("session") as url, load(PAYING, tools=[Bank().keyless()], journal=url) as agent:
        first = await agent.arun()
        await asyncio.gather(
            *(it for _ in range(20) for it in (agent.arun(), agent.aget(first.id)))
        )
        sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        assert sql(url, sessions) == [(2,)]  # With the one that asks.
