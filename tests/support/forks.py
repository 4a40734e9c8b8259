"""Kill and race real processes on the Ledgerly refund. `main` prints JSON.

It imports the engine once and forks, because a fresh interpreter for each kill would be slow.
"""

import json
import multiprocessing
import os
import re
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from rolegraph import RunError, load, tool
from support import APPROVE, LEDGERLY, warm

GRAPH = LEDGERLY / "investigation.yaml"
FORK = multiprocessing.get_context("fork")
WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE)", re.IGNORECASE)
PAYMENTS = "SELECT (SELECT count(*) FROM refunds) + (SELECT count(*) FROM payouts)"

sys.path.append(str(LEDGERLY))
os.environ["LEDGERLY_LATENCY"] = "0"


def start(work, *args):
    receiver, sender = FORK.Pipe(False)
    process = FORK.Process(target=lambda: sender.send(work(*args)))
    process.start()
    sender.close()
    return process, receiver


def result(process, receiver):
    """Give what a child returned, or None if it was killed."""
    process.join(60)
    assert process.exitcode in (0, -signal.SIGKILL)
    return receiver.recv() if process.exitcode == 0 else None


def die_before_commit(count):
    """Kill this process just before its nth commit, to the journal, a checkpoint or the ledger."""

    def tick():
        nonlocal count
        count -= 1
        if count < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        db.set_trace_callback(
            lambda sql: (sql == "COMMIT" or (WRITE.match(sql) and not db.in_transaction)) and tick()
        )
        return db

    sqlite3.connect = connect
    if psycopg := sys.modules.get("psycopg"):

        def execute(self, sql, *args, execute=psycopg.Cursor.execute, **options):
            is_alone = WRITE.match(str(sql)) and not self.connection.info.transaction_status
            if sql == "COMMIT" or is_alone:
                tick()
            return execute(self, sql, *args, **options)

        psycopg.Cursor.execute = execute


@tool(effect="write", touches=["charges"])
def issue_refund(charge_id: str, amount: Decimal):
    """A refund with no key and no guard of its own: each call pays."""
    with closing(sqlite3.connect(os.environ["LEDGERLY_DB"])) as db, db:
        db.execute("INSERT INTO payouts VALUES (?)", [charge_id])
    return {
        "id": "re_1",
        "charge_id": charge_id,
        "amount": amount,
        "currency": "USD",
        "refunded_on": "2024-03-01",
    }


def case(name):
    return json.loads((LEDGERLY / "cases" / f"{name}.json").read_text())


def count(sql):
    with closing(sqlite3.connect(os.environ["LEDGERLY_DB"])) as db:
        return db.execute(sql).fetchone()[0]


def fresh_ledger(name):
    """Point the ledger at a new copy of a seeded one, and give how many refunds it starts with."""
    if not Path("seeded.db").exists():
        os.environ["LEDGERLY_DB"] = "seeded.db"
        result(*start(lambda: load(GRAPH).run(case("renewal")).status))
        with closing(sqlite3.connect("seeded.db")) as db:
            db.execute("CREATE TABLE payouts (charge TEXT)")
    os.environ["LEDGERLY_DB"] = shutil.copy("seeded.db", f"ledger-{name}.db")
    return count("SELECT count(*) FROM refunds")


def to_the_end(journal, name, tools, run_id, kill_at=None):
    agent = load(GRAPH, journal=journal, tools=tools)
    if kill_at is not None:
        die_before_commit(kill_at)
    try:
        run = agent.resume(run_id)
    except RunError as error:
        if "has no run" not in str(error):
            raise
        run = agent.run(case(name), run_id=run_id)
    if run.status == "waiting":
        run = agent.resume(run_id, {run.pending[0].id: APPROVE})
    unknown = [request.tool for request in run.pending]
    return {
        "reason": run.reason,
        "unknown": unknown,
        "replays": not agent.replay(run_id).difference,
    }


def place(journal, name):
    """Give an empty journal beside `journal`."""
    if "://" not in journal:
        return f"{journal}-{name}"
    import psycopg

    with psycopg.connect(journal, autocommit=True) as db:
        db.execute(f"CREATE SCHEMA {journal.rpartition('%3D')[2]}_{name}")
    return f"{journal}_{name}"


def sweep(journal, name, keys, stride):
    tools = [] if keys == "keyed" else [issue_refund]
    rows, stride, was_paid = [], int(stride), {}

    def is_killed(kill_at):
        before, where = fresh_ledger(kill_at), place(journal, kill_at)
        has_ended = result(*start(to_the_end, where, name, tools, "r", kill_at))
        was_paid[kill_at] = count(PAYMENTS) > before
        if not has_ended:
            row = result(*start(to_the_end, where, name, tools, "r"))
            rows.append(row | {"paid": count(PAYMENTS) - before})
        return not has_ended

    assert not all(map(is_killed, range(0, 1000, stride))), "the run never outlived the kill"
    # The two commits around the payment matter most, so close in on them whatever the stride.
    after = min(kill_at for kill_at in was_paid if was_paid[kill_at])
    before = after - stride
    while after - before > 1:
        is_killed(middle := (before + after) // 2)
        before, after = (before, middle) if was_paid[middle] else (middle, after)
    return rows


def answer(journal, run, kind, together):
    agent = load(GRAPH, journal=journal)
    together.wait()
    try:
        return kind, agent.resume(run.id, {run.pending[0].id: {"type": kind}}).reason
    except RunError:
        return kind, None


def race(journal, rounds):
    rows = []
    for number in range(int(rounds)):
        before, where = fresh_ledger(number), place(journal, number)
        run = result(*start(lambda at: load(GRAPH, journal=at).run(case("large_duplicate")), where))
        together = FORK.Barrier(8)
        kinds = ["approve", "reject"][:: 1 if number % 2 else -1] * 4
        racers = [start(answer, where, run, kind, together) for kind in kinds]
        taken = [outcome for racer in racers if (outcome := result(*racer))[1]]
        final = result(
            *start(lambda at, id: load(GRAPH, journal=at).resume(id).reason, where, run.id)
        )
        rows.append(
            {"taken": taken, "final": final, "paid": count("SELECT count(*) FROM refunds") - before}
        )
    return rows


def main():
    job, journal, *rest = sys.argv[1:]
    if "://" in journal:
        import langgraph.checkpoint.postgres
        import langgraph.store.postgres  # noqa: F401
    load(GRAPH).compile()  # Warms the imports without starting a thread.
    warm.import_everything()
    print(json.dumps({"sweep": sweep, "race": race}[job](journal, *rest)))
