"""What every host owes a run that waits: for a time, an event or people, across deploys."""

import asyncio
import datetime as dt

import pytest
from support import APPROVE, Bank, cli, plan, scripted, write
from support.waiting import LEADS, approved, event, question, then_pay, timer

from rolegraph import RunError, tool

pytestmark = pytest.mark.slow
PIN = {"on_change": "pin"}


@pytest.fixture
def bank():
    return Bank()


async def replays(host):
    return (await host.agent.areplay(host.id)).difference is None


async def test_a_timer_keeps_its_time_through_a_deploy_that_would_shorten_it(host, bank, clock):
    await host.deploy(timer("3d"), bank.keyless())
    waiting = await host.start()
    [wait] = waiting.waits
    assert (waiting.status, waiting.pending, wait.kind) == ("waiting", [], "timer")
    assert wait.due - wait.since == dt.timedelta(days=3)
    await host.deploy(timer("1h", steps="paid = pay(99)"), bank.keyless(), **PIN)
    clock(days=2)
    assert (await host.tick(), await host.go_on(), bank.paid) == (waiting, waiting, [])
    clock(days=1, seconds=5)
    assert ((await host.tick()).status, bank.paid) == ("done", [5])
    assert (await host.agents[0].areplay(host.id)).difference is None


async def test_a_pinned_run_goes_on_at_nodes_that_todays_graph_lacks(host, bank, clock):
    await host.deploy(timer(), bank.keyless())
    await host.start()
    other = {"nodes": {"only": {"role": "controller"}}, "edges": {"only": {"stop": "new"}}}
    await host.deploy(other, bank.keyless(), **PIN)
    clock(days=4)
    assert ((await host.tick()).reason, bank.paid) == ("finished", [5])


async def test_the_first_of_several_events_ends_the_wait(host, bank):
    await host.deploy(event(["landed", "failed"]), bank.keyless())
    [wait] = (await host.start()).waits
    assert (wait.kind, wait.events) == ("event", ["landed", "failed"])
    await host.agent.asignal("other")
    assert (await host.tick()).status == "waiting"
    await host.agent.asignal("failed", {"code": 7})
    await host.agent.asignal("landed")
    run = await host.tick()
    assert (run.output, bank.paid) == ({"name": "failed", "data": {"code": 7}}, [5])
    assert await replays(host)


async def test_an_event_that_came_early_is_found_without_a_pause(host, bank):
    await host.deploy(event(), bank.keyless())
    await host.agent.asignal("landed", 1)
    assert (await host.start()).output == {"name": "landed", "data": 1}
    assert await replays(host)


async def test_a_timeout_gives_no_event(host, bank, clock):
    await host.deploy(event(), bank.keyless())
    await host.start()
    clock(days=8)
    run = await host.tick()
    assert (run.status, run.output, bank.paid) == ("done", None, [5])
    assert await replays(host)


async def test_after_a_wait_reads_are_made_again_and_writes_are_kept(host, bank, clock):
    look = scripted("look", "pending", "settled", effect="read", touches=[])
    again = {"wait": "act", "after": "1d", "when": "seen == 'pending'", "max": 3}
    await host.deploy(plan("paid = pay(5)\nseen = look()", again), bank.keyless(), look)
    await host.start()
    clock(days=1, seconds=5)
    run = await host.tick()
    assert (run.results["seen"], len(look.calls), bank.paid) == ("settled", 2, [5])


async def test_subagents_wait_side_by_side_for_a_time_and_an_event(host, bank, clock, folder):
    inner = [write(folder, f"{f.__name__}.json", f(needs="pay")) for f in (timer, event)]
    top = plan("a = timer()\nb = event()", tools=[{"graph": str(path)} for path in inner])
    await host.deploy(top, bank.keyless(touches=[]))
    assert sorted(wait.kind for wait in (await host.start()).waits) == ["event", "timer"]
    await host.agent.asignal("landed")
    assert ([wait.kind for wait in (await host.tick()).waits], bank.paid) == (["timer"], [5])
    clock(days=4)
    assert ((await host.tick()).status, bank.paid) == ("done", [5, 5])
    assert await replays(host)


async def test_a_crash_after_a_wait_neither_waits_nor_pays_again(host, bank, clock, gate):
    graph = timer(0, steps={"a": "pay(5)", "b": {"call": "gate()", "after": "a"}})
    await host.deploy(graph, bank.keyless(), gate("read"))
    going = asyncio.create_task(host.start())
    await gate.reached()
    await host.crash(going)
    gate.open()
    clock(days=-30)
    await host.deploy(graph, bank.keyless(), gate("read"))
    assert ((await host.go_on()).status, bank.paid) == ("done", [5])


async def test_two_of_a_group_must_approve_across_a_deploy(host, bank):
    await host.deploy(approved(LEADS | {"say": "Pay {100 * 2}?"}), bank.keyless())
    [request] = (await host.start()).pending
    answer = {request.id: APPROVE}
    assert (request.say, request.group, request.count) == ("Pay 200?", "leads", 2)
    with pytest.raises(RunError, match="for the group leads"):
        await host.answer(answer, by="eve", groups=["staff"])
    [counted] = (await host.answer(answer, by="ann", groups=["leads"])).pending
    assert (counted.id, counted.approvers, counted.asked) == (request.id, ["ann"], request.asked)
    await host.deploy(approved(False), bank.keyless(), **PIN)
    with pytest.raises(RunError, match="approval of Ann already"):
        await host.answer(answer, by="Ann", groups=["leads"])
    assert bank.paid == []
    assert ((await host.answer(answer, by="bob", groups=["leads"])).status, bank.paid) == (
        "done",
        [200],
    )
    assert (await host.agents[0].areplay(host.id)).difference is None


async def test_an_earlier_approval_is_not_taken_for_the_next_persons_word(host, bank):
    await host.deploy(approved(LEADS), bank.keyless())
    [request] = (await host.start()).pending
    await host.answer({request.id: APPROVE}, by="ann", groups=["leads"])
    with pytest.raises(RunError, match="for the group"):
        await host.answer({request.id: APPROVE}, by="eve")
    run = await host.answer({request.id: "reject"}, by="bob", groups=["leads"])
    assert (run.reason, bank.paid) == ("rejected", [])


@pytest.mark.parametrize("is_answered", [True, False])
async def test_a_request_goes_to_the_next_group_and_then_expires(host, bank, clock, is_answered):
    terms = LEADS | {"expires": "48h", "then": {"group": "managers", "expires": "24h"}}
    await host.deploy(approved(terms), bank.keyless())
    [first] = (await host.start()).pending
    clock(hours=49)
    [second] = (await host.tick()).pending
    assert (second.id, second.group, second.count) == (first.id, "managers", 1)
    assert second.expires - first.expires == dt.timedelta(hours=24)
    if is_answered:
        run = await host.answer({first.id: APPROVE}, by="meg", groups=["managers"])
        assert (run.status, bank.paid) == ("done", [200])
    else:
        clock(hours=24)
        assert ((await host.tick()).reason, bank.paid) == ("expired", [])
    assert await replays(host)


async def test_a_question_expires_as_a_failure_that_its_controller_catches(host, bank, clock):
    await host.deploy(question(expires="1d"), bank.keyless())
    [request] = (await host.start()).pending
    assert request.expires - request.asked == dt.timedelta(days=1)
    clock(days=2)
    assert ((await host.tick()).reason, bank.paid) == ("unanswered", [])
    assert await replays(host)


async def test_the_time_is_that_of_each_visit_and_a_replay_has_the_same(host, clock):
    note = scripted("note", effect="write")
    edge = {"wait": "plan", "after": "3d", "set": {"seen": "meta.now"}}
    await host.deploy(then_pay(edge, "x = note(meta.now)"), note)
    [wait] = (await host.start()).waits
    clock(days=5)
    run = await host.tick()
    assert ((run.output - wait.since).days in (4, 5), run.output > wait.due) == (True, True)
    assert abs(note.calls[0] - run.output) < dt.timedelta(seconds=30)
    clock(days=5)
    assert await replays(host)


async def test_a_released_key_is_paid_again_under_a_new_idempotency_key(host, bank):
    graph = plan("paid = pay(5)", state={"status": "None"})
    heard = {"status": "event.data if event else 'late'"}
    graph["edges"]["decide"] = [
        {
            "retry": "act",
            "when": "state.status == 'failed'",
            "release": "pay:ada",
            "max": 1,
            "set": {"status": "None"},
        },
        {
            "wait": "decide",
            "when": "not state.status",
            "event": "end",
            "timeout": "1d",
            "max": 2,
            "set": heard,
        },
        {"stop": "finished", "output": "state.status"},
    ]
    await host.deploy(graph, bank.keyed(key="pay:{to}"))
    await host.start()
    await host.agent.asignal("end", "failed")
    assert ((await host.tick()).status, bank.paid) == ("waiting", [5, 5])
    await host.agent.asignal("end", "landed")
    assert ((await host.tick()).output, len(set(bank.keys))) == ("landed", 2)
    assert await replays(host)


async def test_a_tenant_and_labels_outlast_a_wait_and_only_its_events_count(host):
    from langgraph.store.base import BaseStore

    @tool(effect="write")
    def note(who: list, store: BaseStore):
        store.put(("notes",), "last", {"who": who})

    await host.deploy(event(steps="x = note([meta.tenant, meta.labels.customer])"), note)
    await host.start(tenant="acme", labels={"customer": "c-77"})
    await host.agent.asignal("landed")
    await host.agent.asignal("landed", tenant="other")
    assert (await host.tick()).status == "waiting"
    await host.agent.asignal("landed", tenant="acme")
    run = await host.tick()
    assert (run.status, run.tenant, run.labels) == ("done", "acme", {"customer": "c-77"})
    shown = cli("show", host.id, "--journal", host.journal, "--json").data
    assert [r["args"] for r in shown["records"] if r["record"] == "call"] == [
        {"who": ["acme", "c-77"]}
    ]
    assert host.agent._journal.store().search(("notes",)) == []
    assert await host.agent.aforget({"customer": "c-77"}) == [host.id]
    assert host.agent._journal.store().list_namespaces() == []


async def test_a_run_that_is_cancelled_while_it_waits_is_never_woken(host, bank, clock):
    await host.deploy(event(), bank.keyless())
    await host.start()
    cancelled = await host.agent.acancel(host.id)
    await host.agent.asignal("landed")
    clock(days=8)
    assert (await host.tick(), cancelled.waits, bank.paid) == (cancelled, [], [])
