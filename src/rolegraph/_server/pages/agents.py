"""Each agent: its drawing, bounds and rules, its figures, a form to start a run, and a chat box."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response
from langchain_core.messages import HumanMessage

from rolegraph._base.concurrency import in_thread
from rolegraph._checks.report import Report, report_on
from rolegraph._graph.graph import Graph
from rolegraph._hosts.lifecycle import new_run_id
from rolegraph._journal.tokens import Person
from rolegraph._server import forms
from rolegraph._server.access import Caller, Form
from rolegraph._server.bodies import message_of, status_of
from rolegraph._server.document import chat_input, input_schema
from rolegraph._server.plots import DAYS, plots_of
from rolegraph._server.rendering import go_to, page
from rolegraph._server.service import Service
from rolegraph._state.records import thread_key
from rolegraph._state.tallies import DAY
from rolegraph._views.drawing import diagram_of, writer_of
from rolegraph.errors import InputError, RunError

_TURNS = 30


@dataclass(frozen=True)
class _Facts:
    report: Report
    drawing: str  # In Base64.
    fields: list[forms.Field]


def _facts(graph: Graph) -> _Facts:
    drawing = writer_of("svg")(diagram_of(graph, plans=False)).encode(errors="replace")
    schema = input_schema(graph)
    defaults = {name: it["default"] for name, it in schema["properties"].items() if "default" in it}
    return _Facts(
        report_on(graph), base64.b64encode(drawing).decode(), forms.fields_of(schema, defaults)
    )


def _chats(graph: Graph) -> bool:
    return chat_input(graph) is not None and bool(graph.spec.keep or "messages" in graph.spec.input)


def routes(service: Service) -> APIRouter:
    pages, journal, facts_of = APIRouter(), service.journal, cache(_facts)

    @pages.get("/agents")
    async def agents(request: Request) -> Response:
        return page(request, "agents.html", graphs=[it.graph for it in service.agents.values()])

    async def show(
        request: Request, person: Person, name: str, form: dict[str, str], error: Any = None
    ) -> Response:
        graph, today = service.agent(name).graph, int(journal.schedule.now() // DAY)
        facts, thread = await in_thread(lambda: facts_of(graph)), form.get("thread")
        await journal.news.count(10)
        tallies = await journal.news.tallies(person.tenant, today - DAYS + 1)
        said, given = await _dialogue(service, person, graph, thread) if thread else ([], {})
        fields = facts.fields
        if _chats(graph):
            fields = forms.fields_of(input_schema(graph), given) if given else fields
            fields = [it for it in fields if it.name != chat_input(graph)]
        return page(
            *(request, "agent.html", status_of(error) if error else 200),
            graph=graph,
            facts=facts,
            fields=forms.filled(fields, form),
            plots=plots_of([it for it in tallies if it.agent == name], today),
            chat={"thread": thread or new_run_id(), "said": said} if _chats(graph) else None,
            sent=form if error else {},
            once=new_run_id(),
            problem=message_of(error) if error else "",
        )

    @pages.get("/agents/{name:path}")
    async def agent(name: str, request: Request, person: Caller, thread: str = "") -> Response:
        return await show(request, person, name, {"thread": thread})

    @pages.post("/agents/{name:path}")
    async def start(name: str, request: Request, person: Caller, form: Form) -> Response:
        """A form has an id of its own, so that sending it twice starts one run."""
        graph, once = service.agent(name).graph, form.get("once")
        try:
            given = forms.values_of(facts_of(graph).fields, form, {})
            if thread := form.get("thread"):
                await service.say(person, name, thread, form.get("text", ""), once, input=given)
                return go_to(request, "", "agents", name, thread=thread)
            run = await service.submit(person, name, given, once, None, {})
        except (RunError, InputError) as error:
            return await show(request, person, name, form, error)
        return go_to(request, "", "runs", run.id)

    return pages


async def _dialogue(
    service: Service, person: Person, graph: Graph, thread: str
) -> tuple[list[tuple[bool, str, str]], dict[str, Any]]:
    """Give the last turns, as whether the user spoke, the words and the run; and their input."""
    said, given = [], dict[str, Any]()
    for run in (await service.journal.runs_of(thread_key(thread, person.tenant, None)))[-_TURNS:]:
        history = await service.journal.history(run)
        if history.row.agent != graph.name:
            break
        id, given = history.row.public["id"], history.start.input
        message = given.get(chat_input(graph) or "", "")
        content = message[-1]["content"] if isinstance(message, list) and message else message or ""
        said.append((True, str(HumanMessage(content).text), id))
        asked = {one.request.id: one for one in history.asked if one.request.kind == "confirmation"}
        for one in (one for one in asked.values() if one.answered_at is not None):
            answer = one.answer.get("message") or one.answer["type"]
            said += [(False, one.request.question or "", id), (True, answer, id)]
        said += [(False, history.outcome.reply, id)] if history.outcome else []
    return said, given
