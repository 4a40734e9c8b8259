"""The validator and the replies, on the seeded ledger with one thing changed at a time."""

from datetime import date
from decimal import Decimal

import cycles
import pytest
import tools
from ledgerly_support import evidence, sql
from records import Subscription
from replies import write_reply
from rules import classify, examine

from rolegraph import ToolFailure


def ids(charges):
    return [charge.id for charge in charges]


@pytest.mark.parametrize(
    ("name", "label", "ok"),
    [
        ("duplicate", "duplicate", True),
        ("outside_window", "duplicate", False),
        ("pending_charge", "duplicate", False),
        ("proration", "proration", False),
        ("renewal", "renewal", False),
        ("two_subscriptions", "renewal", False),
        ("conflict", "unresolved", False),
        ("stale_history", "unresolved", False),
    ],
)
def test_the_verdict_is_ok_only_when_a_refund_is_due(name, label, ok):
    verdict = classify(**evidence(name))
    assert (verdict.label, verdict.ok) == (label, ok)


def test_a_proration_is_worked_out_again_before_its_label_is_trusted():
    assert examine(**evidence("conflict")).feedback == (
        "ch_1010_03 is a proration of 30.00, but the plan change gives 20.32."
    )


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ("UPDATE charges SET amount = 4800 WHERE id = 'ch_1001_03'", "its invoice is for 49.00"),
        ("UPDATE charges SET currency = 'EUR' WHERE id = 'ch_1001_03'", "account pays in USD"),
        ("UPDATE plan_changes SET price = 5900", "but Team costs 59.00"),
        ("UPDATE invoices SET reason = 'goodwill'", "which no rule covers"),
        ("UPDATE invoices SET reason = 'proration'", "the plan history does not have"),
        ("UPDATE invoices SET period_end = '2024-04-02'", "which is no cycle"),
        ("UPDATE tickets SET kind = 'refunded', charge_id = 'ch_1001_03'", "ledger has no refund"),
        ("UPDATE tickets SET kind = 'chargeback', charge_id = 'ch_1001_02'", "has a chargeback"),
        ("UPDATE charges SET status = 'failed'", "no charge since 2024-02-01"),
    ],
)
def test_any_contradiction_stops_the_refund(change, why):
    sql(change)
    finding = examine(**evidence("duplicate"))
    assert (finding.outcome, finding.due) == ("records_conflict", [])
    assert why in finding.feedback


@pytest.mark.parametrize("part", ["period", "charges", "history", "policy", "support"])
def test_evidence_about_another_customer_earns_nothing(part):
    mixed = evidence("duplicate") | {part: evidence("triple_charge")[part]}
    assert examine(**mixed).feedback == "The evidence is not all about this account."


@pytest.mark.parametrize(("today", "due"), [("2024-03-31", ["ch_1001_03"]), ("2024-04-01", [])])
def test_the_last_day_of_the_window_counts(today, due):
    sql("UPDATE clock SET today = ?", today)
    assert ids(examine(**evidence("duplicate")).due) == due


def test_a_refund_of_the_original_counts_as_a_refund_of_one_copy():
    tools.issue_refund("ch_1003_02", Decimal(4800), "staff")
    finding = examine(**evidence("triple_charge"))
    assert (ids(finding.due), finding.total) == (["ch_1003_04"], 4800)


def test_an_old_duplicate_that_was_just_refunded_is_still_under_review():
    tools.issue_refund("ch_1004_02", Decimal(15), "staff")
    assert examine(**evidence("outside_window")).outcome == "already_refunded"
    sql("UPDATE refunds SET refunded_on = '2024-01-05'")
    assert examine(**evidence("outside_window")).charge_ids == ["ch_1004_03", "ch_1004_04"]


def test_a_subscription_begun_on_the_31st_returns_to_it_after_february():
    begun = date(2023, 12, 31)
    monthly = Subscription(id="s", product="Books", started_on=begun, months=1, plan="P", price=1)
    days = [cycles.renewal_day(monthly, number).isoformat() for number in (1, 2, 3, 14)]
    assert days == ["2024-01-31", "2024-02-29", "2024-03-31", "2025-02-28"]


def test_a_receipt_gives_what_was_paid_and_mentions_what_was_not():
    sql("INSERT INTO charges VALUES ('ch_x', 'inv_1004_03', '2024-03-02', 'settled', 1500, 'GBP')")
    facts = evidence("outside_window")
    finding = examine(**facts)
    refund = tools.issue_refund("ch_x", Decimal(10), "edited by the approver")
    reply = write_reply("refunded", facts["account"], finding, [refund])
    assert "I have refunded 10.00 GBP (reference re_00001)" in reply
    assert "15.00 GBP on 2 January 2024 was also a duplicate, but is too old" in reply


def test_no_reply_announces_a_refund_without_its_record():
    facts = evidence("duplicate")
    with pytest.raises(ToolFailure, match="was not made"):
        write_reply("refunded", facts["account"], examine(**facts), [])
