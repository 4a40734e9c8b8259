"""A pause as LangGraph shows it, in LangChain's batched human-in-the-loop shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rolegraph._base.codec import plain
from rolegraph._state.demands import DECISIONS
from rolegraph.errors import RunError
from rolegraph.run import Request, Wait

LOOK_AGAIN: dict[str, Any] = {"decisions": []}


def _shown(pending: list[Request]) -> list[Request]:
    """An interrupt has one shape: all the approvals, or else one question. The rest come next."""
    return [request for request in pending if request.kind == "approval"] or pending[:1]


def _terms(request: Request) -> dict[str, Any]:
    """Only what a graph has asked for, so that a plain request keeps its plain shape."""
    terms = {key: getattr(request, key) for key in ("say", "expires", "group", "approvers")}
    terms["count"] = request.count if request.count > 1 else None
    given = {key: value for key, value in terms.items() if value}
    return dict(plain(given | {"asked": request.asked})) if given else {}


def to_interrupt(pending: list[Request], waits: list[Wait]) -> dict[str, Any]:
    pending, awaited = _shown(pending), {"waits": plain([*map(vars, waits)])} if waits else {}
    if not pending:
        return awaited
    if pending[0].question is not None:
        return {"id": pending[0].id, "question": pending[0].question} | _terms(pending[0]) | awaited
    return {
        "action_requests": [
            {"id": r.id, "name": r.tool, "args": plain(r.args), "description": r.say or r.why}
            | _terms(r)
            for r in pending
        ],
        "review_configs": [
            {"action_name": r.tool, "allowed_decisions": list(r.decisions or DECISIONS)}
            for r in pending
        ],
    } | awaited


def from_reply(pending: list[Request], reply: Any) -> Mapping[str, Any]:
    """Give a host's reply as answers by id. It may be that already, or `decisions` in order.

    Where no person is asked, any reply only has the run look at the time and the events again.
    """
    if not pending or reply == LOOK_AGAIN:
        return {}
    pending = _shown(pending)
    ids = [request.id for request in pending]
    if pending[0].question is not None:
        return reply if isinstance(reply, Mapping) and list(reply) == ids else {ids[0]: reply}
    if isinstance(reply, Mapping) and reply and "decisions" not in reply:
        return reply
    decisions = reply.get("decisions") if isinstance(reply, Mapping) else None
    if not isinstance(decisions, list) or len(decisions) != len(ids):
        raise RunError(f"Reply with {{'decisions': […]}}, one for each of {len(ids)} requests.")
    return dict(zip(ids, decisions, strict=True))
