"""What a policy makes of arguments that can be spelled in more than one way."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import BaseModel, Field
from support import plan

from rolegraph import load, tool

ID = "0b7e5c1a-93fd-4c2e-8a61-5d4f7e9abc10"


class Job(BaseModel):
    live: bool = False
    amount: Decimal = Decimal(0)
    day: dt.date | None = None
    id: UUID | None = None
    owner: str = Field("", alias="ownerName")


def agent_of(kind, made, **policy):
    @tool(effect="write", **policy)
    def pay(v: kind):
        made.append(v)

    return load(plan("a = pay(input.v)", input={"v": "Any"}), tools=[pay])


@pytest.mark.parametrize(
    ("kind", "condition", "given", "asks"),
    [
        (Job, "v.live == True", {"live": "true"}, True),
        (Job, "v.live == True", {"live": "false"}, False),
        (Job, "v.amount in [5, 6]", {"amount": "5.00"}, True),
        (list[int], "7 in v", ["7"], True),
        (UUID, f"v == '{ID}'", ID, True),
        (UUID, f"v == '{ID}'", ID.upper(), True),
        (Job, "v.day > '2030'", {"day": "2026-01-01"}, False),
        (Job, "v.live == True and v.day < '2030'", {"live": "yes", "day": "2026-01-01"}, True),
        (Job, "v.ownerName == 'root'", {"ownerName": "ada"}, False),
    ],
)
def test_a_condition_sees_what_the_tool_will_get(kind, condition, given, asks):
    made = []
    run = agent_of(kind, made, approve=condition).run({"v": given})
    assert (len(run.pending), len(made)) == (asks, not asks)


def test_a_format_gives_a_key_one_spelling():
    made = []
    agent = agent_of(Decimal, made, key="pay:{v:.2f}")
    assert [agent.run({"v": v}).status for v in ("5.00", 5)] == ["done", "done"]
    assert made == [5]
