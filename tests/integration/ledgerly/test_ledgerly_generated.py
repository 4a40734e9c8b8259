"""Generated accounts, whose right outcome is known by construction, through the real engine."""

import asyncio
import os
from collections import ChainMap, Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from generate import generate
from ledgerly_support import GRAPH, refunds, sql
from support import size

from rolegraph import load

ACCOUNTS = size(100, full=2000)


def investigate(accounts):
    """Give each account's (reason, whether it waited, whether it got a reply)."""
    agent = load(GRAPH)
    queue, endings = iter(accounts), {}

    async def work():
        for account in queue:
            run = await agent.arun({"message": account.message, "email": account.email})
            waited = run.status == "waiting"
            if waited and account.needs_approval:
                answers = {request.id: {"type": "approve"} for request in run.pending}
                run = await agent.aresume(run.id, answers)
            endings[account.account_id] = run.reason, waited, "reply" in (run.output or {})

    async def main():  # Several at once, so that a retry's backoff holds nothing up.
        await asyncio.gather(*(work() for _ in range(4)))

    asyncio.run(main())
    return endings


@pytest.mark.slow
def test_all_generated_accounts_end_as_they_should(ledger_path):
    accounts = generate(ledger_path, ACCOUNTS)
    by_staff = refunds()
    workers = min(os.cpu_count() or 1, 4)
    shares = [accounts[n::workers] for n in range(workers)]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        endings = ChainMap(*pool.map(investigate, shares))

    assert len(endings) == ACCOUNTS
    assert [
        (account, endings[account.account_id])
        for account in accounts
        if endings[account.account_id] != (account.reason, account.needs_approval, True)
    ] == []
    owed = [refund for account in accounts for refund in account.refunds.items()]
    assert refunds() == sorted(by_staff + owed)
    print(Counter(account.reason for account in accounts).most_common())
    print(len(owed), "refunds;", sum(a.needs_approval for a in accounts), "runs needed approval")


def test_the_accounts_include_the_awkward_dates_and_currencies(ledger_path):
    generate(ledger_path, accounts=300)
    starts = {day for (day,) in sql("SELECT period_start FROM invoices")}
    assert {"2020-02-29", "2023-02-28", "2024-01-31", "2024-02-29"} <= starts
    currencies = {currency for (currency,) in sql("SELECT currency FROM charges")}
    assert {"USD", "JPY", "KRW", "KWD"} <= currencies


def test_the_seed_decides_the_accounts(tmp_path):
    first, again, other = (
        generate(tmp_path / f"{number}.db", 50, seed) for number, seed in enumerate([7, 7, 8])
    )
    assert first == again != other


def test_an_existing_ledger_is_not_overwritten(ledger_path):
    ledger_path.write_text("precious")
    with pytest.raises(FileExistsError):
        generate(ledger_path)
    assert ledger_path.read_text() == "precious"
