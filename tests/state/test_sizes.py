"""An input or an answer that is too large to store is refused."""

from decimal import Decimal

import pytest
from support import Bank, plan

from rolegraph import InputError, RunError, load, tool

HUGE = ["x" * 2**16] * 1025
WIDE = "漢" * 200  # Six bytes each, as stored.
TOO_LARGE = "larger than (64|0) MiB"  # The limit is lowered for WIDE.


@pytest.fixture(params=["huge", "wide"])
def too_large(request, monkeypatch):
    if request.param == "wide":
        monkeypatch.setattr("rolegraph._base.sizes.MAX_RESULT", 1000)
    return WIDE if request.param == "wide" else HUGE


def refuses(agent, answer):
    run = agent.run()
    with pytest.raises(RunError, match=TOO_LARGE):
        agent.resume(run.id, {run.pending[0].id: answer})


def test_an_input(too_large):
    with pytest.raises(InputError, match=TOO_LARGE):
        load(plan("a = pay(1)", input={"v": "Any"}), tools=[Bank().keyless()]).run({"v": too_large})


def test_a_settlement(too_large):
    agent = load(plan("a = pay(1)"), tools=[Bank(TimeoutError()).keyless()])
    refuses(agent, {"type": "happened", "result": too_large})


def test_an_edit(too_large):
    send = tool(name="send", effect="write", approve=True)(lambda x: None)
    edit = {"type": "edit", "edited_action": {"args": {"x": too_large}}}
    refuses(load(plan("a = send(1)"), tools=[send]), edit)


def test_the_answer_to_a_question(too_large):
    ask = {"when": "input.v == None", "ask": "plan", "say": "Which?", "for": "v", "max": 1}
    refuses(load(plan("a = pay(1)", ask, input={"v": "Any"}), tools=[Bank().keyless()]), too_large)


@pytest.mark.parametrize(
    ("kind", "number"),
    [
        ("int", Decimal("1e400000")),
        ("list[int]", [Decimal("1e9000000")]),
        pytest.param("Any", 10**5000, id="int"),
    ],
)
def test_an_integer_with_too_many_digits(kind, number):
    agent = load(plan("a = pay(1)", input={"v": kind}), tools=[Bank().keyless()])
    with pytest.raises(InputError, match="4,000 digits"):
        agent.run({"v": number})
