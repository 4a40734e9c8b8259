"""Turn a template into a response whose content policy allows its own style and script alone."""

from __future__ import annotations

import datetime as dt
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from rolegraph._base.codec import plain
from rolegraph._base.durations import span
from rolegraph._server.access import form_token
from rolegraph._views.report.markup import environment, style_hash, stylesheet

POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"


@cache
def asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))


@cache
def _css() -> Markup:
    return stylesheet("page.css") + asset("server.css")


@cache
def _environment() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(it) for it in (__package__, "rolegraph._views.report")]
    made = environment(jinja2.ChoiceLoader(loaders))
    made.filters |= {
        "span": span,
        "plain": plain,
        "words": lambda name: str(name).replace("_", " "),
    }
    return made


def path_to(request: Request, *parts: str, **query: Any) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    path = "/".join(quote(part, safe="", errors="replace") for part in parts)
    return f"{request.scope.get('root_path', '')}/{path}{'?' * bool(given)}{given}"


def fragment(request: Request, template: str, **values: Any) -> Markup:
    now = request.app.state.service.journal.schedule.now()

    def distance(when: dt.datetime | float) -> str:
        seconds = (when.timestamp() if isinstance(when, dt.datetime) else when) - now
        rough = span(max(60, abs(seconds) // 60 * 60))
        return f"in {rough}" if seconds > 0 else "just now" if seconds > -60 else f"{rough} ago"

    common = {
        "person": getattr(request.state, "person", None),
        "can_sign_out": "token" in request.session,
        "csrf": form_token(request),
        "to": lambda *parts, **query: path_to(request, *parts, **query),
        "distance": distance,
        "css": _css(),
        "problem": "",
        "notice": request.session.pop("notice") if "notice" in request.session else "",
    }
    return Markup(_environment().get_template(template).render(common | values))


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    return html(fragment(request, template, **values), [_css()], status)


def html(text: str, styles: list[Any], status: int = 200) -> Response:
    hashes = " ".join(f"'sha256-{style_hash(style)}'" for style in styles)
    own = f"style-src {hashes}; script-src 'sha256-{style_hash(asset('live.js'))}'"
    policy = f"{POLICY}; {own}; img-src data:; connect-src 'self'; form-action 'self'"
    return HTMLResponse(text, status, {"Content-Security-Policy": policy})


def go_to(request: Request, notice: str, *parts: str, **query: Any) -> Response:
    if notice:
        request.session["notice"] = notice[:400]
    return RedirectResponse(path_to(request, *parts, **query), 303)
