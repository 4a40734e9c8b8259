"""Who may write to a run, and what an agent leaves behind when it is closed."""

import asyncio
import threading

import pytest
from support import Bank, cli, plan, write

from rolegraph import JournalError, RunBusy, RunNotFound, load, tool

PAYING = plan("a = pay(5)")
SLOW = plan({"a": "gate()", "b": {"call": "pay(5)", "after": "a"}}, needs=["gate", "pay"])
TOOLS = """
    from rolegraph import tool

    @tool(effect="read")
    def gate(): ...

    @tool(effect="write")
    def pay(amount: int):
        return "by the second owner"
"""


def gated(effect):
    @tool(effect=effect)
    async def gate():
        gate.entered.set()
        await gate.opened.wait()

    gate.entered, gate.opened = asyncio.Event(), asyncio.Event()
    return gate


async def test_a_run_with_a_live_owner_is_busy(journal):
    agent = load(SLOW, tools=[gate := gated("read"), Bank().keyless()], journal=journal)
    going = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    with pytest.raises(RunBusy):
        await agent.aresume("r")
    gate.opened.set()
    await going


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_an_owner_that_was_taken_for_dead_can_write_nothing_more(effect, folder):
    """It keeps its connection and believes that it has the lock, so only its token stops it."""
    graph, bank = write(folder, "g.json", SLOW), Bank()
    agent = load(graph, tools=[gate := gated(effect), bank.keyless()], journal="j.db")
    going = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    (folder / "j.db-lock").unlink()  # As a cleaner of old files might.
    tools = write(folder, "tools.py", TOOLS.replace('"read"', repr(effect)))
    await asyncio.to_thread(cli, "resume", "r", "--journal", "j.db", "--tools", tools, cwd=folder)
    taken = await agent.aget("r")
    gate.opened.set()
    with pytest.raises(JournalError, match=r"taken from this process|given up for lost"):
        await going
    assert taken.reason == {"read": "finished", "write": "unknown_outcome"}[effect]
    assert (await agent.aget("r"), bank.paid) == (taken, [])


def journal_threads():
    return {thread for thread in threading.enumerate() if "journal" in thread.name}


def test_closing_ends_the_journals_thread(durable):
    before = journal_threads()
    with load(PAYING, tools=[Bank().keyless()], journal=durable) as agent:
        agent.run()
        assert journal_threads() - before
    assert not journal_threads() - before


def test_an_agent_that_is_used_after_closing_opens_its_journal_anew(journal):
    with load(PAYING, tools=[Bank().keyless()], journal=journal) as agent:
        first = agent.run()
    with agent:
        assert agent.run().status == "done"
        if journal is None:
            with pytest.raises(RunNotFound):
                agent.get(first.id)
        else:
            assert agent.get(first.id) == first
