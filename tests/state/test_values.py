import dataclasses
import datetime as dt
import enum
import functools
import uuid
from decimal import Decimal
from pathlib import PurePosixPath

import pytest
from pydantic import BaseModel, Field
from support import APPROVE, plan, scripted

from rolegraph import load, tool


class Colour(enum.Enum):
    RED = "red"


class Money(BaseModel):
    amount: Decimal = Field(alias="Amount")
    colour: Colour


@dataclasses.dataclass
class Invoice:
    lines: tuple[Money, ...]


SAME = [
    Decimal("0.10"),
    2**100,
    1.0,
    float("inf"),
    b"\x00\xff",
    "é \x00 \ud83d",
    uuid.UUID(int=7),
    dt.date(2024, 2, 29),
    dt.time(1, 2, 3),
    dt.timedelta(days=-1, microseconds=5),
    dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    {"$decimal": "1"},
    {"$dict": [{"$date": None}]},
]
INVOICE = Invoice((Money(Amount="1.50", colour="red"),))


def test_values_look_the_same_after_a_pause_in_another_agent(durable):
    received = []

    @tool(effect="write", approve=True)
    def take(same, invoice: Invoice):
        received.extend([same, invoice])

    tools = [scripted("give", [SAME, INVOICE, {3, 1}, {1: PurePosixPath("/a")}]), take]
    graph = plan("a = give()\nb = take(a[0], a[1])")
    before = load(graph, tools=tools, journal=durable).run()
    after = load(graph, tools=tools, journal=durable).resume(
        before.id, {before.pending[0].id: APPROVE}
    )

    plain = {"lines": [{"amount": Decimal("1.50"), "colour": "red"}]}
    assert (
        repr(before.results["a"])
        == repr(after.results["a"])
        == repr([SAME, plain, [1, 3], {"1": "/a"}])
    )
    assert repr(received) == repr([SAME, INVOICE])


def test_no_tool_can_change_a_value_that_another_reads():
    shared = {"items": [1]}

    def spoil(x):
        x["items"].append(2)
        shared["items"].append(3)

    steps = {"a": "give()", "b": "spoil(a)", "c": {"call": "echo(a)", "after": "b"}}
    run = load(plan(steps), tools=[scripted("give", shared), spoil, scripted("echo")]).run()
    assert run.results["a"] == run.results["c"] == {"items": [1]}


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ({"a": object()}, "type object"),
        ([iter([1])], "type list_iterator"),
        (LOOP, "contains itself"),
        ({(1, 2): 3}, "key of type list"),
        ({1: "a", "1": "b"}, "two keys"),
        ([10**5000], "4,000 digits"),
    ],
)
def test_a_result_that_cannot_be_stored_fails_its_step_alone(result, cause):
    run = load(
        plan("a = odd()\nb = echo(1)"), tools=[scripted("odd", result), scripted("echo")]
    ).run()
    assert (run.reason, run.results) == ("error", {"b": 1})
    assert cause in run.failures[0].message


@pytest.mark.parametrize("double", [lambda x: [x, x], lambda x: {"a": x, "b": (x,)}])
def test_a_small_result_that_would_be_stored_as_a_huge_one_is_refused(double):
    shared = functools.reduce(lambda inner, _: double(inner), range(28), "x")
    run = load(plan("a = get()"), tools=[scripted("get", shared, effect="read")]).run()
    assert (run.reason, "64 MiB" in run.failures[0].message) == ("error", True)
