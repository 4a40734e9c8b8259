"""The speed benchmarks do the work that they time, and say what they found. No time is asserted."""

import importlib
import json
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.slow

pytest.importorskip("pydantic_graph")

# first --> slow, fast --> last
WORKFLOW = [
    {"id": "last_4", "runtime_s": 1, "parents": ["middle_2", "middle_3"]},
    {"id": "first_1", "runtime_s": 1, "parents": []},
    {"id": "middle_2", "runtime_s": 5, "parents": ["first_1"]},
    {"id": "middle_3", "runtime_s": 2, "parents": ["first_1"]},
]
TINY = """
import sys
from benchmarks.speed import __main__ as speed, harness
speed.QUICK = harness.Sizes(
    repeats=1, limit=100, calls=2, laps=2, runs=3, tasks=18, critical_path=0.02, hedged_calls=200
)
sys.exit(speed.main())
"""


def python(*args):
    return subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.speed.{name}")


def test_every_side_of_every_measure_gives_the_right_result(tmp_path, monkeypatch, postgres):
    (tmp_path / "workflows.jsonl").write_text(json.dumps({"tasks": WORKFLOW}))
    monkeypatch.setenv("ROLEGRAPH_DATA", str(tmp_path))
    done = python("-c", TINY, "--quick", "--json", "--postgres", postgres.url())
    assert done.returncode == 0, done.stderr
    measures = json.loads(done.stdout)["measures"]

    assert " ".join(measures) == (
        "makespan cpu scale growth durable laps crowd postgres startup order hedge"
    )
    assert "fails" not in done.stdout
    for table in measures.values():
        assert {len(row) for row in table["rows"]} == {len(table["columns"])}
        assert table["notes"] == []
    assert None not in [target["met"] for target in measures["cpu"]["targets"]]
    assert all(row[-1] >= 1 for row in measures["durable"]["rows"])  # The results were stored.

    # On the virtual clock the figures are exact.
    assert [row[2]["median"] for row in measures["order"]["rows"][3:]] == [pytest.approx(1)] * 3
    plain, hedged, _, sticky = (row[2:] for row in measures["hedge"]["rows"][3:])
    assert hedged[2] < plain[2] == pytest.approx(sticky[2])
    assert plain[3] == 0 < hedged[3] == sticky[3]


def test_an_unknown_measure_is_refused():
    done = python("-m", "benchmarks.speed", "cpus")
    assert done.returncode == 2
    assert "no measure is called 'cpus'" in done.stderr


@pytest.mark.parametrize("order", [[1, 0], [0], [0, 1, 1]], ids=["early", "left out", "twice"])
async def test_a_graph_that_was_run_wrongly_is_noticed(speed, order):
    workloads = speed("workloads")
    job = workloads.Job([workloads.Task("a", 0, ()), workloads.Task("b", 0, (0,))])
    for x in order:
        await job.work(x)
    with pytest.raises(workloads.WrongResult):
        job.check_and_reset()


def test_a_trial_that_is_too_slow_is_stopped_and_shown_as_such():
    script = """
from benchmarks.speed import harness, probes, report, workloads
bench = harness.Bench(harness.Sizes(limit=0.1))
job = workloads.Job([workloads.Task("endless", 1e6, ())])
[got] = bench.collect({0: harness.Trial(probes.makespan, "on_asyncio.graph", (job,))}).values()
print(report.spread(got, "ratio"), bench.faults)
"""
    assert python("-c", script).stdout == "over 0.1 s []\n"


def test_a_table_says_which_targets_were_met(speed):
    report = speed("report")
    targets = [
        report.Target("a", report.ratio(1, 8, None, 2), 0.5),
        report.Target("b", report.ratio(3, 2), 0.5),
        report.Target("c", report.ratio(3, None), 0.5),
    ]
    table = report.Table("T", ["x", "y"], [["a|b", report.Spread(1234.5, 20, 2000, 3)]], targets)
    assert report.markdown(table).splitlines()[4:] == [
        "| a\\|b | 1,234 (20.0\N{EN DASH}2,000) |",
        "",
        "- Met: a is 0.500 (target: at most 0.5).",
        "- **Missed**: b is 1.50 (target: at most 0.5).",
        "- Not measured: c (target: at most 0.5).",
    ]
