"""Run the server's application as a process: listen, say where, and drain on a signal."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import uvicorn

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.imports import import_reference
from rolegraph._hosts.answering import who_answers
from rolegraph._journal.tokens import Person
from rolegraph._server.service import Service
from rolegraph._views.terminal.output import complain, print_json, quiet, say
from rolegraph.errors import RunError

if TYPE_CHECKING:
    from fastapi import FastAPI

_PARTING = 5  # Seconds that open requests get. A write in flight gets all that it needs.


def hook_at(reference: str) -> Any:
    try:
        found = import_reference(reference, None)
    except Fault as fault:
        raise RunError(f"--hook: {fault.message} {fault.hint}") from None
    if not callable(found):
        raise RunError(f"--hook takes NAME=FILE.py:function, and {reference} names no function.")
    return found


@contextlib.contextmanager
def listen(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """Give a socket, and its address as a browser on this machine would write it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise RunError(f"It cannot listen on {host}, port {port}: {cause}. Try --port.") from None
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    with listening:
        yield (
            listening,
            f"http://{f'[{name}]' if ':' in name else name}:{listening.getsockname()[1]}",
        )


def run_server(
    app: FastAPI, listening: socket.socket, url: str, *, has_proxy: bool, as_json: bool
) -> None:
    service, out = app.state.service, sys.stdout
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,  # A link that signs someone in would stand in it.
        proxy_headers=False,  # A proxy is known by its own address.
        server_header=False,
        timeout_graceful_shutdown=_PARTING,
    )
    server = uvicorn.Server(config)

    def stop(*_: object) -> None:
        server.should_exit = True

    async def serve() -> None:
        async with app.router.lifespan_context(app):
            link = None if has_proxy else await _first_link(service, url)
            with contextlib.redirect_stdout(out):
                _announce(service, url, link, as_json)
            out.flush()
            await server.serve([listening])
            complain("Stopping once the writes in flight finish.")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with quiet(as_json):
        asyncio.run(serve())


async def _first_link(service: Service, url: str) -> str | None:
    """Until someone has signed in or has a token, each start gives this process's user a link."""
    tokens, name = service.journal.tokens, who_answers(None) or "operator"
    known = await tokens.all()
    if any(not it.is_link or it.holder.name != name for it in known):
        return None
    for unused in known:
        await tokens.revoke(unused.id)
    groups = sorted({group for it in service.agents.values() for group in _groups_of(it.graph)})
    return f"{url}/signin?token={await tokens.issue(Person(name, groups), is_link=True)}"


def _groups_of(top: Graph) -> Iterator[str]:
    for graph in top.family():
        steps = (step for plan in graph.written.values() for step in plan.steps.values())
        approvals = [it for tool in graph.tools.values() for it in tool.approve]
        for terms in (
            it.terms for it in (*approvals, *(s.approve for s in steps)) if it and it.terms
        ):
            yield from (it.group({}) for it in terms.chain() if it.group and not it.group.names)


def _announce(service: Service, url: str, link: str | None, as_json: bool) -> None:
    if as_json:
        print_json(
            {"url": url, "link": link, "journal": service.journal.name, "agents": [*service.agents]}
        )
        return
    say(f"Serving {', '.join(service.agents)} at {url}, with the journal {service.journal.name}.")
    if link:
        say(f"This link signs you in, once: {link}")
