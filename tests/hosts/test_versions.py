"""A run goes on with its own version of the graph, or says why it cannot."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from support import APPROVE, Bank, cli, plan, write
from support.waiting import approved, event, timer

from rolegraph import RunError, load, tool
from rolegraph.testing import ScriptedModel

TOOLS = """
    from rolegraph import tool

    @tool(effect="write")
    def pay(amount: float):
        return {"python": VERSION, "amount": amount}
"""
BASE = """
    nodes:
      gate: {role: controller}
      plan: {role: planner, plan: steps.yaml}
      act: {role: executor}
      word: {role: observer, prompt: {file: word.md}}
    edges:
      gate: {wait: plan, after: 1d}
      plan: act
      act: word
      word: {stop: done, output: [paid, inner]}
"""


@pytest.fixture
def bank():
    return Bank()


def project(folder, version):
    write(folder, "tools.py", TOOLS.replace("VERSION", str(version)))
    write(folder, "parts/base.yaml", BASE)
    write(folder, "parts/word.md", f"Prompt {version}")
    write(folder, "parts/steps.yaml", f"steps:\n  paid: pay({version}.10)\n  inner: sub()")
    write(
        folder,
        "sub.yaml",
        f"nodes: {{c: {{role: controller}}}}\nedges: {{c: {{stop: ok, output: {version}.50}}}}",
    )
    return write(folder, "g.yaml", "extends: parts/base.yaml\ntools: [tools.py, {graph: sub.yaml}]")


def test_all_a_runs_files_are_its_own_and_the_python_is_todays(folder, durable, clock):
    load(project(folder / "one", 1), journal=durable, model=ScriptedModel([])).run(run_id="r")
    shutil.rmtree(folder / "one")
    today = project(folder / "two", 2)
    clock(days=2)
    with pytest.raises(RunError, match=r"has changed.*--pinned"):
        load(today, journal=durable, model=ScriptedModel([])).resume("r")
    [run] = load(today, journal=durable, model=ScriptedModel(["said"])).tick()
    assert run.output == [{"python": 2, "amount": 1.1}, 1.5]
    assert "Prompt 1" in cli("show", "r", "--journal", durable, "--json").stdout


def test_pinned_needs_no_graph_file_of_todays(folder):
    write(folder, "tools.py", TOOLS.replace("VERSION", "1"))
    graph = write(folder, "g.json", approved(True, tools="tools.py"))
    [request] = cli("run", graph, "--run-id", "r", "--json").data["pending"]
    graph.write_text("{ broken")
    assert cli("resume", "r", "--pinned", "--allow-changed").returncode == 2
    assert (
        cli("resume", "r", "--approve", request["id"], "--pinned", "--json").data["status"]
        == "done"
    )


def test_a_run_that_todays_tools_do_not_fit_is_stuck_at_once_and_goes_on_when_they_do(
    bank, durable, clock
):
    @tool(effect="write")
    def pay(cents: int, currency: str): ...

    load(timer(), tools=bank.keyless(), journal=durable).run(run_id="r")
    misfit = load(timer(steps="paid = pay(500, 'eur')"), tools=pay, journal=durable)
    assert misfit.tick() == []
    [run] = misfit.runs("stuck")
    assert ("no longer loads" in run.reason, "currency" in run.reason, len(run.waits)) == (
        True,
        True,
        1,
    )
    assert "currency" in cli("show", "r", "--journal", durable).stdout
    clock(days=4)
    assert misfit.tick() == []
    mended = load(timer("1h"), tools=bank.keyless(), journal=durable)
    assert ([run.status for run in mended.tick()], bank.paid) == (["done"], [5])


def test_in_a_deploy_the_old_process_leaves_the_new_ones_runs_to_it(bank, durable):
    old = load(event(), tools=bank.keyless(), journal=durable)
    old.tick()
    new = load(event(steps="x = fresh()"), tools={"fresh": lambda: 1}, journal=durable)
    new.run(run_id="r")
    new.tick()
    new.signal("landed")
    assert (old.tick(), old.get("r").status) == ([], "waiting")
    assert [run.status for run in new.tick()] == ["done"]


def test_a_version_keeps_no_credential_and_takes_todays(folder, bank, clock):
    def graph(key, **more):
        model = {"name": "openai:m", "options": {"api_key": key}}
        steps = f"x = use('https://ada:{key}@db.example/x')"
        return timer(steps=steps, models={"spare": model}, **more)

    used = []
    tools = {"use": lambda url: used.append(url)}
    with load(graph("first-secret"), tools=tools, journal="j.db") as agent:
        agent.run(run_id="a")
    assert b"first-secret" not in b"".join(map(Path.read_bytes, folder.glob("j.db*")))
    without = load(timer(), tools=tools | {"pay": bank.keyless()}, journal="j.db")
    clock(days=4)
    assert (without.tick(), "was not stored" in without.get("a").reason) == ([], True)
    load(graph("second-secret", description="New."), tools=tools, journal="j.db").tick()
    assert used == ["https://ada:second-secret@db.example/x"]


def test_a_run_that_moves_keeps_to_its_wait_edge_although_another_is_put_before_it(
    bank, durable, clock
):
    load(timer(), tools=bank.keyless(), journal=durable).run(run_id="r")
    changed = timer(steps="paid = pay(6)")
    changed["edges"]["gate"].insert(0, {"stop": "wrong", "when": "1 > 2"})
    agent = load(changed, tools=bank.keyless(), journal=durable)
    assert agent.resume("r", allow_changed=True).status == "waiting"
    clock(days=4)
    assert ([run.reason for run in agent.tick()], bank.paid) == (["finished"], [6])


def test_terms_that_a_deploy_adds_bind_a_request_that_moves_to_it(bank, durable):
    [request] = load(approved(True), tools=bank.keyless(), journal=durable).run(run_id="r").pending
    agent = load(approved({"count": 2}), tools=bank.keyless(), journal=durable)
    run = agent.resume("r", {request.id: APPROVE}, by="ann", allow_changed=True)
    assert (run.pending[0].approvers, bank.paid) == (["ann"], [])


@pytest.mark.parametrize("begin", ["run", "submit"])
def test_a_redelivered_input_finds_its_waiting_run_after_a_deploy_adds_an_input(
    bank, durable, begin
):
    waiting = load(timer(input={"a": "int"}), tools=bank.keyless(), journal=durable).run(
        {"a": 1}, run_id="r"
    )
    more = timer(input={"b": "str | None", "a": "int"})
    assert (
        getattr(load(more, tools=bank.keyless(), journal=durable), begin)({"a": 1}, run_id="r")
        == waiting
    )


def test_check_says_which_runs_could_move_and_fails_if_one_would_be_stranded(folder):
    write(folder, "tools.py", TOOLS.replace("VERSION", "1"))
    graph = write(folder, "g.json", timer(tools="tools.py"))
    cli("run", graph, "--run-id", "r", "--journal", "j.db")

    def verdict(changed):
        write(folder, "g.json", changed)
        result = cli("check", graph, "--against", "j.db", "--json")
        [run] = result.data["runs"]
        return result.returncode, run["can_move"], run["can_stay"], " ".join(run["why"])

    assert verdict(timer("1h", tools="tools.py")) == (0, True, True, "")
    assert verdict(plan("paid = pay(5)", tools="tools.py")) == (
        0,
        False,
        True,
        "This one lacks the node 'gate' as it was.",
    )
    (folder / "tools.py").rename("billing.py")
    assert verdict(plan("paid = pay(5)", tools="billing.py"))[:3] == (1, False, False)
    assert "no file 'tools.py'" in cli("check", graph, "--against", "j.db").stdout


def test_the_successor_of_a_changed_call_has_the_old_requests_terms(bank, durable):
    old = approved({"group": "leads", "count": 2, "expires": "1d"})
    [request] = load(old, tools=bank.keyless(), journal=durable).run(run_id="r").pending
    agent = load(plan("paid = pay(201)"), tools=bank.keyless(), journal=durable)
    [new] = agent.resume(
        "r", {request.id: "reject"}, by="ann", groups=["leads"], allow_changed=True
    ).pending
    assert (new.args["amount"], new.group, new.count, new.expires >= request.expires) == (
        201,
        "leads",
        2,
        True,
    )


def test_a_version_keeps_no_anchor_and_no_secret_default(folder, bank, clock):
    graph = timer(input={"token": {"type": "SecretStr", "default": "first-secret"}}) | {
        "x-keys": "first-secret"
    }
    with load(graph, tools=bank.keyless(), journal="j.db") as agent:
        agent.run({"token": ""})
    assert b"first-secret" not in b"".join(map(Path.read_bytes, folder.glob("j.db*")))
    clock(days=4)
    assert [
        run.status
        for run in load(
            graph | {"description": "New."}, tools=bank.keyless(), journal="j.db"
        ).tick()
    ] == ["done"]


def test_a_damaged_version_or_run_holds_up_no_other(folder, bank):
    for id, graph in (("a", timer(0, description="Old.")), ("b", timer(0)), ("c", timer(0))):
        (agent := load(graph, tools=bank.keyless(), journal="j.db")).submit(run_id=id)
    with contextlib.closing(sqlite3.connect("j.db")) as db, db:
        db.execute("UPDATE rolegraph_versions SET files = '{' WHERE files LIKE '%Old.%'")
        db.execute("UPDATE rolegraph_records SET body = '{' WHERE run = 'b'")
    assert [(run.id, run.status) for run in agent.tick()] == [("b", "stuck"), ("c", "done")]
    assert "damaged" in agent.get("a").reason


def test_a_tick_does_not_make_a_run_with_other_tools_than_it_was_given(folder, bank):
    write(folder, "tools.py", TOOLS.replace("VERSION", "1"))
    graph = write(folder, "g.json", timer(0, tools="tools.py"))
    replacing = load(graph, tools=bank.keyless(), journal="j.db")
    replacing.submit()
    [run] = load(graph, journal="j.db").tick()
    assert (run.status, "other tools in the place of pay" in run.reason) == ("stuck", True)
    assert ([run.status for run in replacing.tick()], bank.paid) == (["done"], [5])
