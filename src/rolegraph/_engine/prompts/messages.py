"""Conversations as values: lists of mappings with `role` and `content`, as LangChain takes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from rolegraph._engine.prompts.data import NOTICE, as_data

Message: TypeAlias = dict[str, Any]

NOT_RUN = "This call was not made."


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(reply: Mapping[str, Any]) -> Message:
    """Give a reply as a message. Its blocks are kept, since providers want their reasoning back."""
    message = {"role": "assistant", "content": reply.get("blocks") or reply["text"]}
    return message | ({"tool_calls": reply["tool_calls"]} if reply["tool_calls"] else {})


def conversation(
    instructions: str, prompt: str, history: list[Message], note: str = ""
) -> list[Message]:
    """Arrange a request. The prompt opens it: as the system's words, if a user speaks first."""
    system = [instructions, *(str(m["content"]) for m in history if m["role"] == "system")]
    turns = answered([message for message in history if message["role"] != "system"], {})
    if turns and turns[0]["role"] == "user":
        system.append(prompt)
    else:
        turns.insert(0, user(prompt))
    if note or turns[-1]["role"] == "assistant":
        turns.append(user(note or "Go on."))
    if any("<data>" in str(text) for text in (*system, *(turn["content"] for turn in turns))):
        system.append(NOTICE)
    text = "\n\n".join(filter(None, system))
    return [{"role": "system", "content": text}, *turns] if text else turns


def answered(messages: list[Message], results: Mapping[str, str]) -> list[Message]:
    """Follow each tool call with exactly one result, as providers demand. `results` is by id."""
    formed: list[Message] = []
    for place, message in enumerate(messages):
        if message["role"] == "tool":
            continue
        formed.append(message)
        given = {}
        for later in messages[place + 1 :] if message.get("tool_calls") else ():
            if later["role"] != "tool":
                break
            given[later.get("tool_call_id")] = later["content"]
        for call in message.get("tool_calls") or ():
            content = given.get(call["id"], NOT_RUN)
            content = results.get(call["id"], content) if content == NOT_RUN else content
            formed.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return formed


def outcome_lines(
    steps: Mapping[str, str], results: Mapping[str, Any], failures: Mapping[str, str], limit: int
) -> dict[str, str]:
    """Word what came of each step."""

    def line(step: str) -> str:
        if step in results:
            return as_data(results[step], limit)
        return f"It failed: {as_data(failures[step], limit)}" if step in failures else NOT_RUN

    return {step: line(step) for step in steps}
