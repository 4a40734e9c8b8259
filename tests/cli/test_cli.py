import json
import subprocess
import sys

import pytest
from support import LEDGERLY, cli, plan, write

TOOLS = """
    import threading
    from rolegraph import ToolFailure, tool

    together = threading.Barrier(2)

    @tool(effect="read")
    def look(what):
        together.wait(10)
        print("a tool's own noise")
        if what == "":
            raise ToolFailure("blank")
        return what

    @tool(effect="write")
    def pay(amount: int):
        return amount

    @tool(effect="read", timeout=0.05)
    def hang():
        threading.Event().wait()
"""
GRAPH = """
    input: {name: str, amount: {type: int, default: 5}, tags: "list[int] | None"}
    nodes:
      plan:
        role: planner
        steps:
          who: look(input.name)
          tags: look([input.tags])
          paid: {call: pay(input.amount), approve: input.amount > 100}
      act: {role: executor}
      decide: {role: controller}
    edges:
      plan: act
      act: decide
      decide:
        - {ask: plan, catch: blank, for: name, say: "Who?", max: 1}
        - {escalate: too_little, when: paid < 1}
        - {stop: paid, when: paid > 1, output: {reply: "f'Paid {who}'", amount: paid}}
        - {stop: nothing}
    tools: tools.py
"""


@pytest.fixture(autouse=True)
def project(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "graph.yaml", GRAPH)


def test_run_prints_what_ran_together_each_decision_and_why_and_the_reply():
    result = cli("run", "graph.yaml", "--set", "name=[red]Ada\x1b[2J")
    assert result.returncode == 0
    assert result.stdout.count("together") == result.stdout.count("alone") == 1
    assert "-> stop paid, because paid > 1 (paid = 5)" in result.stdout
    assert result.stdout.endswith("\nPaid [red]Ada\\x1b[2J\n")


def test_json_holds_the_fields_of_the_run_and_set_follows_the_declared_type():
    sets = ["--set", "name=007", "--set", "tags=[1, 2]"]
    result = cli("run", "graph.yaml", "--input", '{"amount": 0, "name": "x"}', *sets, "--json")
    assert (result.returncode, result.data["status"]) == (3, "escalated")
    assert result.data["results"] == {"who": "007", "tags": [[1, 2]], "paid": 0}
    assert list(result.data) == [
        "id",
        "status",
        "reason",
        "output",
        "results",
        "failures",
        "pending",
        "usage",
        "waits",
        "tenant",
        "labels",
    ]


@pytest.mark.slow
def test_a_run_waits_and_goes_on_in_other_processes_and_folders_and_show_tells_it_all(folder):
    write(folder, "input.json", {"name": "", "amount": 900})
    asked = cli("run", "graph.yaml", "--input", "@input.json", "--run-id", "r", "--json")
    assert (asked.returncode, asked.data["pending"][0]["question"]) == (4, "Who?")
    run = cli("resume", "r", "--answer", f"{asked.data['pending'][0]['id']}=42", "--json").data
    id = run["pending"][0]["id"]
    assert f"{id}: pay(amount=900)" in cli("runs", "--status", "waiting").stdout
    assert cli("runs", "--status", "done", "--json").data == []

    elsewhere = ("--journal", folder / ".rolegraph" / "journal.db", "--by", "Bo", "--json")
    done = cli("resume", "r", "--edit", f'{id}={{"amount": 200}}', *elsewhere, cwd=folder.parent)
    assert (done.returncode, done.data["output"]) == (0, {"reply": "Paid 42", "amount": 200})

    trail = cli("show", "r").stdout
    for line in ("failed, blank", f"{id} answered by Bo at", "false: paid < 1 (paid = 200)"):
        assert line in trail
    records = cli("show", "r", "--json").data["records"]
    assert [r["record"] for r in records if r.get("tool") == "pay"] == ["intent", "call"]
    assert cli("replay", "r").returncode == 0


@pytest.mark.slow
def test_a_tool_that_hangs_in_its_thread_does_not_hold_up_the_exit(folder):
    write(
        folder,
        "graph.yaml",
        GRAPH.replace("look(input.name)", "hang()").replace("look([input.tags])", "hang()"),
    )
    result = cli("run", "graph.yaml", "--set", "name=x", fresh=True)
    assert (result.returncode, "timed out after 0.05 s" in result.stdout) == (3, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "grpah.yaml"], "Did you mean 'graph.yaml'?"),
        (["run", "graph.yaml"], "the input 'name' is missing"),
        (["run", "graph.yaml", "--input", "@bad.json"], "bad.json:3:12: error[wrong-type]"),
        (["run", "graph.yaml", "--input", "bad.json"], "--input @bad.json"),
        (["run", "graph.yaml", "--input", "{'name': 1}"], "straight double quotes"),
        (["run", "graph.yaml", "--set", "name"], "NAME=VALUE"),
        (["run", "graph.yaml", "--tools", "tool.py"], "Did you mean 'tools.py'?"),
        (["run", "graph.yaml", "--set", "name=x", "--journal", "tools.py"], "is no journal"),
        (["run", "graph.yaml", "--set", "name=x", "--journal", "."], "a file that you may write"),
        (["run", "graph.yaml", "--set", "name=x", "--journal", "mysql://x"], "postgresql:// URL"),
        (["resume", "r"], "There is no journal"),
    ],
)
def test_bad_input_gives_a_message_and_exit_2_and_calls_no_tool(args, message, folder):
    (folder / "bad.json").write_text(json.dumps({"name": "x", "amount": "lots"}, indent=1))
    result = cli(*args)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_check_passes_a_good_graph_and_lists_the_problems_of_a_bad_one(folder):
    write(folder, "bad.yaml", GRAPH.replace("plan: act", "plan: atc"))
    assert cli("check", "graph.yaml").stdout.startswith("graph.yaml: ok\n")
    result = cli("check", "graph.yaml", "bad.yaml", "--json")
    [problem] = result.data["problems"]
    assert (result.returncode, problem["file"], problem["line"]) == (1, "bad.yaml", 12)


def test_plan_prints_dependencies_what_runs_together_and_the_longest_chain():
    printed = cli("plan", "graph.yaml").stdout
    assert "who (effect), tags (effect)" in printed
    assert "1. together: who, tags" in printed
    assert "longest chain, 2 of 3 steps: who -> paid" in printed
    assert "decide: otherwise stop as nothing" in printed


@pytest.mark.slow
@pytest.mark.parametrize("args", [["--help"], ["check", LEDGERLY / "investigation.yaml"]])
def test_help_and_check_load_no_langgraph(args):
    timed = [sys.executable, "-X", "importtime", "-m", "rolegraph", *args]
    imported = subprocess.run(timed, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"langgraph", "langchain_core"}


@pytest.mark.slow
def test_the_environment_names_the_journal_unless_a_flag_does(folder, monkeypatch):
    monkeypatch.setenv("ROLEGRAPH_JOURNAL", "named.db")
    graph = write(folder, "empty.json", plan({}))
    cli("run", graph, "--run-id", "first")
    cli("run", graph, "--run-id", "second", "--journal", "flagged.db")
    for journal, run in [("named.db", "first"), ("flagged.db", "second")]:
        assert [row["id"] for row in cli("runs", "--journal", journal, "--json").data] == [run]


@pytest.mark.slow
def test_reading_the_journal_loads_no_graph_library(folder):
    cli("run", write(folder, "empty.json", plan({})), "--run-id", "r")
    for args in (["runs"], ["show", "r"]):
        command = [sys.executable, "-X", "importtime", "-m", "rolegraph", *args]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert ("rolegraph._journal" in imported, "networkx" in imported) == (True, False)


def test_a_settlement_can_give_the_writes_result(folder):
    write(folder, "t.py", "from rolegraph import tool\n@tool\ndef pay(): raise TimeoutError")
    write(folder, "g.json", plan("paid = pay()", tools=["t.py"]))
    [doubt] = cli("run", "g.json", "--run-id", "r", "--json").data["pending"]
    run = cli("resume", "r", "--settle", f'{doubt["id"]}=happened={{"id": "a=b"}}', "--json").data
    assert run["results"] == {"paid": {"id": "a=b"}}
