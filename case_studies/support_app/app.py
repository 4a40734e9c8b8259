"""An ordinary LangGraph chat app that hands billing complaints to the Ledgerly agent.

Rolegraph is one node of it. The app's own checkpointer holds the pauses, and its own store the
agent's memory. The journal, which keeps a refund from being paid twice, is Rolegraph's.

With a model, named in SUPPORT_MODEL, the agent holds the whole conversation. With none, it
investigates each complaint by written steps, and the app needs no API key.
"""

from __future__ import annotations

import os
import re
from typing import Any, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from rolegraph import Run, load

# With no model, these words tell a complaint from other talk.
BILLING = re.compile(r"charge|refund|bill|invoice|paid|pay", re.IGNORECASE)


class State(MessagesState):
    email: NotRequired[str]  # From the app's own sign-in, never from what the customer writes.
    outcome: NotRequired[str | None]


def route(state: State) -> str:
    return "billing" if BILLING.search(state["messages"][-1].text) else "chat"


def chat(state: State) -> dict[str, Any]:
    reply = "I can look into charges on your account. What would you like me to check?"
    return {"messages": [AIMessage(reply)], "outcome": None}


def said(run: Run) -> dict[str, Any]:
    """Give the reply, or the question that the customer's next message will answer."""
    return {"messages": [AIMessage(run.reply)], "outcome": run.reason}


def build(model: str | BaseChatModel | None = None) -> StateGraph[State]:
    """Build the app around `model`, or else SUPPORT_MODEL, or else no model."""
    journal = os.environ.get("ROLEGRAPH_JOURNAL", ".rolegraph/journal.db")
    model = model or os.environ.get("SUPPORT_MODEL")
    return with_model(model, journal) if model else without_model(journal)


def with_model(model: str | BaseChatModel, journal: str) -> StateGraph[State]:
    ledgerly = load("rolegraph:case_studies/ledgerly/chat.yaml", model=model, journal=journal)
    builder = StateGraph(State)
    builder.add_node("billing", ledgerly.as_node(output=said))  # It takes `messages` and `email`.
    builder.add_edge(START, "billing")
    return builder


def without_model(journal: str) -> StateGraph[State]:
    ledgerly = load("rolegraph:case_studies/ledgerly/investigation.yaml", journal=journal)
    billing = ledgerly.as_node(
        input=lambda state: {"message": state["messages"][-1].text, "email": state.get("email")},
        output=said,
    )
    builder = StateGraph(State)
    builder.add_node("chat", chat)
    builder.add_node("billing", billing)
    builder.add_conditional_edges(START, route, ["chat", "billing"])
    return builder


graph = build().compile()  # LangGraph's server supplies the checkpointer and the store.
