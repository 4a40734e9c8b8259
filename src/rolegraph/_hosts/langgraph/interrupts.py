"""A pause as LangGraph shows it, in LangChain's batched human-in-the-loop shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rolegraph._base.codec import plain
from rolegraph.errors import RunError
from rolegraph.run import Request


def _shown(pending: list[Request]) -> list[Request]:
    """An interrupt has one shape: all the approvals, or else one question. The rest come next."""
    return [request for request in pending if request.kind == "approval"] or pending[:1]


def to_interrupt(pending: list[Request]) -> dict[str, Any]:
    pending = _shown(pending)
    if pending[0].question is not None:
        return {"id": pending[0].id, "question": pending[0].question}
    decisions = ["approve", "edit", "reject"]
    return {
        "action_requests": [
            {"id": r.id, "name": r.tool, "args": plain(r.args), "description": r.why}
            for r in pending
        ],
        "review_configs": [
            {"action_name": r.tool, "allowed_decisions": decisions} for r in pending
        ],
    }


def from_reply(pending: list[Request], reply: Any) -> Mapping[str, Any]:
    """Give a host's reply as answers by id. It may be that already, or `decisions` in order."""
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
