"""What the tools return and the validator concludes, as frozen, typed values.

These shapes are all that the graph file, the validator and the replies know of the ledger, so a
planner of any kind can be shown them. They hold no rules.
"""

from __future__ import annotations

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Account(Record):
    id: str
    name: str
    email: str
    currency: str


class Period(Record):
    """The days under review, both included. `end` is the ledger's today."""

    account_id: str
    start: date
    end: date


class Charge(Record):
    """A payment, with what its invoice says it is for. `period_end` is not included."""

    id: str
    charged_on: date
    status: Literal["settled", "pending", "failed"]
    amount: Decimal
    currency: str
    refunded: Decimal
    refunded_on: date | None
    invoice_id: str
    invoiced: Decimal
    subscription_id: str
    period_start: date
    period_end: date
    reason: str
    change_id: str | None


class Charges(Record):
    account_id: str
    as_of: date
    items: list[Charge]


class Subscription(Record):
    """A subscription with the plan and price it began on. It renews every `months` months."""

    id: str
    product: str
    started_on: date
    months: int
    plan: str
    price: Decimal


class PlanChange(Record):
    """A move to a new plan and price."""

    id: str
    subscription_id: str
    changed_on: date
    plan: str
    price: Decimal


class History(Record):
    """Subscriptions and their changes, oldest first, as they were known on `as_of`."""

    account_id: str
    as_of: date
    subscriptions: list[Subscription]
    changes: list[PlanChange]


class Policy(Record):
    """The refund policy in force, for one currency."""

    effective_from: date
    window_days: int
    currency: str
    auto_approve_limit: Decimal


class Ticket(Record):
    """What the support team noted about a charge."""

    id: str
    opened_on: date
    kind: Literal["note", "explained", "refunded", "chargeback"]
    charge_id: str | None
    text: str


class Support(Record):
    account_id: str
    tickets: list[Ticket]


RefundStatus = Literal["succeeded", "pending", "failed"]


class Refund(Record):
    """Money sent back. The ledger pays at once, but a provider's refund may wait, and then fail."""

    id: str
    charge_id: str
    amount: Decimal
    currency: str
    refunded_on: date
    status: RefundStatus = "succeeded"


class Proration(Record):
    """The working behind the charge for an upgrade."""

    changed_on: date
    old_plan: str
    old_price: Decimal
    new_price: Decimal
    days_left: int
    days_in_cycle: int


class Line(Record):
    """A charge whose amount was worked out again from the plan history, and agreed."""

    charge: Charge
    product: str
    plan: str
    proration: Proration | None = None


Label = Literal["duplicate", "proration", "renewal", "unresolved"]
Outcome = Literal[
    "refund_due",
    "outside_window",
    "charge_pending",
    "already_refunded",
    "explained",
    "records_conflict",
]


class Finding(Record):
    """What the evidence shows, and what the policy allows."""

    label: Label
    outcome: Outcome
    feedback: str
    charge_ids: list[str] = []
    """The charges under review, oldest first."""
    lines: list[Line] = []
    due: list[Charge] = []
    """Duplicates to refund in full. No other charge may be refunded."""
    total: Decimal = Decimal(0)
    """The sum of `due`."""
    late: list[Charge] = []
    """Duplicates that are older than the refund window."""
    pending: list[Charge] = []
    """Duplicates that have not settled."""
    returned: list[Charge] = []
    """Duplicates that were refunded earlier."""


class Review(Record):
    """A finding, with what a refund's rules need beside it."""

    account: Account
    policy: Policy
    charges: dict[str, Charge]
    """All of the account's charges, by id."""
    finding: Finding
