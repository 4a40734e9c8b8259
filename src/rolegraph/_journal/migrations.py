"""The journal's tables, as an ordered list of steps. A new journal takes them all.

The steps that are due run in one transaction, under a lock. So two processes may open a journal
at once, and one that is killed leaves it as it was. Never change a step that has been released.
"""

from __future__ import annotations

import contextlib
from typing import Any

from rolegraph._base.codec import encode
from rolegraph._journal import claims, frames, records, runs, versions
from rolegraph._journal.database import Database
from rolegraph._state.history import ENDED
from rolegraph._state.records import EndRecord, GraphRecord, PauseRecord, StartRecord
from rolegraph._state.upgrades import FORMAT
from rolegraph.errors import JournalError

_TABLES = ["runs", "records", "claims", "frames", "blobs", "pruned", "constants"]
_TABLES += ["quotas", "shares", "threads", "messages", "links"]
_TABLES += ["waits", "events", "versions", "labels", "items", "tokens", "tallies", "plans"]


def migrate(db: Database) -> None:
    if _version(db) < FORMAT:
        with db.setting_up(), db.transaction(synced=True):
            for step in _STEPS[_version(db) :]:
                step(db)
            db.change("UPDATE rolegraph_format SET version = ?", FORMAT)
            db.provide_for_store()
    if missing := {f"rolegraph_{name}" for name in _TABLES} - db.tables():
        raise JournalError(f"The journal {db.name} is damaged: it has no table {min(missing)}.")


def _version(db: Database) -> int:
    if "rolegraph_format" not in db.tables():
        return 0
    versions = [row[0] for row in db.query("SELECT version FROM rolegraph_format")]
    if len(versions) != 1 or not isinstance(versions[0], int) or versions[0] < 1:
        raise JournalError(f"The journal {db.name} is damaged: it has no format version.")
    if versions[0] > FORMAT:
        raise JournalError(
            f"The journal {db.name} has format {versions[0]}, and this Rolegraph reads up "
            f"to {FORMAT}. Upgrade Rolegraph. The journal was not changed."
        )
    return versions[0]


def _run(db: Database, script: str) -> None:
    for statement in script.split(";"):
        parts = {"landmarks": records.LANDMARKS, "unfinished": runs.UNFINISHED}
        db.change(statement.format(serial=db.serial, **parts))


_FORMAT_1 = """
    CREATE TABLE rolegraph_format (version INTEGER NOT NULL);
    INSERT INTO rolegraph_format VALUES (1);
    CREATE TABLE rolegraph_runs (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, status TEXT NOT NULL, reason TEXT,
        cancel INTEGER NOT NULL DEFAULT 0,
        started DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL);
    CREATE TABLE rolegraph_records (
        seq {serial} PRIMARY KEY, run TEXT NOT NULL, visit INTEGER NOT NULL, kind TEXT NOT NULL,
        at DOUBLE PRECISION NOT NULL, ref TEXT, body TEXT NOT NULL);
    CREATE INDEX rolegraph_visits ON rolegraph_records (run, visit);
    CREATE UNIQUE INDEX rolegraph_refs ON rolegraph_records (run, ref) WHERE ref IS NOT NULL;
    CREATE TABLE rolegraph_claims (
        key TEXT PRIMARY KEY, run TEXT NOT NULL, call TEXT NOT NULL, fingerprint TEXT NOT NULL,
        state TEXT NOT NULL, generation INTEGER NOT NULL DEFAULT 0, value TEXT);
    CREATE INDEX rolegraph_claimants ON rolegraph_claims (run)"""

# A process of format 1 that is still connected must fail, and not work beside this one. It can
# start no run, as `token` has no default, and no write, as `cancel` has gone.
_FORMAT_2 = """
    CREATE TABLE rolegraph_runs_2 (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, status TEXT NOT NULL, reason TEXT, pending TEXT,
        token BIGINT NOT NULL, supervised INTEGER NOT NULL DEFAULT 0,
        cancel_asked INTEGER NOT NULL DEFAULT 0, thread TEXT,
        embedded INTEGER NOT NULL DEFAULT 0, tenant TEXT, own_id TEXT, labels TEXT, version TEXT,
        waits TEXT, stuck TEXT, deaths INTEGER NOT NULL DEFAULT 0,
        gist TEXT, needs TEXT, needed DOUBLE PRECISION,
        uncounted INTEGER NOT NULL DEFAULT 0, counted INTEGER NOT NULL DEFAULT 0,
        untold INTEGER NOT NULL DEFAULT 0, told INTEGER NOT NULL DEFAULT 0,
        started DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL);
    INSERT INTO rolegraph_runs_2 (id, agent, status, reason, token, cancel_asked, started, updated)
        SELECT id, agent, status, reason, 0, cancel, started, updated FROM rolegraph_runs;
    DROP TABLE rolegraph_runs;
    ALTER TABLE rolegraph_runs_2 RENAME TO rolegraph_runs;
    CREATE INDEX rolegraph_by_status ON rolegraph_runs (status, started, id);
    CREATE INDEX rolegraph_by_agent ON rolegraph_runs (agent, status, started, id);
    CREATE INDEX rolegraph_by_thread ON rolegraph_runs (thread, started) WHERE thread IS NOT NULL;
    CREATE INDEX rolegraph_pending ON rolegraph_runs (status, started, id)
        WHERE pending IS NOT NULL;
    CREATE INDEX rolegraph_by_tenant ON rolegraph_runs (tenant, status, started, id)
        WHERE tenant IS NOT NULL;
    CREATE INDEX rolegraph_by_own_id ON rolegraph_runs (own_id) WHERE own_id IS NOT NULL;
    CREATE INDEX rolegraph_by_version ON rolegraph_runs (version, supervised, embedded)
        WHERE {unfinished};
    CREATE INDEX rolegraph_stuck ON rolegraph_runs (status, started, id) WHERE stuck IS NOT NULL;
    UPDATE rolegraph_runs SET uncounted = 1;
    CREATE INDEX rolegraph_inbox ON rolegraph_runs (needed, id, tenant, agent, needs)
        WHERE needs IS NOT NULL;
    CREATE INDEX rolegraph_uncounted ON rolegraph_runs (updated, id) WHERE uncounted > 0;
    CREATE INDEX rolegraph_untold ON rolegraph_runs (agent, updated, id) WHERE untold > 0;
    CREATE TABLE rolegraph_tokens (
        id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, holder TEXT NOT NULL,
        is_link INTEGER NOT NULL, made DOUBLE PRECISION NOT NULL);
    CREATE TABLE rolegraph_tallies (
        tenant TEXT NOT NULL, agent TEXT NOT NULL, day INTEGER NOT NULL, name TEXT NOT NULL,
        total DOUBLE PRECISION NOT NULL, PRIMARY KEY (tenant, agent, day, name));
    CREATE TABLE rolegraph_waits (
        run TEXT NOT NULL, event TEXT NOT NULL, queue TEXT NOT NULL, due DOUBLE PRECISION,
        PRIMARY KEY (run, event));
    CREATE INDEX rolegraph_due ON rolegraph_waits (queue, due) WHERE due IS NOT NULL;
    CREATE INDEX rolegraph_awaited ON rolegraph_waits (event) WHERE event != '';
    CREATE TABLE rolegraph_events (
        number {serial} PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT,
        at DOUBLE PRECISION NOT NULL, body TEXT);
    CREATE INDEX rolegraph_by_name ON rolegraph_events (name, number) WHERE name IS NOT NULL;
    CREATE TABLE rolegraph_versions (
        name TEXT PRIMARY KEY, agent TEXT NOT NULL, files TEXT, stuck TEXT,
        served DOUBLE PRECISION NOT NULL DEFAULT 0);
    CREATE TABLE rolegraph_labels (
        label TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (label, run));
    CREATE INDEX rolegraph_labelled ON rolegraph_labels (run);
    CREATE TABLE rolegraph_items (
        run TEXT NOT NULL, kind TEXT NOT NULL, item TEXT NOT NULL, PRIMARY KEY (run, item));
    CREATE INDEX rolegraph_landmarks ON rolegraph_records (run, kind) WHERE {landmarks};
    ALTER TABLE rolegraph_claims ADD COLUMN token BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE rolegraph_claims ADD COLUMN sent DOUBLE PRECISION;
    UPDATE rolegraph_claims SET sent = (
        SELECT MIN(started) FROM rolegraph_runs WHERE id = rolegraph_claims.run)
        WHERE state IN ('started', 'unknown') AND key NOT LIKE 'key:%';
    CREATE TABLE rolegraph_frames (
        run TEXT NOT NULL, part INTEGER NOT NULL, frame TEXT NOT NULL, PRIMARY KEY (run, part));
    CREATE TABLE rolegraph_blobs (
        run TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (run, name));
    CREATE TABLE rolegraph_quotas (
        name TEXT NOT NULL, period DOUBLE PRECISION NOT NULL, since DOUBLE PRECISION NOT NULL,
        total TEXT NOT NULL, PRIMARY KEY (name, period));
    CREATE TABLE rolegraph_shares (
        claim TEXT NOT NULL, name TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
        amount TEXT NOT NULL, PRIMARY KEY (claim, name));
    CREATE INDEX rolegraph_by_quota ON rolegraph_shares (name, at);
    CREATE TABLE rolegraph_threads (
        key TEXT PRIMARY KEY, agent TEXT NOT NULL, latest TEXT NOT NULL);
    CREATE TABLE rolegraph_messages (
        thread TEXT NOT NULL, id TEXT NOT NULL, said TEXT NOT NULL, run TEXT NOT NULL,
        request TEXT, PRIMARY KEY (thread, id));
    CREATE INDEX rolegraph_delivered ON rolegraph_messages (run);
    CREATE TABLE rolegraph_links (
        thread TEXT NOT NULL, name TEXT NOT NULL, earlier TEXT, item TEXT NOT NULL,
        PRIMARY KEY (thread, name));
    CREATE TABLE rolegraph_plans (
        tenant TEXT NOT NULL, key TEXT NOT NULL, steps TEXT NOT NULL, run TEXT NOT NULL,
        PRIMARY KEY (tenant, key));
    CREATE INDEX rolegraph_left_by ON rolegraph_plans (run);
    CREATE TABLE rolegraph_pruned (run TEXT PRIMARY KEY);
    CREATE TABLE rolegraph_constants (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    INSERT INTO rolegraph_pruned SELECT run FROM rolegraph_claims WHERE state = 'pruned';
    INSERT INTO rolegraph_constants
        SELECT 'salt', fingerprint FROM rolegraph_claims WHERE state = 'salt';
    DELETE FROM rolegraph_claims WHERE state IN ('pruned', 'salt')"""

_FROM_TEMPORAL_TABLE = """
    INSERT INTO rolegraph_constants SELECT 'id', value FROM rolegraph_temporal WHERE run = '';
    INSERT INTO rolegraph_frames
        SELECT run, 0, value FROM rolegraph_temporal WHERE name = 'frame' AND value IS NOT NULL;
    INSERT INTO rolegraph_blobs
        SELECT run, name, value FROM rolegraph_temporal WHERE run != '' AND name != 'frame';
    DROP TABLE rolegraph_temporal"""


def _to_format_1(db: Database) -> None:
    _run(db, _FORMAT_1)


def _to_format_2(db: Database) -> None:
    _require_idle(db)
    tables = db.tables()
    _run(db, _FORMAT_2)
    if "rolegraph_temporal" in tables:
        _run(db, _FROM_TEMPORAL_TABLE)
    for run, status in db.query("SELECT id, status FROM rolegraph_runs"):
        if status not in ENDED and "checkpoints" in tables:
            _take_checkpoint(db, run)
        with contextlib.suppress(JournalError, IndexError):  # It is reported when the run is read.
            _fill_in_row(db, run, status)


def _require_idle(db: Database) -> None:
    running = db.query("SELECT id FROM rolegraph_runs WHERE status = 'running'")
    writing = db.query("SELECT run, call FROM rolegraph_claims WHERE state = 'started'")
    busy = [run for (run,) in running if db.is_locked(run)]
    busy += [run for run, call in writing if claims.is_in_flight(db, run, call)]
    if busy:
        raise JournalError(
            f"The journal {db.name} needs an upgrade, but an older Rolegraph is at work on run "
            f"{busy[0]}. Stop that process, then try again. The journal was not changed."
        )


def _take_checkpoint(db: Database, run: str) -> None:
    """Move a frame out of LangGraph's table, where an app may keep threads of its own."""
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    where, thread = "FROM checkpoints WHERE thread_id = ?", f"rolegraph:{run}"
    for kind, stored in db.query(f"SELECT type, checkpoint {where} ORDER BY checkpoint_id", thread):
        saved: Any = stored  # PostgreSQL holds it as JSON, and SQLite in LangGraph's own form.
        if isinstance(stored, bytes):
            saved = JsonPlusSerializer().loads_typed((kind, stored))
        if frame := saved["channel_values"].get("__frame__"):
            frames.put(db, run, frame)
            db.send()
    db.change(f"DELETE {where}", thread)


def _fill_in_row(db: Database, run: str, status: str) -> None:
    requests = []
    if status == "waiting":
        requests = records.read(db, run, PauseRecord)[-1].requests
    elif status in ENDED:
        requests = records.read(db, run, EndRecord)[-1].frame.requests()
    start = records.read(db, run, StartRecord)[0]
    graph = [start, *records.read(db, run, GraphRecord)][-1]
    db.change(
        "UPDATE rolegraph_runs SET pending = ?, supervised = ?, embedded = ?, version = ?, "
        "gist = ?, needs = ?, needed = updated WHERE id = ?",
        encode(requests) if requests else None,
        *(int(start.temporal is not None), int(start.embedded), graph.version),
        *(runs.gist_of(start.input), runs.needs_of(requests), run),
    )
    if status not in ENDED:
        versions.put(db, graph.version, graph.name, None)


_STEPS = [_to_format_1, _to_format_2]
