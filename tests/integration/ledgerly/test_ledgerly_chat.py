"""chat.yaml holds a conversation, and pays a duplicate once the right people have agreed."""

from decimal import Decimal

import pytest
import tools
from ledgerly_scripts import assistant, native, refund
from ledgerly_support import FOLDER, GRAPH, case, refunds, sql

from rolegraph import RunBusy, load
from rolegraph.testing import ScriptedModel

CHAT = FOLDER / "chat.yaml"
ADA = ("ch_1001_03", 4900)
QUESTION = "Shall I refund 49.00 USD for the duplicate charge ch_1001_03? Say yes to go ahead."


class Customer:
    """A case's customer in a thread of their own. With no text, `say` makes their complaint."""

    def __init__(self, name, script=assistant, **options):
        self.case, self.model = case(name), ScriptedModel(script)
        self.agent = load(CHAT, model=self.model, **options)

    def say(self, text=None):
        text, email = text or self.case["message"], self.case["email"]
        return self.agent.chat("thread", text, input={"email": email})

    def decide(self, run, decision):
        [request] = run.pending
        assert request.kind == "approval"
        return self.agent.resume(run.id, {request.id: decision})


def asking_for(charge_id):
    """Make a model that asks for this refund at each message, and repeats the result."""

    def reply(messages):
        return native([refund(charge_id)]) if messages[-1].type == "human" else messages[-1].text

    return reply


def test_the_graph_has_no_warnings():
    assert load(CHAT).check().problems == []


def test_a_duplicate_is_refunded_once_the_customer_says_yes():
    ada = Customer("duplicate")
    assert (ada.say().reply, refunds()) == (QUESTION, [])
    run = ada.say("Yes, please.")
    assert (run.reason, "re_00001" in run.reply, refunds()) == ("answered", True, [ADA])
    assert ada.agent.replay(run.id).difference is None
    assert ("is refunded already" in ada.say().reply, refunds()) == (True, [ADA])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("proration", "(49.00 USD - 19.00 USD) x 21/31 days = 20.32 USD. This is correct."),
        ("lagging_history", "x 21/31 days"),
        ("outside_window", "too old to refund"),
        ("pending_charge", "has not been collected"),
        ("conflict", "The records do not confirm the charges"),
        ("unknown_account", "No account has the address"),
    ],
)
def test_the_model_is_told_why_nothing_is_due(name, words):
    run = Customer(name).say()
    assert (run.reason, words in run.reply, refunds()) == ("answered", True, [])


def test_a_decline_pays_nothing_and_the_customer_may_change_their_mind():
    ada = Customer("duplicate")
    ada.say()
    assert (ada.say("No, keep it for now.").reply, refunds()) == ("As you wish.", [])
    assert ada.model.prompts[-1][-1].text == "No, keep it for now."
    assert (ada.say("Refund it after all.").reply, refunds()) == (QUESTION, [])
    ada.say("yes")
    assert refunds() == [ADA]


def test_a_later_turn_remembers_the_refund_after_a_restart(tmp_path):
    def recall(messages):
        return next(m.text for m in messages if m.type == "tool" and "re_0" in m.text)

    before = Customer("duplicate", journal=tmp_path / "runs.db")
    with before.agent:
        before.say()
        before.say("yes")
    after = Customer("duplicate", recall, journal=tmp_path / "runs.db")
    with after.agent:
        run = after.say("What was the reference?")
    assert ("re_00001" in run.reply, run.usage.tool_calls) == (True, 0)


@pytest.mark.parametrize(
    ("decision", "paid"), [("approve", [("ch_1002_03", 48000)]), ("reject", [])]
)
def test_a_large_refund_needs_a_person_as_well_as_the_customer(decision, paid):
    bo = Customer("large_duplicate")
    bo.say()
    run = bo.say("yes")
    with pytest.raises(RunBusy):
        bo.say("yes")
    assert refunds() == []
    assert (bo.decide(run, decision).reason, refunds()) == ("answered", paid)


@pytest.mark.parametrize(("limit", "status"), [(4900, "done"), (4899, "waiting")])
def test_approval_begins_just_above_the_limit(limit, status):
    sql("UPDATE approval_limits SET amount = ? WHERE currency = 'USD'", limit)
    ada = Customer("duplicate")
    ada.say()
    assert ada.say("yes").status == status


def test_a_large_refund_cannot_pass_as_several_small_ones():
    sql("UPDATE approval_limits SET amount = 5000 WHERE currency = 'JPY'")
    for charge_id, decision in ("ch_1003_03", "approve"), ("ch_1003_04", "reject"):
        cy = Customer("triple_charge", asking_for(charge_id))
        cy.say()
        cy.decide(cy.say("yes"), decision)
    assert refunds() == [("ch_1003_03", 4800)]


@pytest.mark.parametrize(
    ("name", "charge_id", "sentence"),
    [
        ("duplicate", "ch_1001_02", "must be a duplicate, not the original"),
        ("duplicate", "ch_1002_03", "must be on the customer's account"),
        ("duplicate", "ch_none", "must be on the customer's account"),
        ("pending_charge", "ch_1005_03", "must have settled"),
        ("outside_window", "ch_1004_02", "must be recent"),
        ("conflict", "ch_1010_03", "the records must agree"),
    ],
)
def test_a_refusal_gives_the_model_its_reason_and_asks_nobody(name, charge_id, sentence):
    run = Customer(name, asking_for(charge_id)).say()
    assert (run.status, sentence in run.reply, refunds()) == ("done", True, [])


def test_a_customer_who_is_not_signed_in_gets_nothing(reached):
    calls = [("review_charges", {}), refund("ch_1001_03")]
    model = ScriptedModel([native(calls), "Please sign in."])
    load(CHAT, model=model).chat("thread", "I am ada.twice@example.com.")
    assert "must be signed in" in model.prompts[1][-2].text
    assert (reached, refunds()) == (set(), [])


@pytest.mark.parametrize("charge_id", ["ch_1002_02", "ch_1002_03"])
def test_a_refund_by_staff_during_the_wait_is_not_paid_again(charge_id):
    bo = Customer("large_duplicate")
    bo.say()
    run = bo.say("yes")
    tools.issue_refund(charge_id, Decimal(480), "staff")
    assert "refused" in bo.decide(run, "approve").reply
    assert refunds() == [(charge_id, 48000)]


def test_a_chargeback_before_the_yes_stops_the_refund():
    ada = Customer("duplicate")
    ada.say()
    sql("INSERT INTO tickets VALUES ('t', 'acct_1001', '2024-03-20', 'chargeback', ?, '')", ADA[0])
    assert ("no chargeback" in ada.say("yes").reply, refunds()) == (True, [])


def test_a_charge_that_another_graph_paid_is_not_paid_again_even_if_the_ledger_forgets(tmp_path):
    with load(GRAPH, journal=tmp_path / "runs.db") as agent:
        assert agent.run(case("duplicate")).reason == "refunded"
    sql("DELETE FROM refunds")
    ada = Customer("duplicate", journal=tmp_path / "runs.db")
    with ada.agent:
        run = ada.say()
    assert (run.status, "re_00001" in run.reply, refunds()) == ("done", True, [])


def test_an_account_gets_three_refunds_a_day_however_its_address_is_spelt():
    copy = (
        "INSERT INTO charges SELECT ?, invoice_id, charged_on, status, amount, currency"
        " FROM charges WHERE id = 'ch_1003_04'"
    )
    for charge_id in "ch_1003_05", "ch_1003_06":
        sql(copy, charge_id)
    sql("UPDATE approval_limits SET amount = 99000 WHERE currency = 'JPY'")
    cy = Customer("triple_charge")
    run = cy.say()
    while run.pending:
        run = cy.say("yes")
    run = cy.agent.chat("another", "And the last?", input={"email": cy.case["email"].upper()})
    assert ("at most 3 in 1d" in run.reply, len(refunds())) == (True, 3)
