"""A visit that is entered again, after a pause or a stop, keeps what it decided the first time."""

import asyncio

import pytest
from support import APPROVE, Bank, plan, scripted

from rolegraph import ToolFailure, load, tool

LAST = {"call": "sign()", "approve": True}
ADDRESS = "postgresql://shop:orchard@db/main"


async def approved(host, graph, *tools):
    """Approve one request at a time, each in a newly loaded agent."""
    await host.deploy(graph, *tools)
    run = await host.start()
    for _ in range(3):
        if run.pending:
            await host.deploy(graph, *tools)
            run = await host.answer({run.pending[0].id: APPROVE})
    assert run.status == "done"
    assert (await host.agent.areplay(host.id)).difference is None
    return run


@pytest.mark.parametrize("text", ["meta.usage", "meta.visits", "len(meta.results)"])
async def test_a_write_that_reads_the_runs_progress_is_made_once(host, text):
    post, sign = scripted("post", effect="write"), scripted("sign", effect="write")
    steps = {"a": f"post({text})", "b": {"call": f"sign({text})", "approve": True}}
    await approved(host, plan(steps), post, sign)
    assert (len(post.calls), len(sign.calls)) == (1, 1)


async def test_a_handlers_plan_still_sees_the_failures_after_its_approval(host):
    graph = plan("found = find()", {"branch": "tell", "catch": "gone"})
    steps = {"told": {"call": "post(failures[0].message)", "approve": True}}
    graph["nodes"] |= {"tell": {"role": "planner", "steps": steps}, "go": {"role": "executor"}}
    graph["edges"] |= {"tell": "go", "go": {"stop": "told"}}
    find = scripted("find", ToolFailure("gone", "it was deleted"), effect="read")
    await approved(host, graph, find, post := scripted("post", effect="write"))
    assert post.calls == ["it was deleted"]


@pytest.mark.parametrize("order", [("address", "posted"), ("posted", "address")])
@pytest.mark.parametrize("edge", [None, "retry"])
def test_a_write_whose_text_is_also_a_password_is_made_once(durable, order, edge):
    calls = {"address": "address()", "posted": "post('the orchard is open')"}
    first, second = order
    steps = {first: calls[first], second: {"call": calls[second], "after": first}}
    steps["signed"] = LAST | {"after": second}
    graph = plan(steps, *[{"retry": "act", "max": 1}] * bool(edge))
    post = scripted("post", effect="write")
    tools = [scripted("address", ADDRESS, effect="read"), post, scripted("sign", effect="write")]
    run = load(graph, tools=tools, journal=durable).run()
    run = load(graph, tools=tools, journal=durable).resume(run.id, {run.pending[0].id: APPROVE})
    assert (run.status, post.calls) == ("done", ["the orchard is open"])


async def test_text_beside_a_url_comes_back_from_the_journal_as_it_was(host):
    ticket = {"link": "https://help.example/7", "text": "It says Host=a;Password=b"}
    steps = {"t": "ticket()", "a": "post(t.text)", "b": LAST | {"call": "sign(t.text)"}}
    post, sign = scripted("post", effect="write"), scripted("sign", effect="write")
    await approved(host, plan(steps), scripted("ticket", ticket, effect="read"), post, sign)
    assert post.calls == sign.calls == [ticket["text"]]


async def test_a_recheck_from_before_a_stop_is_made_again(host, gate):
    # The only place goes to `turn`, the recheck and then `slow`, so the write has not begun.
    steps = {
        "open": "is_open()",
        "turn": "echo(open)",
        "slow": {"call": "gate()", "after": "turn"},
        "paid": {"call": "pay(5)", "recheck": "open"},
    }
    apart = {name: {"touches": [name]} for name in ("echo", "gate", "pay")}
    graph = plan(steps, executor={"concurrency": 1, "order": "arrival"}, policies=apart)
    is_open, bank = scripted("is_open", True, True, False, effect="read"), Bank()
    echo = tool(name="echo", effect="read")(lambda x: x)
    tools = is_open, echo, gate("read"), bank.keyless()
    await host.deploy(graph, *tools)
    going = asyncio.create_task(host.start())
    await gate.reached()
    assert len(is_open.calls) == 2
    await host.crash(going)
    gate.open()
    await host.deploy(graph, *tools)
    assert ((await host.go_on()).reason, bank.paid) == ("doubt", [])


async def test_the_time_of_a_visit_that_was_cut_short_still_counts(durable, gate):
    async def nap():
        await asyncio.sleep(0.2)

    graph, tools = plan("a = nap()\nb = gate()"), [nap, gate("read")]
    going = asyncio.create_task(load(graph, tools=tools, journal=durable).arun(run_id="r"))
    await gate.reached()
    going.cancel()
    await asyncio.wait([going])
    gate.open()
    assert (await load(graph, tools=tools, journal=durable).aresume("r")).usage.seconds >= 0.2
