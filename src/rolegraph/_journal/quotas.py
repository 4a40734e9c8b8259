"""Quotas: the shares that writes have taken, and a running total for each sliding period.

A total covers the shares that came after its `since`, so a write pays only for those that have
slid out since the last. These functions run inside the caller's transaction.
"""

from __future__ import annotations

import decimal
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from rolegraph._journal.database import Database
from rolegraph._state.frame import Share

_EXACT = decimal.Context(prec=100, rounding=decimal.ROUND_UP)
_LOCK = 0.0  # The period of the row that writers of a quota queue on.


def _sum(rows: Iterable[tuple[str]]) -> Decimal:
    with decimal.localcontext(_EXACT):
        return sum((Decimal(amount) for (amount,) in rows), Decimal(0))


def _lock(db: Database, names: Iterable[str]) -> None:
    for name in sorted(set(names)):  # In one order, so that no two writers wait for each other.
        sql = "INSERT INTO rolegraph_quotas VALUES (?, ?, 0, '0') ON CONFLICT DO NOTHING"
        db.change(sql, name, _LOCK)
        sql = f"SELECT 1 FROM rolegraph_quotas WHERE name = ? AND period = ?{db.for_update}"
        db.query(sql, name, _LOCK)


def _used(db: Database, share: Share, now: float) -> Decimal:
    """Slide a period on to `now`, and give what it holds. A clock that goes back frees nothing."""
    name, period = share["name"], share["seconds"]
    shares = "SELECT amount FROM rolegraph_shares WHERE name = ? AND at > ?"
    sql, start = (
        "SELECT since, total FROM rolegraph_quotas WHERE name = ? AND period = ?",
        now - period,
    )
    match db.query(sql, name, period):
        case [(since, total)] if since <= start:
            gone = _sum(db.query(f"{shares} AND at <= ?", name, since, start))
            used = _EXACT.subtract(Decimal(total), gone)
        case _:
            used = _sum(db.query(shares, name, start))
    db.change(
        "INSERT INTO rolegraph_quotas VALUES (?, ?, ?, ?) ON CONFLICT (name, period) "
        "DO UPDATE SET since = excluded.since, total = excluded.total",
        *(name, period, start, str(used)),
    )
    return used


def _count(db: Database, name: str, at: float, amount: Decimal) -> None:
    sql = "SELECT period, total FROM rolegraph_quotas WHERE name = ? AND period > ? AND since < ?"
    for period, total in db.query(sql, name, _LOCK, at):
        sql = "UPDATE rolegraph_quotas SET total = ? WHERE name = ? AND period = ?"
        db.change(sql, str(_EXACT.add(Decimal(total), amount)), name, period)


def lacking(db: Database, claim: str, shares: list[Share]) -> dict[str, Any] | None:
    """Say which quota has no room for a write, if one has none. It holds the quotas' locks."""
    _lock(db, (share["name"] for share in shares))
    now = db.time()
    for share in shares:
        sql = "SELECT amount FROM rolegraph_shares WHERE name = ? AND claim = ? AND at > ?"
        if db.query(sql, share["name"], claim, now - share["seconds"]):
            continue  # A write in doubt is sent again, and has its share.
        used = _used(db, share, now)
        if _EXACT.add(used, share["amount"]) > share["most"]:
            told = {"used": used, "amount": share["amount"], "max": share["most"]}
            return told | {"sentence": share["sentence"]}
    return None


def take(db: Database, claim: str, shares: list[Share]) -> None:
    """Count a write from now on. `lacking` has found room for it."""
    give_back(db, claim)
    now = db.time()
    for name, amount in {share["name"]: share["amount"] for share in shares}.items():
        db.change("INSERT INTO rolegraph_shares VALUES (?, ?, ?, ?)", claim, name, now, str(amount))
        _count(db, name, now, amount)


def give_back(db: Database, claim: str) -> None:
    if held := db.query("SELECT name, at, amount FROM rolegraph_shares WHERE claim = ?", claim):
        _lock(db, (name for name, _, _ in held))
        db.change("DELETE FROM rolegraph_shares WHERE claim = ?", claim)
        for name, at, amount in held:
            _count(db, name, at, _EXACT.minus(Decimal(amount)))
