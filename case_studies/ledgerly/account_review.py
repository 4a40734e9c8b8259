"""The whole investigation as one read, for a conversation: as records, or as text for a model.

The model and the rules each make the read for themselves, so nothing that the model saw or said
is evidence. What may be refunded is still the validator's call, in rules.py.
"""

from __future__ import annotations

import replies
import rules
import tools
from records import Finding, Line, Review

from rolegraph import ToolFailure, tool

_READS = ["accounts", "plans", "charges", "policy", "tickets"]
_BILLING_TEAM = "The customer can write to the billing team about it."


@tool(effect="read", touches=_READS)
def examine_account(email: str | None) -> Review:
    """Read all of an account's records, and give the validator's finding."""
    account = tools.find_account(email)
    charges, history = tools.list_charges(account.id), tools.plan_history(account.id)
    if history.as_of < charges.as_of:
        raise ToolFailure("transient", "The billing records are not up to date just now.")
    period, support = tools.billing_period(account.id), tools.support_history(account.id)
    policy = tools.refund_policy(account.currency)
    return Review(
        account=account,
        policy=policy,
        charges={charge.id: charge for charge in charges.items},
        finding=rules.examine(account, period, charges, history, policy, support),
    )


@tool(effect="read", touches=_READS)
def review_charges(email: str | None) -> str:
    """List the customer's recent charges, and say which are duplicates that can be refunded."""
    review = examine_account(email)
    finding, heading = review.finding, f"Customer: {review.account.name}."
    if finding.outcome == "records_conflict":
        doubt = "The records do not confirm the charges, so nothing can be refunded."
        return f"{heading} {doubt} {_BILLING_TEAM}"
    due = ", ".join(charge.id for charge in finding.due)
    verdict = f"Refundable duplicates: {due}." if due else "Nothing can be refunded."
    return "\n".join([heading, *(_entry(line, finding) for line in finding.lines), verdict])


def _entry(line: Line, finding: Finding) -> str:
    notes = [
        (finding.due, "This is a duplicate."),
        (finding.late, f"This is a duplicate, but too old to refund. {_BILLING_TEAM}"),
        (finding.pending, "This is a duplicate, but it has not been collected."),
        (finding.returned, "This was a duplicate, and is refunded already."),
    ]
    note = next((text for charges, text in notes if line.charge in charges), "This is correct.")
    return f"{line.charge.id}: {replies.explain(line)} {note}"
