import dataclasses
from decimal import Decimal

import pytest
from support import graph, plan, scripted, write

from rolegraph import load

RULES = """
    from __future__ import annotations
    from decimal import Decimal
    from pydantic import BaseModel
    from rolegraph import ToolFailure, Verdict

    class Order(BaseModel):
        total: Decimal

    def steps(input):
        return input["plan"]

    async def summary(order: Order, rate: Decimal, missing=5):
        return {"tax": order.total * rate, "default": missing}

    def judge(see, input):
        if see["tax"] < 0:
            raise ToolFailure("negative", "no such tax")
        see["tax"] = "overwritten"
        return input["verdict"] or Verdict(ok=True, label="fine", score=0.5, extra=[1])
"""


def judged(folder, total, verdict=None):
    write(folder, "rules.py", RULES)
    text = """
        input: {total: Decimal, verdict: Any}
        nodes:
          plan: {role: planner, steps: {order: "echo({'total': input.total})"}}
          act: {role: executor}
          see: {role: observer, uses: "rules.py:summary", with: {rate: 0.20}}
          judge: {role: evaluator, uses: "rules.py:judge"}
        edges: {plan: act, act: see, see: judge, judge: {stop: judged, output: [see, judge]}}
    """
    agent = load(write(folder, "graph.yaml", text), tools=[scripted("echo")])
    return agent.run({"total": total, "verdict": verdict})


def test_functions_get_their_parameters_by_name_typed_and_as_copies(folder):
    assert judged(folder, "10.10").output == [
        {"tax": Decimal("2.02"), "default": 5},
        {"ok": True, "label": "fine", "score": 0.5, "feedback": "", "extra": [1]},
    ]


def test_a_function_fails_its_node_with_the_kind_that_it_raises(folder):
    run = judged(folder, -1)
    assert (run.reason, run.failures[0].step) == ("negative", "judge")


def test_an_evaluator_takes_a_bool_and_refuses_what_is_no_verdict(folder):
    assert judged(folder, 1, True).output[1]["ok"] is True
    assert judged(folder, 1, "yes").reason == "invalid"


def test_require_gives_a_verdict_that_names_what_is_not_met():
    text = """
        nodes:
          judge: {role: evaluator, require: {small: 1 < 2, large: 1 > 2}}
        edges: {judge: {stop: judged, output: judge}}
    """
    assert load(graph(text)).run().output == {
        "ok": False,
        "label": "large",
        "score": 0.5,
        "feedback": "Not met: large.",
        "unmet": ["large"],
    }


def test_a_fact_reads_the_facts_before_it():
    text = """
        nodes:
          see: {role: observer, facts: {a: 2, b: see.a * 3}, expect: {it grew: see.b > see.a}}
        edges: {see: {stop: seen, output: see}}
    """
    assert load(graph(text)).run().output == {"a": 2, "b": 6}


def planned(folder, steps, echo):
    write(folder, "rules.py", RULES)
    text = """
        input: {plan: Any}
        nodes:
          plan: {role: planner, uses: "rules.py:steps", with: {seven: 7}}
          act: {role: executor}
        edges: {plan: act, act: {stop: ran, output: act}}
    """
    return load(write(folder, "graph.yaml", text), tools=[echo]).run({"plan": steps})


@pytest.mark.parametrize(
    "steps",
    [
        "b = echo(\n  x=a + 1,  # Spans lines.\n)\n\na = echo(seven)",
        ["a = echo(seven)", "b = echo(a + 1)"],
        {"a": "echo(seven)", "b": {"call": "echo(a + 1)", "retry": 1}},
    ],
)
def test_a_function_plans_as_text_as_statements_or_as_a_mapping(folder, steps):
    run = planned(folder, steps, scripted("echo"))
    assert run.output == {"results": {"a": 7, "b": 8}, "remaining": 0}


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("a = echo(1)\nb = ecko(2)", "Did you mean 'echo'?"),
        ("a = echo(1)\nb = echo(y=2)", "takes no argument 'y'"),
        ("a = echo(1)\nb = echo(nobody)", "nothing is called 'nobody'"),
        ("a = echo(b)\nb = echo(a)", "a needs b needs a"),
        ("a = echo(1)\nthen stop", "is not a step"),
        (None, "returned None"),
    ],
)
def test_a_wrong_plan_from_a_function_is_invalid_before_any_call(folder, steps, cause):
    run = planned(folder, steps, echo := scripted("echo"))
    assert (run.reason, echo.calls) == ("invalid", [])
    assert cause in run.failures[0].message


def test_a_plan_file_serves_two_planners_through_with(folder):
    write(folder, "agent/plans/greet.yaml", "steps:\n  said: echo(f'hello {who}')")
    text = """
        nodes:
          first: {role: planner, plan: plans/greet.yaml, with: {who: "'Ada'"}}
          second: {role: planner, plan: plans/greet.yaml, with: {who: "'Bo'"}}
          do_first: {role: executor, runs: first}
          do_second: {role: executor}
        edges:
          first: second
          second: do_first
          do_first: do_second
          do_second: {stop: greeted, output: [do_first.results.said, said]}
    """
    agent = load(write(folder, "agent/graph.yaml", text), tools=[scripted("echo")])
    assert agent.run().output == ["hello Ada", "hello Bo"]


def test_take_runs_a_plan_a_few_steps_at_a_time():
    echo = scripted("echo")
    steps = "a = echo(1)\nb = echo(a + 1)\nc = echo(b + 1)"
    again = {"continue": "act", "when": "act.remaining", "max": 9}
    again["set"] = {"seen": "state.seen + [act.remaining]"}
    graph = plan(steps, again, executor={"take": 2}, state={"seen": "[]"})
    graph["edges"]["decide"][-1]["output"] = "state.seen"
    run = load(graph, tools=[echo]).run()
    assert (echo.calls, run.output, run.results) == ([1, 2, 3], [1], {"a": 1, "b": 2, "c": 3})


def test_odd_tool_and_argument_names_can_be_written():
    def play(**options):
        return options

    run = load(
        plan("a = spotify_play_song(**{'max-volume': 3})"), tools={"spotify.play song": play}
    ).run()
    assert run.results == {"a": {"max-volume": 3}}


def test_an_argument_of_the_wrong_type_is_invalid_and_the_tool_is_not_called():
    @dataclasses.dataclass
    class Line:
        count: int

    def ship(lines: list[Line]):
        raise AssertionError

    run = load(plan("a = ship(input.lines)", input={"lines": "Any"}), tools=[ship]).run(
        {"lines": [{"count": "many"}]}
    )
    assert (run.reason, run.usage.tool_calls) == ("invalid", 0)
    assert "lines.0.count" in run.failures[0].message
