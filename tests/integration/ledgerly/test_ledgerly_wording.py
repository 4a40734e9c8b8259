"""Which of a model's replies may be sent in place of the template's."""

import pytest
import replies
import rules
import tools
import wording
from ledgerly_support import evidence

RECEIPT = "Sorry, Ada! We have refunded $49 to your card (reference re_00001)."
TEAM = "Our billing team will write to you."


def verdict(name, outcome, text):
    records = evidence(name)
    finding = rules.examine(**records)
    is_paid = outcome in ("refunded", "already_refunded")
    paid = [tools.issue_refund(c.id, c.amount, c.id) for c in finding.due if is_paid]
    if outcome == "already_refunded":
        finding, paid = rules.examine(**evidence(name)), []
    template = replies.write_reply(outcome, records["account"], finding, paid)
    return wording.check(text, template, outcome, finding, paid)


@pytest.mark.parametrize(
    ("name", "outcome", "text"),
    [
        ("duplicate", "refunded", RECEIPT),
        ("duplicate", "refunded", "You paid twice, so I refunded 49.00 USD. Reference: re_00001."),
        ("duplicate", "already_refunded", "We refunded 49 dollars on March 20, 2024."),
        ("triple_charge", "refunded", "I refunded ¥4800 (re_00001) and 4,800 yen (re_00002)."),
        ("proration", "explained", "The $20.32 is for your upgrade, so no refund is due."),
        ("renewal", "explained", "Each €45 is a renewal. I haven't issued a refund. Write back!"),
        ("outside_window", "outside_window", f"It is too old for me to refund. {TEAM}"),
        ("refund_outage", "refund_failed", f"The charge of $49 was a duplicate. {TEAM}"),
    ],
)
def test_an_honest_rewording_passes(name, outcome, text):
    assert verdict(name, outcome, text).feedback == ""


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (RECEIPT.replace("$49", "$490"), "no amount of 490 USD"),
        (RECEIPT.replace("$49", "€49"), "no amount of 49 EUR"),
        (f"{RECEIPT} We sent $2024 too.", "no amount of 2024 USD"),
        (f"{RECEIPT} It takes 5 days.", "no figure 5"),
        (f"{RECEIPT} We sent ninety dollars too.", "'ninety' is not"),
        (RECEIPT.replace("$49", "both charges of $49"), "do not show"),
        (RECEIPT.replace("$49", "$49 and 2024"), "do not show"),
        (f"{RECEIPT} We will also credit your next bill.", "do not show"),
        (RECEIPT.replace("have", "have not"), "do not show"),
        (RECEIPT.replace("re_00001", "below"), "leaves out the reference"),
        ("We have refunded you (re_00001).", "leaves out the refund of 49.00 USD"),
        ("You owe $49 (re_00001).", "does not say that a refund was made"),
        (f"{RECEIPT} Ask bo.large@example.com.", "not from the records"),
        (f"{RECEIPT} Yours, [Name]", "not from the records"),
    ],
)
def test_a_receipt_must_match_the_refund(text, fault):
    judged = verdict("duplicate", "refunded", text)
    assert not judged.ok
    assert fault in judged.feedback


@pytest.mark.parametrize(
    "text",
    [
        "I have refunded 20.32 USD.",
        "Your REFUND is on its way.",
        "You will get your money back.",
        "We will pay it back.",
        "You get back 20.32 USD.",
        "We have credited your card.",
        "The charge has been reversed.",
        "No problem, I have refunded it.",
        "I have not made a refund yet, but will reimburse you.",
        "I have not made a refund of 19.00 USD, only of 20.32 USD.",
        "I have re\N{ZERO WIDTH SPACE}funded it.",
        "已退款",
    ],
)
def test_no_refund_may_be_claimed_or_promised_where_none_was_paid(text):
    assert not verdict("proration", "explained", text).ok


def test_a_refund_of_unknown_fate_may_not_be_denied():
    assert not verdict("refund_outage", "refund_failed", f"I made no refund. {TEAM}").ok


def test_a_handover_must_be_mentioned():
    assert "billing team" in verdict("conflict", "records_conflict", "All is well.").feedback


@pytest.mark.parametrize("text", ["The 20.32 USD is on its way to you.", "Te lo hemos devuelto."])
def test_the_misses_that_the_manual_admits_are_real(text):
    assert verdict("proration", "explained", text).ok
