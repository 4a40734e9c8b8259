"""Upgrading a journal: by many at once, when killed halfway, and beside an older process."""

import contextlib
import json
import sqlite3
import subprocess

import pytest
from compat_support import as_recorded
from support import command, warm

# Lists the runs, but dies just before its nth statement that changes anything.
DYING = """
import os, re, sqlite3, sys
from rolegraph._cli import main

left = int(sys.argv.pop(1))

def see(sql):
    global left
    left -= bool(re.match(r"\\s*(CREATE|INSERT|UPDATE|DELETE|DROP|ALTER|COMMIT)", str(sql)))
    if left < 0:
        os.kill(os.getpid(), 9)

if "://" in sys.argv[-1]:
    import psycopg
    execute = psycopg.Cursor.execute
    psycopg.Cursor.execute = lambda self, sql, *a, **k: see(sql) or execute(self, sql, *a, **k)
else:
    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        db.set_trace_callback(see)
        return db
    sqlite3.connect = connect
main()
"""


@contextlib.contextmanager
def connected(place):
    if "://" in place:
        import psycopg

        db = psycopg.connect(place, autocommit=True)
    else:
        db = sqlite3.connect(place, isolation_level=None)
    with contextlib.closing(db):
        yield db


def contents(place):
    tables = ("format", "runs", "records", "claims")
    with connected(place) as db:
        rows = [db.execute(f"SELECT * FROM rolegraph_{name}").fetchall() for name in tables]
        return [*rows, db.execute("SELECT count(*) FROM checkpoints").fetchall()]


@pytest.mark.slow
def test_processes_that_open_an_old_journal_at_once_all_find_it_whole(recording):
    line = command("runs", "--json", "--journal", recording.place())
    openers = [subprocess.Popen(line, stdout=subprocess.PIPE) for _ in range(4)]
    listed = [json.loads(opener.communicate()[0]) for opener in openers]
    recorded = [recording.shown["local"]["runs"]] * 4
    assert as_recorded(listed, recorded) == recorded


@pytest.mark.slow
def test_an_upgrade_that_is_killed_leaves_the_journal_as_it_was(recording):
    place = recording.place()
    before = contents(place)
    for count in range(0, 1000, 7):
        line = warm.python("-c", DYING, count, "runs", "--json", "--journal", place)
        result = subprocess.run(line, capture_output=True, check=False)
        if result.returncode != -9:
            break
        assert contents(place) == before
    recorded = recording.shown["local"]["runs"]
    assert (count > 20, as_recorded(json.loads(result.stdout), recorded)) == (True, recorded)


def test_an_older_process_that_is_still_connected_can_start_no_run_and_no_write(recording):
    with connected(recording.place()) as older:
        recording.command("runs")
        for statement in (  # As format 1 has them.
            "INSERT INTO rolegraph_runs (id, agent, status, started, updated) "
            "VALUES ('late', 'pay', 'running', 0, 0) ON CONFLICT DO NOTHING",
            "SELECT cancel FROM rolegraph_runs",
        ):
            with pytest.raises(Exception, match=r"token|cancel"):
                older.execute(statement)


def test_a_journal_is_not_upgraded_under_a_run_that_an_older_process_is_making(recording):
    from rolegraph import JournalError
    from rolegraph._journal.journal import _database

    run = next(r["id"] for r in recording.shown["local"]["runs"] if r["status"] == "interrupted")
    before, older = contents(recording.place()), _database(recording.place(), create=False)
    older._migrate = lambda db: None  # It holds the run's lock, as that release would.
    with contextlib.closing(older), recording.load() as agent:
        assert older.now(older.try_lock, run)
        with pytest.raises(JournalError, match=f"older Rolegraph is at work on run {run}"):
            agent.get(run)
        assert contents(recording.place()) == before
        older.now(older.unlock, run)
        assert agent.get(run).status == "interrupted"


def test_get_gives_each_recorded_run_as_its_release_showed_it(recording):
    with recording.load() as agent:
        for id, shown in recording.shown["local"]["show"].items():
            run = agent.get(id)
            assert (run.status, run.agent) == (shown["status"], shown["agent"])
            assert [r.id for r in run.pending] == [r["id"] for r in shown["pending"]]
            if "usage" in shown:
                assert run.usage.tool_calls == shown["usage"]["tool_calls"]
