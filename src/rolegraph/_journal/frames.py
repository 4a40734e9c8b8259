"""The table of frames: where each run stands that has not ended, whatever its host.

Part 0 is a whole frame. Each later part has the changes to the frame before it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rolegraph._base.codec import decode, encode
from rolegraph._journal import changes, records, statements
from rolegraph._journal.database import Database
from rolegraph._state.frame import Frame
from rolegraph.errors import JournalError

_SMALL = 8000  # Characters. Such a frame is stored whole, which is as quick.

_DROP = statements.delete("rolegraph_frames", "run = :run")
# These are two kinds, so that none of `_WHOLE` is sent before the `_DROP` that it follows.
_WHOLE, _CHANGES = (statements.insert("rolegraph_frames", "run, part, frame") for _ in range(2))


@dataclass(frozen=True)
class Latest:
    """The frame that a lease stored last."""

    data: dict[str, Any]
    part: int
    room: int  # For changes. Once they outweigh the whole frame, that is stored again.


def store(db: Database, run: str, data: dict[str, Any], last: Latest | None) -> Latest | None:
    if last:
        text = encode(list(changes.between(last.data, data)))
        if len(text) < last.room:
            db.soon(_CHANGES, run=run, part=last.part + 1, frame=text)
            return Latest(data, last.part + 1, last.room - len(text))
    put(db, run, text := encode(data))
    return Latest(data, 0, len(text)) if len(text) > _SMALL else None


def put(db: Database, run: str, text: str) -> None:
    drop(db, run)
    db.soon(_WHOLE, run=run, part=0, frame=text)


def get(db: Database, run: str) -> Frame | None:
    sql = "SELECT part, frame FROM rolegraph_frames WHERE run = ? ORDER BY part"
    if not (parts := db.query(sql, run)):
        return None
    try:
        if parts[-1][0] != len(parts) - 1:
            raise LookupError("a part is missing")
        data, *later = (decode(text) for _, text in parts)
        for some in later:
            changes.apply(data, some)
        return Frame.of(records.restore(db, run, data))
    except (ValueError, LookupError, TypeError):
        raise JournalError(f"The stored state of run {run} is damaged.") from None


def drop(db: Database, run: str) -> None:
    db.soon(_DROP, run=run)
