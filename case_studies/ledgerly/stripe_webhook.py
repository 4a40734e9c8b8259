"""Turn Stripe's signed webhooks into events that say how a refund ended.

Nothing in a request is read before its signature is checked. Dropping a repeated delivery, by the
event's `id`, is left to whoever stores the events.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import stripe
import stripe_records as convert

EVENTS = ("refund.created", "refund.updated", "refund.failed")


def webhook(body: bytes, headers: Mapping[str, str]) -> dict[str, Any] | None:
    """Give the event for a refund that has ended, and `None` for any other news.

    `body` is the request's bytes as they came, and the names in `headers` are in lower case.
    Raises `ValueError` unless Stripe signed the body in the last five minutes.
    """
    secret = os.environ.get("STRIPE_WEBHOOK_SECRET")
    if not secret:
        raise ValueError("Set STRIPE_WEBHOOK_SECRET to the endpoint's signing secret.")
    try:
        event = stripe.Webhook.construct_event(body, headers.get("stripe-signature"), secret)
    except (stripe.SignatureVerificationError, TypeError, UnicodeError):  # The last two: bad text.
        # The SDK's message may quote the end of the secret, and this one may reach the sender.
        raise ValueError("The Stripe signature is missing, wrong or too old.") from None
    refund = event.data.object
    if event.type not in EVENTS or not isinstance(refund, stripe.Refund):
        return None
    data: dict[str, Any] = {"status": convert.refund_status(refund)}
    if data["status"] == "pending":
        return None
    data["charge_id"] = convert.id_of(refund.charge)
    data["failure_reason"] = getattr(refund, "failure_reason", None)
    return {"name": f"refund:{refund.id}", "data": data, "id": event.id}
