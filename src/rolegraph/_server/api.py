"""The routes for programs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeAlias
from urllib.parse import quote

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from rolegraph._base.concurrency import in_thread
from rolegraph._base.diagnostics import describe, suggest
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts.ticker import log
from rolegraph._server import bodies
from rolegraph._server.access import Caller
from rolegraph._server.bodies import as_json, described, read, shown
from rolegraph._server.service import Service
from rolegraph._server.streams import events_of_run
from rolegraph._state.run_keys import checked_labels
from rolegraph._views.figures import Series, series_of
from rolegraph._views.terminal.output import safe
from rolegraph.errors import Malformed, RunNotFound
from rolegraph.run import RunStatus

Hook: TypeAlias = Callable[[bytes, Mapping[str, str]], Any]
_Id = Annotated[str | None, Query(description="The id of the last run of the page before.")]


def api_of(service: Service, hooks: Mapping[str, Hook]) -> APIRouter:
    api, journal = APIRouter(), service.journal

    @api.post(
        "/api/agents/{name:path}/threads/{thread:path}", openapi_extra=described(bodies.Message)
    )
    async def say(name: str, thread: str, request: Request, person: Caller) -> Response:
        """Take a turn of a conversation."""
        it = await read(request, bodies.Message)
        more = {"input": it.input, "labels": it.labels}
        return as_json(shown(await service.say(person, name, thread, it.text, it.id, **more)))

    @api.post(
        "/api/agents/{name:path}/runs", status_code=202, openapi_extra=described(bodies.NewRun)
    )
    async def submit(name: str, request: Request, person: Caller) -> Response:
        """Store a run. The same id again gives that run, and with another input 409."""
        service.agent(name)
        it = await read(request, bodies.NewRun)
        run = await service.submit(person, name, it.input, it.id, it.thread, it.labels)
        where = f"{request.scope.get('root_path', '')}/api/runs/{quote(run.id, safe='')}"
        return as_json(shown(run), 202, {"Location": where})

    @api.get("/api/runs")
    async def runs(
        request: Request,
        person: Caller,
        status: Annotated[list[RunStatus] | None, Query()] = None,
        agent: str | None = None,
        label: Annotated[list[str] | None, Query(description="NAME=VALUE")] = None,
        pending: Annotated[bool, Query(description="Only those that need a person.")] = False,
        q: Annotated[
            str, Query(max_length=200, description="Text in its id, input or reason.")
        ] = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
        after: _Id = None,
    ) -> Response:
        """List runs, the newest first."""
        known = ["status", "agent", "label", "pending", "q", "limit", "after"]
        if odd := next((name for name in request.query_params if name not in known), None):
            raise Malformed(f"There is no filter {odd[:80]!r}. {suggest(odd, known, 'filters')}")
        labels = checked_labels(dict(it.partition("=")[::2] for it in label or ()))
        listing = replace(service.whose(person), statuses=status or (), labels=labels, text=q)
        listing = replace(listing, needs_a_person=pending)
        listing = replace(listing, agent=service.agent(agent).graph.name) if agent else listing
        rows, has_more = await service.page(person, listing, after, limit)
        found = [row.public for row in rows]
        return as_json({"runs": found, "next": found[-1]["id"] if has_more else None})

    @api.get("/api/runs/{id:path}/events", response_class=StreamingResponse)
    async def events(
        id: str,
        person: Caller,
        after: Annotated[str, Query(description="The id of the last event that was seen.")] = "",
        last_event_id: Annotated[str, Header()] = "",
    ) -> Response:
        """Stream a run's events until it waits or ends, as server-sent events."""
        stream = events_of_run(journal, (await service.find(person, id)).id, last_event_id or after)
        return StreamingResponse(stream, media_type="text/event-stream")

    @api.post("/api/runs/{id:path}/answers", openapi_extra=described(bodies.Answers))
    async def answer(id: str, request: Request, person: Caller) -> Response:
        """Answer requests, as the token's holder."""
        await service.find(person, id)
        it = await read(request, bodies.Answers)
        return as_json(shown(await service.answer(person, id, it.answers)))

    @api.post("/api/runs/{id:path}/cancel")
    async def cancel(id: str, person: Caller) -> Response:
        """End a run for good."""
        return as_json(shown(await service.cancel(person, id)))

    @api.post("/api/runs/{id:path}/handled", openapi_extra=described(bodies.Handled))
    async def handle(id: str, request: Request, person: Caller) -> Response:
        """Take an escalation out of the inbox."""
        it = await read(request, bodies.Handled)
        return as_json(shown(await service.handle(person, id, it.note)))

    @api.get("/api/runs/{id:path}")
    async def run(id: str, person: Caller) -> Response:
        """Give a run as it stands."""
        return as_json(shown(await journal.info((await service.find(person, id)).id)))

    @api.post("/api/events", status_code=202, openapi_extra=described(bodies.Event))
    async def signal(request: Request, person: Caller) -> Response:
        """Store an event for the token's tenant."""
        it = await read(request, bodies.Event)
        return as_json(
            {"stored": await service.signal(person.tenant, it.name, it.data, it.id)}, 202
        )

    @api.post("/hooks/{name}", status_code=202, openapi_extra={"security": []})
    async def hook(name: str, request: Request) -> Response:
        """Take a provider's webhook. The hook's own function checks its signature."""
        if name not in hooks:
            raise RunNotFound("There is no such hook.")
        found = await _events_in(name, hooks[name], await request.body(), dict(request.headers))
        stored = [await service.signal(it.tenant, it.name, it.data, it.id) for it in found]
        return as_json({"stored": any(stored)}, 202)

    @api.get("/healthz", openapi_extra={"security": []})
    async def health() -> Response:
        """Say whether the journal can be reached."""
        await journal.look_up("")
        return as_json({"ok": True})

    @api.get("/metrics", response_class=Response)
    async def metrics(person: Caller) -> Response:
        """Give Prometheus the figures of the token's tenant or, if it has none, the sum of all."""
        await journal.news.count(50)
        registry = CollectorRegistry()
        registry.register(_Collected(await series_of(journal, person.tenant or ...)))
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return api


async def _events_in(
    name: str, hook: Hook, body: bytes, headers: dict[str, str]
) -> list[bodies.HookEvent]:
    """The sender is not known yet, so only the log says why it was refused."""
    try:
        given = await in_thread(lambda: hook(body, headers))
        given = await given if inspect.isawaitable(given) else given
        some = [] if given is None else given if isinstance(given, list) else [given]
        return [bodies.HookEvent.model_validate(event) for event in some]
    except Exception as error:
        log.warning("The hook %s refused a request: %s", name, mask_urls(describe(error)))
        raise HTTPException(400, "The hook did not take this request.") from None


class _Collected(Collector):
    def __init__(self, series: list[Series]) -> None:
        self._series = series

    def collect(self) -> list[Metric]:
        metrics = [Metric(f"rolegraph_{it.name}", it.help, it.type) for it in self._series]
        for metric, series in zip(metrics, self._series, strict=True):
            for name, labels, value in series.samples:
                metric.add_sample(name, {key: safe(text) for key, text in labels.items()}, value)
        return metrics
