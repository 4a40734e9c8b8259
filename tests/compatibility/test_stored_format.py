"""Every release must open and resume the journals of every earlier one.

Never change a fixture, or the graph and tools here. For a new format, run this file as a script
to add another fixture.
"""

import datetime as dt
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from langgraph.store.base import BaseStore
from support import APPROVE, cli, plan

from rolegraph import ToolFailure, load, tool

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("journal-format-*.db"))
GRAPH = plan(
    {
        "bill": "look(input.who)",
        "fee": "pay(f'fee of {input.who}', 1)",
        "refund": {
            "call": "pay(input.who, bill.due)",
            "approve": "bill.due > 100",
            "recheck": "bill.due",
        },
    },
    {"ask": "plan", "catch": "nobody", "for": "who", "say": "Who?", "max": 1},
    name="stored",
    input={"who": "str"},
)


def open_agent(journal, paid):
    @tool(effect="read")
    def look(who: str):
        if not who:
            raise ToolFailure("nobody")
        return {"due": Decimal("900.10" if who == "large" else "9.10"), "on": dt.date(2024, 2, 29)}

    @tool(effect="write", key="pay:{to}")
    def pay(to: str, amount: Decimal, store: BaseStore):
        paid.append((to, amount))
        if to == "unsure":
            raise TimeoutError
        store.put(("paid",), to, {"amount": str(amount)})
        return len(store.search(("paid",), limit=99))

    return load(GRAPH, tools=[look, pay], journal=journal)


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    path, paid = shutil.copy(request.param, tmp_path), []
    with open_agent(path, paid) as agent:
        yield agent, paid, path


def test_there_is_a_fixture():
    assert FIXTURES


def test_a_finished_run_opens_whole_replays_and_still_holds_its_keys(stored):
    agent, paid, path = stored
    run = agent.resume("finished")
    bill = {"due": Decimal("9.10"), "on": dt.date(2024, 2, 29)}
    assert (run.status, run.results) == ("done", {"bill": bill, "fee": 1, "refund": 2})
    assert agent.replay("finished").difference is None
    assert (agent.run({"who": "small"}).results, paid) == (run.results, [])
    assert (
        "refund = pay(to='small', amount=9.10)" in cli("show", "finished", "--journal", path).stdout
    )


def test_a_waiting_run_resumes_under_its_old_id_and_pays_only_what_is_left(stored):
    agent, paid, _ = stored
    run = agent.resume("waiting", {"94cee06f12a0": APPROVE})
    assert (run.status, paid) == ("done", [("large", Decimal("900.10"))])
    assert run.results["refund"] == 5  # The store has kept the four earlier payments.


def test_a_question_and_an_unknown_outcome_can_still_be_answered(stored):
    agent, paid, _ = stored
    for run, answer in (("asking", "small"), ("unknown", "happened")):
        [request] = agent.resume(run).pending
        assert agent.resume(run, {request.id: answer}).status == "done"
    assert paid == []


if __name__ == "__main__":
    with open_agent(sys.argv[1], []) as agent:
        runs = {"finished": "small", "waiting": "large", "asking": "", "unknown": "unsure"}
        for id, who in runs.items():
            print(agent.run({"who": who}, run_id=id))
