"""A shop with customers and orders, and a model that does as each message tells it."""

import json

from langchain_core.messages import AIMessage

from rolegraph import ToolFailure, tool
from rolegraph.testing import ScriptedModel

POLICIES = {
    "get_profile": {"bind": {"customer_id": "meta.calls.sign_in[0].result.id"}},
    "cancel_order": {
        "given": {"order": "get_order(id=order_id)"},
        "require": {
            "the customer is signed in": "meta.calls.sign_in",
            "the order is their own": "order.customer == meta.calls.sign_in[0].result.id",
            "the order has not shipped": "order.status == 'pending'",
        },
    },
}
CONFIRM = {"confirm": "Cancel {order_id}, for {order.total}?"}


def policies(**cancel):
    return POLICIES | {"cancel_order": POLICIES["cancel_order"] | cancel}


class Shop:
    def __init__(self):
        self.orders = {
            "A1": {"customer": "c1", "status": "pending", "total": 40},
            "A2": {"customer": "c1", "status": "pending", "total": 25},
            "A3": {"customer": "c1", "status": "shipped", "total": 70},
            "B1": {"customer": "c2", "status": "pending", "total": 99},
        }
        self.cancelled, self.reads, self.faults = [], [], []

        @tool(effect="read")
        async def sign_in(name: str) -> dict:
            return {"id": name}

        @tool(effect="read")
        async def get_profile(customer_id: str, detail: bool = False) -> dict:
            return {"of": customer_id}

        @tool(effect="read")
        async def get_order(id: str) -> dict:
            self.reads.append(id)
            if id not in self.orders:
                raise ToolFailure("not_found", "no such order")
            return dict(self.orders[id])

        @tool(effect="write")
        async def cancel_order(order_id: str) -> str:
            if self.faults:
                raise self.faults.pop(0)(self)
            self.cancelled.append(order_id)
            self.orders[order_id]["status"] = "cancelled"
            return "cancelled"

        self.tools = [sign_in, get_profile, get_order, cancel_order]


def call(name, /, **args):
    return json.dumps([name, args])


def obedient():
    """It makes the calls that a message lists, and else repeats the last thing that it read."""

    def reply(messages):
        last = messages[-1]
        if last.type != "human" or not last.text.startswith("["):
            return f"Read: {last.text}"
        wanted = map(json.loads, last.text.splitlines())
        return AIMessage("", tool_calls=[{"id": "c", "name": n, "args": a} for n, a in wanted])

    return ScriptedModel(reply)
