"""Put an outcome into words that can be sent to the customer as they are.

A reply states only what the records show: money is called refunded only with a refund's record in
hand, and a failed refund is called unconfirmed, since it may have been paid in part.

The replies for runs that never got to see the records are in the graph file.
"""

from __future__ import annotations

from datetime import date, timedelta
from typing import Literal

from money import written
from records import Account, Charge, Finding, Line, Refund

from rolegraph import ToolFailure, tool

Ending = Literal[
    "refunded",
    "already_refunded",
    "explained",
    "charge_pending",
    "outside_window",
    "disputed",
    "records_conflict",
    "refund_rejected",
    "refund_failed",
]

HANDOVER = "I have passed this to our billing team, who will review it and write to you."


@tool(effect="read", touches=["replies"])
def write_reply(outcome: Ending, account: Account, finding: Finding, refunds: list[Refund]) -> str:
    """Write the reply for an outcome, with the arithmetic behind any charge that it defends."""
    paragraphs = _body(outcome, finding, refunds)
    return "\n\n".join([f"Hello {account.name},", *paragraphs, "Ledgerly Support"])


def _body(outcome: Ending, finding: Finding, refunds: list[Refund]) -> list[str]:
    match outcome:
        case "refunded":
            return [_receipt(finding, refunds), *_loose_ends(finding)]
        case "already_refunded":
            returned = " ".join(map(_returned, finding.returned))
            opening = f"You were charged more than once, and that has been put right. {returned}"
            return [opening, "These are your recent charges:", _statement(finding)]
        case "explained":
            return [
                "I checked your recent charges and found no duplicate, so I have not made a "
                "refund. This is what each is for:",
                _statement(finding),
                "If this does not match what you see, write back and a colleague will review it.",
            ]
        case "charge_pending":
            return [*_loose_ends(finding), "These are your recent charges:", _statement(finding)]
        case "outside_window":
            return [f"{_repeats(finding.late)} That is too long ago for me to refund.", HANDOVER]
        case "disputed":
            return ["I am sorry that our explanation did not settle this.", HANDOVER]
        case "records_conflict":
            # Not "nothing was refunded": one of several refunds may precede the conflict.
            return ["I could not confirm these charges from our records.", HANDOVER]
        case "refund_rejected":
            declined = "A refund of this size needs approval, and it was not approved in full."
            return [f"{_repeats(finding.due)} {declined}", HANDOVER]
        case "refund_failed":
            failed = "I tried to refund you, but could not confirm that the refund went through."
            return [f"{_repeats(finding.due)} {failed}", HANDOVER]


def _receipt(finding: Finding, refunds: list[Refund]) -> str:
    if not refunds:
        raise ToolFailure("invalid", "A reply cannot announce a refund that was not made.")
    paid = " and ".join(f"{written(r.amount, r.currency)} (reference {r.id})" for r in refunds)
    return f"{_repeats(finding.due)} I am sorry about that. I have refunded {paid} to your card."


def _loose_ends(finding: Finding) -> list[str]:
    """Mention the duplicates that this conversation leaves as they are."""
    late = [
        f"The charge of {_charge(charge)} was also a duplicate, but is too old for me to refund. "
        "Write back about it and a colleague will review it."
        for charge in finding.late
    ]
    return late + [
        f"The charge of {_charge(charge)} repeats another, but it is still pending: we have not "
        "collected it, so I cannot refund it. If it settles, please write back."
        for charge in finding.pending
    ]


def _repeats(charges: list[Charge]) -> str:
    listed = " and ".join(map(_charge, charges))
    if len(charges) == 1:
        return f"You are right: the charge of {listed} was a duplicate."
    return f"You are right: the charges of {listed} were duplicates."


def _returned(charge: Charge) -> str:
    when = f" on {_day(charge.refunded_on)}" if charge.refunded_on else ""
    amount = written(charge.refunded, charge.currency)
    return f"We refunded {amount}{when}, for the charge of {_day(charge.charged_on)}."


def _statement(finding: Finding) -> str:
    return "\n".join(f"- {explain(line)}" for line in finding.lines)


def explain(line: Line) -> str:
    """Say what a charge is for, with the arithmetic of a proration."""
    charge, working = line.charge, line.proration
    heading = _charge(charge)
    if charge.status == "pending":
        heading += " (pending)"
    if charge.refunded:
        heading += f" ({written(charge.refunded, charge.currency)} refunded)"
    if working is None:
        days = f"{_day(charge.period_start)} to {_day(charge.period_end - timedelta(days=1))}"
        return f"{heading}: Ledgerly {line.product}, {line.plan} plan, for {days}."
    new, old, amount = (
        written(each, charge.currency)
        for each in (working.new_price, working.old_price, charge.amount)
    )
    return (
        f"{heading}: Ledgerly {line.product}, your move from {working.old_plan} to {line.plan} "
        f"on {_day(working.changed_on)}. You pay the difference for the days that were left: "
        f"({new} - {old}) x {working.days_left}/{working.days_in_cycle} days = {amount}."
    )


def _charge(charge: Charge) -> str:
    return f"{written(charge.amount, charge.currency)} on {_day(charge.charged_on)}"


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
