"""The ledger and its tools, called directly."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal

import ledger
import pytest
import service
import tools
from ledgerly_support import FOLDER, refunds, sql

from rolegraph import ToolFailure

COPY = "ch_1001_03"  # 49.00 USD


def failure(function, *args):
    with pytest.raises(ToolFailure) as caught:
        function(*args)
    return caught.value


def python(code, *args):
    command = [sys.executable, "-c", code, *args]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=FOLDER, stdin=pipe, stdout=pipe, text=True)


def test_the_default_ledger_follows_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("LEDGERLY_DB")
    monkeypatch.chdir(tmp_path)
    assert tools.find_account(" Ada.Twice@Example.com ").id == "acct_1001"
    assert (tmp_path / ".rolegraph" / "ledgerly.db").is_file()
    assert refunds() == []


def test_threads_that_start_together_seed_the_ledger_once():
    start = threading.Barrier(8)

    def look(_):
        start.wait()
        return len(tools.list_charges("acct_1001").items)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(look, range(8))) == [3] * 8


@pytest.mark.slow
def test_processes_that_race_to_create_and_refund_pay_once():
    code = f"""
import decimal, sys, tools
print(flush=True)
input()
try:
    print(tools.issue_refund({COPY!r}, decimal.Decimal(49), sys.argv[1]).id)
except tools.ToolFailure as failure:
    print(failure.kind)
"""
    with ExitStack() as stack:
        racers = [stack.enter_context(python(code, f"key-{n}")) for n in range(4)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        said = sorted(racer.stdout.read().strip() for racer in racers)
    assert said == ["over_refund"] * 3 + ["re_00001"]
    assert refunds() == [(COPY, 4900)]


def test_a_process_killed_while_seeding_leaves_no_half_ledger(ledger_path):
    code = """
import ledger, seed
def fill(db):
    seed.fill(db)
    db.execute("DELETE FROM approval_limits")
    db.execute("INSERT INTO clock VALUES (zeroblob(9000000))")  # It spills into the file.
    print(flush=True)
    input()
with ledger.connect(fill=fill):
    pass
"""
    with python(code) as child:
        child.stdout.readline()
        child.kill()
    assert ledger_path.stat().st_size > 0
    assert tools.refund_policy("USD").auto_approve_limit == 100


def test_a_newer_ledger_is_refused_and_left_alone(ledger_path):
    sql("PRAGMA user_version = 2")
    before = ledger_path.read_bytes()
    refusal = failure(tools.list_charges, "acct_1001")
    assert refusal.kind == "bad_ledger"
    assert "has format 2, but this Ledgerly reads only format 1" in refusal.message
    assert ledger_path.read_bytes() == before


def test_other_files_are_refused_and_left_alone(ledger_path):
    with closing(sqlite3.connect(ledger_path)) as db:
        db.execute("CREATE TABLE recipes (name)")
    for content in ledger_path.read_bytes(), b"not a database, but someone's notes":
        ledger_path.write_bytes(content)
        assert failure(tools.list_charges, "acct_1001").kind == "bad_ledger"
        assert ledger_path.read_bytes() == content


def test_a_locked_ledger_is_a_transient_failure_that_pays_nothing(monkeypatch):
    monkeypatch.setattr(ledger, "LOCK_SECONDS", 0)
    with ledger.connect() as db, ledger.transaction(db):
        assert failure(tools.issue_refund, COPY, Decimal(49), "k").kind == "transient"
    assert refunds() == []


def test_a_repeated_key_gives_the_same_refund():
    first = tools.issue_refund(COPY, Decimal("49.00"), "k")
    assert tools.issue_refund(COPY, Decimal(49), "k") == first
    assert failure(tools.issue_refund, "ch_1001_02", Decimal(49), "k").kind == "conflict"
    assert refunds() == [(COPY, 4900)]


def test_partial_refunds_never_add_up_to_more_than_the_charge():
    tools.issue_refund(COPY, Decimal(40), "a")
    assert failure(tools.issue_refund, COPY, Decimal("9.01"), "b").kind == "over_refund"
    tools.issue_refund(COPY, Decimal(9), "b")
    assert tools.list_charges("acct_1001").items[-1].refunded == Decimal("49.00")


@pytest.mark.parametrize(
    ("charge", "amount", "kind"),
    [
        (COPY, "0", "invalid"),
        (COPY, "-5", "invalid"),
        (COPY, "NaN", "invalid"),
        (COPY, "0.001", "invalid"),
        (COPY, "1e99", "over_refund"),
        ("ch_1003_03", "10.5", "invalid"),  # Yen have no fractions.
        ("ch_1005_03", "19", "not_settled"),
        ("ch_none", "1", "not_found"),
    ],
)
def test_an_impossible_refund_is_refused(charge, amount, kind):
    assert failure(tools.issue_refund, charge, Decimal(amount), "k").kind == kind
    assert refunds() == []


@pytest.mark.parametrize(
    ("today", "window", "limit"),
    [("2023-12-31", 90, 0), ("2024-01-01", 30, 15_000), ("2024-07-01", 14, 15_000)],
)
def test_the_policy_is_the_one_in_force_on_the_ledgers_today(today, window, limit):
    sql("UPDATE clock SET today = ?", today)
    policy = tools.refund_policy("JPY")
    assert (policy.window_days, policy.auto_approve_limit) == (window, limit)


def test_the_period_starts_with_the_previous_cycle():
    period = tools.billing_period("acct_1007")
    assert (period.start, period.end) == (date(2024, 1, 31), date(2024, 3, 20))


def test_a_lagging_history_lacks_recent_changes_until_it_catches_up():
    stale, fresh = tools.plan_history("acct_1011"), tools.plan_history("acct_1011")
    assert (stale.as_of, stale.changes) == (date(2024, 3, 9), [])
    assert (fresh.as_of, [c.plan for c in fresh.changes]) == (date(2024, 3, 20), ["Team"])


def test_a_row_in_the_ledger_takes_a_tool_down_for_one_account():
    sql("INSERT INTO faults VALUES ('acct_1001', 'list_charges', NULL, 1)")
    assert len(tools.list_charges("acct_1002").items) == 3
    assert failure(tools.list_charges, "acct_1001").kind == "transient"
    assert len(tools.list_charges("acct_1001").items) == 3


def test_each_call_waits_for_the_latency_that_is_set(monkeypatch):
    waits = []
    monkeypatch.setattr(service.time, "sleep", waits.append)
    monkeypatch.setenv("LEDGERLY_LATENCY", "1.5")
    tools.refund_policy("USD")
    monkeypatch.delenv("LEDGERLY_LATENCY")
    tools.refund_policy("USD")
    assert waits == [1.5, 0.08]


@pytest.mark.parametrize("setting", ["slow", "-1", "nan", "inf"])
def test_a_bad_latency_is_named(setting, monkeypatch):
    monkeypatch.setenv("LEDGERLY_LATENCY", setting)
    assert f"LEDGERLY_LATENCY is '{setting}'" in failure(tools.refund_policy, "USD").message
