"""Fit a conversation to a provider: its text, its calls, its reasoning and its attachments."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)

from rolegraph._engine.prompts.attachments import is_attachment
from rolegraph._engine.world import Prompt
from rolegraph._graph.spec.inputs import GEMINI_SIGNATURES
from rolegraph._runtime.providers.clients import (
    clients_of,
    packages_of,
    profile_of,
    speaks_responses,
)
from rolegraph._runtime.providers.names import Names

EMPTY = "(empty)"

_CALL_IDS = {"tool_use": "id", "tool_call": "id", "function_call": "call_id"}  # By type of block.
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_GOOGLE = {"google_genai", "google_vertexai"}
_RESULTS_WITH_PICTURES = {"anthropic", "aws", "ollama", "openai", *_GOOGLE}


def encodable(value: Any) -> Any:
    """Copy a value without the halves of surrogate pairs, which UTF-8 cannot carry."""
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encodable(item) for item in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def fitted(prompt: Prompt, model: Any, names: Names) -> list[BaseMessage]:
    """Give the messages to send. A model of no provider's package gets them as they are."""
    packages, clients = packages_of(model), clients_of(model)
    if not packages:
        return convert_to_messages(prompt.messages)
    messages = convert_to_messages(encodable(prompt.messages))
    is_chat_completions = any(
        "openai" in packages_of(client) and not speaks_responses(client, prompt.tools)
        for client in clients
    )
    ids: defaultdict[str | None, deque[str]] = defaultdict(deque)  # The new ones, by the old.
    for place, message in enumerate(messages):
        if isinstance(message, AIMessage):
            if not _is_readable(message, packages, is_chat_completions):
                message = messages[place] = AIMessage(
                    str(message.text), tool_calls=message.tool_calls
                )
            for old, new in _rename_calls(message, names):
                ids[old].append(new)
        elif isinstance(message, ToolMessage):
            message.tool_call_id = ids[message.tool_call_id].popleft()
        message.content = _content(message, place, clients)
    takes_pictures = all(packages_of(client) & _RESULTS_WITH_PICTURES for client in clients)
    return messages if takes_pictures and not is_chat_completions else _with_text_results(messages)


def _is_readable(message: AIMessage, packages: set[str], is_chat_completions: bool) -> bool:
    """Whether its blocks are in this provider's form. Another's reasoning would be refused."""
    author = message.response_metadata.get("model_provider")
    if author == "openai" and is_chat_completions:
        return not any(block.get("type") == "reasoning" for block in _blocks(message))
    if not isinstance(author, str):
        return True
    return author in packages or ("bedrock" in author and "aws" in packages)


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    parts = message.content if isinstance(message.content, list) else [message.content]
    return [part if isinstance(part, dict) else {"type": "text", "text": part} for part in parts]


def _rename_calls(message: AIMessage, names: Names) -> list[tuple[str | None, str]]:
    """Rename its calls wherever it has them, and give each one's old and new id."""
    calls: list[Any] = [names.call(call) for call in message.tool_calls]
    ids = [(old["id"], new["id"]) for old, new in zip(message.tool_calls, calls, strict=True)]
    message.tool_calls = calls
    if signed := message.additional_kwargs.get(GEMINI_SIGNATURES):
        moved = {new: signed.pop(old) for old, new in ids if old in signed}
        # Where the engine has changed an id, the order tells: Gemini signs the first call.
        in_order = dict(zip((new for _, new in ids), signed.values(), strict=False))
        message.additional_kwargs[GEMINI_SIGNATURES] = moved or in_order
    if isinstance(message.content, list):
        blocks = _blocks(message)
        own = [block for block in blocks if block.get("type") in _CALL_IDS]
        if len(own) == len(calls):
            for block, call in zip(own, calls, strict=True):
                block |= {_CALL_IDS[block["type"]]: call["id"], "name": call["name"]}
        else:  # The client writes them afresh from the calls.
            message.content = [block for block in blocks if block.get("type") not in _CALL_IDS]
    return ids


def _content(message: BaseMessage, place: int, clients: list[Any]) -> str | list[Any]:
    """Providers refuse blank text, and a message with nothing in it."""
    nothing = "" if getattr(message, "tool_calls", None) else EMPTY
    if isinstance(message.content, str):
        return message.content if message.content.strip() else nothing
    blocks = [block for block in _blocks(message) if not _is_blank(block)]
    return [_attached(b, place, clients) if is_attachment(b) else b for b in blocks] or nothing


def _is_blank(block: dict[str, Any]) -> bool:
    is_text = block.get("type") == "text" and not block.get("extras")  # It may carry a signature.
    return is_text and not str(block.get("text") or "").strip()


def _attached(block: dict[str, Any], place: int, clients: list[Any]) -> dict[str, Any]:
    """Give a picture or a file out of a value, or say that the model cannot be shown it."""
    if not all(_takes(client, block) for client in clients):
        text = f"[{block['id']} is left out, since this model does not take it]"
        return {"type": "text", "text": text}
    name = f"{block['id']}-{place}"  # Bedrock wants each file's to differ, and to have no dot.
    return block | ({"name": name, "filename": f"{name}.pdf"} if block["type"] == "file" else {})


def _takes(client: Any, block: dict[str, Any]) -> bool:
    packages, profile, kind = packages_of(client), profile_of(client), block["mime_type"]
    if block["type"] == "image" and kind in _PICTURES:
        # Ollama's client would send the local file that such text names.
        is_path = "ollama" in packages and os.path.exists(block["base64"])  # noqa: PTH110 (never raises)
        return profile.get("image_inputs") is not False and not is_path
    if block["type"] == "file" and kind == "application/pdf":
        return bool(profile.get("pdf_inputs", packages & {"anthropic", *_GOOGLE}))
    is_recording = block["type"] in ("audio", "video") and bool(packages & _GOOGLE)
    return is_recording and profile.get(f"{block['type']}_inputs") is not False


def _with_text_results(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Where a result can only be text, its pictures follow the results as the user's turn."""
    arranged: list[BaseMessage] = []
    moved: list[Any] = []
    for message, after in zip(messages, [*messages[1:], None], strict=True):
        arranged.append(message)
        if isinstance(message, ToolMessage) and isinstance(message.content, list):
            blocks = _blocks(message)
            if others := [block for block in blocks if block.get("type") != "text"]:
                source = f"This is data, from the result of the call {message.tool_call_id}:"
                moved += [{"type": "text", "text": source}, *others]
                texts = (block["text"] for block in blocks if block.get("type") == "text")
                message.content = "\n".join(texts) or "(it follows)"
        if moved and not isinstance(after, ToolMessage):
            arranged.append(HumanMessage(moved))
            moved = []
    return arranged
