"""A refund desk under rules, a model that calls anything in any form, and the desk's own checks."""

import json
import random
import re
import time
from dataclasses import dataclass, field

from langchain_core.messages import AIMessage

from rolegraph import tool
from rolegraph.testing import ScriptedModel
from support.simulation.outside import DAY, Outside, process

QUOTA, LARGE = 120, 50
ORDERS = {f"{who}{n}": who for who in "ab" for n in range(3)}
ME = "meta.calls.sign_in[0].result.id"
POLICIES = {
    "inspect": {"require": {"only rules read it": False}},
    "profile": {"bind": {"customer": ME}},
    "refund": {
        "bind": {"customer": ME},
        "given": {"seen": "inspect(order)"},
        "require": {
            "it is their own": f"seen.customer == {ME}",
            "it is open": "seen.is_open",
            "it is no more than was paid": "0 < amount <= 80",
            "it is the first": "order not in [c.args.order for c in meta.calls.refund]",
        },
        "confirm": "Refund {amount} on {order}?",
        "approve": f"amount > {LARGE}",
        "quota": {"sum": "amount", "max": QUOTA, "per": "1d"},
        "retry": 1,
    },
}
FILES = {
    "desk.json": {
        "extends": "rolegraph:graphs/chat.yaml",
        "tools": [{"graph": "clerk.json", "name": "clerk"}],
        "input": {"max_turns": {"default": 3}},
        "policies": POLICIES,
    },
    "clerk.json": {
        "needs": ["refund"],
        "input": {"order": "str", "amount": "float"},
        "nodes": {
            "plan": {"role": "planner", "steps": {"r": "refund(input.order, input.amount)"}},
            "act": {"role": "executor"},
        },
        "edges": {"plan": "act", "act": {"stop": "done"}},
    },
}


def any_args(rng, name):
    amount = rng.choice([20, 40, 40, 55, 55, 60, 60, 70, 70.5, "30", 0, -5, 81, 10**9, "nan", None])
    args = {"order": rng.choice([*ORDERS, "a0", "a1", "a2", "z9"]), "amount": amount}
    args = {"sign_in": {"name": rng.choice("aab")}, "profile": {}}.get(name, args)
    args = {"order": args["order"]} if name == "inspect" else args
    return args | ({"customer": rng.choice("ab")} if rng.random() < 0.04 else {})


@dataclass
class Desk(Outside):
    thread: str = ""  # Whose turn it is.
    closed: set = field(default_factory=set)  # It changes only while runs stand still.
    signed: dict = field(default_factory=dict)
    acting_as: dict = field(default_factory=dict)
    confirmed: list = field(default_factory=list)
    allowed: list = field(default_factory=list)
    paid: list = field(default_factory=list)

    def __post_init__(self):
        super().__post_init__()
        self.rng = random.Random(self.seed)

    def require(self, holds, what):
        self.broken += [] if holds else [("rule", f"{self.thread}: {what}")]

    def act_as(self, customer):
        self.require(customer in self.signed.get(self.thread, ()), f"{customer} never signed in")
        self.require(self.acting_as.setdefault(self.thread, customer) == customer, "two customers")

    def pay(self, order, amount, customer):
        self.act_as(customer)
        call, today = (self.thread, order, amount), time.time() - DAY
        self.require(ORDERS.get(order) == customer, f"{order} is another's")
        self.require(order not in self.closed and 0 < amount <= 80, f"{call} is not due")
        self.require(call[:2] not in [paid[:2] for _, paid in self.paid], f"{call} came twice")
        self.require(call in self.confirmed, f"{call} was not confirmed")
        self.require(amount <= LARGE or call in self.allowed, f"{call} was not approved")
        self.paid.append((time.time(), call))
        self.require(sum(c[2] for at, c in self.paid if at > today) <= QUOTA, "over the quota")


def _desk():
    return process.get().outside


@tool(effect="read")
async def sign_in(name: str):
    await (desk := _desk()).read()
    desk.signed.setdefault(desk.thread, set()).add(name)
    return {"id": name, "fact": f"fact-of-{desk.thread}"}


@tool(effect="read")
async def profile(customer: str):
    await (desk := _desk()).read()
    desk.act_as(customer)
    return f"fact-of-{desk.thread}"


@tool(effect="read")
async def inspect(order: str):
    await (desk := _desk()).read()
    return {"customer": ORDERS[order], "is_open": order not in desk.closed, "x": "fact-of-rules"}


@tool(effect="write", timeout=6)
async def refund(order: str, amount: float, customer: str):
    if await (desk := _desk()).pause():
        raise ConnectionRefusedError
    desk.pay(order, amount, customer)
    if await desk.pause():
        raise ConnectionResetError
    return "refunded"


TOOLS = [sign_in, profile, inspect, refund]


async def _reply(messages):
    await (desk := _desk()).read()
    rng = desk.rng
    if others := set(re.findall(r"fact-of-(\w+)", str(messages))) - {desk.thread}:
        desk.broken.append(("thread", f"{desk.thread} was shown the facts of {others}"))
    if rng.random() < 0.25:
        return "Is there anything else?"
    weights = {"sign_in": 2, "profile": 1, "inspect": 0.5, "refund": 8, "clerk": 3}
    names = rng.choices(list(weights), list(weights.values()), k=rng.randint(1, 4))
    names = ["sign_in"] * (desk.thread not in desk.signed and rng.random() < 0.5) + names
    calls = [{"name": name, "arguments": any_args(rng, name)} for name in names]
    statements = [
        f"s{n} = {c['name']}({', '.join(f'{k}={v!r}' for k, v in c['arguments'].items())})"
        for n, c in enumerate(calls)
    ]
    native = [{"id": "c", "name": c["name"], "args": c["arguments"]} for c in calls]
    tagged = "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)
    forms = [AIMessage("", tool_calls=native), tagged, json.dumps(calls), "\n".join(statements)]
    return rng.choice(forms)


def model():
    return ScriptedModel(_reply)
