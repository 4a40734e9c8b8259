"""What each model was sent and what it replied, without repeating a growing history."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rolegraph._base.codec import show, show_call
from rolegraph._state.history import CallAttempt, RunHistory


@dataclass(frozen=True)
class Exchange:
    call: CallAttempt
    messages: list[tuple[str, str]]  # Each role and its words, after those that are `repeated`.
    reply: str | None
    repeated: int  # How many of the first messages are those of the call `before`.
    before: CallAttempt | None


def exchanges_of(history: RunHistory) -> list[Exchange]:
    found: list[Exchange] = []
    latest: dict[str, CallAttempt] = {}
    for call in history.calls:
        if (prompt := call.record.prompt) is None:
            continue
        before = latest.get(call.name)
        old = (before and before.record.prompt) or []
        repeated = len(old) if len(prompt) > len(old) and prompt[: len(old)] == old else 0
        messages = [(m["role"], _words(m.get("content"), m)) for m in prompt[repeated:]]
        value = call.outcome.value
        reply = _words(value["text"], value) if value else None
        found.append(Exchange(call, messages, reply, repeated, before))
        latest[call.name] = call
    return found


def _words(content: Any, message: dict[str, Any]) -> str:
    blocks = content if isinstance(content, list) else [content or ""]
    calls = [
        show_call(call["name"], call["args"]) if {"name", "args"} <= call.keys() else show(call)
        for call in message.get("tool_calls") or ()
    ]
    return "\n".join(filter(None, [*map(_block, blocks), *calls, *message.get("broken", ())]))


def _block(block: Any) -> str:
    text = block.get("text") if isinstance(block, dict) else block
    return text if isinstance(text, str) else show(block, 500)
