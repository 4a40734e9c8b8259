"""Ledgerly's tools on Stripe. Given with `--tools`, they replace those of the same names.

They give the same records as tools.py, so the graph and the validator do not change. Only the
refund policy stays in the ledger.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import TypeVar

import cycles
import money
import replies
import stripe
import stripe_records as convert
import tools
from records import (
    Account,
    Charges,
    Finding,
    History,
    Period,
    Policy,
    Refund,
    Subscription,
    Support,
)
from stripe_client import connect, today

from rolegraph import ToolFailure, tool

PAGE = 100

# Stripe's refusals. Left out, and so in doubt: APIConnectionError, APIError (5xx, 409, or a reply
# that cannot be read) and IdempotencyError, which tells of an earlier request with this key.
REFUSALS = [
    stripe.InvalidRequestError,
    stripe.CardError,
    stripe.AuthenticationError,
    stripe.PermissionError,
    stripe.RateLimitError,
]

Item = TypeVar("Item", bound=stripe.StripeObject)


@tool(effect="read", touches=["accounts"])
def find_account(email: str | None) -> Account:
    """Find the account that has this email address."""
    address = (email or "").strip()
    if not address:
        raise ToolFailure("no_account", "No email address was given.")
    with connect() as client:
        found = [
            (customer, customer.currency)
            for spelling in dict.fromkeys([address, address.lower()])  # Stripe's match is exact.
            for customer in client.v1.customers.list(
                {"email": spelling, "limit": PAGE}
            ).auto_paging_iter()
            if customer.currency  # One without was never billed.
        ]
    if not found:
        raise ToolFailure("no_account", f"No account has the address {address!r}.")
    if len(found) > 1:
        raise ToolFailure("ambiguous", f"{len(found)} customers have the address {address!r}.")
    [(customer, code)] = found
    return Account(
        id=customer.id,
        name=customer.name or address,
        email=customer.email or address,
        currency=convert.currency(code),
    )


@tool(effect="read", touches=["plans"])
def billing_period(account_id: str) -> Period:
    """Give the days to review: from the start of the previous billing cycle until today."""
    end = today()
    with connect() as client:
        subscriptions = _sold(_subscriptions(client, account_id))
    return Period(account_id=account_id, start=cycles.review_start(subscriptions, end), end=end)


@tool(effect="read", touches=["charges"])
def list_charges(account_id: str) -> Charges:
    """List all of an account's charges, oldest first, with their invoices and refunds."""
    as_of = today()
    with connect() as client:
        # Charges come first, so that the invoice of each one exists when invoices are read.
        charges = _charges(client, account_id, expand=["data.refunds"])
        invoices = _invoices_by_payment(client, account_id)
        subscriptions = _sold(_subscriptions(client, account_id))
        items = []
        for charge in charges:
            refunds = _whole(charge.refunds, partial(client.v1.refunds.list, {"charge": charge.id}))
            invoice = invoices.get(convert.id_of(charge.payment_intent) or charge.id)
            items.append(convert.charge(charge, refunds, invoice, subscriptions))
    return Charges(account_id=account_id, as_of=as_of, items=items)


@tool(effect="read", touches=["plans"])
def plan_history(account_id: str) -> History:
    """List an account's subscriptions and plan changes."""
    with connect() as client:
        sources = _subscriptions(client, account_id)
        sold = _sold(sources)
        products = {each.product for each in sold}
        names = {product: client.v1.products.retrieve(product).name for product in products}
    changes = [change for source in sources for change in convert.plan_changes(source)]
    return History(
        account_id=account_id,
        as_of=today(),
        subscriptions=[each.model_copy(update={"product": names[each.product]}) for each in sold],
        changes=sorted(changes, key=lambda change: change.changed_on),
    )


@tool(effect="read", touches=["policy"])
def refund_policy(currency: str) -> Policy:
    """Give the refund policy in force today. A currency with no limit of its own has limit 0."""
    return tools.policy_on(today(), currency)


@tool(effect="read", touches=["tickets"])
def support_history(account_id: str) -> Support:
    """List an account's chargebacks, and what the support team has noted on its charges."""
    with connect() as client:
        charges = _charges(client, account_id, expand=[])
    tickets = [ticket for charge in charges for ticket in convert.tickets(charge)]
    return Support(account_id=account_id, tickets=tickets)


@tool(
    effect="write",
    key="refund:{charge_id}",
    touches=["charges"],
    certain=REFUSALS,
    idempotent_for="23h",  # Stripe may forget a key after a day.
)
def issue_refund(charge_id: str, amount: Decimal, idempotency_key: str) -> Refund:
    """Return an amount of a settled charge, in its currency, to the card that paid it."""
    with connect() as client:
        units = _units(client, charge_id, amount)
        try:
            made = client.v1.refunds.create(
                {"charge": charge_id, "amount": units, "reason": "duplicate"},
                {"idempotency_key": idempotency_key},
            )
        except stripe.InvalidRequestError as error:
            if error.code == "charge_already_refunded" or error.param == "amount":
                raise ToolFailure("over_refund", str(error)) from error
            raise
        except stripe.APIError as error:
            if error.http_status == 409:  # An earlier try is still at work. It stays in doubt.
                raise ToolFailure("transient", str(error)) from error
            raise
    refund = convert.refund(made)
    if refund.status == "failed":
        raise ToolFailure("declined", f"Refund {refund.id} failed at once.") from None
    return refund


@tool(effect="read", touches=["charges"])
def get_refund(refund_id: str) -> Refund:
    """Give a refund as it stands now. Its `status` says whether the money went back."""
    with connect() as client:
        try:
            return convert.refund(client.v1.refunds.retrieve(refund_id))
        except stripe.InvalidRequestError as error:
            if error.code == "resource_missing":
                raise ToolFailure("not_found", f"No refund has the id {refund_id!r}.") from None
            raise


@tool(effect="read", touches=["replies"], retry=2, backoff=0.1)
def write_reply(
    outcome: replies.Ending, account: Account, finding: Finding, refunds: list[Refund]
) -> str:
    """Write the reply for an outcome, unless it would announce a refund that has failed."""
    # A spent key gives the refund as it was when it was made, perhaps for an earlier ticket.
    for refund in refunds if outcome == "refunded" else []:
        if get_refund(refund.id).status == "failed":
            raise ToolFailure("declined", f"Refund {refund.id} has failed since it was made.")
    text: str = replies.write_reply(outcome, account, finding, refunds)
    return text


def _units(client: stripe.StripeClient, charge_id: str, amount: Decimal) -> int:
    """Give the minor units to refund. Nothing has been sent yet, so each failure is certain.

    What is left on the charge is Stripe's to check: a repeat of a refund that was made must reach
    it, to get the first answer.
    """
    if not amount.is_finite() or amount <= 0:
        raise ToolFailure("invalid", f"A refund must be more than zero, not {amount}.") from None
    try:
        charge = client.v1.charges.retrieve(charge_id)
    except (stripe.APIConnectionError, stripe.APIError) as error:
        raise ToolFailure("transient", f"Charge {charge_id} could not be read: {error}") from None
    except stripe.InvalidRequestError as error:
        if error.code == "resource_missing":
            raise ToolFailure("not_found", f"No charge has the id {charge_id!r}.") from None
        raise
    if (status := convert.charge_status(charge)) != "settled":
        raise ToolFailure("not_settled", f"Charge {charge_id} is {status}.") from None
    try:
        return money.to_minor(amount, convert.currency(charge.currency))
    except ValueError as error:
        raise ToolFailure("invalid", f"{error}.") from None


def _subscriptions(client: stripe.StripeClient, account_id: str) -> list[stripe.Subscription]:
    page = client.v1.subscriptions.list({"customer": account_id, "status": "all", "limit": PAGE})
    return sorted(page.auto_paging_iter(), key=lambda each: each.id)


def _sold(sources: list[stripe.Subscription]) -> list[Subscription]:
    return [each for each in map(convert.subscription, sources) if each]


def _charges(
    client: stripe.StripeClient, account_id: str, expand: list[str]
) -> list[stripe.Charge]:
    page = client.v1.charges.list({"customer": account_id, "limit": PAGE, "expand": expand})
    return sorted(page.auto_paging_iter(), key=lambda each: (each.created, each.id))


def _invoices_by_payment(
    client: stripe.StripeClient, account_id: str
) -> dict[str, convert.Invoice]:
    """Key invoices by what paid them: a payment intent, or a charge that has none."""
    api, found = client.v1, {}
    page = api.invoices.list({"customer": account_id, "limit": PAGE, "expand": ["data.payments"]})
    for head in page.auto_paging_iter():
        lines = _whole(head.lines, partial(api.invoices.line_items.list, head.id))
        for each in _whole(head.payments, partial(api.invoice_payments.list, {"invoice": head.id})):
            if payer := getattr(each.payment, each.payment.type, None):
                found[convert.id_of(payer)] = convert.Invoice(head, lines)
    return found


def _whole(
    embedded: stripe.ListObject[Item] | None, fetch: Callable[[], stripe.ListObject[Item]]
) -> list[Item]:
    """Give all of a list, of which an object may embed only the beginning."""
    if embedded is None or embedded.has_more:
        return list(fetch().auto_paging_iter())
    return embedded.data
