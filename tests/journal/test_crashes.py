"""Real processes are killed, raced, signalled and starved. No write is made twice."""

import json
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import FULL, ROOT, Bank, cli, command, plan, size, warm, write

from rolegraph import JournalError, load, tool

pytestmark = pytest.mark.slow

STRIDE = size(5, full=1)  # From one commit that a kill precedes to the next.
ROUNDS = size(2, full=50)


def forks(*args):
    code = "import sys; sys.path.append(sys.argv.pop(1)); from support.forks import main; main()"
    script = warm.python("-c", code, ROOT / "tests", *args)
    done = subprocess.run(script, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", ["duplicate", "large_duplicate"])
def test_a_kill_before_any_commit_still_ends_in_exactly_one_refund(case, durable, folder):
    rows = forks("sweep", durable, case, "keyed", STRIDE)
    assert len(rows) > 10 / STRIDE  # How many commits there are depends on how records group.
    assert rows == [{"reason": "refunded", "unknown": [], "replays": True, "paid": 1}] * len(rows)


def test_with_a_tool_that_takes_no_key_no_kill_leads_to_two_refunds(durable, folder):
    rows = forks("sweep", durable, "large_duplicate", "keyless", STRIDE)
    outcomes = {(row["reason"], row["paid"], *row["unknown"]) for row in rows}
    unknown = {("refund_failed", paid, "issue_refund") for paid in (0, 1)}
    assert outcomes == {("refunded", 1), *unknown}


def test_eight_processes_that_answer_at_once_leave_one_decision(durable, folder):
    rows = forks("race", durable, ROUNDS)
    approved = {"taken": [["approve", "refunded"]], "final": "refunded", "paid": 1}
    rejected = {"taken": [["reject", "refund_rejected"]], "final": "refund_rejected", "paid": 0}
    assert len(rows) == ROUNDS
    assert [row for row in rows if row not in (approved, rejected)] == []


TOOLS = """
    import os, resource, sys
    from pathlib import Path
    from rolegraph import tool

    def note(word):
        with open("log", "a") as log:
            print(word, file=log)

    @tool(effect="write")
    def slow():
        print("in flight", file=sys.stderr, flush=True)
        sys.stdin.readline()
        note("slow")

    @tool(effect="write")
    def pay():
        note("pay")

    @tool(effect="read")
    def fill_disk():
        if not Path("filled").exists():
            Path("filled").touch()
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
"""


@pytest.fixture
def in_flight(folder):
    """Start a run in another process, and give it once its first write is under way."""
    write(folder, "tools.py", TOOLS)
    write(folder, "graph.json", plan("a = slow()\nb = pay()", tools=["tools.py"]))
    started = []

    def start(*args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command("run", "graph.json", "--run-id", "r", *args), text=True, **pipes
        )
        started.append(process)
        assert process.stderr.readline() == "in flight\n"
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def log():
    return Path("log").read_text().split() if Path("log").exists() else []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_write_in_flight_finish_and_leaves_a_run_that_resumes(in_flight, number):
    process = in_flight()
    process.send_signal(number)
    assert "Stopping" in process.stderr.readline()
    _, complaint = process.communicate("go\n")
    assert (process.returncode, log()) == (128 + number, ["slow"])
    assert "rolegraph resume r" in complaint
    assert (cli("resume", "r").returncode, log()) == (0, ["slow", "pay"])


def test_a_live_owner_is_refused_and_a_dead_one_is_taken_over_at_once(in_flight, durable):
    at = ("--journal", durable)
    process = in_flight(*at)
    refused = cli("resume", "r", *at)
    assert (refused.returncode, "is going on now" in refused.stderr) == (2, True)
    assert cli("runs", "--json", *at).data[0]["status"] == "running"
    process.kill()
    process.wait()
    assert cli("runs", "--json", *at).data[0]["status"] == "interrupted"

    run = cli("resume", "r", "--json", *at).data
    assert (run["status"], run["reason"], log()) == ("escalated", "unknown_outcome", [])
    assert cli("runs", "--prune", "0s", "--json", *at).data == {"pruned": []}
    [request] = cli("runs", "--pending", "--json", *at).data[0]["pending"]
    settled = cli("resume", "r", "--settle", f"{request['id']}=happened", *at)
    assert (settled.returncode, log()) == (0, ["pay"])


def test_cancelling_a_crashed_run_still_says_what_may_have_happened(in_flight):
    process = in_flight()
    process.kill()
    process.wait()
    run = cli("cancel", "r", "--json").data
    assert (run["status"], [r["tool"] for r in run["pending"]]) == ("cancelled", ["slow"])
    run = cli("resume", "r", "--settle", f"{run['pending'][0]['id']}=happened", "--json").data
    assert (run["status"], run["pending"], log()) == ("cancelled", [], [])


def test_a_full_disk_starts_no_write_and_leaves_a_run_that_resumes(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "graph.json", plan("a = fill_disk()\nb = pay()", tools=["tools.py"]))
    stopped = cli("run", "graph.json", "--run-id", "r")
    assert (stopped.returncode, log()) == (2, [])
    assert "Free some disk space" in stopped.stderr
    assert "resume run r" in stopped.stderr
    assert (cli("resume", "r").returncode, log()) == (0, ["pay"])


def disturbed(journal, disturb, *, during):
    """An agent whose journal is disturbed once: in a read before its write, or in the write."""
    bank, pending = Bank(), [disturb]

    @tool(effect=during)
    def trouble(idempotency_key):
        while pending:
            pending.pop()()

    return load(
        plan("a = trouble()\nb = pay(5)"), tools=[trouble, bank.keyless()], journal=journal
    ), bank


def test_a_locked_file_starts_no_write_and_leaves_a_run_that_resumes(tmp_path, monkeypatch):
    if not FULL:
        monkeypatch.setattr("rolegraph._journal.sqlite.BUSY_SECONDS", 0.2)
    path = tmp_path / "journal.db"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        agent, bank = disturbed(path, lambda: other.execute("BEGIN IMMEDIATE"), during="read")
        with pytest.raises(JournalError, match=r"locked by another program.*resume run r"):
            agent.run(run_id="r")
        assert bank.paid == []
    assert (agent.resume("r").status, bank.paid) == ("done", [5])


@pytest.mark.parametrize("during", ["read", "write"])
def test_a_postgres_restart_starts_no_write_and_leaves_a_run_that_resumes(postgres, during):
    def restart():
        postgres.stop()
        postgres.start()

    agent, bank = disturbed(postgres.new_database(f"restart_{during}"), restart, during=during)
    with pytest.raises(JournalError, match=r"(cannot be reached|was lost).*resume run r") as raised:
        agent.run(run_id="r")
    assert (bank.paid, "swordfish" in str(raised.value)) == ([], False)
    assert (agent.resume("r").status, bank.paid) == ("done", [5])
