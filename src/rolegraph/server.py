"""Agents as an HTTP service, to run alone or to mount in an application of your own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from rolegraph._journal.tokens import Person
from rolegraph.agent import Agent
from rolegraph.errors import RunError

try:
    from fastapi import FastAPI

    from rolegraph._server.access import Identify, Proxy
    from rolegraph._server.api import Hook
    from rolegraph._server.application import application
    from rolegraph._server.background import Background
    from rolegraph._server.notices import Notifier
    from rolegraph._server.service import Service
except ModuleNotFoundError as error:
    raise RunError(f"The server needs Rolegraph's `server` extra: {error}.") from None

__all__ = ["Person", "Proxy", "create_app"]


def create_app(
    *agents: Agent,
    url: str | None = None,
    hosts: Iterable[str] = (),
    hooks: Mapping[str, Hook] | None = None,
    notify: str | None = None,
    identify: Identify | None = None,
    context: Any = None,
    max_body: int = 2**20,
    works: bool = True,
) -> FastAPI:
    """Give an ASGI application for agents that share a journal. It ticks for as long as it lives.

    - `url`: where people reach it. Its host is allowed, and messages link to it.
    - `hosts`: further names that the Host header may have, beside those of loopback.
    - `hooks`: by name, functions of a webhook's body and headers. Each checks the signature, and
      gives an event as `{"name": …, "data": …, "id": …}`, a list of them, or None.
    - `notify`: a URL to post to when a person is needed or a run ends.
    - `identify`: a function of a request that gives a `Person` or None, such as a `Proxy`. Tokens
      work beside it.
    - `context`: LangGraph's, for every run.
    - `max_body`: the bytes past which a request gets 413.
    - `works`: if false, it neither ticks nor is a worker. It still goes on with what it is told.
    """
    address = urlsplit(url or "http://localhost")
    if address.scheme not in ("http", "https") or not address.hostname:
        raise RunError(f"The server's own URL must begin with http:// or https://, not {url!r}.")
    service = Service([agent._lifecycle() for agent in agents], context)
    notifier = None if notify is None else Notifier(service, notify, url and url.rstrip("/"))
    names = [hosts] if isinstance(hosts, str) else list(hosts)
    names += ["localhost", "127.0.0.1", "::1", address.hostname]
    names = [f"[{name}]" if name.count(":") > 1 and "[" not in name else name for name in names]
    background = Background(service, notifier, works=works)
    is_https = address.scheme == "https"
    return application(
        service, background, hooks or {}, identify, names, is_https=is_https, max_body=max_body
    )
