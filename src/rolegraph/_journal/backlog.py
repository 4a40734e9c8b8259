"""What a run has done since its last commit: records, and where it stood after each visit.

The event loop adds to it, and the journal's thread takes from it. A commit takes all up to some
point, in order. So a visit's records are never stored before the frame from which it began.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

from rolegraph._journal import frames, records
from rolegraph._journal.commits import Undo
from rolegraph._journal.database import Database
from rolegraph._journal.large_results import Results
from rolegraph._state.frame import Frame
from rolegraph._state.records import Record
from rolegraph._state.snapshots import snapshot

Snapshot: TypeAlias = dict[str, Any]


class Backlog:
    def __init__(self, db: Database, run: str) -> None:
        self.size = 0  # All that was ever added.
        self.up_to_frame = 0  # The same, as of the latest frame.
        self.thread: str | None = None
        self._db, self._run = db, run
        self._items: deque[Record | Snapshot] = deque()
        self._taken = 0
        self._large = Results()
        self._latest: frames.Latest | None = None
        self._framed_in: Undo | None = None  # The transaction that last stored a frame.

    def __bool__(self) -> bool:
        return bool(self._items)

    def add(self, record: Record) -> None:
        self._items.append(record)
        self.size += 1

    def add_frame(self, frame: Frame) -> None:
        self._items.append(snapshot(frame))
        self.size = self.up_to_frame = self.size + 1

    def store(self, upto: int, undo: Undo, now: Frame | None = None) -> None:
        """Store the first `upto` that were added. Of the frames only the latest counts: `now`."""
        items = [self._items.popleft() for _ in range(upto - self._taken)]
        self._taken += len(items)
        undo.callback(self._put_back, items)
        last = max((i for i, item in enumerate(items) if isinstance(item, dict)), default=-1)
        self.append(item for item in items[: last + 1] if not isinstance(item, dict))
        if last >= 0 and not now:
            self._store_frame(cast(Snapshot, items[last]), undo)
        self.append(cast(list[Record], items[last + 1 :]))
        if now and now.status:
            frames.drop(self._db, self._run)
            self._latest = None
        elif now:
            self._store_frame(snapshot(now), undo)

    def _put_back(self, items: list[Record | Snapshot]) -> None:
        self._items.extendleft(reversed(items))
        self._taken -= len(items)

    def append(self, some: Iterable[Record]) -> None:
        """Store records in the transaction that is under way."""
        records.append(self._db, self._run, some, self._large, self.thread)

    def _store_frame(self, frame: Snapshot, undo: Undo) -> None:
        if self._framed_in is undo:
            self._db.send()  # Statements of one kind go together, and so would overtake others.
        self._framed_in = undo
        undo.callback(setattr, self, "_latest", None)
        self._latest = frames.store(self._db, self._run, self._large.stored(frame), self._latest)
