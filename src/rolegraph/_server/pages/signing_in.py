"""Trade a token, typed or in a link, for a cookie."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response

from rolegraph._server.access import Form, require_same_origin
from rolegraph._server.rendering import go_to, page
from rolegraph._server.service import Service


def routes(service: Service) -> APIRouter:
    pages = APIRouter()

    async def sign_in(request: Request, token: str, next: str = "") -> Response:
        if kept := await service.journal.tokens.sign_in(token.strip()):
            request.session.clear()
            request.session["token"] = kept
            parts = next.split("/", 2)[1:]  # Only the server's own pages are gone on to.
            is_a_page = parts[:1] in (["inbox"], ["runs"], ["agents"])
            return go_to(request, "", *(parts if is_a_page else ()))
        if await service.journal.tokens.find(request.session.get("token", "")):
            return go_to(request, "That link has been used. You are signed in as before.")
        problem = "That token is not known. A link works only once." if token else ""
        return page(request, "signin.html", 401, problem=problem, next=next)

    @pages.get("/signin")
    async def by_link(request: Request, token: str = "") -> Response:
        return await sign_in(request, token)

    @pages.post("/signin")
    async def by_form(request: Request, form: Form) -> Response:
        require_same_origin(request)
        return await sign_in(request, form.get("token", ""), form.get("next", ""))

    @pages.post("/signout")
    async def sign_out(request: Request, form: Form) -> Response:
        request.session.clear()
        return go_to(request, "")

    return pages
