"""Erase what the journal holds of the runs that have a label, and keep their keys spent."""

from __future__ import annotations

from collections.abc import Mapping
from types import EllipsisType

from rolegraph._base.codec import decode
from rolegraph._journal import plans, runs, threads, waits
from rolegraph._journal.database import Database
from rolegraph._state.history import ENDED
from rolegraph._state.run_keys import tenant_of
from rolegraph.errors import RunError

_ITEMS = "SELECT item FROM rolegraph_items WHERE run = ? AND kind = ?"


def forget(db: Database, labels: Mapping[str, str], tenant: str | EllipsisType | None) -> list[str]:
    """Erase them all, pruned ones too, or else raise `RunError` and erase none."""
    with db.transaction():
        doomed = _doomed(db, labels, tenant)
    _erase_items(db, doomed)  # LangGraph's store makes transactions of its own.
    with db.transaction(synced=True):
        for run in (doomed := _doomed(db, labels, tenant)):
            _erase(db, run)
    return doomed


def _doomed(
    db: Database, labels: Mapping[str, str], tenant: str | EllipsisType | None
) -> list[str]:
    """A turn holds what was said before it, so a thread goes whole."""
    sql = "SELECT run FROM rolegraph_labels WHERE label = ?"
    each = ({run for (run,) in db.query(sql, runs.label_key(*it))} for it in labels.items())
    found = {run for run in set.intersection(*each) if tenant in (..., tenant_of(run))}
    for thread in {held.thread for run in sorted(found) if (held := runs.fence(db, run))}:
        found.update(threads.runs_of(db, thread) if thread else ())
    for run in sorted(found):
        row = runs.fence(db, run) and runs.get(db, run)
        if row and (row.status not in ENDED or db.is_locked(run)):
            raise RunError(
                f"Run {run} has not ended, so nothing was forgotten. Cancel it, or wait."
            )
        if row and row.pending:
            raise RunError(
                f"Run {run} has a write of unknown outcome, so nothing was forgotten. Settle it."
            )
    return sorted(found)


def _erase_items(db: Database, doomed: list[str]) -> None:
    from langgraph.store.base import PutOp

    for run in doomed:
        for (item,) in db.query(_ITEMS, run, "store"):
            *namespace, key = decode(item)
            db.store().batch([PutOp(tuple(namespace), key, None)])


def _erase(db: Database, run: str) -> None:
    trace, held = runs.trace_of(run), runs.fence(db, run)
    for (name,) in db.query(_ITEMS, run, "event"):
        waits.erase_events(db, "name = ?", name)
    runs.delete(db, run)
    plans.forget(db, run)
    for table in ("labels", "items", "pruned"):
        db.change(f"DELETE FROM rolegraph_{table} WHERE run = ?", run)
    db.change("INSERT INTO rolegraph_pruned VALUES (?) ON CONFLICT DO NOTHING", trace)
    db.change(
        "UPDATE rolegraph_claims SET run = ?, value = NULL, fingerprint = '', "
        "state = CASE state WHEN 'free' THEN state ELSE 'forgotten' END WHERE run = ?",
        *(trace, run),
    )
    db.change("UPDATE rolegraph_messages SET run = ?, said = '' WHERE run = ?", trace, run)
    if held and held.thread:
        threads.drop(db, held.thread)
