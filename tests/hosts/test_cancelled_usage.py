"""What a cancelled or interrupted run says that it spent."""

import asyncio
import re
import time
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from support import APPROVE, Bank, cli, in_virtual_time, now, plan

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

GRAPH = plan(
    {
        "paid": "pay(1)",
        "said": "ask(text=str(paid))",
        "seen": "look(said)",
        "never": "hang(seen)",
    },
    tools=[{"name": "ask", "prompt": "Why {text}?"}],
    models={"cheap": {"price": {"input": 1, "output": 10}}},
)
REPLY = AIMessage(
    "Because.", usage_metadata={"input_tokens": 10, "output_tokens": 90, "total_tokens": 100}
)


@pytest.mark.parametrize("has_paused", [False, True])
@pytest.mark.parametrize("has_owner", [True, False])
def test_the_visit_that_was_cut_short_counts(has_owner, has_paused, monkeypatch):
    hanging = asyncio.Event()

    @tool(effect="read")
    async def look(text: str):
        await asyncio.sleep(20)

    @tool(effect="read")
    async def hang(x):
        await asyncio.sleep(10)
        hanging.set()
        await asyncio.Event().wait()

    tools = [look, hang, Bank().keyless(approve=has_paused)]
    agent = load(GRAPH, tools=tools, model=ScriptedModel([REPLY]))

    async def work():
        run = await agent.arun(run_id="r")
        await agent.aresume("r", {run.pending[0].id: APPROVE})

    async def cancelled():
        # An owner looks for a cancel by this clock, which must keep up with the read's timeout.
        monkeypatch.setattr(time, "monotonic", asyncio.get_running_loop().time)
        running = asyncio.create_task(work())
        await hanging.wait()
        if not has_owner:
            running.cancel()
            await asyncio.wait([running])
        run = await agent.acancel("r")
        running.cancel()
        await asyncio.wait([running])
        monkeypatch.undo()
        assert run.status == "cancelled"
        return run.usage, now()

    usage, ended = in_virtual_time(cancelled())
    if has_owner:
        assert usage.tool_calls == 3
        assert 30 <= usage.seconds <= ended < 31
    else:  # Nothing is known of the read that hung.
        assert (usage.tool_calls, usage.seconds) == (2, 20)
    assert (usage.visits, usage.model_calls, usage.tokens) == (2, 1, 100)
    assert usage.cost == Decimal("0.00091")
    assert usage.by_node == {"act": {"model_calls": 1, "tokens": 100, "cost": usage.cost}}


def test_the_page_of_an_interrupted_run_lists_no_step_as_a_node(tmp_path):
    hanging = asyncio.Event()

    @tool(effect="read")
    def look(text: str):
        return text

    @tool(effect="read")
    async def hang(x):
        hanging.set()
        await asyncio.Event().wait()

    journal, page = tmp_path / "runs.db", tmp_path / "run.html"
    tools = [look, hang, Bank().keyless()]
    agent = load(GRAPH, tools=tools, model=ScriptedModel([REPLY]), journal=journal)

    async def interrupted():
        running = asyncio.create_task(agent.arun(run_id="r"))
        await hanging.wait()
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(interrupted())
    cli("show", "r", "--journal", journal, "--html", page)
    rows = re.findall(r'<th scope="row">([^<]*)</th><td>1</td><td>100</td>', page.read_text())
    assert rows == ["an unfinished node"]
