"""Mistakes that would load and run."""

import pytest
from pydantic import SecretStr
from support import Bank, plan

from rolegraph import GraphError, load


def log_in(password: SecretStr): ...


def warnings(steps, *edges, **top):
    graph = plan(steps, *edges, input={"name": "str"}, **top)
    return [
        problem.code
        for problem in load(graph, tools=[Bank().keyless(), log_in]).check().problems
        if problem.code not in ("unchecked-write", "undeclared-effect")
    ]


@pytest.mark.parametrize(
    ("found", "code"),
    [
        (lambda: warnings({}, {"stop": "x", "catch": "transiant"}), "unknown-kind"),
        (lambda: warnings({}, {"stop": "x", "catch": "TimeoutError"}), "unknown-kind"),
        (lambda: warnings("a = pay(1)", {"stop": "x", "catch": "any", "undo": True}), "no-effect"),
        (lambda: warnings({"a": {"call": "pay(1)", "recheck": "input.name"}}), "no-effect"),
        (
            lambda: warnings("a = pay(1)", {"continue": "act", "catch": "any", "max": 1}),
            "repeats-write",
        ),
        (lambda: warnings("a = pay(1, to='{input.name}')"), "plain-braces"),
        (lambda: warnings("a = log_in(password=input.name)"), "plain-secret"),
        (lambda: warnings({}, policies={"pay": {"effect": "read"}}), "write-as-read"),
        (lambda: warnings({}, policies={"pay": {"key": "pay:to"}}), "constant-key"),
        (lambda: warnings("a = pay(1)", {"retry": "act", "catch": "no_account", "max": 1}), None),
    ],
)
def test_a_likely_slip_is_a_warning(found, code):
    assert found() == ([code] if code else [])


@pytest.mark.parametrize("when", ["judge", "true and not judge"])
def test_a_whole_verdict_is_no_condition(when):
    nodes = {"judge": {"role": "evaluator", "require": {}}, "decide": {"role": "controller"}}
    edges = {"judge": "decide", "decide": [{"stop": "good", "when": when}, {"stop": "bad"}]}
    with pytest.raises(GraphError, match=r"Write judge\.ok"):
        load({"nodes": nodes, "edges": edges})


def test_a_blank_approve_is_an_error_not_a_no():
    with pytest.raises(GraphError, match="`approve` is empty"):
        warnings({"a": {"call": "pay(1)", "approve": None}})
