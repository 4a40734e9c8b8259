"""What a change of the approval threshold would have done to recorded runs."""

import shutil

import pytest
from generate import generate
from ledgerly_support import FOLDER, GRAPH, refunds
from support import APPROVE, cli, size

from rolegraph import load

pytestmark = pytest.mark.slow

RUNS = size(60, full=200)


def test_lowering_the_threshold_lists_exactly_the_runs_that_it_affects(ledger_path, folder):
    # Where the refund tool is down, the generator does not say what would have been paid.
    accounts = [a for a in generate(ledger_path, RUNS + 20) if a.reason != "refund_failed"][:RUNS]
    affected = set()
    with load(GRAPH, journal=".rolegraph/journal.db") as agent:
        for account in accounts:
            run = agent.run({"message": account.message, "email": account.email})
            if run.status == "waiting":
                agent.resume(run.id, {request.id: APPROVE for request in run.pending})
            elif account.refunds:
                total = sum(refund["amount"] for refund in run.results["refunds"])
                if 3 * total > run.results["policy"]["auto_approve_limit"]:
                    affected.add(run.id)
    paid = refunds()

    copy = shutil.copytree(FOLDER, folder / "copy") / GRAPH.name
    limit = "policy.auto_approve_limit"
    copy.write_text(GRAPH.read_text().replace(limit, f"{limit} / 3"))
    report = cli("replay", "--all", "--graph", copy, "--json").data

    assert report["replayed"] == RUNS
    assert {replay["id"] for replay in report["differing"]} == affected
    assert RUNS / 40 < len(affected) < RUNS * 0.3
    assert cli("replay", "--all", "--json").data["differing"] == []
    assert refunds() == paid
