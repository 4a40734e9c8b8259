import pytest
from support import APPROVE, Bank, plan, scripted, transient

from rolegraph import RunError, load, tool

THREE = {"paid": {"call": "pay(n)", "for_each": "n in [1, 200, 300]", "approve": "n > 100"}}


def test_the_executor_finishes_all_that_it_can_and_then_pauses(journal):
    bank, echo = Bank(), scripted("echo")
    steps = THREE | {"free": "echo(1)", "held": "echo(paid)"}
    run = load(plan(steps), tools=[bank.keyless(), echo], journal=journal).run()
    assert (run.status, bank.paid, run.results) == ("waiting", [1], {"free": 1})
    assert [(r.tool, r.args) for r in run.pending] == [
        ("pay", {"amount": 200, "to": "ada"}),
        ("pay", {"amount": 300, "to": "ada"}),
    ]


def test_any_subset_may_be_answered_and_the_rest_keep_their_ids(journal):
    bank = Bank()
    agent = load(plan(THREE), tools=[bank.keyless()], journal=journal)
    run = agent.run()
    first, second = run.pending
    run = agent.resume(run.id, {second.id: APPROVE})
    assert (run.pending, bank.paid) == ([first], [1, 300])
    run = agent.resume(run.id, {first.id: APPROVE})
    assert (run.status, bank.paid, run.usage.tool_calls, run.usage.visits) == (
        "done",
        [1, 300, 200],
        3,
        3,
    )


def test_a_stale_or_unknown_id_is_refused_and_takes_the_other_answers_with_it(journal):
    bank = Bank()
    agent = load(plan(THREE), tools=[bank.keyless()], journal=journal)
    run = agent.run()
    first, second = run.pending
    with pytest.raises(RunError, match="no pending request 'nope'"):
        agent.resume(run.id, {first.id: APPROVE, "nope": APPROVE})
    agent.resume(run.id, {first.id: {"type": "reject"}}, by="Ada")
    with pytest.raises(RunError, match=r"answered already \(reject\), by Ada at 20"):
        agent.resume(run.id, {first.id: APPROVE, second.id: APPROVE})
    assert (agent.resume(run.id).pending, bank.paid) == ([second], [1])


def test_an_id_of_one_run_approves_nothing_in_another():
    agent = load(plan(THREE), tools=[Bank().keyless()])
    one, other = agent.run(), agent.run()
    with pytest.raises(RunError, match="no pending request"):
        agent.resume(other.id, {one.pending[0].id: APPROVE})


def test_a_rejection_is_a_failure_that_optional_does_not_cover():
    agent = load(
        plan({"a": {"call": "pay(5)", "approve": True, "optional": True}}), tools=[Bank().keyless()]
    )
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: {"type": "reject", "message": "Too much."}})
    assert (run.reason, run.failures[0].message) == ("rejected", "Too much.")


@pytest.mark.parametrize(
    ("edge", "answer"),
    [({"continue": "act"}, "approve"), ({"retry": "act", "catch": "rejected"}, "reject")],
)
def test_an_answer_is_used_once(edge, answer):
    agent = load(plan("a = pay(5)", edge | {"max": 1}), tools=[Bank().keyless(approve=True)])
    first = agent.run()
    second = agent.resume(first.id, {first.pending[0].id: {"type": answer}})
    assert second.status == "waiting"
    assert second.pending[0].id != first.pending[0].id


def test_an_approval_covers_further_tries_of_the_same_call():
    bank = Bank(transient())
    retry = {"retry": "act", "catch": "transient", "max": 1}
    agent = load(plan("a = pay(5)", retry), tools=[bank.keyless(approve=True)])
    run = agent.run()
    assert (agent.resume(run.id, {run.pending[0].id: APPROVE}).status, bank.paid) == ("done", [5])


def edit(**args):
    return {"type": "edit", "edited_action": {"name": "pay", "args": args}}


def test_an_edit_is_what_is_paid_and_it_is_kept_across_a_retry():
    bank = Bank()
    tools = [bank.keyless(approve=True), scripted("flaky", transient(), 1, effect="read")]
    agent = load(
        plan("a = pay(900)\nb = flaky()", {"retry": "act", "catch": "any", "max": 1}), tools=tools
    )
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: edit(amount="200")})
    assert (run.status, bank.paid, run.results["a"]) == ("done", [200], {"paid": 200})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (edit(amount="lots"), "valid integer"),
        (edit(amount=1, idempotency_key="mine"), "takes no argument 'idempotency_key'"),
        (edit(), "needs the argument 'amount'"),
        ({"type": "edit", "edited_action": {"name": "other", "args": {}}}, "but not the tool"),
        ({"type": "approve", "edited_action": {}}, "means nothing beside 'approve'"),
        ({"type": "yes"}, "approve, edit, reject"),
        (True, "approve, edit, reject"),
    ],
)
def test_a_wrong_answer_is_refused_and_the_request_stays(answer, cause):
    agent = load(plan("a = pay(900)"), tools=[Bank().keyed(approve=True)])
    run = agent.run()
    with pytest.raises(RunError, match=cause):
        agent.resume(run.id, {run.pending[0].id: answer})
    assert agent.resume(run.id).pending == run.pending


@pytest.mark.parametrize(
    ("step", "declared", "policy", "status"),
    [
        (False, None, "amount > 1", "waiting"),
        (True, None, False, "waiting"),
        (False, True, False, "waiting"),
        (False, None, "amount > 'undecidable'", "waiting"),
        (False, None, "amount > 10 or to != 'ada'", "done"),
    ],
)
def test_any_rule_that_asks_for_approval_is_enough(step, declared, policy, status):
    graph = plan({"a": {"call": "pay(5)", "approve": step}}, policies={"pay": {"approve": policy}})
    assert load(graph, tools=[Bank().keyless(approve=declared)]).run().status == status


def rechecking(*bills):
    bank = Bank()
    steps = {
        "bill": "look()",
        "a": {"call": "pay(bill.due)", "approve": True, "recheck": "bill.due"},
    }
    retry = {"retry": "act", "catch": "doubt", "max": 1}
    agent = load(
        plan(steps, retry), tools=[scripted("look", *bills, effect="read"), bank.keyless()]
    )
    run = agent.run()
    return agent, agent.resume(run.id, {run.pending[0].id: APPROVE}), bank


def test_recheck_lets_the_write_go_when_what_it_names_is_unchanged():
    _, run, bank = rechecking({"due": 200, "at": 1}, {"due": 200, "at": 2})
    assert (run.status, bank.paid, run.usage.tool_calls) == ("done", [200], 3)


def test_an_approval_for_200_never_pays_900():
    agent, run, bank = rechecking({"due": 200}, {"due": 900})
    assert (run.status, bank.paid, run.pending[0].args) == (
        "waiting",
        [],
        {"amount": 900, "to": "ada"},
    )
    assert agent.resume(run.id, {run.pending[0].id: APPROVE}).status == "done"
    assert bank.paid == [900]


def test_an_approval_does_not_outlive_a_doubt_even_if_the_facts_change_back():
    _, run, bank = rechecking({"due": 200}, {"due": 900}, {"due": 200})
    assert (run.status, bank.paid) == ("waiting", [])


def test_a_recheck_that_fails_stops_the_write():
    _, run, bank = rechecking({"due": 200}, transient())
    assert (run.reason, bank.paid) == ("transient", [])


@pytest.mark.parametrize(("later", "reason"), [(5, "paid"), (6, "doubt")])
def test_recheck_reaches_the_reads_behind_a_fact_even_in_a_later_lap(later, reason):
    graph = {
        "nodes": {
            "look": {"role": "planner", "steps": "bill = read()"},
            "fetch": {"role": "executor"},
            "see": {"role": "observer", "facts": {"due": "bill"}},
            "change": {
                "role": "planner",
                "steps": {"a": {"call": "pay(see.due)", "recheck": "see.due"}},
            },
            "act": {"role": "executor"},
        },
        "edges": {
            "look": "fetch",
            "fetch": "see",
            "see": {"continue": "change", "max": 1},
            "change": "act",
            "act": {"stop": "paid"},
        },
    }
    tools = [scripted("read", 5, later, effect="read"), Bank().keyless()]
    assert load(graph, tools=tools).run().reason == reason


def test_the_items_of_a_step_with_recheck_wait_for_all_its_answers():
    bank = Bank()

    @tool(effect="read")
    def balance():
        return 1000 - sum(bank.paid)

    step = THREE["paid"] | {"recheck": "left"}
    agent = load(plan({"left": "balance()", "paid": step}), tools=[balance, bank.keyless()])
    run = agent.run()
    while run.pending:
        assert bank.paid == []
        run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert (run.status, bank.paid, agent.replay(run.id).difference) == ("done", [1, 200, 300], None)


def test_a_rejection_stands_when_a_changed_graph_would_not_have_asked(tmp_path):
    bank = Bank()
    old, new = (
        load(plan(steps), tools=[bank.keyless()], journal=tmp_path / "journal.db")
        for steps in (THREE, {"paid": THREE["paid"] | {"approve": "n > 250"}})
    )
    run = old.run()
    first, second = run.pending
    old.resume(run.id, {first.id: "reject"})
    run = new.resume(run.id, {second.id: APPROVE}, allow_changed=True)
    assert (run.reason, bank.paid) == ("rejected", [1, 300])


def test_a_rejected_call_needs_approval_on_a_retry_even_if_its_rule_no_longer_asks():
    bank = Bank()
    step = {"call": "pay(5)", "approve": "meta.visits.act == 1"}
    agent = load(
        plan({"a": step}, {"retry": "act", "catch": "rejected", "max": 1}), tools=[bank.keyless()]
    )
    run = agent.run()
    assert (agent.resume(run.id, {run.pending[0].id: "reject"}).status, bank.paid) == (
        "waiting",
        [],
    )


def test_an_approval_shows_and_binds_default_arguments():
    @tool(effect="write", approve=True)
    def pay(amount=10):
        return amount

    agent = load(plan("a = pay()"), tools=[pay])
    run = agent.run()
    pay.__defaults__ = (900,)
    assert run.pending[0].args == {"amount": 10}
    assert agent.resume(run.id, {run.pending[0].id: APPROVE}).results == {"a": 10}


def test_another_runs_doubt_is_no_approval():
    bank, ask = Bank(TimeoutError()), {"ask": "act", "for": "word", "say": "Well?", "max": 1}
    graph = plan("a = pay(5)", ask | {"catch": "unknown_outcome"}, input={"word": "str | None"})
    agent = load(graph, tools=[bank.keyless(key="rent", approve=True)])
    agent.resume("first", {agent.run(run_id="first").pending[0].id: APPROVE})
    question, _ = agent.run(run_id="second").pending
    agent.resume("first", {agent.cancel("first").pending[0].id: "not_happened"})
    run = agent.resume("second", {question.id: "go on"})
    assert ("approval" in [request.kind for request in run.pending], bank.paid) == (True, [5])


@pytest.mark.parametrize(("last", "ending"), [(True, ("finished", [5])), (False, ("doubt", []))])
def test_each_further_try_has_a_recheck_of_its_own(last, ending):
    is_open, bank = scripted("is_open", *[True] * 3, last, effect="read"), Bank(*[transient()] * 2)
    steps = {"open": "is_open()", "a": {"call": "pay(5)", "recheck": "open", "retry": 2}}
    agent = load(plan(steps), tools=[is_open, bank.keyless(backoff=0.001)])
    run = agent.run()
    assert (run.reason, bank.paid) == ending
    assert len(is_open.calls) == 4
    assert run.usage.tool_calls <= agent.check().bounds.tool_calls == 7
    assert agent.replay(run.id).difference is None


@pytest.mark.parametrize("fact", ["bill.due", "meta.results.bills"])
def test_a_recheck_finds_the_read_behind_a_loops_variable_or_the_runs_results(fact):
    bills, bank = scripted("list_bills", [{"due": 5}], [{"due": 9}], effect="read"), Bank()
    step = {"call": "pay(bill.due)", "for_each": "bill in bills", "recheck": fact}
    run = load(plan({"bills": "list_bills()", "a": step}), tools=[bills, bank.keyless()]).run()
    assert (run.reason, bank.paid) == ("doubt", [])


@pytest.mark.parametrize("amount", ["meta.results.left", "sum(values(meta.results))"])
def test_a_write_that_rests_on_the_runs_results_needs_approval_after_a_repair(amount):
    graph = plan("left = balance()", {"repair": "plan", "max": 1})
    spend = {"role": "planner", "steps": f"paid = take({amount})"}
    graph["nodes"] |= {"spend": spend, "do": {"role": "executor"}}
    graph["edges"] |= {"act": "spend", "spend": "do", "do": "decide"}
    take = scripted("take", 0, effect="write")
    run = load(graph, tools=[scripted("balance", 80, 40, effect="read"), take]).run()
    assert (run.status, take.calls) == ("waiting", [80])
