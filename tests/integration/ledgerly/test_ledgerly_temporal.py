"""Generated accounts on two workers, one of which is killed. LEDGERLY_CASES says how many."""

import asyncio
import os
import time

import psycopg
from generate import generate
from ledgerly_support import GRAPH, refunds
from support import size

CASES = int(os.environ.get("LEDGERLY_CASES", size(12, full=24)))
AT_ONCE = 16

# Who is making a refund now: a worker holds an advisory lock for each write in flight.
REFUNDING = """
    SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND application_name = 'doomed'
    AND EXISTS (SELECT 1 FROM rolegraph_claims WHERE state = 'started' AND key LIKE 'key:%')"""


async def test_all_end_as_they_should_though_a_worker_is_killed(
    cluster, postgres, ledger_path, monkeypatch
):
    monkeypatch.setenv("LEDGERLY_LATENCY", "0.08")
    accounts, journal = generate(ledger_path, CASES), postgres.new_database("generated")
    by_staff, agent = refunds(), cluster.client(GRAPH, journal=journal)
    doomed = cluster.spawn(GRAPH, journal=f"{journal}&application_name=doomed")
    cluster.spawn(GRAPH, journal=journal)
    queue, runs, waited, began = iter(accounts), {}, set(), time.monotonic()

    async def work():
        for account in queue:
            run = await agent.arun({"message": account.message, "email": account.email})
            if run.status == "waiting":
                waited.add(account.account_id)
                run = await agent.aresume(run.id, {r.id: "approve" for r in run.pending})
            runs[account.account_id] = run

    async def kill():
        """Strike after a third of the cases: at a refund, or else at the latest after half."""
        async with await psycopg.AsyncConnection.connect(journal, autocommit=True) as db:
            while len(runs) < CASES // 2:
                if len(runs) >= CASES // 3 and await (await db.execute(REFUNDING)).fetchone():
                    break
                await asyncio.sleep(0.02)
        doomed.kill()
        return len(runs)

    ended, *_ = await asyncio.gather(kill(), *(work() for _ in range(min(AT_ONCE, CASES // 3))))
    seconds = time.monotonic() - began

    assert ended < CASES
    assert {id: (run.reason, run.pending, id in waited) for id, run in runs.items()} == {
        account.account_id: (account.reason, [], account.needs_approval) for account in accounts
    }
    owed = [refund for account in accounts for refund in account.refunds.items()]
    assert refunds() == sorted(by_staff + owed)
    assert [(await agent.areplay(run.id)).difference for run in runs.values()] == [None] * CASES

    again = []
    for run in runs.values():
        handle = await asyncio.to_thread(cluster.workflow, agent, run.id)
        events = (await handle.fetch_history()).events
        tried = [e.activity_task_started_event_attributes for e in events]
        names = {e.event_id: e.user_metadata.summary.data.decode() for e in events}
        again += [names[start.scheduled_event_id] for start in tried if start.attempt > 1]
    print(f"{CASES} cases in {seconds:.0f} s, killed after {ended}; {len(owed)} refunds;")
    print(f"{len(waited)} needed approval; delivered again: {sorted(again)}")
