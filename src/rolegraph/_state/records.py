"""One line of a run's story. docs/journal.md lists the kinds and their fields."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Record:
    kind: str
    visit: int
    body: dict[str, Any]
    at: float = field(default_factory=time.time)
    ref: str | None = None  # A run holds at most one record for each ref: the first wins.
