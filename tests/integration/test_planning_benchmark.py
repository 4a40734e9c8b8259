"""The planning benchmark runs, and its clock gives the times that its settings imply."""

import json
import os
import subprocess

import pytest
from support import ROOT, warm

pytestmark = pytest.mark.slow

TEXT = {"type": "object", "properties": {"of": {"type": "string"}}}
PLAN = {  # a --> b, and c beside them.
    "id": "tiny",
    "question": "What is it?",
    "tools": [{"name": "look.up", "description": "Look it up.", "parameters": TEXT}],
    "calls": [
        {"id": "a", "tool": "look.up", "args": {"of": "x"}},
        {"id": "b", "tool": "look.up", "args": {"of": "near ${a.places[1]}"}},
        {"id": "c", "tool": "look.up", "args": {"of": "y"}},
    ],
    "edges": [["a", "b"]],
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (data / "plans_nestful.jsonl").write_text(json.dumps(PLAN))
    steady = ["--spread=0", "--first-token=2", "--tool=10", "--reading=1000", "--writing=50"]
    result = subprocess.run(
        warm.python("-m", "benchmarks.planning", "--json", "--limit=1", *steady),
        env=os.environ | {"ROLEGRAPH_DATA": str(data)},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert "Skipping bfcl, taskbench_llm" in result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    return {row["set"]: [same for same in rows if same["set"] == row["set"]] for row in rows}


def waited_for_tools(row):
    in_the_model = 2 * row["model_calls"] + row["tokens_in"] / 1000 + row["tokens_out"] / 50
    return row["seconds"] - in_the_model


def test_each_way_takes_the_model_calls_that_the_dependencies_demand(table):
    calls = {name: [row["model_calls"] for row in rows] for name, rows in table.items()}
    assert calls == {
        "nestful": [4, 3, 2, 2],
        "ledgerly_reads": [7, 3, 2, 2],
        "ledgerly_cases": [6, 2, 2],
    }


def test_latency_is_the_models_time_and_the_longest_chain_of_tools(table):
    one_at_a_time, parallel, late, early = map(waited_for_tools, table["nestful"])
    assert [one_at_a_time, parallel, late] == pytest.approx([30, 20, 20])
    assert 19 < early < 19.9  # The first read runs while the other two lines are written.
    assert list(map(waited_for_tools, table["ledgerly_reads"][:3])) == pytest.approx(
        [1.8, 0.6, 0.6]
    )
