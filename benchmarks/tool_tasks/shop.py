"""The tools of the tasks that the prompts were tuned on. A write gives a receipt, and no more."""

from typing import TypeVar

from typing_extensions import TypedDict

from rolegraph import ToolFailure, tool

T = TypeVar("T")


class Order(TypedDict):
    customer_id: str
    sku: str
    status: str
    total: int


class Customer(TypedDict):
    name: str
    email: str
    city: str


class Product(TypedDict):
    title: str
    price: int
    in_stock: int


ORDERS: dict[str, Order] = {
    "A-17": {"customer_id": "c1", "sku": "KET-2", "status": "shipped", "total": 240},
    "B-52": {"customer_id": "c2", "sku": "LMP-9", "status": "pending", "total": 85},
    "C-33": {"customer_id": "c3", "sku": "RUG-4", "status": "delivered", "total": 612},
}
CUSTOMERS: dict[str, Customer] = {
    "c1": {"name": "Customer One", "email": "one@example.com", "city": "Bergen"},
    "c2": {"name": "Customer Two", "email": "two@example.com", "city": "Porto"},
    "c3": {"name": "Customer Three", "email": "three@example.com", "city": "Lyon"},
}
PRODUCTS: dict[str, Product] = {
    "KET-2": {"title": "Copper kettle", "price": 120, "in_stock": 37},
    "LMP-9": {"title": "Desk lamp", "price": 85, "in_stock": 0},
    "RUG-4": {"title": "Wool rug", "price": 306, "in_stock": 14},
}


def _row(table: dict[str, T], key: str) -> T:
    if key not in table:
        raise ToolFailure("not_found", f"There is no {key}.")
    return table[key]


@tool(effect="read")
def get_order(order_id: str) -> Order:
    """Look an order up by its id."""
    return _row(ORDERS, order_id)


@tool(effect="read")
def get_customer(customer_id: str) -> Customer:
    """Look a customer up by their id."""
    return _row(CUSTOMERS, customer_id)


@tool(effect="read")
def get_product(sku: str) -> Product:
    """Look a product up by its SKU."""
    return _row(PRODUCTS, sku)


@tool(effect="write", key="refund:{order_id}")
def refund(order_id: str, amount: int) -> str:
    """Pay an amount of an order back."""
    _row(ORDERS, order_id)
    return f"Refunded {amount}."


@tool(effect="write", key="cancel:{order_id}")
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    _row(ORDERS, order_id)
    return "Cancelled."


@tool(effect="write", key="voucher:{email}")
def send_voucher(email: str, amount: int) -> str:
    """Send a voucher to an email address."""
    return f"Sent {amount} to {email}."
