"""Which layer a run's page blames, and where it says that the time went."""

import json

import pytest
from support import LEDGERLY, Bank, graph, in_virtual_time, plan, scripted, transient, write
from support.reports import REPAIRING, nap, page, recorded, sections

from rolegraph import ToolFailure, load
from rolegraph._views.report.diagnosis import diagnose
from rolegraph._views.report.timing import timing_of
from rolegraph.testing import ScriptedModel

LOOK = {"a": "look(x=1)"}
JUDGED = graph("""
    nodes:
      plan: {role: planner, steps: {a: "look(x=1)"}}
      act: {role: executor}
      judge: {role: evaluator, require: {it is large: a > 5}}
      decide: {role: controller}
    edges:
      plan: act
      act: judge
      judge: decide
      decide: [{stop: good, when: judge.ok}, {repair: plan, max: 1}, {escalate: gave_up}]
    """)
DOUBTING = {
    "nodes": JUDGED["nodes"] | {"judge": {"role": "observer", "expect": {"it is large": "a > 5"}}},
    "edges": JUDGED["edges"] | {"decide": [{"stop": "good"}]},
}
RETRY = {"retry": "act", "catch": "transient", "max": 1}


def look(*script):
    return scripted("look", *script, effect="read")


def blamed(history):
    """Give the layer and the words of the diagnosis, which must open the page."""
    found, layer = sections(page(history)), diagnose(history).layer
    assert list(found)[1] == "diagnosis"
    assert layer in found["diagnosis"][:30]
    return layer, found["diagnosis"]


@pytest.mark.parametrize(
    ("source", "script", "layer", "words"),
    [
        (plan(LOOK), [ValueError("disk full")], "tool call", "disk full"),
        (plan(LOOK, RETRY), [transient()], "tool call", "its max of 1 is spent"),
        (DOUBTING, [], "tool call", "expected that it is large"),
        (plan(LOOK | {"b": "look(x=a.absent)"}), [{}], "plan", "Step b cannot be called"),
        (JUDGED, [], "plan", "Not met: it is large"),
        (
            plan(LOOK | {"b": "look(x=[a])"}, budget={"tool_calls": 1}),
            [],
            "stop condition",
            "budget of 1 tool calls",
        ),
        (plan(LOOK, budget={"visits": 2}), [], "stop condition", "budget ran out at decide"),
        (plan(LOOK, {"escalate": "low", "when": "a < 5"}), [], "stop condition", "a < 5 a = 1"),
        (plan(LOOK, {"stop": "x", "when": "a.absent"}), [{}], "stop condition", "has no value"),
        # A failure that a retry made good is not the cause of what came later.
        (
            plan(LOOK, RETRY, {"escalate": "low", "when": "a < 5"}),
            [transient(), 1],
            "stop condition",
            "own rule at decide",
        ),
    ],
)
def test_the_layer_that_failed_comes_first_with_its_evidence(folder, source, script, layer, words):
    found, text = blamed(recorded(folder, source, tools=[look(*script)]))
    assert found == layer
    assert words in text


def test_a_loop_that_reached_its_max_is_a_stop_condition(folder):
    source = plan(LOOK)
    source["edges"]["decide"] = [{"continue": "plan", "max": 2}, {"escalate": "out_of_laps"}]
    layer, text = blamed(recorded(folder, source, tools=[look()]))
    assert layer == "stop condition"
    assert "from decide to plan reached its max of 2" in text


@pytest.mark.parametrize(
    ("replies", "layer", "words"),
    [
        (["a = peek(x=1)", "a = poke(x=1)"], "plan", "no tool 'poke'"),
        (["a = peek(x=1)", "b = peek(x=1)"], "plan", "repeated its plan"),
        ([ValueError("bad key"), ValueError("bad key")], "tool call", "call of model default"),
    ],
)
def test_a_bad_plan_is_told_from_a_model_that_cannot_be_reached(folder, replies, layer, words):
    found, text = blamed(recorded(folder, REPAIRING, tools=[look()], model=ScriptedModel(replies)))
    assert found == layer
    assert words in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "layer", "words"),
    [
        ("refund_outage", "tool call", "issue_refund(charge_id="),
        ("conflict", "stop condition", "classify judged it not ok"),
    ],
)
def test_the_cause_is_found_though_a_reply_was_written_after_it(
    folder, monkeypatch, case, layer, words
):
    monkeypatch.setenv("LEDGERLY_DB", str(folder / "ledger.db"))
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")
    given = json.loads((LEDGERLY / "cases" / f"{case}.json").read_text())
    found, text = blamed(recorded(folder, LEDGERLY / "investigation.yaml", given))
    assert found == layer
    assert words in text


def test_a_rejection_is_a_stop_condition(folder):
    source = plan({"p": {"call": "pay(amount=5)", "approve": True}})
    answer = {"type": "reject", "message": "not today"}
    layer, text = blamed(recorded(folder, source, answers=answer, tools=[Bank().keyless()]))
    assert layer == "stop condition"
    assert "not today" in text


def test_a_write_of_unknown_outcome_is_blamed_and_can_be_settled(folder):
    history = recorded(folder, plan({"p": "pay(amount=5)"}), tools=[Bank(TimeoutError()).keyless()])
    assert "may or may not have happened" in blamed(history)[1]
    assert f"--settle {history.outcome.pending[0].id}=" in sections(page(history))["pending"]


def test_an_undo_that_failed_is_blamed(folder):
    steps = {"p": {"call": "pay(amount=5)", "undo": "unpay()"}}
    tools = [Bank().keyless(), scripted("unpay", ToolFailure("closed", "too late"), effect="write")]
    layer, text = blamed(
        recorded(folder, plan(steps, {"escalate": "no", "undo": True, "when": "True"}), tools=tools)
    )
    assert layer == "tool call"
    assert "could not be undone" in text
    assert "too late" in text


def test_a_failure_is_followed_into_its_sub_agent(folder):
    write(folder, "child.json", plan(LOOK, needs=["look"], input={"n": "int"}))
    steps = {"parts": {"call": "child(n=n)", "for_each": "n in [1]"}}
    source = write(folder, "top.json", plan(steps, tools=[{"graph": "child.json"}], needs=["look"]))
    history = recorded(folder, source, tools=[look(ValueError("disk full"))])
    layer, text = blamed(history)
    assert layer == "tool call"
    assert "In the sub-agent parts[0]: The call of look in step a failed." in text
    assert history.counts == {"plan": 1, "act": 1, "decide": 1}
    assert "parts[0]/a" in sections(page(history))["timeline"]


def timed(source):
    # The journal is in memory while the clock is virtual, since a file's is written by a thread.
    agent = load(source, tools=[nap])
    in_virtual_time(agent.arun(run_id="r"))
    timing = timing_of(in_virtual_time(agent._journal.history("r")))
    return timing, [call.name for call in timing.critical]


def test_the_critical_path_is_the_longest_chain_and_serial_time_is_the_sum():
    steps = {"a": "nap(seconds=1)", "b": "nap(seconds=4, after=a)", "c": "nap(seconds=2, after=a)"}
    steps |= {"alone": "nap(seconds=3)", "d": "nap(seconds=1, after=[b, c])"}
    timing, path = timed(plan(steps))
    assert path == ["a", "b", "d"]
    assert (timing.seconds, timing.serial) == pytest.approx((6, 11))


@pytest.mark.parametrize("needed", ["a", "b"])
def test_of_calls_that_ended_together_the_path_takes_the_one_that_was_needed(needed):
    steps = {"a": "nap(seconds=1, after=1)", "b": "nap(seconds=1, after=2)"}
    _, path = timed(plan(steps | {"c": f"nap(seconds=2, after={needed})"}))
    assert path == [needed, "c"]


def test_a_wait_for_a_free_place_is_on_the_critical_path():
    steps = {"a": "nap(seconds=1)", "b": "nap(seconds=2)"}
    timing, path = timed(plan(steps, executor={"concurrency": 1}))
    assert path == ["a", "b"]
    assert timing.serial == pytest.approx(timing.seconds)


@pytest.mark.parametrize(
    ("edges", "layer"),
    [
        ([{"stop": "good", "when": "judge.ok"}, {"escalate": "bad"}], "plan"),
        ([{"escalate": "bad", "when": "not judge.ok"}, {"stop": "good"}], "plan"),
        ([{"escalate": "low", "when": "a < 5"}, {"stop": "good"}], "stop condition"),
    ],
)
def test_giving_up_over_a_verdict_blames_the_plan_unless_a_guard_had_more(folder, edges, layer):
    source = JUDGED | {"edges": JUDGED["edges"] | {"decide": edges}}
    assert blamed(recorded(folder, source, tools=[look()]))[0] == layer
