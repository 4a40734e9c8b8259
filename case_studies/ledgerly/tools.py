"""Ledgerly's billing system as tools: seven reads, and one write that pays a refund.

The refund is safe to repeat and never returns more than was charged, whoever calls it. Whether
a refund is deserved is the validator's call, in rules.py.
"""

from __future__ import annotations

import sqlite3
from datetime import date
from decimal import Decimal
from typing import Any

import cycles
import ledger
import money
import service
from records import (
    Account,
    Charge,
    Charges,
    History,
    Period,
    PlanChange,
    Policy,
    Refund,
    Subscription,
    Support,
    Ticket,
)

from rolegraph import ToolFailure, tool

_CHARGES = """
    SELECT c.*, s.account_id, i.amount AS invoiced,
           i.subscription_id, i.period_start, i.period_end, i.reason, i.change_id,
           (SELECT coalesce(sum(amount), 0) FROM refunds WHERE charge_id = c.id) AS refunded,
           (SELECT max(refunded_on) FROM refunds WHERE charge_id = c.id) AS refunded_on
    FROM charges c
    JOIN invoices i ON i.id = c.invoice_id
    JOIN subscriptions s ON s.id = i.subscription_id
"""


@tool(effect="read", touches=["accounts"])
def find_account(email: str | None) -> Account:
    """Find the account that has this email address."""
    address = (email or "").strip()
    if not address:
        raise ToolFailure("no_account", "No email address was given.")
    with service.call() as db:
        row = db.execute("SELECT * FROM accounts WHERE email = ?", (address,)).fetchone()
        if row is None:
            raise ToolFailure("no_account", f"No account has the address {address!r}.")
        service.reach(db, "find_account", row["id"])
        return Account(**row)


@tool(effect="read", touches=["plans"])
def billing_period(account_id: str) -> Period:
    """Give the days to review: from the start of the previous billing cycle until today."""
    with service.call() as db:
        subscriptions = _subscriptions(db, _account(db, account_id))
        today = service.reach(db, "billing_period", account_id)
    return Period(account_id=account_id, start=cycles.review_start(subscriptions, today), end=today)


@tool(effect="read", touches=["charges"])
def list_charges(account_id: str) -> Charges:
    """List all of an account's charges, oldest first, with their invoices and refunds."""
    with service.call() as db:
        _account(db, account_id)
        as_of = service.reach(db, "list_charges", account_id)
        query = f"{_CHARGES} WHERE s.account_id = ? ORDER BY c.charged_on, c.id"
        items = [
            Charge(**_priced(row, row["currency"], "amount", "invoiced", "refunded"))
            for row in db.execute(query, (account_id,))
        ]
    return Charges(account_id=account_id, as_of=as_of, items=items)


@tool(effect="read", touches=["plans"])
def plan_history(account_id: str) -> History:
    """List an account's subscriptions and plan changes. It may lag: see `as_of`."""
    with service.call() as db:
        account = _account(db, account_id)
        as_of = service.reach(db, "plan_history", account_id)
        rows = db.execute(
            "SELECT p.* FROM plan_changes p JOIN subscriptions s ON s.id = p.subscription_id"
            " WHERE s.account_id = ? AND p.changed_on <= ? ORDER BY p.changed_on, p.id",
            (account_id, as_of.isoformat()),
        )
        return History(
            account_id=account_id,
            as_of=as_of,
            subscriptions=_subscriptions(db, account),
            changes=[PlanChange(**_priced(row, account.currency, "price")) for row in rows],
        )


@tool(effect="read", touches=["policy"])
def refund_policy(currency: str) -> Policy:
    """Give the refund policy in force today. A currency with no limit of its own has limit 0."""
    return policy_on(None, currency)


def policy_on(day: date | None, currency: str) -> Policy:
    """Give the refund policy in force on a day, or with `None` on the ledger's today."""
    if currency not in money.PLACES:
        known = ", ".join(money.PLACES)
        raise ToolFailure("not_found", f"Ledgerly bills in {known}, not in {currency!r}.")
    with service.call() as db:
        row = db.execute(
            "SELECT p.*, coalesce(l.amount, 0) AS auto_approve_limit FROM policies p"
            " LEFT JOIN approval_limits l ON l.effective_from = p.effective_from AND l.currency = ?"
            " WHERE p.effective_from <= ? ORDER BY p.effective_from DESC",
            (currency, (day or ledger.today(db)).isoformat()),
        ).fetchone()
    if row is None:
        raise ToolFailure("not_found", "No refund policy is in force.")
    return Policy(currency=currency, **_priced(row, currency, "auto_approve_limit"))


@tool(effect="read", touches=["tickets"])
def support_history(account_id: str) -> Support:
    """List what the support team has noted about an account, oldest first."""
    with service.call() as db:
        _account(db, account_id)
        service.reach(db, "support_history", account_id)
        query = "SELECT * FROM tickets WHERE account_id = ? ORDER BY opened_on, id"
        tickets = [Ticket(**row) for row in db.execute(query, (account_id,))]
    return Support(account_id=account_id, tickets=tickets)


@tool(
    effect="write",
    key="refund:{charge_id}",
    touches=["charges"],
    certain=[ToolFailure],  # Any other exception may have come after the commit.
    idempotent_for="23h",  # A payment provider forgets a key after a day.
)
def issue_refund(charge_id: str, amount: Decimal, idempotency_key: str) -> Refund:
    """Return an amount of a settled charge, in its currency, to the card that paid it."""
    with service.call() as db:
        service.reach(db, "issue_refund", _charge(db, charge_id)["account_id"])
        with ledger.transaction(db):
            by_key = "SELECT * FROM refunds WHERE idempotency_key = ?"
            if db.execute(by_key, (idempotency_key,)).fetchone() is None:
                _pay(db, _charge(db, charge_id), amount, idempotency_key)
            row = db.execute(by_key, (idempotency_key,)).fetchone()
    refund = Refund(**_priced(row, row["currency"], "amount"))
    if (refund.charge_id, refund.amount) != (charge_id, amount):
        raise ToolFailure("conflict", f"This key was used for a different refund, {refund.id}.")
    return refund


@tool(effect="read", touches=["charges"])
def get_refund(refund_id: str) -> Refund:
    """Give a refund as it stands now. Its `status` says whether the money went back."""
    with service.call() as db:
        row = db.execute("SELECT * FROM refunds WHERE id = ?", (refund_id,)).fetchone()
    if row is None:
        raise ToolFailure("not_found", f"No refund has the id {refund_id!r}.")
    return Refund(**_priced(row, row["currency"], "amount"))


def _pay(db: sqlite3.Connection, charge: sqlite3.Row, amount: Decimal, key: str) -> None:
    charge_id, currency = charge["id"], charge["currency"]
    if charge["status"] != "settled":
        raise ToolFailure("not_settled", f"Charge {charge_id} is {charge['status']}.")
    if not amount.is_finite() or amount <= 0:
        raise ToolFailure("invalid", f"A refund must be more than zero, not {amount}.")
    left = money.from_minor(charge["amount"] - charge["refunded"], currency)
    if amount > left:
        message = f"Charge {charge_id} has {money.written(left, currency)} left to refund."
        raise ToolFailure("over_refund", message)
    try:
        units = money.to_minor(amount, currency)
    except ValueError as error:
        raise ToolFailure("invalid", f"{error}.") from error
    db.execute(
        "INSERT INTO refunds SELECT printf('re_%05d', coalesce(max(rowid), 0) + 1), ?, ?, ?, ?, ?"
        " FROM refunds",
        (charge_id, ledger.today(db).isoformat(), units, currency, key),
    )


def _account(db: sqlite3.Connection, account_id: str) -> Account:
    row = db.execute("SELECT * FROM accounts WHERE id = ?", (account_id,)).fetchone()
    if row is None:
        raise ToolFailure("not_found", f"No account has the id {account_id!r}.")
    return Account(**row)


def _charge(db: sqlite3.Connection, charge_id: str) -> sqlite3.Row:
    row: sqlite3.Row | None = db.execute(f"{_CHARGES} WHERE c.id = ?", (charge_id,)).fetchone()
    if row is None:
        raise ToolFailure("not_found", f"No charge has the id {charge_id!r}.")
    return row


def _subscriptions(db: sqlite3.Connection, account: Account) -> list[Subscription]:
    rows = db.execute("SELECT * FROM subscriptions WHERE account_id = ? ORDER BY id", (account.id,))
    return [Subscription(**_priced(row, account.currency, "price")) for row in rows]


def _priced(row: sqlite3.Row, currency: str, *columns: str) -> dict[str, Any]:
    """Give a row's fields, with the minor units in `columns` turned into amounts."""
    return {**row, **{column: money.from_minor(row[column], currency) for column in columns}}
