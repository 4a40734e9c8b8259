"""Put each recorded call through the engine, and see which of them the rules refuse.

A recorded write changes the data even if it is refused, so that the calls after it are judged in
the state that they really met.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from rolegraph import Run, load

from .database import Database
from .recordings import Call, Conversation, Tables
from .tools import RECORDED_ERROR, given_reads, recorded_tools

GRAPH = Path(__file__).with_name("airline.yaml")


@dataclass(frozen=True)
class Judgement:
    conversation: Conversation
    call: Call
    refusal: str | None  # The sentence of the rule that refused the call, if one did.


async def replay(tables: Tables, conversations: list[Conversation]) -> list[Judgement]:
    """Judge every call, in order. Each conversation is a thread, and begins with fresh data."""
    names = {call.tool for conversation in conversations for call in conversation.calls}
    # The tools look up `call` and `database` when they run, and so follow the loops below.
    tools = recorded_tools(names, lambda: call) + given_reads(lambda: database)
    agent = load(GRAPH, tools=tools)
    judgements = []
    for number, conversation in enumerate(conversations):
        database = Database(tables)
        for call in conversation.calls:
            given = {"customer": conversation.user_id, "tool": call.tool, "args": call.args}
            run = await agent.arun(given, thread=f"conversation-{number}")
            judgements.append(Judgement(conversation, call, _refusal(run, call)))
            database.apply(call)
    return judgements


def _refusal(run: Run, call: Call) -> str | None:
    """Give the refusing sentence. Any other failure must not pass for an allowed call."""
    if run.reason == "refused":
        return run.failures[0].message
    if run.reason in ("called", RECORDED_ERROR):
        return None
    raise RuntimeError(f"a call of {call.tool} ended as {run.reason}: {run.failures}")
