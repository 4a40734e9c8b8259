"""What `check` knows of rules, and of what stands before each write."""

from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
import yaml
from pydantic import BaseModel

from rolegraph import GraphError, load, tool
from rolegraph.testing import ScriptedModel


class Card(BaseModel):
    kind: Literal["gift", "credit"]


class Order(BaseModel):
    cards: dict[str, Card] = {}
    tags: list[Literal["fraud"]] = []
    customer: str
    status: Literal["pending", "shipped"]
    count: int
    total: Decimal
    placed: date


@tool(effect="read")
def get_order(id: str) -> Order:
    return Order(customer="c", status="pending", count=1, total=5, placed=date(2030, 1, 1))


@tool(effect="read", approve="true")
def peek(id: str) -> str: ...


@tool(effect="write")
def cancel(order_id: str, amount: int = 1, customer: str = "") -> str:
    return "cancelled"


TOOLS = [get_order, peek, cancel]
PLAIN = """
input: {who: {type: str, default: c}}
nodes:
  plan: {role: planner, steps: {c: cancel('A1')}}
  act: {role: executor}
edges: {plan: act, act: {stop: done}}
"""
GIVEN = "given: {order: get_order(order_id)}"


def ruled(policy, more="{}"):
    data = yaml.safe_load(PLAIN) | {"policies": {"cancel": yaml.safe_load(f"{{{policy}}}")}}
    return load(data | yaml.safe_load(more), tools=TOOLS)


@pytest.mark.parametrize(
    ("policy", "code", "words"),
    [
        ("require: {a: order_idd}", "unknown-name", "Did you mean 'order_id'"),
        ("require: {a: who}", "unknown-name", "input.who"),
        ("require: {a: plan.steps}", "unknown-name", "Rules read arguments"),
        ("require: {a: not failures}", "unknown-name", "Rules read arguments"),
        ("require: {a: args.amont}", "unknown-field", "'amount'"),
        ("require: {a: input.whom}", "unknown-field", "'who'"),
        ("require: {a: meta.call}", "unknown-field", "'calls'"),
        ("require: {a: not meta.calls.cancle}", "unknown-tool", "'cancel'"),
        ("""require: {a: "not meta.calls['cancle']"}""", "unknown-tool", "'cancel'"),
        ("require: {a: 'meta.calls.get_order[0].result.owner'}", "unknown-field", "'owner'"),
        ("require: {a: '[c.args.idd for c in meta.calls.get_order]'}", "unknown-field", "'id'"),
        ("require: {a: meta.calls.get_order.result}", "unknown-field", "It is a list"),
        (f"{GIVEN}, require: {{a: order.state}}", "unknown-field", "'status'"),
        (f"{GIVEN}, require: {{a: order.status != 'shiped'}}", "wrong-type", "'shipped'"),
        (f"""{GIVEN}, require: {{a: "order.status not in ['x']"}}""", "wrong-type", "never 'x'"),
        (f"{GIVEN}, require: {{a: order.count != '1'}}", "wrong-type", "is a number"),
        (f"{GIVEN}, require: {{a: order.customer != amount}}", "wrong-type", "is text"),
        (f"{GIVEN}, confirm: 'Pay {{order.totl}}?'", "unknown-field", "'total'"),
        (f"{GIVEN}, require: {{a: order.total > '5'}}", "wrong-type", "is a number"),
        (f"{GIVEN}, require: {{a: order.status == 'pending' or 'x'}}", "wrong-type", "condition"),
        (f"""{GIVEN}, require: {{a: "order.cards[order_id].kind != 'x'"}}""", "wrong-type", "'x'"),
        (f"""{GIVEN}, require: {{a: "'fruad' not in order.tags"}}""", "wrong-type", "'fraud'"),
        ("require: {a: meta.now - meta.now > '2h'}", "wrong-type", "duration('2h')"),
        ("require: {a: (meta.now - meta.now).seconds > 9}", "wrong-type", "whole days"),
        ("require: {a: meta.now - meta.now > timedelta(2)}", "unknown-function", "duration('2h')"),
        ("confirm: {say: 'Pay?', when: totl > 0}", "unknown-name", "'totl'"),
        ("require: {a: order_id != -1}", "wrong-type", "is text"),
        ("require: {a: has(meta.calls.cancel)}", "wrong-type", "[] is false"),
        ("require: {a: meta.calls.cancel is not None}", "wrong-type", "[] is false"),
        ("""require: {a: "'cancel' in meta.calls"}""", "wrong-type", "[] is false"),
        ("require: {a: order_id not in meta.calls.cancel}", "wrong-type", "a mapping"),
        ("require: {a: '(meta.calls.peek + meta.calls.cancel)[0].args.x'}", "unknown-field", "'x'"),
        ("quota: {max: 5, per: day}", "unknown-name", "30d"),
        ("confirm: 'Pay {total}?'", "unknown-name", "'total'"),
        ("given: {o: get_ordr(order_id)}", "unknown-tool", "'get_order'"),
        ("given: {o: get_order(key=order_id)}", "unknown-argument", "'key'"),
        ("given: {o: get_order()}", "missing-argument", "'id'"),
        ("given: {o: 'get_order([order_id])'}", "wrong-type", "is a list"),
        ("given: {o: cancel(order_id)}", "conflicting-keys", "no function that reads"),
        ("given: {o: peek(order_id)}", "conflicting-keys", "`approve`"),
        ("given: {amount: get_order('A')}", "name-clash", "also an argument"),
        ("given: {o: get_order(o.customer)}", "dependency-cycle", "cannot be read"),
        ("bind: {custmer: input.who}", "unknown-argument", "'customer'"),
        ("bind: {amount: \"'many'\"}", "wrong-type", "amount"),
        ("bind: {customer: o.customer}, given: {o: get_order(customer)}", "dependency-cycle", ""),
        ("quota: {sum: order_id, max: 5, per: 1d}", "wrong-type", "needs a number"),
        ("quota: {sum: amont, max: 5, per: 1d}", "unknown-name", "'amount'"),
        ("quota: {max: 5, per: 1d, by: custmer}", "unknown-name", "'customer'"),
        ("effect: read, quota: {max: 5, per: 1d}", "conflicting-keys", "only reads"),
    ],
)
def test_a_rule_that_does_not_fit_is_an_error(policy, code, words):
    with pytest.raises(GraphError) as raised:
        ruled(policy)
    assert [p for p in raised.value.problems if p.code == code and words in str(p)], raised.value


def test_a_question_that_yaml_would_cut_short_is_an_error(tmp_path):
    path = tmp_path / "g.yaml"
    path.write_text(PLAIN + "policies:\n  cancel:\n    confirm: Cancel order #{order_id}?\n")
    with pytest.raises(GraphError, match="cut short"):
        load(path, tools=TOOLS)


def test_rules_under_two_spellings_of_a_tool_are_an_error():
    twice = {name: {"require": {"a": "amount < 5"}} for name in ("can-cel", "can_cel")}
    with pytest.raises(GraphError, match="another spelling"):
        load(
            yaml.safe_load(PLAIN) | {"policies": twice}, tools={"cancel": cancel, "can-cel": cancel}
        )


def test_only_state_can_be_kept():
    with pytest.raises(GraphError, match="no state variable 'histroy'"):
        ruled("retry: 1", "{state: {history: 1}, keep: [histroy]}")


def test_sound_rules_have_no_problem_and_their_reads_are_in_the_bounds():
    rules = "{a: order.total > 1, b: order.count == amount, c: order.status < 'q'}"
    agent = ruled(f"{GIVEN}, require: {rules}, confirm: 'Sure?'")
    report = agent.check()
    run = agent.run({})
    run = agent.resume(run.id, {run.pending[0].id: "approve"})
    assert (report.problems, run.status) == ([], "done")
    assert 1 < run.usage.tool_calls <= report.bounds.tool_calls
    assert report.bounds.writes == 1
    assert report.writes["cancel"].rules == ["a", "b", "c", "the user confirms: Sure?"]
    assert report.writes["cancel"].planners == {"plan": "file"}


def judged(edges, *, model=False, step="cancel('A1')"):
    planner = "prompt: Go, tools: [cancel]" if model else f"steps: {{c: {step}}}"
    data = yaml.safe_load(f"""
input: {{n: {{type: int, default: 0}}}}
state: {{good: false}}
nodes:
  plan: {{role: planner, {planner}}}
  judge: {{role: evaluator, require: {{small: input.n < 5}}}}
  gate: {{role: controller}}
  act: {{role: executor}}
edges: {{plan: judge, judge: gate, act: {{stop: done}}}}
""")
    data["edges"] |= yaml.safe_load(edges)
    data["nodes"] |= {"after": {"role": "controller"}} if "after" in edges else {}
    return load(data, tools=TOOLS, model=ScriptedModel([])).check()


IF_OK = "{continue: act, when: judge.ok}"
REPAIR = "{repair: plan, when: not judge.ok, max: 2}"


@pytest.mark.parametrize("model", [False, True])
@pytest.mark.parametrize(
    ("edges", "is_guarded"),
    [
        (f"gate: [{IF_OK}, {{escalate: bad}}]", True),
        ("gate: [{escalate: bad, when: not judge.ok}, act]", True),
        (f"gate: [{REPAIR}, {IF_OK}, {{stop: x}}]", True),
        (
            "gate: {continue: after, set: {good: judge.ok}}\n"
            "after: [{continue: act, when: state.good}, {stop: x}]",
            True,
        ),
        ("gate: act", False),
        ("gate: [{continue: act, when: state.good}, {stop: x, set: {good: judge.ok}}]", False),
        (f"gate: [{IF_OK}, act]", False),
        (f"gate: [{REPAIR}, act]", False),
        (f"gate: [{{continue: act, when: input.n}}, {IF_OK}, {{stop: x}}]", False),
        ("{gate: act, act: after, after: [{stop: x, when: judge.ok}, {stop: y}]}", False),
    ],
)
def test_a_verdict_counts_only_if_it_is_acted_on_along_every_path(edges, is_guarded, model):
    report = judged(edges, model=model)
    guards = report.writes["cancel"]
    assert guards.verdicts == (["judge"] if is_guarded else [])
    assert guards.unguarded == ([] if is_guarded else ["plan"])
    assert ("unchecked-write" in [problem.code for problem in report.problems]) != is_guarded


@pytest.mark.parametrize(
    ("edges", "step"),
    [
        (f"gate: [{{continue: act, catch: any}}, {IF_OK}, {{stop: x}}]", "cancel('A1')"),
        (f"{{gate: [{IF_OK}, after], after: act}}", "cancel('A1')"),
        (
            "gate: [{continue: after, when: input.n}, {continue: after, set: {good: judge.ok}}]\n"
            "after: [{continue: act, when: state.good}, {stop: x}]",
            "cancel('A1')",
        ),
        ("gate: act", "cancel(judge.feedback)"),
    ],
)
def test_a_write_that_heeds_a_verdict_without_being_stopped_gets_no_warning(edges, step):
    report = judged(edges, step=step)
    assert (report.problems, report.writes["cancel"].unguarded) == ([], ["plan"])


def test_a_step_may_act_on_a_verdict_itself():
    report = judged("gate: act", step="{call: cancel('A1'), when: judge.ok}")
    assert (report.problems, report.writes["cancel"].verdicts) == ([], ["judge"])


def test_an_approval_counts_only_if_every_call_of_the_tool_has_one():
    asked = "{call: cancel('A1'), approve: input.n > 3}"
    assert judged("gate: act", step=asked).writes["cancel"].approvals == ["input.n > 3"]
    guards = judged("gate: act", step=f"{asked}, d: cancel('A2')").writes["cancel"]
    assert (guards.approvals, guards.unguarded) == ([], ["plan"])
