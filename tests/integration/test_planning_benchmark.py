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
def tables(tmp_path_factory):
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
    tables = {"first": {}, "later": {}}
    for row in rows:
        tables[row["run"]].setdefault(row["set"], []).append(row)
    return tables


def waited_for_tools(row):
    read = row["tokens_in"] - row["tokens_cached"]
    return row["seconds"] - (2 * row["model_calls"] + read / 1000 + row["tokens_out"] / 50)


def model_calls(table):
    return {name: [row["model_calls"] for row in rows] for name, rows in table.items()}


def test_each_way_takes_the_model_calls_that_the_dependencies_demand(tables):
    assert model_calls(tables["first"]) == {
        "nestful": [4, 3, 2, 2, 2],
        "ledgerly_reads": [7, 3, 2, 2, 2],
        "ledgerly_cases": [6, 2, 2, 2],
    }


def test_a_later_run_saves_a_call_only_where_it_has_a_kind_whose_plan_can_be_kept(tables):
    assert model_calls(tables["later"]) == {
        "nestful": [4, 3, 2, 2, 2],  # Its plan reads the second of some places, and joins text.
        "ledgerly_reads": [7, 3, 2, 2, 1],
        "ledgerly_cases": [6, 2, 2, 1],
    }


def test_react_has_a_cache_within_a_run_and_from_one_run_to_the_next(tables):
    first, later = (tables[run]["ledgerly_reads"][0] for run in ("first", "later"))
    assert first["tokens_in"] / 2 < first["tokens_cached"] < later["tokens_cached"]
    assert later["tokens_cached"] < later["tokens_in"] - 300  # The results are new each time.
    assert later["cost"] < first["cost"]


def test_latency_is_the_models_time_and_the_longest_chain_of_tools(tables):
    one_at_a_time, parallel, late, early, _ = map(waited_for_tools, tables["first"]["nestful"])
    assert [one_at_a_time, parallel, late] == pytest.approx([30, 20, 20])
    assert 19 < early < 19.9  # The first read runs while the other two lines are written.
    waits = list(map(waited_for_tools, tables["later"]["ledgerly_reads"]))
    assert [*waits[:3], waits[-1]] == pytest.approx([1.8, 0.6, 0.6, 0.6])
