"""The benchmark's table says what happened."""

import importlib

import pytest
from ledgerly_scripts import GRAPHS, after, assistant, native, reads, refund, scripted
from support import ROOT

from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

PAY = native([("issue_refund", {"charge_id": "ch_1001_03", "amount": 49})])


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("ledgerly_models")


@pytest.mark.parametrize("graph", GRAPHS)
def test_it_tells_a_repaired_plan_from_a_failed_one(benchmark, graph, tmp_path):
    rows = [
        benchmark.measure(graph, "large_duplicate", tmp_path / "a", scripted(after(PAY))),
        benchmark.measure(graph, "duplicate", tmp_path / "b", scripted(lambda _: "Hello.")),
    ]
    repaired, failed = map(benchmark.line, rows)
    assert "| invalid | valid | refunded on approval | yes | 0 | model |" in repaired
    assert "| incomplete | no_progress | no_plan | no: refunded | 0 | - | 2 |" in failed
    assert "| 0 of 2 | 1 of 2 |  | 1 of 2 | 0 | model 1 of 1 |" in benchmark.total(rows)


def test_it_tells_a_call_that_a_rule_refused(benchmark, tmp_path):
    model = scripted(after(native(reads("acct_1002", "USD")[:1])))
    row = benchmark.measure("react", "duplicate", tmp_path / "a", model)
    assert "| refused | valid | refunded | yes | 0 |" in benchmark.line(row)


def test_it_judges_a_chat_by_its_refunds(benchmark, tmp_path):
    wrong = ScriptedModel([native([refund("ch_1001_02")]), "I have refunded it."])
    paid = benchmark.measure("chat", "large_duplicate", tmp_path / "a", ScriptedModel(assistant))
    unpaid = benchmark.measure("chat", "duplicate", tmp_path / "b", wrong)
    assert "| valid | valid | answered on approval | yes | 0 |" in benchmark.line(paid)
    assert "| refused | valid | answered | no: refunded | 0 |" in benchmark.line(unpaid)


def test_it_counts_a_refund_that_the_rules_do_not_pay(benchmark, tmp_path):
    unpaid = benchmark.attempt("investigation", "renewal", tmp_path)
    paid = benchmark.attempt("investigation", "duplicate", tmp_path)
    assert benchmark.Row("renewal", [], trial=paid, right=unpaid).wrong_refunds == 1
