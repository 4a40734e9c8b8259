"""The agent's tools. Replace their bodies with calls to your own systems."""

from dataclasses import dataclass
from decimal import Decimal

from rolegraph import ToolFailure, tool


@dataclass
class Order:
    id: str
    total: Decimal
    shipped: bool


ORDERS = {
    "A1": Order("A1", Decimal("40.00"), shipped=False),
    "A2": Order("A2", Decimal("240.00"), shipped=False),
    "A3": Order("A3", Decimal("15.00"), shipped=True),
}


@tool(effect="read")
def find_order(id: str) -> Order:
    """Look up an order."""
    if id not in ORDERS:
        raise ToolFailure("not_found", f"There is no order {id}. Try {', '.join(ORDERS)}.")
    return ORDERS[id]


# The key makes this write happen once for each order, however many runs ask for it.
@tool(effect="write", key="refund:{order_id}")
def pay_back(order_id: str, amount: Decimal) -> str:
    """Refund an order, and give the refund's id."""
    return f"refund-{order_id}"
