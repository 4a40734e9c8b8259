"""What every host owes a run, from its start to its end."""

import asyncio
import contextlib

import pytest
from support import APPROVE, Bank, cli, plan, scripted, write
from support.hosts import Embedded

from rolegraph import RunError, RunNotFound

ASKING = {
    "input": {"n": "int | None"},
    "nodes": {
        "gate": {"role": "controller"},
        "plan": {"role": "planner", "steps": "seen = look(input.n)"},
        "act": {"role": "executor"},
    },
    "edges": {
        "gate": [
            {"ask": "gate", "when": "input.n is None", "say": "Which?", "for": "n", "max": 1},
            {"continue": "plan"},
        ],
        "plan": "act",
        "act": {"stop": "found", "output": "seen"},
    },
}


def paying(amount=200, **top):
    return plan(f"fee = pay(1)\npaid = pay({amount})", **top)


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def pay(bank):
    return bank.keyless(approve="amount > 100")


def records(host, *kinds):
    shown = cli("show", host.id, "--journal", host.journal, "--json").data
    return [record for record in shown["records"] if record["record"] in kinds]


async def test_a_run_goes_to_its_end_and_the_journal_has_it(host, bank, pay):
    await host.deploy(paying(50), pay)
    run = await host.start()
    assert (run.status, run.reason, bank.paid) == ("done", "finished", [1, 50])
    assert (run.usage.visits, run.usage.tool_calls) == (3, 2)
    assert await host.agent.aget(host.id) == await host.find() == run
    assert [r["record"] for r in records(host, "start", "intent", "call", "end")] == [
        *("start", "intent", "call", "intent", "call", "end")
    ]
    assert (await host.agent.areplay(host.id)).difference is None


@pytest.mark.slow
async def test_an_approval_outlasts_its_process_and_says_who_gave_it(host, bank, pay):
    await host.deploy(paying(), pay)
    waiting = await host.start()
    assert (waiting.status, waiting.results, bank.paid) == ("waiting", {"fee": {"paid": 1}}, [1])
    await host.deploy(paying(), pay)
    assert await host.agent.aget(host.id) == await host.go_on() == waiting
    done = await host.answer({waiting.pending[0].id: APPROVE}, by="ann")
    assert (done.status, bank.paid) == ("done", [1, 200])
    assert [(r["by"], r["answer"]) for r in records(host, "answer")] == [("ann", APPROVE)]
    assert (await host.agent.areplay(host.id)).difference is None


@pytest.mark.slow
async def test_a_wrong_answer_changes_nothing_and_a_right_one_still_counts(host):
    await host.deploy(ASKING, look := scripted("look", effect="read"))
    [question] = (waiting := await host.start()).pending
    with pytest.raises(RunError, match="was not taken"):
        await host.answer({question.id: "many"})
    assert (await host.agent.aget(host.id), records(host, "answer")) == (waiting, [])
    assert ((await host.answer({question.id: 7})).output, look.calls) == (7, [7])


async def test_requests_keep_their_ids_and_only_the_first_answer_counts(host):
    look = scripted("look", effect="read", approve=True)
    await host.deploy(plan("a = look(1)\nb = look(2)"), look)
    first, second = (await host.start()).pending
    assert (await host.answer({first.id: APPROVE})).pending == [second]
    with pytest.raises(RunError, match=first.id):
        await host.answer({first.id: "reject"})
    assert (await host.answer({second.id: APPROVE})).results == {"a": 1, "b": 2}


async def test_a_subagents_request_is_answered_through_the_top_run(host, bank, pay, folder):
    inner = write(folder, "inner.json", paying(needs="pay"))
    await host.deploy(plan("x = inner()", tools=[{"graph": str(inner)}]), pay)
    [request] = (await host.start()).pending
    assert ((await host.answer({request.id: APPROVE})).status, bank.paid) == ("done", [1, 200])


@pytest.mark.slow
async def test_a_run_that_is_cancelled_at_a_question_stays_cancelled(host):
    await host.deploy(ASKING, look := scripted("look", effect="read"))
    [question] = (await host.start()).pending
    cancelled = await host.agent.acancel(host.id)
    with contextlib.suppress(RunError):  # An app is told by the ending, and a caller by a refusal.
        assert await host.answer({question.id: 7}) == cancelled
    assert await host.go_on() == await host.agent.aget(host.id) == cancelled
    assert (cancelled.status, cancelled.pending, look.calls) == ("cancelled", [], [])
    assert [r["record"] for r in records(host, "answer", "end")] == ["end"]


@pytest.mark.slow
async def test_a_cancelled_run_keeps_its_results_and_is_not_revived_by_pruning(host, bank, pay):
    await host.deploy(paying(), pay)
    [request] = (await host.start()).pending
    assert (await host.agent.acancel(host.id)).results == {"fee": {"paid": 1}}
    assert cli("runs", "--prune", "0s", "--journal", host.journal, "--json").data["pruned"]
    with pytest.raises(RunError, match=r"was pruned|has no run"):
        await host.answer({request.id: APPROVE})
    with pytest.raises(RunNotFound):
        await host.agent.aget(host.id)
    assert bank.paid == [1]


async def test_cancel_stops_a_read_and_no_write_follows(host, bank, pay, gate):
    await host.deploy(
        plan({"a": "gate()", "b": {"call": "pay(5)", "after": "a"}}), gate("read"), pay
    )
    going = asyncio.create_task(host.start())
    await gate.reached()
    assert (await host.find()).status == "running"
    cancelled = await host.agent.acancel(host.id)
    assert (await going, cancelled.status, bank.paid) == (cancelled, "cancelled", [])


async def test_cancel_lets_a_write_finish_and_starts_no_other(host, bank, pay, gate):
    await host.deploy(plan("a = gate()\nb = pay(5)"), gate("write"), pay)
    going = asyncio.create_task(host.start())
    await gate.reached()
    await host.find()
    await host.agent._journal.ask_cancel(host.id)  # So that it is known to come before the opening.
    cancelling = asyncio.create_task(host.agent.acancel(host.id))
    gate.open()
    run = await cancelling
    assert (run.status, run.results, run.pending, bank.paid) == ("cancelled", {"a": True}, [], [])
    assert await going == run


async def test_an_interrupted_run_goes_on_without_paying_again(host, bank, pay, gate):
    steps = {"a": "pay(5)", "b": {"call": "gate()", "after": "a"}}
    await host.deploy(plan(steps), gate("read"), pay)
    going = asyncio.create_task(host.start())
    await gate.reached()
    await host.crash(going)
    gate.open()
    await host.deploy(plan(steps), gate("read"), pay)
    assert ((await host.go_on()).status, bank.paid) == ("done", [5])


@pytest.mark.slow
async def test_a_changed_graph_is_refused_unless_allowed_and_is_then_recorded_once(host, bank, pay):
    await host.deploy(paying(), pay)
    waiting = await host.start()
    answers = {waiting.pending[0].id: APPROVE}
    await host.deploy(paying(description="Reworded."), pay)
    with pytest.raises(RunError, match="has changed"):
        await host.answer(answers)
    assert (await host.agent.aget(host.id), records(host, "graph")) == (waiting, [])
    run = await host.answer(answers, allow_changed=True)
    assert (run.status, bank.paid) == ("done", [1, 200])
    start, changed = records(host, "start", "graph")
    assert start["files"] != changed["files"]


async def test_a_changed_graph_that_lacks_the_runs_node_is_refused_even_if_allowed(host, pay):
    await host.deploy(paying(), pay)
    waiting, renamed = await host.start(), paying()
    renamed["nodes"]["do"] = renamed["nodes"].pop("act")
    renamed["edges"] = {"plan": "do", "do": "decide", "decide": {"stop": "finished"}}
    await host.deploy(renamed, pay)
    with contextlib.suppress(RunError):
        await host.answer({waiting.pending[0].id: APPROVE}, allow_changed=True)
        raise AssertionError("it went on")
    assert await host.agent.aget(host.id) == waiting


async def test_a_write_in_doubt_is_listed_until_it_is_settled(host):
    bank = Bank(TimeoutError())
    await host.deploy(plan("a = pay(5)"), bank.keyless())
    run = await host.start()
    [doubt] = (await host.agent.aget(host.id)).pending
    assert (run.status, doubt.kind) == ("escalated", "unknown_outcome")
    settled = await host.agent.aresume(host.id, {doubt.id: "happened"})
    # An app has gone on from the ending that it was given, so that stands.
    assert settled.status == ("escalated" if isinstance(host, Embedded) else "done")
    assert ((await host.find()).pending, bank.paid) == ([], [5])
    assert (await host.agent.areplay(host.id)).difference is None


@pytest.mark.parametrize("answer", ["approve", "reject"])
@pytest.mark.parametrize("step", ["p", "renamed"])
async def test_a_call_that_a_deploy_changed_needs_its_own_approval(host, bank, pay, step, answer):
    await host.deploy(plan({"p": {"call": "pay(200)", "approve": True}}), pay)
    waiting = await host.start()
    await host.deploy(plan({step: "pay(199)"}), pay)
    run = await host.answer({waiting.pending[0].id: {"type": answer}}, allow_changed=True)
    assert ([request.args["amount"] for request in run.pending], bank.paid) == ([199], [])
    run = await host.answer({run.pending[0].id: APPROVE})
    assert (run.status, bank.paid) == ("done", [199])


async def test_what_a_deploy_adds_has_its_default_in_a_waiting_run(host, bank, pay):
    asked = {"p": {"call": "pay(200)", "approve": True}}
    await host.deploy(plan(asked), pay)
    waiting = await host.start()
    more = {"input": {"fee": {"type": "int", "default": 3}}, "state": {"tip": "input.fee + 1"}}
    await host.deploy(plan(asked | {"q": "pay(input.fee + state.tip)"}, **more), pay)
    run = await host.answer({waiting.pending[0].id: APPROVE}, allow_changed=True)
    assert (run.status, bank.paid) == ("done", [200, 7])
