import pytest
from support import APPROVE, Bank, plan, scripted, transient, write

from rolegraph import load

RETRY = {"retry": "act", "catch": "transient", "max": 1}
LARGE = {"stop": "large", "when": "bill > 100"}
STEPS = {
    "bill": "look(1)",
    "paid": {"call": "pay(bill)", "approve": "bill > 20", "recheck": "bill"},
}


@pytest.fixture
def replay(tmp_path):
    """Record one run with a retry and an approval, and replay it on another graph."""
    journal, bank, look = (
        tmp_path / "journal.db",
        Bank(),
        scripted("look", transient(), 50, effect="read"),
    )
    tools = [look, bank.keyless()]
    agent = load(plan(STEPS, RETRY, LARGE), tools=tools, journal=journal)
    run = agent.run()
    assert agent.resume(run.id, {run.pending[0].id: APPROVE}).reason == "finished"

    def replay(graph):
        found = load(graph, tools=tools, journal=journal).replay(run.id).difference
        assert (len(look.calls), bank.paid) == (3, [50])
        return found and (found.kind, found.node, found.recorded, found.replayed)

    return replay


def test_the_same_graph_goes_the_same_way_and_calls_no_tool(replay):
    assert replay(plan(STEPS, RETRY, LARGE)) is None


def test_a_guard_that_decides_the_same_is_no_difference(replay):
    assert replay(plan(STEPS, RETRY, LARGE | {"when": "bill > 60"})) is None


def test_a_changed_guard_gives_the_first_decision_that_differs(replay):
    found = replay(plan(STEPS, RETRY, LARGE | {"when": "bill > 10"}))
    assert found == ("decision", "decide", "stop finished", "stop large")


def test_a_missing_retry_is_found_before_what_follows_from_it(replay):
    assert replay(plan(STEPS, LARGE)) == ("decision", "decide", "retry act", "escalate transient")


def test_an_approval_that_would_not_be_asked_for_is_a_difference(replay):
    steps = STEPS | {"paid": STEPS["paid"] | {"approve": "bill > 99"}}
    assert (
        replay(plan(steps, RETRY, LARGE))[2] == "at act, ask approval of pay(amount=50, to='ada')"
    )


def test_a_changed_argument_gives_the_first_call_that_was_never_recorded(replay):
    found = replay(plan(STEPS | {"bill": "look(2)"}, RETRY, LARGE))
    assert found == ("call", "act", "no such call", "look(x=2)")


def test_a_renamed_step_is_still_the_same_call(replay):
    steps = {"due": "look(1)", "sent": {"call": "pay(due)", "approve": True, "recheck": "due"}}
    assert replay(plan(steps, RETRY)) is None


def test_a_write_that_would_not_be_made_is_a_difference(tmp_path):
    tools, path = [Bank().keyless()], tmp_path / "other.db"
    run = load(plan("a = pay(1)\nb = pay(2)"), tools=tools, journal=path).run()
    found = load(plan("a = pay(1)"), tools=tools, journal=path).replay(run.id).difference
    assert (found.recorded, found.replayed) == ("pay(amount=2)", "no such call")


def test_a_changed_rule_in_python_is_run_again(folder):
    text = """
        nodes: {judge: {role: evaluator, uses: "rules.py:judge"}, decide: {role: controller}}
        edges: {judge: decide, decide: [{stop: good, when: judge.ok}, {escalate: bad}]}
    """
    write(folder, "graph.yaml", text)
    write(folder, "rules.py", "def judge(): return 1 < 2")
    run = load("graph.yaml", journal="journal.db").run()
    write(folder, "rules.py", "def judge(): return 1 > 2")
    assert (
        load("graph.yaml", journal="journal.db").replay(run.id).difference.replayed
        == "escalate bad"
    )


def test_a_waiting_and_then_cancelled_run_replays_as_far_as_it_went(journal):
    agent = load(plan("a = pay(5)"), tools=[Bank().keyless(approve=True)], journal=journal)
    run = agent.run()
    assert agent.replay(run.id).difference is None
    agent.cancel(run.id)
    assert agent.replay(run.id).difference is None


def test_a_run_whose_key_was_spent_while_it_waited_replays_as_it_went():
    agent = load(plan("a = pay(5)"), tools=[Bank().keyless(approve=True, key="pay:{to}")])
    runs = [agent.run(), agent.run()]
    assert [
        agent.resume(run.id, {run.pending[0].id: APPROVE}).usage.tool_calls for run in runs
    ] == [1, 0]
    assert [agent.replay(run.id).difference for run in runs] == [None, None]


@pytest.mark.parametrize("is_together", [True, False])
def test_a_run_that_was_settled_while_it_waited_replays_as_it_went(is_together):
    post = scripted("post", TimeoutError(), effect="write", touches=["mail"])
    tools = [post, Bank().keyless(approve=True, touches=["bank"])]
    agent = load(plan("a = post()\nb = pay(5)"), tools=tools)
    run = agent.run()
    answers = {r.id: APPROVE if r.kind == "approval" else "happened" for r in run.pending[::-1]}
    for some in [answers] if is_together else [{id: answers[id]} for id in answers]:
        run = agent.resume(run.id, some)
    assert (run.status, agent.replay(run.id).difference) == ("done", None)
