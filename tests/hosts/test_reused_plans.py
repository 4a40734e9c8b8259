"""On every host a run takes the plan that is kept for its kind, and holds to what it found."""

import asyncio

import pytest
from support import APPROVE, Bank, graph, plan, write

from rolegraph import ToolFailure, load, tool
from rolegraph.testing import ScriptedModel

GRAPH = graph("""
    name: desk
    input: {amount: int}
    nodes:
      think: {role: planner, prompt: "Pay {input.amount}.", reuse: "'paying'"}
      act: {role: executor}
      decide: {role: controller}
    edges:
      think: act
      act: decide
      decide:
        - {repair: think, catch: closed, max: 1}
        - {stop: paid, output: think.reused}
""")
PLAN = "seen = look(input.amount)\npaid = pay(seen)"


@tool(effect="read")
def look(x: int) -> int:
    if x == 13:
        raise ToolFailure("closed")
    return x


@pytest.fixture
def host(host):
    """Its own run is not the only one in the journal."""

    async def find():
        [run] = [run async for run in host.agent.aruns() if not run.labels]
        host.id = run.id
        return run

    host.find = find
    return host


async def beside(host, tools, amount, *replies):
    """Make another run on the same journal."""
    with load(GRAPH, tools=tools, model=ScriptedModel(replies), journal=host.journal) as agent:
        run = await agent.arun({"amount": amount}, labels={"beside": "yes"})
        assert run.reason == "paid"
        return run


async def test_a_run_leaves_its_plan_only_once_it_has_ended(host):
    bank = Bank()
    tools = [look, bank.keyless(approve="amount > 100")]
    await host.deploy(GRAPH, *tools, model=ScriptedModel([PLAN]))
    waiting = await host.start({"amount": 200})
    early = await beside(host, tools, 1, "paid = pay(1)")
    await host.answer({waiting.pending[0].id: APPROVE})

    assert (early.output, (await beside(host, tools, 2)).output) == (False, True)
    assert bank.paid == [1, 200, 2]


async def test_a_run_holds_to_the_plan_that_it_found_though_that_is_dropped(host):
    bank = Bank()
    tools = [look, bank.keyless(approve="amount > 100")]
    first = await beside(host, tools, 1, PLAN)
    await host.deploy(GRAPH, *tools, model=ScriptedModel([]))
    waiting = await host.start({"amount": 200})
    await host.agent.aforget(first.labels)
    run = await host.answer({waiting.pending[0].id: APPROVE})

    assert (run.output, run.usage.model_calls, bank.paid) == (True, 0, [1, 200])
    assert (await host.agent.areplay(run.id)).difference is None


async def test_a_repair_drops_the_plan_for_every_host(host):
    tools = [look, Bank().keyless()]
    await beside(host, tools, 1, PLAN)
    await host.deploy(GRAPH, *tools, model=ScriptedModel(["paid = pay(input.amount)"]))
    run = await host.start({"amount": 13})

    assert (run.reason, run.usage.model_calls) == ("paid", 1)
    assert (await beside(host, tools, 2, PLAN)).output is False
    assert (await host.agent.areplay(run.id)).difference is None


async def test_a_sub_agent_that_is_cut_short_finds_again_what_it_found(host, gate, tmp_path):
    bank = Bank()
    write(tmp_path, "desk.yaml", GRAPH | {"needs": ["look", "pay"]})
    top = plan("paid = desk(input.amount)", tools=[{"graph": "desk.yaml"}], input={"amount": "int"})
    file, held = write(tmp_path, "top.yaml", top), gate("read")

    @tool(effect="read")
    def look(x: int) -> int:
        return x if x == 1 or held() else 0

    tools = [look, bank.keyless()]
    model = ScriptedModel(["a = pay(input.amount)\nb = look(input.amount)"])
    with load(file, tools=tools, model=model, journal=host.journal) as agent:
        first = await agent.arun({"amount": 1}, labels={"beside": "yes"})
    await host.deploy(file, *tools, model=ScriptedModel([]))
    going = asyncio.create_task(host.start({"amount": 2}))
    await gate.reached()
    await host.crash(going)
    await host.agent.aforget(first.labels)
    gate.open()
    run = await host.go_on()

    assert (run.results, bank.paid) == ({"paid": True}, [1, 2])
