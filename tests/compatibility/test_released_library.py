"""A run that release 0.1 began with a shipped graph goes on with it, although that has changed.

`record_library.py` recorded these runs.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from compat_support import (
    FIXTURES,
    PROJECT,
    REFLEX,
    called,
    open_valve_app,
    rolegraph,
    thread,
    valve,
)
from langgraph.types import Command
from support import ROOT
from support.terminals import Terminal

from rolegraph import RunError, load
from rolegraph.testing import ScriptedModel

RECORDED = FIXTURES / "0.1.0" / "library"
FILES = json.loads((RECORDED / "files.json").read_text())
COPIES = ROOT / "src/rolegraph/_graph/released/0.1"
TOOLS = ["project/valves.py"]
GRAPHS = {"waiting": REFLEX, "subagent": "project/plumber.yaml"}
OPENED = {"waiting": {"actions": ["turn"], "percept": {"done": True}}, "subagent": ["turn"]}


@pytest.fixture
def journals(folder):
    """Copy the recordings, and mend the way from a caller to its sub-agent, which they hold."""
    shutil.copytree(RECORDED, folder, dirs_exist_ok=True)
    shutil.copytree(PROJECT, folder / "project")
    moves = {
        "../site/rolegraph/library": os.path.relpath(ROOT, folder / "project"),
        "/tmp/rolegraph-release/project": str(folder / "project"),
    }
    for name in ("local.db", "temporal.db"):
        with contextlib.closing(sqlite3.connect(name)) as journal, journal:
            update = "UPDATE rolegraph_records SET body = replace(body, ?, ?)"
            journal.executemany(update, moves.items())


def agent_of(graph, **options):
    return load(graph, tools=TOOLS, **{"journal": "local.db"} | options)


def approval(agent, run):
    return {request.id: "approve" for request in agent.get(run).pending}


def change_plumber():
    path = Path("project/plumber.yaml")
    path.write_text(path.read_text().replace("mended", "repaired"))


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("run", GRAPHS)
@pytest.mark.parametrize("how", ["no flag", "pin", "allow_changed"])
def test_a_waiting_run_goes_on_and_replays_alike(run, how):
    with agent_of(GRAPHS[run], on_change="pin" if how == "pin" else "refuse") as agent:
        assert agent.replay(run).difference is None
        ended = agent.resume(run, approval(agent, run), allow_changed=how == "allow_changed")
        assert agent.replay(run).difference is None
    assert (ended.status, ended.output, len(called())) == ("done", OPENED[run], 1)


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("run", GRAPHS)
def test_the_command_line_finds_the_runs_graph(run):
    at = ("--journal", "local.db", "--json")
    checked = rolegraph("check", GRAPHS[run], "--tools", *TOOLS, "--against", *at[1:])
    assert {it["can_stay"] for it in checked.data["runs"]} == {True}
    [request] = rolegraph("show", run, *at).data["pending"]
    assert rolegraph("resume", run, "--approve", request["id"], *at).data["output"] == OPENED[run]
    assert rolegraph("replay", run, *at).data["difference"] is None


@pytest.mark.slow
@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("flags", [[], ["--pinned"]], ids=["no flag", "pinned"])
def test_a_terminal_shows_nodes_that_todays_graph_lacks(flags):
    with Terminal("resume", "killed", "--journal", "local.db", *flags) as terminal:
        assert terminal.end() == 0, terminal.text
        assert "perceive" in terminal.text


@pytest.mark.usefixtures("journals")
def test_a_change_of_the_users_own_is_still_refused_and_can_still_be_allowed():
    change_plumber()
    with agent_of(GRAPHS["subagent"]) as agent:
        with pytest.raises(RunError, match=r"changed since it began: .*plumber\.yaml"):
            agent.resume("subagent", approval(agent, "subagent"))
        assert called() == []
        run = agent.resume("subagent", approval(agent, "subagent"), allow_changed=True)
    assert (run.reason, called()) == ("repaired", ["act:child"])


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("how", ["tick", "run"])
def test_a_killed_run_is_taken_up(how):
    with agent_of(REFLEX) as agent:
        [run] = agent.tick() if how == "tick" else [agent.run(valve("killed"), run_id="killed")]
        assert agent.get("waiting").status == "waiting"
    assert (run.id, run.status, called()) == ("killed", "done", ["act:killed"])


@pytest.mark.usefixtures("journals")
def test_a_new_run_takes_todays_graph():
    with agent_of(REFLEX) as agent:
        agent.resume("waiting")
        old, new = agent.get("waiting"), agent.run(valve("new"))
    assert new.usage.visits < old.usage.visits


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize(
    ("name", "reply", "words"),
    [
        ("react", "Open.", "Say in a sentence what you need"),
        ("llm_compiler", '{"ok": true, "feedback": "", "answer": "Open."}', "for this task:"),
    ],
)
def test_a_model_is_sent_the_prompts_that_the_run_began_with(name, reply, words):
    model = ScriptedModel([reply])
    with agent_of(f"rolegraph:graphs/{name}.yaml", model=model) as agent:
        run = agent.resume(name, approval(agent, name))
        assert agent.replay(name).difference is None
    assert (run.output["answer"], called()) == ("Open.", [f"act:{name}"])
    assert words in str(model.prompts)


@pytest.mark.usefixtures("journals")
def test_ledgerlys_refund_that_waited_is_paid(folder, monkeypatch):
    monkeypatch.setenv("LEDGERLY_DB", str(folder / "ledger.db"))
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")
    graph, model = "rolegraph:case_studies/ledgerly/react.yaml", ScriptedModel(["Refunded."])
    with load(graph, model=model, journal="ledgerly.db") as agent:
        assert agent.resume("large", approval(agent, "large")).reason == "refunded"


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("journal", ["local.db", None], ids=["its journal", "a journal in memory"])
@pytest.mark.filterwarnings("ignore:.*journal is in memory")
@pytest.mark.parametrize(
    ("who", "reply"),
    [("embedded", Command(resume={"decisions": [{"type": "approve"}]})), ("killed", None)],
    ids=["paused", "killed at a node that has gone"],
)
def test_an_app_goes_on(journal, who, reply):
    with agent_of(REFLEX, journal=journal) as agent, open_valve_app(agent, "app.db") as app:
        state = app.invoke(reply, thread(who), durability="sync")
    assert (state["receipt"], called()) == (OPENED["waiting"], [f"act:{who}"])


@pytest.mark.usefixtures("journals")
@pytest.mark.parametrize("run", GRAPHS)
async def test_a_worker_goes_on(run, temporal):
    with agent_of(GRAPHS[run], journal="temporal.db", temporal=temporal) as agent:
        worker = asyncio.create_task(agent.aserve())
        try:
            async with asyncio.timeout(60):
                [request] = (await agent.aget(run)).pending
                ended = await agent.aresume(run, {request.id: "approve"})
        finally:
            worker.cancel()
            await asyncio.wait([worker])
        assert (await agent.areplay(run)).difference is None
    assert (ended.output, len(called())) == (OPENED[run], 1)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Today's library, with the release's copies laid over it."""
    folder = tmp_path_factory.mktemp("library")
    for name in ("case_studies", "graphs", "nodes", "plans"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(COPIES, folder, dirs_exist_ok=True)
    race = folder / "case_studies/gridworld/race.yaml"
    shutil.copy(race.with_suffix(".test.yaml"), race.with_name("old_race.test.yaml"))
    race.with_name("old_race.yaml").write_text(race.read_text().replace("rolegraph:", "../../"))
    return folder


def test_the_releases_text_is_kept_of_each_file_that_has_changed_and_of_no_other(library):
    def differing(folder):
        files = FILES["sha256"].items()
        return {
            n for n, sha in files if hashlib.sha256((folder / n).read_bytes()).hexdigest() != sha
        }

    assert differing(library) == set(), f"Put the text that release 0.1 had in {COPIES}."
    copies = {path.relative_to(COPIES).as_posix() for path in COPIES.rglob("*") if path.is_file()}
    assert copies == differing(ROOT)


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES["warnings"])
def test_the_releases_graph_has_no_new_warning_and_passes_its_scenarios(library, name, folder):
    graph = library / name.replace("race.yaml", "old_race.yaml")  # It calls the release's agents.
    assert [it.code for it in load(graph).check().problems] == FILES["warnings"][name]
    if name.replace(".yaml", ".test.yaml") in FILES["sha256"]:
        tested = rolegraph("test", graph.with_suffix(".test.yaml"))
        assert tested.code == 0, tested.out
