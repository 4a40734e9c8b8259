"""The table of plans that later runs may take. Each tenant has its own.

It follows the `plan` records, in the transaction that stores them. So a plan is kept with its
run's ending or not at all. A record may come twice, and then changes nothing more.
"""

from __future__ import annotations

import contextlib

from rolegraph._base.codec import decode, encode
from rolegraph._journal.database import Database
from rolegraph._state.records import PlanRecord
from rolegraph._state.run_keys import tenant_of

_ROW = "FROM rolegraph_plans WHERE tenant = ? AND key = ?"


def find(db: Database, run: str, key: str) -> dict[str, str] | None:
    """Give the steps that are kept for the run's tenant. A row that cannot be read is deleted."""
    its = tenant_of(run) or "", key
    for (text,) in db.query(f"SELECT steps {_ROW}", *its):
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            steps: dict[str, str] = decode(text)
            if steps and all(isinstance(call, str) for call in steps.values()):
                return steps
        db.change(f"DELETE {_ROW}", *its)
    return None


def follow(db: Database, run: str, record: PlanRecord) -> None:
    """The first plan of a kind stays until it is dropped, and a drop spares its successor."""
    its = tenant_of(run) or "", record.key
    if record.action == "kept":
        sql = "INSERT INTO rolegraph_plans VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        db.change(sql, *its, encode(record.steps), run)
    elif record.action == "dropped" and find(db, run, record.key) == record.steps:
        db.change(f"DELETE {_ROW}", *its)


def forget(db: Database, run: str) -> None:
    """A plan holds no value of the run that left it, but its kind may have named a person."""
    db.change("DELETE FROM rolegraph_plans WHERE run = ?", run)
