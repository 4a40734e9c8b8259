"""With a competent model, autonomous.yaml and react.yaml do what investigation.yaml does."""

import re
from decimal import Decimal
from itertools import product

import pytest
import tools
from evidence import review_turn
from ledgerly_scripts import CASES, GRAPHS, after, native, reads, scripted, written
from ledgerly_support import FOLDER, GRAPH, case, refunds, sql
from support import sample

from rolegraph import RolegraphError, load

pytestmark = pytest.mark.slow

ADA = reads("acct_1001", "USD")


@pytest.fixture(params=GRAPHS)
def graph(request):
    return FOLDER / f"{request.param}.yaml"


def answer(agent, run, given):
    return agent.resume(run.id, {request.id: given for request in run.pending})


def ending(run):
    return run.status, run.reason, [(r.kind, r.args, r.question) for r in run.pending], refunds()


def unnumbered(output):
    """Refunds that are paid together get their references in either order."""
    return {key: re.sub(r"re_\d+", "re_", value) for key, value in output.items()}


def test_the_graph_has_no_warnings(graph):
    assert load(graph).check().problems == []


def test_no_model_is_used_unless_one_is_given(graph):
    with pytest.raises(RolegraphError, match="--model"):
        load(graph).run(case("duplicate"))


@pytest.mark.parametrize(
    ("name", "graph"), sample(product(CASES, GRAPHS), every=3), indirect=["graph"]
)
def test_a_case_ends_as_it_does_without_a_model(graph, name, ledger_path):
    plain = load(GRAPH).run(case(name))
    right, output = ending(plain), plain.output or {}
    ledger_path.unlink()

    run = load(graph, model=scripted()).run(case(name))
    assert ending(run) == right
    if "label" in output:
        output |= {"reply": output["reply"].replace("Hello", "Dear"), "worded_by": "model"}
    assert unnumbered(run.output or {}) == unnumbered(output)


@pytest.mark.parametrize(("name", "calls"), [("autonomous", 2), ("react", 6)])
def test_a_plan_takes_one_model_call_where_react_takes_five(name, calls):
    run = load(FOLDER / f"{name}.yaml", model=scripted()).run(case("duplicate"))
    assert (run.reason, run.usage.model_calls) == ("refunded", calls)


def test_a_plan_is_repaired_with_what_was_wrong():
    model = scripted(after("c = list_charge(account_id=account_id)", written(ADA[:3])))
    run = load(FOLDER / "autonomous.yaml", model=model).run(case("duplicate"))
    assert run.reason == "refunded"
    assert "Did you mean 'list_charges'?" in model.prompts[1][-1].text
    assert "Also call: refund_policy, support_history." in model.prompts[2][-1].text


def test_react_may_not_answer_before_it_has_read_everything():
    model = scripted(after(native(ADA[:1]), "It is a duplicate."))
    assert load(FOLDER / "react.yaml", model=model).run(case("duplicate")).reason == "refunded"
    assert "Call list_charges now." in model.prompts[2][-1].text


@pytest.mark.parametrize(
    ("call", "sentence"),
    [
        (reads("acct_1002", "")[1], "the account must be"),
        (reads("", "KRW")[4], "the currency must"),
    ],
)
def test_react_is_told_which_rule_refused_its_call_and_goes_on(call, sentence, reached):
    model = scripted(after(native(ADA[:1]), native([call])))
    assert load(FOLDER / "react.yaml", model=model).run(case("duplicate")).reason == "refunded"
    assert (sentence in model.prompts[2][-1].text, reached) == (True, {"acct_1001"})


def test_a_graph_without_rules_can_have_each_turn_reviewed_instead():
    account = tools.find_account(case("duplicate")["email"])
    turns = [{}, {"s": "list_charges('acct_1002')"}, {"s": "list_charges('acct_1001')"}]
    verdicts = [review_turn(steps, account, {}) for steps in turns]
    assert [verdict.label for verdict in verdicts] == ["incomplete", "out_of_scope", None]


def test_react_hands_over_when_the_model_goes_round_in_circles():
    model = scripted(lambda _: native(ADA[:1]))
    run = load(FOLDER / "react.yaml", model=model).run(case("duplicate"))
    assert (run.reason, run.usage.model_calls, refunds()) == ("no_plan", 13, [])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("I cannot help.", "no_plan"), ("", "no_plan"), (KeyError("key"), "model_unavailable")],
)
def test_a_model_that_gives_no_plan_sends_the_case_to_a_person(graph, reply, reason):
    run = load(graph, model=scripted(lambda _: reply)).run(case("duplicate"))
    assert (run.status, run.reason, refunds()) == ("escalated", reason, [])
    assert "passed it to our billing team" in run.output["reply"]


@pytest.mark.parametrize("reply", ["", KeyError("key")])
def test_a_model_that_cannot_word_the_reply_does_not_cost_the_customer_their_receipt(graph, reply):
    run = load(graph, model=scripted(writer=lambda _: reply)).run(case("duplicate"))
    assert (run.reason, run.output["worded_by"]) == ("refunded", "template")
    assert "I have refunded 49.00 USD" in run.output["reply"]


def test_it_asks_for_the_account_before_it_spends_a_model_call(graph):
    agent = load(graph, model=scripted())
    run = agent.run(case("unknown_account"))
    assert run.usage.model_calls == 0
    assert answer(agent, run, "ada.twice@example.com").reason == "refunded"


@pytest.mark.parametrize(
    ("given", "reason", "paid"),
    [("approve", "refunded", [("ch_1002_03", 48000)]), ("reject", "refund_rejected", [])],
)
def test_a_person_decides_a_large_refund_and_the_run_replays(graph, given, reason, paid):
    model = scripted()
    agent = load(graph, model=model)
    run = answer(agent, agent.run(case("large_duplicate")), given)
    assert (run.reason, refunds()) == (reason, paid)
    asked = len(model.prompts)
    assert (agent.replay(run.id).difference, len(model.prompts)) == (None, asked)


@pytest.mark.parametrize("charge", ["ch_1002_02", "ch_1002_03"])
def test_a_refund_by_staff_during_the_wait_is_not_paid_again(graph, charge):
    agent = load(graph, model=scripted())
    run = agent.run(case("large_duplicate"))
    tools.issue_refund(charge, Decimal(480), "staff")
    assert answer(agent, run, "approve").reason == "already_refunded"
    assert refunds() == [(charge, 48000)]


def test_a_chargeback_during_the_wait_stops_the_refund(graph):
    agent = load(graph, model=scripted())
    run = agent.run(case("large_duplicate"))
    sql(
        "INSERT INTO tickets VALUES"
        " ('t', 'acct_1002', '2024-03-20', 'chargeback', 'ch_1002_03', '')"
    )
    assert (answer(agent, run, "approve").reason, refunds()) == ("records_conflict", [])


def test_refunds_approved_one_by_one_are_all_paid_and_all_reported(graph):
    sql("UPDATE approval_limits SET amount = 5000 WHERE currency = 'JPY'")
    agent = load(graph, model=scripted())
    run = agent.run(case("triple_charge"))
    run = answer(agent, agent.resume(run.id, {run.pending[0].id: "approve"}), "approve")
    assert refunds() == [("ch_1003_03", 4800), ("ch_1003_04", 4800)]
    assert all(reference in run.output["reply"] for reference in ("re_00001", "re_00002"))


def test_a_duplicate_is_refunded_after_a_lagging_history_catches_up(graph):
    sql("UPDATE faults SET account_id = 'acct_1001' WHERE account_id = 'acct_1011'")
    assert load(graph, model=scripted()).run(case("duplicate")).reason == "refunded"


def test_a_renewed_claim_is_a_dispute(graph):
    agent = load(graph, model=scripted())
    assert agent.run(case("proration")).reason == "explained"
    assert agent.run(case("proration") | {"message": "No. Refund it."}).reason == "disputed"
