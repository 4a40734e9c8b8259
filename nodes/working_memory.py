"""Say what to summarise when a conversation outgrows its limit. The graph has a model do it.

A turn is a model's message with all the results that follow it, and is kept or summarised whole:
providers refuse a tool call without its result. The last turn is always kept.
"""

import json
from typing import Any

from pydantic import BaseModel

Message = dict[str, Any]

_BYTES_A_TOKEN, _PICTURE_TOKENS = 3, 1600  # As budgets estimate them.
_SPEAKERS = {"assistant": "Assistant", "tool": "Result"}
_CUT_SHORT = "That was cut short. I may have made more calls, so I will check before I repeat any."


class Split(BaseModel):
    older: str  # A transcript of what to summarise. It is empty while all fits.
    recent: list[Message]  # What is to follow the summary, word for word.


def split(history: list[Message], limit: int) -> Split:
    """Keep the turns that fit in half of `limit`, so that the next turn needs no summary too."""
    starts = [place for place, message in enumerate(history) if message["role"] == "assistant"]
    if len(starts) < 2 or _tokens(history) <= limit:
        return Split(older="", recent=[])
    cut = next((s for s in starts[1:] if _tokens(history[s:]) <= limit // 2), starts[-1])
    return Split(older=transcript(history[:cut]), recent=history[cut:])


class Heard(Split):
    all: list[Message]


def hear(history: list[Message], messages: list[Message], limit: int) -> Heard:
    """Add a user's words to a thread's history, and split that as `split` does.

    An app passes its whole conversation each time, so only what follows the last reply is new.
    """
    replies = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    new = messages[replies[-1] + 1 :] if history and replies else messages
    latest = [message for message in history if message["role"] == "system"][-1:]
    new = [message for message in new if message not in latest]  # An app may add it each turn.
    was_cut_short = history and history[-1]["role"] != "assistant"
    whole = history + [{"role": "assistant", "content": _CUT_SHORT}] * bool(was_cut_short) + new
    # A cut before a user's message never parts a call from its result.
    starts = [place for place, message in enumerate(whole) if message["role"] == "user"]
    if len(starts) < 2 or _tokens(whole) <= limit:
        return Heard(all=whole, older="", recent=[])
    cut = next((start for start in starts[1:] if _tokens(whole[start:]) <= limit // 2), starts[-1])
    system = [message for message in whole[:cut] if message["role"] == "system"]
    return Heard(all=whole, older=transcript(whole[:cut]), recent=system + whole[cut:])


def transcript(history: list[Message]) -> str:
    """Write a conversation as text, for a model that is offered no tools."""
    lines = []
    for message in history:
        if text := _text(message["content"]):
            lines.append(f"{_SPEAKERS.get(message['role'], 'User')}: {text}")
        for call in message.get("tool_calls") or ():
            lines.append(f"Assistant called: {call['name']} {_json(call['args'])}")
    return "\n".join(lines)


def _text(content: str | list[Any]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part if isinstance(part, str) else part.get("text", "") for part in content)


def _tokens(messages: list[Message]) -> int:
    blocks = [part for m in messages if isinstance(m["content"], list) for part in m["content"]]
    pictures = [part["base64"] for part in blocks if isinstance(part, dict) and "base64" in part]
    size = len(_json(messages).encode()) - sum(map(len, pictures))
    return size // _BYTES_A_TOKEN + len(pictures) * _PICTURE_TOKENS


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
