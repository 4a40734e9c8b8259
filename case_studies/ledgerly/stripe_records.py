"""Turn Stripe's objects into Ledgerly's records. Nothing here makes a request.

What Ledgerly does not sell, such as a weekly plan or a charge with no invoice, is never made to
fit. It comes out as a record that the validator cannot confirm, so the case goes to a person.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

import cycles
import money
import stripe
from records import Charge, PlanChange, Refund, RefundStatus, Subscription, Ticket

from rolegraph import ToolFailure

_MONTHS = {"month": 1, "year": 12}
_REASONS = {
    "subscription_create": "renewal",
    "subscription_cycle": "renewal",
    "subscription_update": "proration",
}


@dataclass(frozen=True)
class Invoice:
    """An invoice with all of its lines, of which Stripe embeds only the first few."""

    head: stripe.Invoice
    lines: list[stripe.InvoiceLineItem]


def id_of(field: Any) -> str:
    """Give the id in a field that Stripe may have expanded into an object, or left empty."""
    return str(getattr(field, "id", field) or "")


def day(timestamp: int) -> date:
    return datetime.fromtimestamp(timestamp, UTC).date()


def currency(code: str) -> str:
    """Give Ledgerly's name for a currency. For each of these, Stripe has the same minor unit."""
    if code.upper() not in money.PLACES:
        known = ", ".join(money.PLACES)
        raise ToolFailure("not_found", f"Ledgerly bills in {known}, not in {code!r}.") from None
    return code.upper()


def _amount(units: int, code: str) -> Decimal:
    return money.from_minor(units, currency(code))


def refund_status(source: stripe.Refund) -> RefundStatus:
    """Call a refund pending unless it has ended, so that no new status passes for an ending."""
    if source.status in ("failed", "canceled"):
        return "failed"
    return "succeeded" if source.status == "succeeded" else "pending"


def refund(source: stripe.Refund) -> Refund:
    return Refund(
        id=source.id,
        charge_id=id_of(source.charge),
        amount=_amount(source.amount, source.currency),
        currency=currency(source.currency),
        refunded_on=day(source.created),
        status=refund_status(source),
    )


def charge_status(source: stripe.Charge) -> Literal["settled", "pending", "failed"]:
    if source.status == "succeeded" and source.captured:
        return "settled"
    is_released_hold = source.refunded and not source.captured
    return "failed" if source.status == "failed" or is_released_hold else "pending"


def charge(
    source: stripe.Charge,
    refunds: list[stripe.Refund],
    invoice: Invoice | None,
    subscriptions: list[Subscription],
) -> Charge:
    """Join a charge to its invoice. A pending refund counts as refunded, lest another follow it."""
    sent = [each for each in refunds if refund_status(each) != "failed"]
    charged_on = day(source.created)
    unexplained = {
        "invoice_id": "",
        "invoiced": _amount(source.amount, source.currency),
        "subscription_id": "",
        "period_start": charged_on,
        "period_end": charged_on,
        "reason": "no invoice",
        "change_id": None,
    }
    purpose: dict[str, Any] = unexplained | (_purpose(invoice, subscriptions) if invoice else {})
    return Charge(
        id=source.id,
        charged_on=charged_on,
        status=charge_status(source),
        amount=_amount(source.amount, source.currency),
        currency=currency(source.currency),
        refunded=_amount(sum(each.amount for each in sent), source.currency),
        refunded_on=max((day(each.created) for each in sent), default=None),
        **purpose,
    )


def _purpose(invoice: Invoice, subscriptions: list[Subscription]) -> dict[str, Any]:
    head = invoice.head
    details = head.parent.subscription_details if head.parent else None
    owner = id_of(details.subscription) if details else ""
    purpose: dict[str, Any] = {
        "invoice_id": head.id,
        "invoiced": _amount(head.amount_due, head.currency),
        "subscription_id": owner,
        "reason": "mixed",
    }
    periods = {(line.period.start, line.period.end) for line in invoice.lines}
    subscription = next((each for each in subscriptions if each.id == owner), None)
    if len(periods) != 1 or subscription is None:
        return purpose
    [(start, end)] = periods
    reason = _REASONS.get(head.billing_reason or "", str(head.billing_reason))
    purpose |= {"reason": reason, "period_start": day(start), "period_end": day(end)}
    if reason == "proration":  # Its lines begin at the change, and Ledgerly names the whole cycle.
        number = cycles.cycle_number(subscription, day(start))
        purpose["period_start"] = cycles.renewal_day(subscription, number)
        purpose["change_id"] = _change_id(owner, start)
    return purpose


def subscription(source: stripe.Subscription) -> Subscription | None:
    """Give a subscription to one fixed price, by month or year. Its `product` is still an id."""
    item, *others = source.items.data
    price, recurring = item.price, item.price.recurring
    if others or price.unit_amount is None or not recurring or recurring.interval not in _MONTHS:
        return None
    plan = price.nickname or price.id
    amount = _amount(price.unit_amount * (item.quantity or 1), source.currency)
    if plans := _plans(source):
        plan, amount = plans[0].plan, plans[0].price
    return Subscription(
        id=source.id,
        product=id_of(price.product),
        started_on=day(source.billing_cycle_anchor),
        months=_MONTHS[recurring.interval] * recurring.interval_count,
        plan=plan,
        price=amount,
    )


def plan_changes(source: stripe.Subscription) -> list[PlanChange]:
    return _plans(source)[1:]


def _plans(source: stripe.Subscription) -> list[PlanChange]:
    """Read metadata such as `plan_1710115200: 4900 Team`, oldest first."""
    plans = {}
    for key, text in source.metadata.to_dict().items():
        if not (since := re.fullmatch(r"plan_(\d+)", key)):
            continue
        if not (terms := re.fullmatch(r"(\d+) (.+)", text)):
            message = f"{source.id} has {key} = {text!r}. It should be like '4900 Team'."
            raise ToolFailure("bad_records", message)
        moment = int(since[1])
        plans[moment] = PlanChange(
            id=_change_id(source.id, moment),
            subscription_id=source.id,
            changed_on=day(moment),
            plan=terms[2],
            price=_amount(int(terms[1]), source.currency),
        )
    return [plans[moment] for moment in sorted(plans)]


def _change_id(subscription_id: str, moment: int) -> str:
    return f"{subscription_id}@{moment}"


def tickets(source: stripe.Charge) -> list[Ticket]:
    """Give a charge's chargeback, and what staff noted in its metadata. Both take its date."""
    metadata = source.metadata.to_dict()
    notes: dict[Literal["note", "explained", "refunded", "chargeback"], str | None] = {
        "note": metadata.get("support_note"),
        "explained": metadata.get("support_explained"),
        "refunded": metadata.get("support_refunded"),
        "chargeback": "The cardholder disputed this charge." if source.disputed else None,
    }
    opened_on = day(source.created)
    return [
        Ticket(
            id=f"{source.id}:{kind}", opened_on=opened_on, kind=kind, charge_id=source.id, text=text
        )
        for kind, text in notes.items()
        if text
    ]
