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
    """Give a FastAPI application that serves these agents' API and pages.

    While the application runs, it also ticks, so queued and waiting runs go on by themselves.

    - `agents`: the agents to serve. They must share one journal, and have different names.
    - `url`: the address at which people reach the server. Its host is allowed, and notices link to
      it.
    - `hosts`: further names to allow in the Host header. Those of loopback are always allowed.
    - `hooks`: a function for each webhook, by its name. It takes the body and the headers, and must
      check the signature. It gives an event as `{"name": …, "data": …, "id": …}`, a list of events,
      or None.
    - `notify`: a URL to post a notice to when a person is needed or a run ends.
    - `identify`: a function, such as a `Proxy`, that takes an HTTP request and gives the `Person`
      who sent it, or None. Tokens still work beside it.
    - `context`: LangGraph's context, for every run.
    - `max_body`: the largest body to accept, in bytes. A larger one gets status 413.
    - `works`: if false, the application neither ticks nor acts as a Temporal worker. Without
      Temporal, it still goes on with a run when it takes an answer or a message for it.

    Raises `RunError` if there is no agent, the agents do not fit together, or `url` or `notify` is
    not an HTTP or HTTPS address.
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
