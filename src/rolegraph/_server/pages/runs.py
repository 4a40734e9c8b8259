"""The list of runs, and each run's own page."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from rolegraph._base.concurrency import in_thread
from rolegraph._checks.bounds import bounds_of
from rolegraph._graph.graph import Graph
from rolegraph._server.access import Caller
from rolegraph._server.rendering import asset, fragment, html, page
from rolegraph._server.service import Service
from rolegraph._server.streams import id_at_rest
from rolegraph._state.history import ENDED, RunHistory
from rolegraph._state.records import GraphRecord
from rolegraph._views.report.page import Served, page_and_styles
from rolegraph._views.report.run_diagram import Known
from rolegraph.errors import RunError
from rolegraph.run import RunStatus

_PAGE = 50


def routes(service: Service) -> APIRouter:
    pages = APIRouter()
    known_of = lru_cache(32)(_known)

    @pages.get("/runs")
    async def runs(
        request: Request,
        person: Caller,
        q: Annotated[str, Query(max_length=400)] = "",
        status: Literal[RunStatus, ""] = "",
        agent: str = "",
        after: str = "",
    ) -> Response:
        name, is_label, value = (part.strip() for part in q.partition("="))
        listing = replace(service.whose(person), statuses=[status] if status else ())
        listing = (
            replace(listing, labels={name: value}) if is_label else replace(listing, text=name)
        )
        listing = replace(listing, agent=service.agent(agent).graph.name) if agent else listing
        rows, has_more = await service.page(person, listing, after, _PAGE)
        chosen = {"q": q, "status": status, "agent": agent}
        choices = {"statuses": get_args(RunStatus), "agents": list(service.agents)}
        return page(
            request, "runs.html", 200, rows=rows, has_more=has_more, chosen=chosen, **choices
        )

    async def graph_of(history: RunHistory) -> Known:
        with contextlib.suppress(RunError):
            if len({record.version for record in history.of(GraphRecord)}) == 1:
                its = await service.agents[history.row.agent].of_version(history.row.version)
                return known_of(its.graph)
        return Known(note="Its graph has changed, so this shows only what the run did.")

    @pages.get("/runs/{id:path}")
    async def run(id: str, request: Request, person: Caller) -> Response:
        history = await service.journal.history((await service.find(person, id)).id)
        live = {"script": asset("live.js"), "after": id_at_rest(len(history.records))}
        top = fragment(
            request, "run_bar.html", row=history.row, has_ended=history.row.status in ENDED, **live
        )
        known, served = await graph_of(history), Served(top, asset("server.css"))
        return html(*await in_thread(lambda: page_and_styles(history, known, "", served)))

    return pages


def _known(graph: Graph) -> Known:
    return Known(graph, bounds_of(graph))
