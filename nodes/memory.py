"""Memory that outlasts a run, in LangGraph's store, as tools for written plans.

Whoever names a memory can read it. So a model gets the tools of notebook.py, which take no name.
docs/guides/memory.md describes what is stored, which every later version must be able to read.
"""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from langgraph.store.base import BaseStore, SearchItem
from pydantic import BaseModel, Field, ValidationError
from relevance import lexical, rescaled

from rolegraph import tool

Name = Annotated[str, Field(min_length=1, description="Whose memory it is")]
Text = Annotated[str, Field(pattern=r"\S", description="One fact or lesson, complete in itself")]
Importance = Annotated[float, Field(ge=0, le=1, description="From 0, trivial, to 1, vital")]
Limit = Annotated[int, Field(ge=1, description="The most notes to give")]

HALF_LIFE = timedelta(days=7)
# Relevance outweighs the other two together, so the best match beats any note that is no match.
RELEVANCE, RECENCY, IMPORTANCE = 0.6, 0.2, 0.2

_FIRST_PAGE = 1000


class Note(BaseModel):
    text: Text
    importance: Importance
    saved_at: datetime


class Recalled(Note):
    score: float


@tool(effect="write", touches=["memory"], retry=2, backoff=0.5)
async def remember(
    memory: Name,
    text: Text,
    importance: Importance = 0.5,
    *,
    store: BaseStore,
    idempotency_key: str,  # Unused: it tells the engine that the call is safe to make again.
) -> Note:
    """Save a note for later runs. Saving the same text again renews it."""
    note = Note(text=_storable(text).strip(), importance=importance, saved_at=datetime.now(UTC))
    value = {"version": 1, "memory": _storable(memory), **note.model_dump(mode="json")}
    await store.aput(_namespace(memory), _digest(note.text), value, index=["text"])
    return note


@tool(effect="read", touches=["memory"], retry=2, backoff=0.5)
async def recall(
    memory: Name, query: str = "", limit: Limit = 5, *, store: BaseStore
) -> list[Recalled]:
    """Give saved notes, best first by their relevance to the query, recency and importance."""
    items = await _search(store, memory, query.strip() or None)
    similar = rescaled({item.key: item.score for item in items if item.score is not None})
    if query.strip() and (similar or not items):  # An index leaves out what was saved before it.
        items = await _search(store, memory, None)
    notes = _notes(items)
    relevance = lexical(query, {key: note.text for key, note in notes.items()}) | similar
    now = datetime.now(UTC)
    found = [
        Recalled(**note.model_dump(), score=_score(note, relevance[key], now))
        for key, note in notes.items()
    ]
    return sorted(found, key=lambda note: (-note.score, note.text))[:limit]


def _score(note: Note, relevance: float, now: datetime) -> float:
    age = max(now - note.saved_at.astimezone(UTC), timedelta(0))  # Machines' clocks differ.
    recency: float = 0.5 ** (age / HALF_LIFE)
    return RELEVANCE * relevance + RECENCY * recency + IMPORTANCE * note.importance


async def _search(store: BaseStore, memory: str, query: str | None) -> list[SearchItem]:
    """Give all of a memory. Pages by offset would slip where items tie, or are saved meanwhile."""
    limit = _FIRST_PAGE
    while len(items := await store.asearch(_namespace(memory), query=query, limit=limit)) >= limit:
        limit *= 10
    return items


def _notes(items: list[SearchItem]) -> dict[str, Note]:
    notes = {}
    for item in items:
        with suppress(ValidationError):  # One item that is no note must not lose the rest.
            defaults = {"importance": 0.5, "saved_at": item.updated_at}
            notes[item.key] = Note.model_validate(defaults | item.value)
    return notes


def _namespace(memory: str) -> tuple[str, ...]:
    """Hash the name: stores refuse dots in it, and SQL ones may match "ada" with "Adam"."""
    return "rolegraph", "memory", _digest(memory)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _storable(text: str) -> str:
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL's JSON cannot hold it.
