"""The contract that every journal keeps, and how a wrong one is refused."""

import asyncio
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from support import APPROVE, Bank, cli, plan, scripted, write

from rolegraph import JournalError, RunError, load, tool

PAYING = plan("a = pay(input.amount)", input={"amount": "int"})


def test_reusing_a_run_id_never_starts_a_second_run(journal):
    bank = Bank()
    agent = load(PAYING, tools=[bank.keyless(approve=True)], journal=journal)
    waiting = agent.run({"amount": 5}, run_id="it's; 100% é")
    assert agent.run({"amount": 5}, run_id=waiting.id) == waiting
    done = agent.resume(waiting.id, {waiting.pending[0].id: APPROVE})
    assert agent.run({"amount": 5}, run_id=done.id) == agent.resume(done.id) == done
    with pytest.raises(RunError, match="with another input"):
        agent.run({"amount": 6}, run_id=done.id)
    assert bank.paid == [5]


def test_an_unknown_run_is_refused_with_the_nearest_id(journal):
    agent = load(PAYING, tools=[Bank().keyless()], journal=journal)
    agent.run({"amount": 5}, run_id="order-17")
    for act in (agent.resume, agent.cancel, agent.replay):
        with pytest.raises(RunError, match="Did you mean 'order-17'"):
            act("order-71")


def test_one_agent_serves_runs_from_many_threads(journal):
    bank = Bank()
    agent = load(PAYING, tools=[bank.keyed()], journal=journal)
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda n: agent.run({"amount": n}), range(24)))
    assert [run.results["a"]["paid"] for run in runs] == sorted(bank.paid) == list(range(24))


def gated(effect):
    @tool(effect=effect)
    async def gate():
        gate.entered.set()
        await gate.opened.wait()
        return "through"

    gate.entered, gate.opened = asyncio.Event(), asyncio.Event()
    return gate


async def test_a_run_has_one_owner(journal):
    agent = load(plan("a = gate()"), tools=[gate := gated("read")], journal=journal)
    running = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    for second in (agent.aresume("r"), agent.arun(run_id="r")):
        with pytest.raises(RunError, match="is going on now"):
            await second
    gate.opened.set()
    assert (await running).status == "done"


async def test_an_interrupted_run_goes_on_without_making_finished_calls_again(journal):
    look, bank, gate = scripted("look", effect="read"), Bank(), gated("read")
    steps = {"a": "pay(5)", "b": "look(1)", "c": {"call": "gate()", "after": "b"}}
    agent = load(
        plan(steps, budget={"tool_calls": 3}), tools=[look, gate, bank.keyless()], journal=journal
    )
    running = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    running.cancel()
    await asyncio.wait([running])
    gate.opened.set()
    run = await agent.aresume("r")
    assert (running.cancelled(), run.status, bank.paid, look.calls) == (True, "done", [5], [1])


async def test_twin_calls_keep_their_own_results_when_a_resume_changes_their_order(journal):
    first_done, gate = asyncio.Event(), gated("read")
    tickets = iter(["early", "late"])

    @tool(effect="read")
    async def slow():
        await first_done.wait()

    async def ticket():
        first_done.set()
        return next(tickets)

    steps = {
        "wait": "slow()",
        "hop": "echo(1)",
        "a": {"call": "ticket()", "after": "wait"},
        "b": {"call": "ticket()", "after": "hop"},
        "stop": {"call": "gate()", "after": ["a", "b"]},
    }
    agent = load(plan(steps), tools=[slow, ticket, gate, scripted("echo")], journal=journal)
    running = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    running.cancel()
    await asyncio.wait([running])
    gate.opened.set()
    run = await agent.aresume("r")
    assert (run.results["a"], run.results["b"]) == ("late", "early")


async def test_cancel_stops_a_read_and_the_run_stays_cancelled(journal):
    bank, gate = Bank(), gated("read")
    steps = {"a": "echo(1)", "b": {"call": "gate()", "after": "a"}, "c": "pay(5)"}
    agent = load(plan(steps), tools=[scripted("echo"), gate, bank.keyless()], journal=journal)
    running = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    cancelled = await agent.acancel("r")
    assert (cancelled.status, cancelled.results, bank.paid) == ("cancelled", {"a": 1}, [])
    assert await running == await agent.aresume("r") == cancelled


async def test_cancel_lets_a_write_in_flight_finish_and_starts_no_other():
    bank, gate = Bank(), gated("write")
    agent = load(plan("a = gate()\nb = pay(5)"), tools=[gate, bank.keyless()])
    running = asyncio.create_task(agent.arun(run_id="r"))
    await gate.entered.wait()
    cancelling = asyncio.create_task(agent.acancel("r"))
    asyncio.get_running_loop().call_soon(gate.opened.set)
    run = await cancelling
    assert (run.status, run.results, bank.paid) == ("cancelled", {"a": "through"}, [])
    assert await running == run


def test_a_cancelled_request_can_no_longer_be_approved(journal):
    agent = load(PAYING, tools=[Bank().keyless(approve=True)], journal=journal)
    run = agent.run({"amount": 5})
    assert agent.cancel(run.id).status == "cancelled"
    with pytest.raises(RunError, match="no pending request"):
        agent.resume(run.id, {run.pending[0].id: APPROVE})


@tool(effect="write")
async def tally(store: BaseStore):
    before = await store.aget(("tally",), "n")
    store.put(("tally",), "n", {"n": before.value["n"] + 1 if before else 1})
    return store.search(("tally",))[0].value["n"]


def test_the_store_outlasts_a_run(journal):
    agent = load(plan("n = tally()"), tools=[tally], journal=journal)
    assert [agent.run().results["n"] for _ in range(2)] == [1, 2]


def test_the_callers_store_is_used_where_one_is_given():
    load(plan("n = tally()"), tools=[tally], store=(store := InMemoryStore())).run()
    assert store.get(("tally",), "n").value == {"n": 1}


@pytest.mark.parametrize(
    ("file", "edit"), [("graph.yaml", ("finished", "ended")), ("steps.yaml", ("a:", "b:"))]
)
def test_a_changed_file_is_named_and_refused_unless_allowed(file, edit, durable, folder):
    bank = Bank()
    steps = write(folder, "steps.yaml", "steps: {first: pay(1), a: {call: pay(5), approve: true}}")
    text = """
        nodes: {plan: {role: planner, plan: steps.yaml}, act: {role: executor}}
        edges: {plan: act, act: {stop: finished}}
    """
    write(folder, "graph.yaml", text)

    def agent():
        return load("graph.yaml", tools=[bank.keyless()], journal=durable)

    run = agent().run()
    steps.write_text(steps.read_text() + "\n# A comment changes nothing.")
    assert agent().resume(run.id) == run
    (folder / file).write_text((folder / file).read_text().replace(*edit))
    answers = {run.pending[0].id: APPROVE}
    with pytest.raises(RunError, match=f"changed since it began: {file}"):
        agent().resume(run.id, answers)
    assert (agent().resume(run.id, answers, allow_changed=True).status, bank.paid) == (
        "done",
        [1, 5],
    )


def test_an_approval_does_not_carry_over_to_what_a_changed_graph_would_pay(durable):
    bank = Bank()
    old, new = (
        load(plan(f"a = pay({n})"), tools=[bank.keyless(approve=True)], journal=durable)
        for n in (200, 900)
    )
    run = old.run()
    run = new.resume(run.id, {run.pending[0].id: APPROVE}, allow_changed=True)
    assert (run.pending[0].args, bank.paid) == ({"amount": 900, "to": "ada"}, [])


def test_the_journal_is_private_to_its_owner(folder):
    with load(PAYING, tools=[Bank().keyless()], journal="new/journal.db") as agent:
        agent.run({"amount": 1})
        files = [folder / "new", *(folder / "new").iterdir()]
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o700, 0o600}


def sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return change


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (sql("UPDATE rolegraph_format SET version = 99"), "has format 99.*Upgrade"),
        (sql("DELETE FROM rolegraph_format"), "damaged"),
        (sql("DROP TABLE rolegraph_format"), "no journal"),
        (sql("DROP TABLE rolegraph_claims"), "damaged"),
        (lambda path: path.write_text("my notes\n" * 99), "is no journal"),
        (lambda path: path.write_bytes(path.read_bytes()[:20000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192] + b"\xff" * 8192), "damaged"),
    ],
)
def test_a_newer_or_damaged_journal_is_refused_and_left_untouched(spoil, cause, tmp_path):
    path, bank = tmp_path / "journal.db", Bank()
    with load(PAYING, tools=[bank.keyless()], journal=path) as agent:
        agent.run({"amount": 1})
    spoil(path)
    before = path.read_bytes()
    with (
        load(PAYING, tools=[bank.keyless()], journal=path) as agent,
        pytest.raises(JournalError, match=cause),
    ):
        agent.run({"amount": 2})
    assert (path.read_bytes() == before, bank.paid) == (True, [1])


def test_a_newer_postgres_journal_is_refused(postgres):
    import psycopg

    url = postgres.new_database("newer")
    load(PAYING, tools=[Bank().keyless()], journal=url).run({"amount": 1})
    with psycopg.connect(url) as db:
        db.execute("UPDATE rolegraph_format SET version = 99")
    with pytest.raises(JournalError, match="has format 99"):
        load(PAYING, tools=[Bank().keyless()], journal=url).run({"amount": 1})


@pytest.mark.slow
def test_pruning_deletes_ended_runs_but_not_what_they_paid(durable):
    bank = Bank()
    agent = load(
        PAYING, tools=[bank.keyless(key="pay:{amount}", approve="amount > 5")], journal=durable
    )
    done, waiting = agent.run({"amount": 5}), agent.run({"amount": 9})
    assert cli("runs", "--prune", "1h", "--journal", durable, "--json").data == {"pruned": []}
    assert cli("runs", "--prune", "0s", "--journal", durable, "--json").data == {
        "pruned": [done.id]
    }
    assert [run["id"] for run in cli("runs", "--journal", durable, "--json").data] == [waiting.id]
    assert (agent.run({"amount": 5}).status, bank.paid) == ("done", [5])
    with pytest.raises(RunError, match="was pruned"):
        agent.run({"amount": 1}, run_id=done.id)


async def test_a_renamed_graph_finds_the_writes_of_the_visit_that_was_cut_short(durable):
    bank, gate = Bank(), gated("read")
    old, new = (
        load(plan(steps, name=name), tools=[gate, bank.keyless()], journal=durable)
        for name, steps in (("v1", "a = pay(5)\nb = gate()"), ("v2", "paid = pay(5)"))
    )
    running = asyncio.create_task(old.arun(run_id="r"))
    await gate.entered.wait()
    running.cancel()
    await asyncio.wait([running])
    assert ((await new.aresume("r", allow_changed=True)).status, bank.paid) == ("done", [5])


def test_an_input_finds_its_run_although_a_deploy_added_an_optional_one(durable):
    send = scripted("send", effect="write")
    with load(plan("s = send()", input={"n": "int"}), tools=[send], journal=durable) as agent:
        agent.run({"n": 1}, run_id="r")
    newer = plan("s = send()", input={"note": "str | None", "n": "int"})
    with load(newer, tools=[send], journal=durable) as agent:
        assert (agent.run({"n": 1}, run_id="r").status, len(send.calls)) == ("done", 1)
        with pytest.raises(RunError, match="with another input"):
            agent.run({"n": 1, "note": "new"}, run_id="r")
