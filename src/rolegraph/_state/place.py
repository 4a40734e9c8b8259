"""Where in a run something happens."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rolegraph._state.records import Record


@dataclass(frozen=True)
class VisitId:
    """A visit. All that a sub-agent does lies inside one visit of the top graph's executor."""

    visit: int
    scope: str = ""  # The visit of each sub-agent on the way down, as /id@number.
    within: str = ""  # The same way, as the steps that people know.

    def record(self, kind: str, body: dict[str, Any]) -> Record:
        if self.scope:
            body = body | {"scope": self.scope, "within": self.within}
        return Record(kind, self.visit, body)

    @classmethod
    def of(cls, record: Record) -> VisitId:
        return cls(record.visit, record.body.get("scope", ""), record.body.get("within", ""))
