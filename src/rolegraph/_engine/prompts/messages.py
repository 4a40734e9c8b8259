"""Conversations as values: lists of mappings with `role` and `content`, as LangChain takes them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, TypeAlias

from rolegraph._engine.prompts.attachments import Block, Content, with_blocks
from rolegraph._engine.prompts.data import NOTICE, as_data
from rolegraph._graph.spec.inputs import reasoning_of

Message: TypeAlias = dict[str, Any]

NOT_RUN = "This call was not made."


def user(content: Content) -> Message:
    return {"role": "user", "content": content}


def assistant(reply: Mapping[str, Any]) -> Message:
    """Give a reply as a message. Its blocks are kept, since providers want their reasoning back."""
    message = {"role": "assistant", "content": reply.get("blocks") or reply["text"]}
    message |= {"tool_calls": reply["tool_calls"]} if reply["tool_calls"] else {}
    return message | reasoning_of({**reply, **message})


def conversation(
    instructions: str, prompt: Content, history: list[Message], note: str = ""
) -> list[Message]:
    """Arrange a request. The prompt opens it: as the system's words, if a user speaks first."""
    system = [instructions, *(m["content"] for m in history if m["role"] == "system")]
    turns = answered([message for message in history if message["role"] != "system"], {})
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, user(prompt))
    elif isinstance(prompt, str):
        system.append(prompt)
    else:  # The system's words can have no pictures.
        system.append(prompt[0]["text"])
        turns[0] = user([*prompt[1:], *_blocks(turns[0]["content"])])
    if note or turns[-1]["role"] == "assistant":
        turns.append(user(note or "Go on."))
    if any("<data>" in str(text) for text in (*system, *(turn["content"] for turn in turns))):
        system.append(NOTICE)
    parts = list(filter(None, system))
    if all(isinstance(part, str) for part in parts):
        content: Content = "\n\n".join(parts)
    else:
        content = [block for part in parts for block in _blocks(part)]
    return [{"role": "system", "content": content}, *turns] if content else turns


def _blocks(content: Content) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def answered(messages: list[Message], results: Mapping[str, Content]) -> list[Message]:
    """Follow each tool call with exactly one result, as providers demand. `results` is by id."""
    turns: list[tuple[Message, defaultdict[Any, deque[Content]]]] = []
    for message in messages:
        if message["role"] != "tool":
            turns.append((message, defaultdict(deque)))
        elif turns:
            turns[-1][1][message.get("tool_call_id")].append(message["content"])
    formed: list[Message] = []
    for message, given in turns:
        formed.append(message)
        for call in message.get("tool_calls") or ():
            content = given[call["id"]].popleft() if given[call["id"]] else NOT_RUN
            content = results.get(call["id"], content) if content == NOT_RUN else content
            formed.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return formed


def outcome_lines(
    steps: Mapping[str, str], results: Mapping[str, Any], failures: Mapping[str, str], limit: int
) -> dict[str, Content]:
    """Word what came of each step. Pictures are numbered, and limited, over all of the steps."""
    attached: list[Block] = []

    def line(step: str) -> Content:
        if step in results:
            before = len(attached)
            return with_blocks(as_data(results[step], limit, attached), attached[before:])
        return f"It failed: {as_data(failures[step], limit)}" if step in failures else NOT_RUN

    return {step: line(step) for step in steps}


def results_turn(lines: Mapping[str, Content]) -> Message:
    """Tell what came of steps that were written as text, and so have no calls to answer."""
    parts = {step: _blocks(line) for step, line in lines.items()}
    text = "\n".join(
        ["Results:", *(f"{step}: {said['text']}" for step, [said, *_] in parts.items())]
    )
    return user(with_blocks(text, [block for blocks in parts.values() for block in blocks[1:]]))
