"""What is Temporal's own. The engine's behaviour is tested on it by `temporal_again`."""

import asyncio
import functools
import gc
import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from pydantic import SecretStr
from support import APPROVE, LEDGERLY, Bank, cli, plan, scripted, transient, write
from support.temporal import free_port, until
from temporalio.client import WorkflowExecutionStatus, WorkflowUpdateFailedError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from rolegraph import JournalError, RunError, load, tool
from rolegraph._base.concurrency import block_on
from rolegraph._hosts.temporal.workflow import RunWorkflow, WithGraph

ASKS = {"a": {"call": "pay(5)", "approve": True}}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("rolegraph._hosts.temporal.connection.PATIENCE", 2.0)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as made:
        yield made


def rows(cluster, sql):
    with closing(sqlite3.connect(cluster.journal)) as db:
        return db.execute(sql).fetchall()


def histories(cluster, agent, run):
    """Give each history of a run whose workflow closes, the first first."""
    handle = cluster.workflow(agent, run.id)
    until(lambda: block_on(handle.describe()).status != WorkflowExecutionStatus.RUNNING)
    client, found = (
        block_on(agent._lifecycle().host.server.connect()),
        [block_on(handle.fetch_history())],
    )
    while (
        last := found[0]
        .events[0]
        .workflow_execution_started_event_attributes.continued_execution_run_id
    ):
        found.insert(
            0, block_on(client.get_workflow_handle(handle.id, run_id=last).fetch_history())
        )
    return found


def replay_all(agent, found):
    async def replay():
        client = await agent._lifecycle().host.server.connect()
        replayer = Replayer(
            workflows=[RunWorkflow],
            interceptors=[WithGraph(agent._graph)],
            workflow_runner=UnsandboxedWorkflowRunner(),
            data_converter=client.data_converter,
        )
        for history in found:
            await replayer.replay_workflow(history)

    block_on(replay())


def busy(folder):
    """A graph with sub-agents, calls that end in any order, back-offs and a pause."""
    steps = {"a": {"call": "flaky(input.n)", "retry": 2, "backoff": 0.01}, "b": "echo([a])"}
    write(folder, "part.json", plan(steps, input={"n": "int"}, needs=["flaky", "echo"]))
    steps = {
        "parts": {"call": "part(n=n)", "for_each": "n in [1, 2, 3]"},
        "echoes": {"call": "echo(n)", "for_each": "n in [1, 2, 3, 4]"},
        "paid": {"call": "pay(n)", "for_each": "n in echoes", "approve": "n > 3"},
    }
    return write(folder, "busy.json", plan(steps, tools=[{"graph": "part.json"}]))


def busy_tools(bank):
    flaky = scripted("flaky", transient(), transient(), 1, effect="read")
    return [flaky, scripted("echo", effect="read"), bank.keyless(key="pay:{amount}")]


@pytest.mark.parametrize("cached", [1000, 0])
def test_a_history_replays_as_it_was_written(cluster, folder, monkeypatch, cached):
    """With no cache, a worker replays the whole history at every step."""
    worker = functools.partial(Worker, max_cached_workflows=cached)
    monkeypatch.setattr("rolegraph._hosts.temporal.worker.Worker", worker)
    agent = cluster.served(busy(folder), tools=busy_tools(bank := Bank()))
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert (run.status, sorted(bank.paid), run.usage.tool_calls) == ("done", [1, 2, 3, 4], 16)
    [history] = histories(cluster, agent, run)
    assert not any(e.HasField("workflow_task_failed_event_attributes") for e in history.events)
    replay_all(agent, [history])
    assert agent.replay(run.id).difference is None


def test_the_replay_of_another_graph_fails(cluster):
    """So the test above can."""
    agent = cluster.served(plan("a = echo(1)"), tools=[scripted("echo")])
    found = histories(cluster, agent, agent.run())
    other = cluster.client(plan("a = echo(1)\nb = echo(2)"), tools=[scripted("echo")])
    with pytest.raises(Exception, match=r"(?i)nondetermin"):
        replay_all(other, found)


def test_ledgerlys_histories_replay(cluster, folder, monkeypatch):
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")
    agent = cluster.served(LEDGERLY / "investigation.yaml")
    for name in ("triple_charge", "refund_blip", "lagging_history"):
        run = agent.run(json.loads((LEDGERLY / "cases" / f"{name}.json").read_text()))
        replay_all(agent, histories(cluster, agent, run))


def test_an_update_from_any_client_is_judged_by_the_engine(cluster):
    agent = cluster.served(plan(ASKS), tools=[(bank := Bank()).keyless()])
    run = agent.run()
    [request], handle = run.pending, cluster.workflow(agent, run.id)
    for sent, cause in [
        ({"answers": {"nope": "approve"}, "by": "Ada"}, "no pending request 'nope'"),
        ({"answers": {request.id: "yes"}, "by": "Ada"}, "one of approve, edit, reject"),
        ({"answers": [], "by": "Ada"}, "Answers are a mapping"),
        ("approve", 'Send {"answers"'),
    ]:
        with pytest.raises(WorkflowUpdateFailedError) as refusal:
            block_on(handle.execute_update("answer", sent))
        assert cause in refusal.value.cause.message
    assert (agent.resume(run.id).pending, bank.paid) == ([request], [])
    block_on(handle.execute_update("answer", {"answers": {request.id: "approve"}, "by": "Ada"}))
    assert (agent.resume(run.id).status, bank.paid) == ("done", [5])


def test_of_answers_that_race_one_is_taken(cluster, pool):
    agent = cluster.served(plan(ASKS), tools=[(bank := Bank()).keyless()])
    run, words = agent.run(), ["approve", "reject"] * 3
    sent = [pool.submit(agent.resume, run.id, {run.pending[0].id: word}) for word in words]
    [taken] = [word for word, future in zip(words, sent, strict=True) if not future.exception()]
    assert sum("answered already" in str(future.exception()) for future in sent) == 5
    assert bank.paid == ([5] if taken == "approve" else [])


def test_an_id_never_starts_a_second_run(cluster, pool):
    graph = plan("a = pay(input.n)", input={"n": "int"})
    agent = cluster.served(graph, tools=[(bank := Bank()).keyless()])
    runs = list(pool.map(lambda _: agent.run({"n": 5}, run_id="once"), range(4)))
    assert (runs, bank.paid) == ([agent.run({"n": 5}, run_id="once")] * 4, [5])
    with pytest.raises(RunError, match="with another input"):
        agent.run({"n": 6}, run_id="once")
    assert cli("runs", "--prune", "0s", "--journal", cluster.journal).returncode == 0
    assert rows(cluster, "SELECT * FROM rolegraph_blobs WHERE run = 'once'") == []
    with pytest.raises(RunError, match="was pruned"):
        agent.run({"n": 5}, run_id="once")


def test_values_larger_than_temporal_allows_go_through_the_journal(cluster):
    ask = {"ask": "plan", "for": "more", "say": "More?", "max": 1}
    graph = plan(
        "a = echo(input.text)\nb = echo(input.more)",
        ask,
        input={"text": "str", "more": "str | None"},
    )
    agent, text = cluster.served(graph, tools=[scripted("echo", effect="read")]), "x" * 2_200_000
    run = agent.run({"text": text})
    run = agent.resume(run.id, {run.pending[0].id: "é" * 9000})
    assert run.results == {"a": text, "b": "é" * 9000}
    found = histories(cluster, agent, run)
    assert sum(event.ByteSize() for event in found[0].events) < 30_000
    replay_all(agent, found)


def test_a_long_run_continues_as_new_between_visits(cluster, monkeypatch):
    monkeypatch.setattr("rolegraph._hosts.temporal.workflow.LONG_EVENTS", 40)
    step = {"call": "pay(meta.lap)", "approve": "meta.lap == 7"}
    graph = plan({"a": step}, {"continue": "act", "max": 11})
    agent = cluster.served(graph, tools=[(bank := Bank()).keyless()])
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert (bank.paid, run.usage.tool_calls, run.usage.visits) == (list(range(12)), 12, 25)
    found = histories(cluster, agent, run)
    assert len(found) > 3
    assert max(len(history.events) for history in found) < 100
    replay_all(agent, found)
    assert agent.replay(run.id).difference is None


def test_a_visit_that_may_outgrow_a_history_is_refused_by_its_bound(cluster):
    steps = {"a": {"call": "echo(n)", "for_each": "n in input.ns", "limit": 5000}}
    graph, tools = plan(steps, input={"ns": "list[int]"}), [scripted("echo")]
    with pytest.raises(RunError, match="one visit of 'act' may make 5,000 calls"):
        cluster.client(graph, tools=tools).run({"ns": [1]})
    agent = cluster.served(graph | {"budget": {"tool_calls": 100}}, tools=tools)
    assert agent.run({"ns": [1]}).results == {"a": [1]}


def test_a_visit_that_fills_its_history_ends_the_run_as_a_budget_does(cluster, monkeypatch):
    monkeypatch.setattr("rolegraph._hosts.temporal.world.MOST_EVENTS", 30)
    steps = "\n".join(f"a{n} = pay({n})" for n in range(9))
    agent = cluster.served(plan(steps), tools=[(bank := Bank()).keyless()])
    run = agent.run()
    assert (run.reason, run.usage.tool_calls) == ("budget", len(bank.paid))
    assert "filled its history" in run.failures[0].message
    assert agent.replay(run.id).difference is None


class Gate:
    """A tool that waits inside its call until it is let go."""

    def __init__(self, name, **options):
        self.entered, self.opened, self.finished = threading.Event(), threading.Event(), []

        async def wait():
            self.entered.set()
            while not self.opened.is_set():  # noqa: ASYNC110 - another thread sets it
                await asyncio.sleep(0.01)
            self.finished.append(name)
            return name

        self.tool = tool(name=name, **options)(wait)


def test_cancel_stops_reads_and_lets_a_write_in_flight_finish(cluster, pool):
    look, put, bank = (
        Gate("look", effect="read", touches="x"),
        Gate("put", effect="write", touches="y"),
        Bank(),
    )
    graph = plan("a = look()\nb = put()\nc = pay(len(b))")
    agent = cluster.served(graph, tools=[look.tool, put.tool, bank.keyless(touches="y")])
    running = pool.submit(agent.run, run_id="r")
    until(lambda: look.entered.is_set() and put.entered.is_set())
    cancelling, handle = pool.submit(agent.cancel, "r"), cluster.workflow(agent, "r")
    until(lambda: "ACTIVITY_TASK_CANCEL_REQUESTED" in block_on(handle.fetch_history()).to_json())
    assert not cancelling.done()
    put.opened.set()
    run = cancelling.result()
    assert (run.status, run.pending, running.result()) == ("cancelled", [], run)
    assert (put.finished, look.finished, bank.paid) == (["put"], [], [])
    records = cli("show", "r", "--json", "--journal", cluster.journal).data["records"]
    [write] = [record for record in records if record["record"] == "call"]
    assert run.usage.seconds >= write["seconds"] > 0
    replay_all(agent, histories(cluster, agent, run))


def test_cancel_gives_up_on_an_undeclared_tool_and_lists_it(cluster, pool):
    agent = cluster.served(plan("a = send()"), tools=[(send := Gate("send")).tool])
    pool.submit(agent.run, run_id="r")
    until(send.entered.is_set)
    run = agent.cancel("r")
    assert (run.status, [r.kind for r in run.pending]) == ("cancelled", ["unknown_outcome"])
    assert agent.resume("r", {run.pending[0].id: "not_happened"}).pending == []


@pytest.mark.parametrize("how", ["cancel", "with no worker", "in Temporal"])
def test_a_waiting_run_can_be_cancelled(cluster, how):
    agent = cluster.served(plan(ASKS), tools=[(bank := Bank()).keyless()])
    run = agent.run()
    if how == "with no worker":
        cluster.stop(agent)
    if how == "in Temporal":
        block_on(cluster.workflow(agent, run.id).cancel())
        until(lambda: agent.resume(run.id).status == "cancelled")
    assert agent.cancel(run.id).status == "cancelled"
    with pytest.raises(RunError, match="no pending request"):
        agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert bank.paid == []


def test_a_run_outlives_its_workflow(cluster, pool, monkeypatch):
    monkeypatch.setattr("rolegraph._hosts.temporal.client._LOOK_AFTER", 0.2)
    put, bank = Gate("put", effect="write"), Bank()
    agent = cluster.served(
        plan("a = pay(1)\nb = put()\nc = pay(2)"), tools=[put.tool, bank.keyless()]
    )
    running = pool.submit(agent.run, run_id="r")
    until(put.entered.is_set)
    block_on(cluster.workflow(agent, "r").terminate(reason="by mistake"))
    assert "has stopped: by mistake" in str(running.exception())
    resuming, handle = pool.submit(agent.resume, "r"), cluster.workflow(agent, "r")
    until(
        lambda: (
            "rolegraph.call" in str(block_on(handle.describe()).raw_description.pending_activities)
        )
    )
    put.opened.set()
    run = resuming.result()
    assert (run.status, run.usage.tool_calls, bank.paid, put.finished) == (
        "done",
        3,
        [1, 2],
        ["put"],
    )


def test_a_worker_with_a_changed_graph_gets_no_run_until_that_is_allowed(cluster):
    bank, steps = Bank(), {"first": "pay(1)"} | ASKS
    old = cluster.served(plan(steps), tools=[bank.keyless()])
    new = cluster.served(plan(steps | {"last": "pay(9)"}), tools=[bank.keyless()])
    kept, moved = old.run(), old.run()
    assert old.resume(kept.id, {kept.pending[0].id: APPROVE}).results.keys() == {"first", "a"}
    cluster.stop(old)
    with pytest.raises(RunError, match="has changed since it began"):
        new.resume(moved.id, {moved.pending[0].id: APPROVE})
    run = new.resume(moved.id, {moved.pending[0].id: APPROVE}, allow_changed=True)
    assert (run.status, bank.paid) == ("done", [1, 1, 5, 5, 9])


def test_a_worker_that_is_stopped_finishes_its_write_and_another_goes_on(
    cluster, pool, monkeypatch
):
    monkeypatch.setattr("rolegraph._hosts.temporal.worker._PARTING", timedelta())
    put, bank = Gate("put", effect="write"), Bank()
    make = functools.partial(
        cluster.served, plan("a = put()\nb = pay(1)"), tools=[put.tool, bank.keyless()]
    )
    first = make()
    running = pool.submit(first.run)
    until(put.entered.is_set)
    make()
    stopping = pool.submit(cluster.stop, first)
    with pytest.raises(TimeoutError):
        stopping.result(0.5)
    put.opened.set()
    assert (running.result().status, put.finished, bank.paid) == ("done", ["put"], [1])
    stopping.result()
    gc.collect()  # A workflow that was left in mid-visit would complain here.


def test_a_worker_waits_for_a_journal_that_is_away(cluster, postgres, pool, caplog):
    put, bank = Gate("put", effect="write"), Bank()
    graph, journal = plan("a = put()\nb = pay(1)"), postgres.new_database("away")
    agent = cluster.served(graph, tools=[put.tool, bank.keyless()], journal=journal)
    running = pool.submit(agent.run, run_id="r")
    until(put.entered.is_set)
    postgres.stop()
    try:
        put.opened.set()
        until(lambda: "Run r waits: The journal" in caplog.text)
        assert isinstance(running.exception(), JournalError)
    finally:
        postgres.start()
    run = agent.resume("r")
    assert (run.reason, put.finished) == ("unknown_outcome", ["put"])
    assert (agent.resume("r", {run.pending[0].id: "happened"}).status, bank.paid) == ("done", [1])


@pytest.mark.parametrize(
    ("effect", "reason"), [("read", "transient"), ("write", "unknown_outcome")]
)
def test_a_call_that_has_cost_too_many_workers_fails(cluster, monkeypatch, effect, reason):
    monkeypatch.setattr("rolegraph._hosts.temporal.activities.MOST_DELIVERIES", 0)
    agent = cluster.served(
        plan("a = deadly()"), tools=[deadly := scripted("deadly", effect=effect)]
    )
    assert (agent.run().reason, deadly.calls) == (reason, [])


def test_a_stream_has_the_events_of_a_run_in_one_process(cluster):
    def told(agent):
        first = list(agent.stream(run_id="r"))
        rest = list(agent.stream(run_id="r", answers={first[-1].run.pending[0].id: APPROVE}))
        return [(e.type, getattr(e, "step", None), getattr(e, "value", 0)) for e in first + rest]

    graph = plan({"seen": "look()"} | ASKS)
    tools = [scripted("look", 7, effect="read"), Bank().keyless()]
    assert told(cluster.served(graph, tools=tools)) == told(load(graph, tools=tools))


def test_a_hedge_is_made_in_the_worker_and_counted(cluster):
    first = asyncio.Event()

    @tool(effect="read", hedge=0.01, rate="100/second")
    async def look():
        if not first.is_set():
            first.set()
            await asyncio.Event().wait()
        return 1

    assert cluster.served(plan("a = look()"), tools=[look]).run().usage.tool_calls == 2


def login() -> SecretStr: ...
def use(token: SecretStr): ...


@pytest.mark.parametrize(
    ("more", "tools", "named"),
    [
        ({"input": {"key": {"type": "str", "secret": True}}}, [], "the input 'key'"),
        ({}, [login], "the result of login"),
        ({}, [use], "the argument 'token' of use"),
    ],
)
def test_a_graph_that_declares_a_secret_is_refused(folder, more, tools, named):
    where = {"journal": "j.db", "temporal": f"127.0.0.1:{free_port()}"}
    with pytest.raises(RunError, match=f"cannot run on Temporal: {named}"):
        load(plan("a = echo()", **more), tools=[scripted("echo"), *tools], **where).run()


def test_a_password_that_turns_up_reaches_its_tool_and_nothing_that_is_stored(cluster):
    url = "postgresql://ada:swordfish@db/x"
    tools = [scripted("find", url, effect="read"), put := scripted("put", effect="write")]
    ask = {"ask": "plan", "for": "note", "say": "Note?", "max": 1}
    agent = cluster.served(
        plan("a = find()\nb = put(a)", ask, input={"note": "str | None"}), tools=tools
    )
    with pytest.raises(RunError, match="The input holds a secret"):
        agent.run({"note": url})
    run = agent.run()
    with pytest.raises(RunError, match="An answer holds a secret"):
        agent.resume(run.id, {run.pending[0].id: url})
    run = agent.resume(run.id, {run.pending[0].id: "none"})
    assert (run.status, put.calls) == ("done", [url])
    stored = b"".join(
        event.SerializeToString() for event in histories(cluster, agent, run)[0].events
    )
    assert b"ada:<secret:" in stored
    with closing(sqlite3.connect(cluster.journal)) as db:
        assert b"swordfish" not in stored + "".join(db.iterdump()).encode()


@pytest.mark.parametrize("other", ["journal", "graph", "tool"])
def test_without_a_worker_that_is_alike_no_run_starts(cluster, folder, impatient, other):
    cluster.served(plan("a = pay(1)"), tools=[Bank().keyless()])
    graph = plan("a = pay(2)" if other == "graph" else "a = pay(1)")
    pay = Bank().keyed() if other == "tool" else Bank().keyless()
    agent = cluster.client(graph, tools=[pay], **{"journal": "j.db"} if other == "journal" else {})
    with pytest.raises(RunError, match=r"No worker on .* No run was started"):
        agent.run(run_id="r")
    with pytest.raises(RunError, match="has no run 'r'"):
        agent.resume("r")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("run", ["--temporal", "CLOSED"], "cannot be used: Connection refused"),
        ("worker", ["--temporal", "CLOSED"], "cannot be used: Connection refused"),
        ("worker", ["--temporal", "127.0.0.1"], "is written HOST:PORT"),
        ("run", ["--temporal", "CLOSED", "--journal", ":memory:"], "that the workers share"),
    ],
)
def test_what_is_missing_is_named(folder, command, flags, cause):
    flags = [flag.replace("CLOSED", f"127.0.0.1:{free_port()}") for flag in flags]
    done = cli(command, write(folder, "g.json", plan({})), *flags)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_wrong_namespace_is_named(cluster, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "nowhere")
    with pytest.raises(RunError, match="Namespace nowhere is not found"):
        cluster.client(plan({})).serve()


def test_a_missing_extra_says_what_to_install(folder):
    code = "import sys; sys.modules['temporalio'] = None; from rolegraph._cli import main; main()"
    line = [sys.executable, "-c", code, "worker", write(folder, "g.json", plan({}))]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, "`temporal` extra" in done.stderr) == (2, True)


def test_a_run_goes_on_only_where_it_began(cluster):
    tools = [(bank := Bank(TimeoutError())).keyless()]
    there, here = (
        cluster.served(plan("a = pay(5)"), tools=tools),
        cluster.client(plan("a = pay(5)"), tools=tools, temporal=None),
    )
    run = there.run()
    with pytest.raises(RunError, match=f"lives on Temporal. Add --temporal {cluster.address}"):
        here.resume(run.id, {run.pending[0].id: "not_happened"})
    assert bank.paid == [5]
    with pytest.raises(RunError, match="is not on Temporal"):
        there.resume(here.run().id)


def test_what_cannot_reach_a_worker_is_refused(cluster):
    agent = cluster.client(plan({}))
    with pytest.raises(RunError, match="`context` cannot reach"):
        agent.run(context={"user": "ada"})
    with pytest.raises(RunError, match="runs inside its app"):
        agent.compile()
