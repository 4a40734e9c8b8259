"""What the journal holds for runs on Temporal beside their records: frames, and large payloads.

A run's row has a turn, which only grows. Work that was ordered in an earlier turn is ignored, so
a worker that wakes after it was given up for dead cannot put a run back.

The table is made when Temporal is first used. These functions go through `db.now` or `db.do`.
"""

from __future__ import annotations

import secrets
import time

from rolegraph._base.codec import digest
from rolegraph._journal.database import Database

_SETUP = "\0shelf"  # No run has this name.
_TABLE = """CREATE TABLE IF NOT EXISTS rolegraph_temporal (
    run TEXT NOT NULL, name TEXT NOT NULL, turn BIGINT NOT NULL DEFAULT 0, value TEXT,
    PRIMARY KEY (run, name))"""
_ADD = "INSERT INTO rolegraph_temporal (run, name, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_FRAME = "WHERE run = ? AND name = 'frame'"


def prepare(db: Database) -> str:
    """Make the table if need be, and give the id that tells this journal from all others."""
    while not db.try_lock(_SETUP):
        time.sleep(0.01)
    try:
        with db.transaction():
            db.query(_TABLE)
            db.query(_ADD, "", "journal", secrets.token_hex(4))
    finally:
        db.unlock(_SETUP)
    return get(db, "", "journal") or ""


def put(db: Database, run: str, text: str) -> str:
    """Store a payload under its digest, and give that."""
    with db.transaction(synced=True):
        db.query(_ADD, run, name := digest(text), text)
    return name


def get(db: Database, run: str, name: str) -> str | None:
    rows = db.query("SELECT value FROM rolegraph_temporal WHERE run = ? AND name = ?", run, name)
    return rows[0][0] if rows else None


def pop(db: Database, run: str, name: str) -> str | None:
    text = get(db, run, name)
    db.query("DELETE FROM rolegraph_temporal WHERE run = ? AND name = ?", run, name)
    return text


def turn_of(db: Database, run: str) -> int:
    """Give a run's turn. In a transaction, nobody else can change it until that ends."""
    rows = db.query(f"SELECT turn FROM rolegraph_temporal {_FRAME}{db.for_update}", run)
    return int(rows[0][0]) if rows else 0


def take_turn(db: Database, run: str, at_least: int) -> int:
    db.query(_ADD, run, "frame", None)
    turn = max(turn_of(db, run), at_least)
    db.query(f"UPDATE rolegraph_temporal SET turn = ? {_FRAME}", turn, run)
    return turn


def keep_frame(db: Database, run: str, frame: str | None) -> None:
    db.query(f"UPDATE rolegraph_temporal SET value = ? {_FRAME}", frame, run)


def clear(db: Database, run: str) -> None:
    db.query("DELETE FROM rolegraph_temporal WHERE run = ?", run)
