"""What the records say of a run, for reports. It reads no checkpoint and loads no LangGraph."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from rolegraph._journal import Journal, Record, RunInfo
from rolegraph._journal.journal import ENDED
from rolegraph._state.frame import Frame
from rolegraph.run import Request, Run, Usage, count_reply

OF_VISITS = ("node", "decision", "pause", "call", "intent", "kept", "skipped")
UNFINISHED = "an unfinished node"


def outcome_of(journal: Journal, info: RunInfo) -> Run | None:
    """Give how a run ended or what it waits for. None: it is running, or was interrupted."""
    if info.status in ENDED:
        return Frame.of(journal.last(info.id, "end").body["frame"]).to_run()
    if info.status == "waiting":
        pause = journal.last(info.id, "pause").body
        requests = [Request(**request) for request in pause["requests"]]
        return Run(info.id, "waiting", pending=requests, usage=Usage(**pause["usage"]))
    return None


def requests_of(journal: Journal, info: RunInfo) -> list[Request]:
    run = outcome_of(journal, info)
    return run.pending if run else []


def usage_of(records: list[Record], frame: Frame | None = None) -> Usage:
    """Count what a run is known to have spent. A call that left no record is not in it.

    No record names the node of an unfinished visit, but the run's latest `frame` may.
    """
    nodes = {frame.visit: frame.at, frame.visit + 1: frame.at} if frame else {}
    usage, visits = Usage(), set[tuple[int, str]]()
    attempts: dict[tuple[str, int], Record] = {}
    for record in (record for record in records if record.kind in OF_VISITS):
        body = record.body
        visits |= {(record.visit, ""), (record.visit, body.get("scope", ""))}
        usage.seconds = max(usage.seconds, body.get("started", 0) + body.get("seconds", 0))
        if record.kind in ("node", "pause") and "scope" not in body:
            nodes[record.visit] = body["node"]
        elif record.kind in ("intent", "call"):
            attempts[body["call"], body["attempt"]] = record
    usage.visits = len(visits)
    for record in (record for record in attempts.values() if record.body.get("made", True)):
        body = record.body
        if "model" in body:
            usage.model_calls += 1
            tokens, cost = sum(body.get("tokens", ())), Decimal(body.get("cost", 0))
            count_reply(usage, nodes.get(record.visit, UNFINISHED), 1, tokens, cost)
        else:
            usage.tool_calls += 1 + body.get("hedged", False)
    return usage


def ending(record: Record) -> dict[str, Any]:
    return {key: record.body["frame"][key] for key in ("status", "reason")}
