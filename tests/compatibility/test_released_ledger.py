"""Today's Ledgerly goes on with a release's ledger and its journal."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from support import LEDGERLY

from rolegraph import load

GRAPH = LEDGERLY / "investigation.yaml"


@pytest.fixture(autouse=True)
def ledgerly(release, folder, monkeypatch):
    shutil.copytree(release / "ledgerly", folder, dirs_exist_ok=True)
    monkeypatch.setenv("LEDGERLY_DB", str(folder / "ledger.db"))
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")


def refunds():
    with contextlib.closing(sqlite3.connect("ledger.db")) as ledger:
        return ledger.execute("SELECT id, charge_id, amount FROM refunds ORDER BY id").fetchall()


def test_the_ledger_alone_remembers_its_refund():
    [refund] = refunds()
    with load(GRAPH) as agent:
        run = agent.run(json.loads((LEDGERLY / "cases" / "duplicate.json").read_text()))
    assert (run.reason, refunds()) == ("already_refunded", [refund])


def test_a_refund_that_waited_is_paid_once_beside_the_earlier_one():
    [earlier] = refunds()
    with load(GRAPH, journal="journal.db") as agent:
        # The case study's graph may change between releases.
        [request] = agent.resume("large_duplicate", allow_changed=True).pending
        run = agent.resume("large_duplicate", {request.id: "approve"}, allow_changed=True)
    [first, (_, charge, _)] = refunds()
    assert (run.reason, first, charge) == ("refunded", earlier, request.args["charge_id"])
