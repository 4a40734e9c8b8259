"""Claims: the rows that let a write start at most once.

A claim is `started` while its call is in flight, then `done`, `free` if it certainly did not
happen, or `unknown`. It is `forgotten` once its run is. `sent` is the time of its first try since
it was last free. These functions run inside the caller's transaction.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rolegraph._base.codec import decode, digest, encode
from rolegraph._journal import quotas, records, statements
from rolegraph._journal.commits import Steps
from rolegraph._journal.database import Database
from rolegraph._journal.large_results import Results
from rolegraph._state.frame import CallState, Share
from rolegraph._state.records import Outcome, ReleaseRecord, VisitId
from rolegraph.errors import RunError

_NOT_TO_RELEASE = {
    "absent": "no write has had it. Check its spelling, and its tenant.",
    "started": "run {run} has begun its write, and not finished it.",
    "unknown": "nobody knows whether the write of run {run} happened. Settle that instead.",
    "forgotten": "its run was forgotten, so it stays spent.",
}
_ADD = statements.insert(
    "rolegraph_claims",
    "key, run, call, fingerprint, state, token, sent",
    "ON CONFLICT DO NOTHING",
    key=["key"],
)
_COLUMNS = "run, call, fingerprint, state, generation, value, token, sent"
_READ = statements.select("rolegraph_claims", _COLUMNS, "key")
_HOLD = statements.select("rolegraph_claims", _COLUMNS, "key", holds=True)
_FINISH = statements.update(
    "rolegraph_claims",
    "state = :state, value = :value, generation = generation + :generation",
    "key = :key AND token = :token AND state = 'started'",
    key=["key", "token"],
)
_ORPHAN = statements.update(
    "rolegraph_claims",
    "state = 'unknown'",
    "run = :run AND state = 'started' AND call = COALESCE(:call, call)",
)


@dataclass(frozen=True)
class Intent:
    key: str
    call: str
    fingerprint: str  # Of the tool and the arguments.
    repeatable_for: float  # Seconds for which its idempotency key holds. 0: it takes none.
    unsure: bool  # The run remembers an attempt of unknown outcome, even if this journal does not.
    shares: list[Share] = field(default_factory=list)


@dataclass(frozen=True)
class Claim:
    state: Literal["open", "busy", "done", "conflict", "unknown", "over_quota", "forgotten"]
    run: str = ""
    call: str = ""
    fingerprint: str = ""
    value: Any = None
    generation: int = 0  # Grows when it is undone or declined, for a new idempotency key.
    unsure: bool = False  # It is open, but an earlier attempt may have happened.
    token: int = 0  # Counts the takings, so that only the latest taker can say how it went.


def claim_key(call: CallState) -> str:
    return f"call:{call.id}" if call.key is None else business_key(call.key, call.tenant)


def business_key(key: str, tenant: str | None) -> str:
    return f"key:{digest(key) if tenant is None else digest(tenant, key)}"


def call_lock(call: str) -> str:
    """Name the lock that a worker holds while it makes a write, since it holds no run."""
    return f"\0call {call}"


def is_in_flight(db: Database, run: str, call: str) -> bool:
    return db.is_locked(run) or db.is_locked(call_lock(call))


def _first_state(intent: Intent) -> str:
    return "unknown" if intent.unsure else "free"


def peek(db: Database, run: str, intent: Intent) -> Steps[Claim]:
    asked = db.soon(_READ, key=intent.key)
    yield
    return _inspect(db, run, intent, asked.get())


def _inspect(db: Database, run: str, intent: Intent, row: Any) -> Claim:
    claim = _of_its_key(db, run, intent, row)
    if claim.state == "open" and (lack := quotas.lacking(db, intent.key, intent.shares)):
        return replace(claim, state="over_quota", value=lack)
    return claim


def _of_its_key(db: Database, run: str, intent: Intent, row: Any) -> Claim:
    absent = run, intent.call, intent.fingerprint, _first_state(intent), 0, "null", 0, None
    holder, call, fingerprint, state, generation, value, token, sent = row or absent
    held = Claim("busy", holder, call, fingerprint, generation=generation, token=token + 1)
    if state == "free":
        return replace(
            held, state="open", run=run, call=intent.call, fingerprint=intent.fingerprint
        )
    if state == "forgotten":
        return replace(held, state="forgotten")
    # A holder that has no lock has died, or else has finished since its row was read.
    if state == "started" and (
        is_in_flight(db, holder, call) or db.soon(_READ, key=intent.key).get() != row
    ):
        return held
    # One call keeps its first fingerprint, even if a token among its arguments was renewed.
    if fingerprint != intent.fingerprint and call != intent.call:
        return replace(held, state="conflict")
    if state == "done":
        return replace(held, state="done", value=decode(value))
    is_known = abs(db.time() - (sent or 0)) < intent.repeatable_for  # To its provider.
    return replace(held, state="open" if is_known else "unknown", unsure=True)


def take_soon(db: Database, run: str, intent: Intent) -> Callable[[], Claim]:
    """Mark the claim `started` if it is open. The row is made first, so that it can be locked.

    A plain write with a new key needs no more than that row.
    """
    is_plain = not (intent.shares or intent.unsure)
    state = ("started", 1, db.time()) if is_plain else (_first_state(intent), 0, None)
    names = {"key": intent.key, "run": run, "call": intent.call, "fingerprint": intent.fingerprint}
    added = db.soon(_ADD, **names, state=state[0], token=state[1], sent=state[2])
    first = Claim("open", run, intent.call, intent.fingerprint, token=1)
    return lambda: first if added.get() and is_plain else _take(db, run, intent)


def _take(db: Database, run: str, intent: Intent) -> Claim:
    claim = _inspect(db, run, intent, db.soon(_HOLD, key=intent.key).get())
    if claim.state == "open":
        if intent.shares:
            quotas.take(db, intent.key, intent.shares)
        db.change(
            "UPDATE rolegraph_claims SET run = ?, call = ?, fingerprint = ?, token = ?, "
            "sent = COALESCE(?, sent), state = 'started' WHERE key = ?",
            *(run, intent.call, claim.fingerprint, claim.token),
            *(None if claim.unsure else db.time(), intent.key),
        )
    return claim


def finish(db: Database, key: str, token: int, outcome: Outcome) -> Steps[bool]:
    """Store how a write went. False: its taker was given up for dead, and so has no say."""
    is_done = outcome.happened or not outcome.kind
    state = "done" if is_done else "unknown" if outcome.unsure else "free"
    value, more = encode(outcome.value), int(outcome.proof == "given")
    changed = db.soon(_FINISH, key=key, token=token, state=state, value=value, generation=more)
    if state == "free" and changed.get():  # Before another write can take the key and its share.
        quotas.give_back(db, key)
    yield
    return bool(changed.get())


def free(db: Database, key: str, call: str) -> None:
    if db.change(
        "UPDATE rolegraph_claims SET state = 'free', generation = generation + 1 "
        "WHERE key = ? AND call = ? AND state = 'done'",
        *(key, call),
    ):
        quotas.give_back(db, key)


def release(db: Database, key: str, generation: int) -> bool:
    """Free a finished write's key, unless that has been done, and perhaps another made since."""
    changed = db.change(
        "UPDATE rolegraph_claims SET state = 'free', generation = generation + 1, value = NULL "
        "WHERE key = ? AND generation = ? AND state = 'done'",
        *(key, generation),
    )
    if changed:
        quotas.give_back(db, key)
    return bool(changed)


def release_for(db: Database, key: str, tenant: str | None, by: str | None) -> bool:
    """Do that on a person's word, and tell the run that made the write. False: it was free."""
    name = business_key(key, tenant)
    sql = f"SELECT run, state, generation FROM rolegraph_claims WHERE key = ?{db.for_update}"
    [(run, state, generation)] = db.query(sql, name) or [("", "absent", 0)]
    if why := _NOT_TO_RELEASE.get(state):
        raise RunError(f"The key {key!r} was not released: {why.format(run=run)}")
    if is_freed := release(db, name, generation):
        sql = "SELECT MAX(visit) FROM rolegraph_records WHERE run = ?"
        for (visit,) in (row for row in db.query(sql, run) if row[0] is not None):
            record = ReleaseRecord(visit=VisitId(visit), key=key, freed=True, by=by or "a program")
            records.append(db, run, [record], Results(), None)
    return is_freed


def orphan(db: Database, run: str, call: str | None = None) -> None:
    """Mark as unknown what the last holder of a run's lock, or of one call's, left in flight."""
    db.soon(_ORPHAN, run=run, call=call)


def settle(db: Database, key: str, happened: bool, value: Any) -> None:
    """Take a person's word for an unknown outcome, unless the journal has since learnt better."""
    sql = f"SELECT run, call, state FROM rolegraph_claims WHERE key = ?{db.for_update}"
    for holder, call, state in db.query(sql, key):
        if state == "started" and is_in_flight(db, holder, call):
            raise RunError(f"Run {holder} is making this call now. Wait for it, then settle.")
        if state in ("done", "forgotten") and not happened:
            raise RunError(f"The journal knows that this call happened, in run {holder}.")
        if state not in ("done", "forgotten"):
            sql = "UPDATE rolegraph_claims SET state = ?, value = ? WHERE key = ?"
            db.change(sql, "done" if happened else "free", encode(value), key)
            if not happened:
                quotas.give_back(db, key)
