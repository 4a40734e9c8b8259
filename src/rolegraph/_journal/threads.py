"""The tables of threads: whose each is, its latest run, and the messages that had an id."""

from __future__ import annotations

from dataclasses import dataclass

from rolegraph._journal.database import Database
from rolegraph.errors import RunBusy, RunError


@dataclass(frozen=True)
class Delivery:
    """What a message was taken for: the start of a run, or the answer to one of its requests."""

    said: str  # A digest of the message.
    run: str
    request: str | None = None


def latest(db: Database, thread: str, agent: str) -> str | None:
    """Give a thread's latest run, or raise `RunError` if the thread is another agent's."""
    sql = f"SELECT agent, latest FROM rolegraph_threads WHERE key = ?{db.for_update}"
    for owner, run in db.query(sql, thread):
        if owner != agent:
            raise RunError(f"This thread belongs to the agent '{owner}', not '{agent}'.")
        return str(run)
    return None


def add_run(db: Database, thread: str, agent: str, run: str, after: str | None) -> None:
    """Make a new run the thread's latest, if `after` still is."""
    sql = "INSERT INTO rolegraph_threads VALUES (?, ?, '') ON CONFLICT DO NOTHING"
    db.change(sql, thread, agent)
    if latest(db, thread, agent) != (after or ""):
        raise RunBusy("The thread has changed meanwhile. Send this again.")
    db.change("UPDATE rolegraph_threads SET latest = ? WHERE key = ?", run, thread)
    db.change("UPDATE rolegraph_runs SET thread = ? WHERE id = ?", thread, run)


def runs_of(db: Database, thread: str) -> list[str]:
    sql = "SELECT id FROM rolegraph_runs WHERE thread = ? ORDER BY started, id"
    return [run for (run,) in db.query(sql, thread)]


def delivery(db: Database, thread: str, id: str) -> Delivery | None:
    sql = "SELECT said, run, request FROM rolegraph_messages WHERE thread = ? AND id = ?"
    return next((Delivery(*row) for row in db.query(sql, thread, id)), None)


def deliver(db: Database, thread: str, id: str, it: Delivery) -> None:
    db.change(
        "INSERT INTO rolegraph_messages VALUES (?, ?, ?, ?, ?) ON CONFLICT (thread, id) "
        "DO UPDATE SET said = excluded.said, run = excluded.run, request = excluded.request",
        *(thread, id, it.said, it.run, it.request),
    )


def drop(db: Database, thread: str) -> None:
    """Its messages' ids stay, as its runs' do, so that a repeat starts nothing."""
    db.change("DELETE FROM rolegraph_threads WHERE key = ?", thread)
    db.change("DELETE FROM rolegraph_links WHERE thread = ?", thread)
