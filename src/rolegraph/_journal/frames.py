"""The table of frames: where each run stands that has not ended, whatever its host."""

from __future__ import annotations

from rolegraph._base.codec import decode
from rolegraph._journal import records, statements
from rolegraph._journal.database import Database
from rolegraph._state.frame import Frame
from rolegraph.errors import JournalError

_PUT = statements.insert(
    "rolegraph_frames", "run, frame", "ON CONFLICT (run) DO UPDATE SET frame = excluded.frame"
)
_DROP = statements.delete("rolegraph_frames", "run = :run")


def put(db: Database, run: str, text: str) -> None:
    db.soon(_PUT, run=run, frame=text)


def get(db: Database, run: str) -> Frame | None:
    for (text,) in db.query("SELECT frame FROM rolegraph_frames WHERE run = ?", run):
        try:
            return Frame.of(records.restore(db, run, decode(text)))
        except ValueError:
            raise JournalError(f"The stored state of run {run} is damaged.") from None
    return None


def drop(db: Database, run: str) -> None:
    db.soon(_DROP, run=run)
