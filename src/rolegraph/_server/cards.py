"""One run as the inbox shows it: what is asked, in the graph's words, and the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._engine.answers import waits_by_agent
from rolegraph._graph.graph import Graph
from rolegraph._journal.tokens import Person
from rolegraph._server.document import input_schema
from rolegraph._server.forms import Field, fields_of
from rolegraph._server.service import Service
from rolegraph._state.frame import Frame
from rolegraph._state.history import RunRow
from rolegraph._state.records import AnswerRecord, HandledRecord
from rolegraph._state.waits import Question, Wait
from rolegraph.errors import RunError
from rolegraph.run import Request


@dataclass
class Ask:
    request: Request
    is_mine: bool
    has_approved: bool
    editor: str | None
    fields: list[Field] = field(default_factory=list)  # Of an edit, or of a question's answer.

    @property
    def seen(self) -> str:
        return digest(self.request.args)

    def allows(self, decision: str) -> bool:
        return decision in (self.request.decisions or [decision])


@dataclass
class Card:
    row: RunRow
    frame: Frame
    asks: list[Ask]
    findings: list[tuple[str, dict[str, Any]]]  # The evaluators' verdicts.
    handled: HandledRecord | None

    @property
    def is_escalation(self) -> bool:
        return self.row.status == "escalated" and not self.handled


async def card_of(service: Service, person: Person, run: str) -> Card:
    stored = await service.journal.load(run)
    row, frame, askers = stored.row, stored.frame, dict[str, tuple[Graph, Wait]]()
    try:
        graph = (
            (await service.agents[row.agent].of_version(row.version)).graph if row.pending else None
        )
    except RunError:  # It is stuck, and says why.
        graph = None
    if graph:
        askers = {wait.id: (asker, wait) for asker, wait in waits_by_agent(graph, frame)}
    answers = await service.journal.records(run, AnswerRecord) if row.pending else []
    edits = (it for it in answers if it.kind == "approval" and isinstance(it.answer, dict))
    editors = {it.id: it.by or "someone" for it in edits if it.answer.get("type") == "edit"}
    asks = [
        Ask(
            request,
            is_mine=request.group in (None, *person.groups),
            has_approved=person.name.casefold() in map(str.casefold, request.approvers),
            editor=editors.get(request.id),
            fields=_fields(request, *askers[request.id]) if request.id in askers else [],
        )
        for request in row.pending
        if request.kind != "confirmation"
    ]
    handled = await service.journal.inbox.handled(row.id) if row.status == "escalated" else None
    return Card(row, frame, asks, list(_verdicts(graph, frame)) if graph else [], handled)


def _fields(request: Request, graph: Graph, wait: Wait) -> list[Field]:
    if isinstance(wait, Question):
        schema = input_schema(graph)["properties"][wait.input]
        return fields_of({"properties": {wait.input: schema}, "required": [wait.input]}, {})
    tool, args = graph.tools[request.tool or ""], request.args or {}
    fixed = [name for name in args if any(policy.fixes(name) for policy in tool.rules)]
    return fields_of(tool.function.schema, args, fixed)


def _verdicts(graph: Graph, frame: Frame) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, node in graph.spec.nodes.items():
        if node.role == "evaluator" and name in frame.values:
            yield name, frame.values[name]
