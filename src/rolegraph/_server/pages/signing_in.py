"""Trade a token, typed or in a link, for a cookie."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response

from rolegraph._server.access import Form, require_same_origin
from rolegraph._server.rendering import go_to, page
from rolegraph._server.service import Service


def routes(service: Service) -> APIRouter:
    pages = APIRouter()

    async def sign_in(request: Request, token: str) -> Response:
        if kept := await service.journal.tokens.sign_in(token.strip()):
            request.session.clear()
            request.session["token"] = kept
            return go_to(request, "")
        if await service.journal.tokens.find(request.session.get("token", "")):
            return go_to(request, "That link has been used. You are signed in as before.")
        problem = "That token is not known. A link works only once." if token else ""
        return page(request, "signin.html", 401, problem=problem)

    @pages.get("/signin")
    async def by_link(request: Request, token: str = "") -> Response:
        return await sign_in(request, token)

    @pages.post("/signin")
    async def by_form(request: Request, form: Form) -> Response:
        require_same_origin(request)
        return await sign_in(request, form.get("token", ""))

    @pages.post("/signout")
    async def sign_out(request: Request, form: Form) -> Response:
        request.session.clear()
        return go_to(request, "")

    return pages
