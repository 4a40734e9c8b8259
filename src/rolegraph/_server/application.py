"""Put the routes, the pages and the guards together as one ASGI application."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rolegraph import __version__
from rolegraph._base.concurrency import block_on
from rolegraph._hosts.ticker import log
from rolegraph._server.access import Identify, admit, is_for_programs, own_path
from rolegraph._server.api import Hook, api_of
from rolegraph._server.background import Background
from rolegraph._server.bodies import as_json, message_of, status_of, worded
from rolegraph._server.document import document_of
from rolegraph._server.pages import agents, inbox, runs, signing_in
from rolegraph._server.rendering import POLICY, page
from rolegraph._server.service import Service
from rolegraph.errors import InputError, RolegraphError

_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(
    service: Service,
    background: Background,
    hooks: Mapping[str, Hook],
    identify: Identify | None,
    hosts: Sequence[str],
    *,
    is_https: bool,
    max_body: int,
) -> FastAPI:
    journal = service.journal

    @contextlib.asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        async with background.running():
            yield

    session: dict[str, Any] = {
        "secret_key": block_on(journal.constant("session", 32)),
        # A browser sends a host's cookies to all its ports, and so to every other journal's server.
        "session_cookie": f"rolegraph_{block_on(journal.constant('id', 4))}",
        "https_only": is_https,
    }
    app = FastAPI(
        title="Rolegraph",
        version=__version__,
        openapi_url=None,
        lifespan=lifespan,
        max_body_size=max_body,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            [HTTPException, RequestValidationError, RolegraphError], _refusal
        ),
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
            Middleware(SessionMiddleware, **session),
            Middleware(_Gate, service, background, identify),
        ],
    )
    app.state.service = service
    app.include_router(api_of(service, hooks))

    @app.get("/openapi.json", include_in_schema=False)
    async def document(request: Request) -> Response:
        graphs = {name: it.graph for name, it in service.agents.items()}
        return as_json(document_of(app.openapi(), graphs, request.scope.get("root_path", "")))

    for part in (signing_in, inbox, runs, agents):
        app.include_router(part.routes(service), include_in_schema=False)
    return app


class _Gate:
    """No route can forget to ask who calls, since this has asked before any is chosen."""

    def __init__(
        self, app: ASGIApp, service: Service, background: Background, identify: Identify | None
    ) -> None:
        self._app, self._tokens = app, service.journal.tokens
        self._background, self._identify = background, identify

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def with_headers(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            for name, value in _HEADERS.items() if message["type"] == "http.response.start" else ():
                MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = self._app
        if scope["type"] == "http":
            try:
                await self._background.start()
                await admit(Request(scope), self._tokens, self._identify)
            except (HTTPException, RolegraphError) as error:
                app = await _refusal(Request(scope), error)
        try:
            await app(scope, receive, with_headers)
        except asyncio.CancelledError:
            if scope["type"] == "http" and not has_begun:
                words = "The server is stopping. Send this again, with the same id."
                await as_json({"error": words, "problems": []}, 503)(scope, receive, with_headers)
            raise


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RolegraphError):
        status, words = status_of(error), message_of(error)
    elif isinstance(error, HTTPException):
        status, words = error.status_code, str(error.detail)
    else:
        assert isinstance(error, RequestValidationError)
        status, words = 422, worded(error.errors())
    if status == 503:  # The cause names the journal, or the graph's files.
        log.warning("%s", words)
        words = "The server cannot do this just now. Its log says why."
    if is_for_programs(request):
        problems = error.problems if isinstance(error, InputError) else []
        response = as_json({"error": words, "problems": problems}, status)
    elif status == 401:
        response = page(request, "signin.html", status, next=own_path(request))
    else:
        response = page(request, "layout.html", status, problem=words)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
