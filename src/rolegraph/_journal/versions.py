"""The table of versions: the files of each graph that a run has had, and whether it still loads."""

from __future__ import annotations

from rolegraph._base.codec import encode
from rolegraph._journal import runs
from rolegraph._journal.database import Database


def put(db: Database, version: str, agent: str, files: str | None) -> None:
    """A run of format 1 has no `files`, until a later run has the same graph."""
    db.change(
        "INSERT INTO rolegraph_versions (name, agent, files) VALUES (?, ?, ?) ON CONFLICT (name) "
        "DO UPDATE SET files = excluded.files WHERE rolegraph_versions.files IS NULL",
        *(version, agent, files),
    )


def files_of(db: Database, version: str) -> str | None:
    sql = "SELECT files FROM rolegraph_versions WHERE name = ?"
    return next((files for (files,) in db.query(sql, version)), None)


def in_use(db: Database, agent: str, *, supervised: bool) -> list[str]:
    """List those of an agent's unfinished runs, but for the runs that apps hold."""
    its = f"version = name AND supervised = ? AND embedded = 0 AND {runs.UNFINISHED}"
    sql = "SELECT name FROM rolegraph_versions WHERE agent = ?"
    sql += f" AND EXISTS (SELECT 1 FROM rolegraph_runs WHERE {its})"
    return [name for (name,) in db.query(sql, agent, int(supervised))]


def report(db: Database, version: str, stuck: str | None, unserved_since: float) -> None:
    """Say that a version loads here, or why not. That counts unless it has loaded elsewhere."""
    if stuck is None:
        sql = "UPDATE rolegraph_versions SET stuck = NULL, served = ? WHERE name = ?"
        db.change(sql, db.time(), version)
    else:
        sql = (
            "UPDATE rolegraph_versions SET stuck = ? WHERE name = ? AND served NOT BETWEEN ? AND ?"
        )
        db.change(sql, encode(stuck), version, unserved_since, db.time())
