import subprocess
import sys

import pytest
from support import LEDGERLY, cli, write

GRAPH = """
    tools: tools.py
    needs: [judge]
    input: {order: str}
    budget: {seconds: 5000}
    nodes:
      plan:
        role: planner
        steps:
          bill: look(input.order)
          paid: {call: pay(bill.due + 0.10), approve: bill.due > 100}
      act: {role: executor}
      decide: {role: controller}
      say: {role: observer, prompt: "Say {paid}"}
    edges:
      plan: act
      act: decide
      decide:
        - {retry: act, catch: transient, max: 2, backoff: 600}
        - {escalate: refused, catch: rejected}
        - say
      say: {stop: paid, output: {words: say, due: bill.due}}
"""
TOOLS = """
    from decimal import Decimal
    from pydantic import BaseModel
    from rolegraph import tool

    class Bill(BaseModel):
        due: Decimal

    @tool(effect="read")
    def look(order: str) -> Bill:
        return Bill(due="900.20")

    @tool(effect="write")
    def pay(amount: Decimal):
        return amount
"""
SCENARIO = {
    "input": {"order": "a"},
    "tools": {
        "look": [{"args": {"order": "b"}, "fails": "missing"}, {"returns": {"due": "200.20"}}],
        "pay": {"returns": "ok"},
    },
    "faults": [{"tool": "look", "call": [1, 2], "kind": "timeout"}],
    "answers": ["approve"],
    "replies": ["Paid."],
    "expect": {
        "status": "done",
        "path": ["plan", *["act", "decide"] * 3, "say"],
        "calls": {"look": 3, "pay": [{"amount": 200.30}]},
        "not_called": "judge",
        "output": {"words": "Paid."},
    },
}


@pytest.fixture(autouse=True)
def project(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "graph.yaml", GRAPH)


def test_scenarios_run_in_virtual_time_and_each_expectation_can_fail(folder):
    wrong = {
        "status is 'done', not 'waiting'": {"expect": {"status": "waiting"}},
        "path is": {"expect": {"path": ["plan"]}},
        "pay was called with": {"expect": {"calls": {"pay": [{"amount": 1}]}}},
        "pay was called 1 times, not 0": {"expect": {"not_called": "pay"}},
        "output is": {"expect": {"output": {"words": "No."}}},
        "has no stub": {"tools": {}},
        "`replies` had no more": {"replies": []},
        "never asked for": {"answers": ["approve", "approve"]},
        "never struck": {"faults": [{"tool": "look", "call": 9}]},
        "`replies` were never asked for": {"replies": ["Paid.", "Again."]},
        "look was called with": {
            "expect": {"calls": {"look": [{"order": "a"}, {"order": "a"}, {"order": "z"}]}}
        },
        "fault of look never": {"faults": [{"tool": "look", "call": 1}] * 2},
        "stub of look is wrong": {"tools": {"look": {"returns": "banana"}}},
        "'order' is missing": {"input": {}},
    }
    scenarios = {"right": SCENARIO} | {cause: SCENARIO | change for cause, change in wrong.items()}
    write(folder, "graph.test.json", {"scenarios": scenarios})
    result = cli("test", "graph.yaml", "--json")
    [report] = result.data["files"]
    right, *rest = report["scenarios"]
    assert (result.returncode, right["mistakes"]) == (1, [])
    assert [row["name"] for row in rest if row["name"] not in " ".join(row["mistakes"])] == []
    assert report["untaken"] == ["graph.yaml:19: decide -> escalate refused"]


@pytest.mark.slow
def test_faults_fail_each_call_by_each_kind(folder):
    write(
        folder,
        "graph.test.json",
        {"scenarios": {"right": SCENARIO | {"faults": [], "expect": {"reason": "paid"}}}},
    )
    rows = {
        row["tool"]: row["endings"]
        for row in cli("test", "--faults", "--json").data["files"][0]["faults"]
    }
    assert list(rows) == ["look", "pay", "say"]
    assert (rows["look"]["lost"], rows["look"]["error"]) == ("done: paid", "escalated: error")
    assert (rows["pay"]["transient"], rows["pay"]["lost"]) == (
        "done: paid",
        "escalated: unknown_outcome",
    )


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"expect": {"not_called": "pya"}}, "Did you mean 'pay'"),
        ({"expect": {"calls": {}}}, "expects nothing"),
        ({"expect": {"not_called": "paid"}}, "not among"),
        ({"tools": {"pay": {"args": {"m": 1}, "returns": 1}}}, "no argument 'm'"),
        ({"faults": [{"tool": "pay", "kind": "timout"}]}, "mean 'timeout'"),
        ({"input": {"$decimal": "1,50"}}, "tagged value"),
        ({"fault": []}, "Did you mean 'faults'"),
    ],
)
def test_a_scenario_that_could_not_fail_is_refused(folder, change, advice):
    write(folder, "graph.test.json", {"scenarios": {"wrong": SCENARIO | change}})
    result = cli("test")
    assert (result.returncode, advice in result.stderr) == (2, True)


@pytest.mark.slow
def test_a_recorded_run_becomes_a_scenario_that_pytest_runs_too(folder):
    case = LEDGERLY / "cases" / "large_duplicate.json"
    run = cli("run", LEDGERLY / "investigation.yaml", "--input", f"@{case}", "--json").data
    cli("resume", run["id"], "--approve", run["pending"][0]["id"])
    text = (
        f"graph: {LEDGERLY / 'investigation.yaml'}\n" + cli("show", run["id"], "--scenario").stdout
    )
    write(folder, "same.test.yaml", text)
    write(folder, "other.test.yaml", text.replace("reason: refunded", "reason: explained"))
    printed = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True
    ).stdout
    assert (
        "1 failed, 1 passed" in printed,
        "reason is 'refunded', not 'explained'" in printed,
    ) == (True, True)


@pytest.mark.slow
def test_ledgerlys_scenarios_take_every_edge_and_it_passes_a_strict_check():
    assert cli("test", LEDGERLY / "investigation.yaml", "--json").data["files"][0]["untaken"] == []
    graphs = [LEDGERLY / f"{name}.yaml" for name in ("investigation", "autonomous", "react")]
    assert cli("check", "--strict", *graphs).returncode == 0
