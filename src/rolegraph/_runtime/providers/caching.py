"""Let a provider cache what requests have in common, and read how much of one it had.

A cache holds the start of a request: its tools, then the system's words, then the turns. OpenAI,
Gemini and Ollama find that start by themselves. Anthropic and Bedrock cache only up to a mark.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.ai import UsageMetadata

from rolegraph._engine.prompts.data import NOTICE
from rolegraph._engine.world import Prompt
from rolegraph._runtime.providers.clients import WRAPPED, clients_of, fields_of, packages_of

Block = dict[str, Any]
Mark = Callable[[Block], list[Block]]

_MARKS = ("cache_control", "cachePoint")
_CLAUDE = re.compile(r"claude-(3-7|3-5-haiku|[a-z]+-[4-9])")  # Bedrock refuses older ones a mark.
_NOVA = re.compile(r"amazon\.nova")
_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


def steady(prompt: Prompt, model: Any) -> Prompt:
    """Give a request with tools the same start in each turn, and in each process.

    The tools may come in another order, as from a server. The notice about data would join the
    system's words with the first result, and so change all that follows.
    """
    if not (prompt.tools and packages_of(model)):
        return prompt
    first, *rest = prompt.messages
    text = first["content"]
    if first["role"] == "system" and isinstance(text, str) and not text.endswith(NOTICE):
        first = first | {"content": f"{text}\n\n{NOTICE}"}
    tools = sorted(prompt.tools, key=lambda tool: tool["function"]["name"])
    return replace(prompt, messages=[first, *rest], tools=tools)


def marked(messages: list[BaseMessage], prompt: Prompt, model: Any) -> list[BaseMessage]:
    """Mark the ends of the system's words, of the prompt's opening, and of a conversation.

    A request may have four marks, so one that has any of its author's is left as it is.
    """
    clients = clients_of(model)
    [mark, *others] = {_mark_for(client) for client in clients}
    if others or mark is None or not prompt.models.spec(prompt.model).asks_for_cache:
        return messages
    if _has_marks([message.content for message in messages]) or _sets_marks(model):
        return messages
    goes_on = prompt.tools or any(isinstance(message, AIMessage) for message in messages)
    is_nova = any(_NOVA.search(_bedrock_id(client)) for client in clients)  # Not after a result.
    first_turn = int(isinstance(messages[0], SystemMessage))
    opening = prompt.opening.rstrip()
    is_in_turn = bool(opening) and any(
        message.text.startswith(opening) for message in messages[first_turn : first_turn + 1]
    )
    for place, message in enumerate(messages):
        is_last = bool(goes_on) and not is_nova and place == len(messages) - 1
        if place < first_turn:
            fixed = "" if is_in_turn else opening
            message.content = _with_marks(message, mark, fixed, at_end=True)
        elif not isinstance(message, AIMessage):  # Marked or not, a turn keeps one form.
            fixed = opening if is_in_turn and place == first_turn else ""
            message.content = _with_marks(message, mark, fixed, at_end=is_last)
    return messages


def _with_marks(message: BaseMessage, mark: Mark, fixed: str, *, at_end: bool) -> list[Any]:
    """Put a mark after the `fixed` text, if its first block has that, and perhaps at its end."""
    parts = message.content if isinstance(message.content, list) else [message.content]
    blocks = [part if isinstance(part, dict) else {"type": "text", "text": part} for part in parts]
    before, found, after = blocks[0].get("text", "").partition(fixed) if fixed else ("", "", "")
    head = []
    if found:
        head = mark({"type": "text", "text": before + found})
        blocks[:1] = [blocks[0] | {"text": after}] if after.strip() else []
    if at_end and blocks and blocks[-1].get("type") == "text":
        blocks[-1:] = mark(blocks[-1])
    return head + blocks


def _anthropic(block: Block) -> list[Block]:
    return [block | {"cache_control": {"type": "ephemeral"}}]


def _bedrock(block: Block) -> list[Block]:
    return [block, {"cachePoint": {"type": "default"}}]


def _mark_for(client: Any) -> Mark | None:
    if "anthropic" in packages_of(client):
        return _anthropic
    name = _bedrock_id(client)
    return _bedrock if _CLAUDE.search(name) or _NOVA.search(name) else None


def _bedrock_id(client: Any) -> str:
    """Name the model of a client of the Converse API."""
    if not hasattr(client, "create_cache_point"):
        return ""
    return str(client.base_model_id or client.model_id)


def _has_marks(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(key in value for key in _MARKS) or _has_marks(list(value.values()))
    return isinstance(value, list) and any(map(_has_marks, value))


def _sets_marks(model: Any) -> bool:
    """Whether a model was given marks of its own, as by `bind(cache_control=…)`."""
    fields = fields_of(model)
    own = [getattr(model, name) for name in ("kwargs", "model_kwargs", "system") if name in fields]
    inner = [getattr(model, name) for name in WRAPPED if name in fields]
    inner += model.fallbacks if "fallbacks" in fields else []
    return _has_marks(own) or any(map(_sets_marks, inner))


def cached_tokens(usage: UsageMetadata | None) -> list[int] | None:
    """Give how many of the tokens sent were read from a cache, and how many written to it."""
    if not usage:
        return None
    details: Mapping[str, Any] = usage.get("input_token_details") or {}

    def total(*endings: str) -> int:  # OpenAI puts its tier of service before each name.
        return sum(max(n or 0, 0) for name, n in details.items() if name.endswith(endings))

    written = min(total(*_WRITES), usage["input_tokens"])
    read = min(total("cache_read"), usage["input_tokens"] - written)
    return [read, written] if read or written else None
