"""Bring a stored frame up to today's format.

That is done whenever one is read, and not by the journal's migrations, since an app's own
checkpointer holds frames too.
"""

from __future__ import annotations

from typing import Any

from rolegraph._base.codec import encode
from rolegraph._base.values import MARKER

FORMAT = 2

Stored = dict[str, Any]


def upgrade(frame: Stored) -> Stored:
    for step in _STEPS[frame["format"] - 1 :]:
        step(frame)
    return frame


def _states_for_flags(frame: Stored) -> None:
    theirs: Stored = {}
    for call in frame["calls"].values():
        _call_states_for_flags(call)
        if child := call.get("child"):
            _states_for_flags(child)
            theirs |= {wait["id"]: wait for wait in child["waits"]}
    frame["format"] = 2
    frame["stage"] = _first_set(frame, mid_visit="paused", failing="failing") or "arriving"
    frame["secrets"] = sorted(set(MARKER.findall(encode(frame))))
    asking = frame.pop("asking")
    frame["waits"] = [
        theirs.get(request["id"]) or request | {"text": request["question"], "input": asking}
        for request in frame.pop("pending")
    ]


def _call_states_for_flags(call: Stored) -> None:
    call["status"] = _first_set(call, undone="undone", done="done", unsure="in_doubt") or "open"
    call["freshness"] = _first_set(call, doubted="doubted", touched="touched") or "fresh"
    call["leave"] = _first_set(call, approved="given", asked="withheld") or "unasked"
    if failure := call["failure"]:
        call["failure"] = dict(zip(("kind", "message", "data"), failure, strict=False))


def _first_set(stored: Stored, **states: str) -> str | None:
    return next((state for flag, state in states.items() if stored[flag]), None)


_STEPS = [_states_for_flags]  # The first takes format 1 to format 2.
