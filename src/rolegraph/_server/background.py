"""What a server does unasked: it ticks or works for Temporal, counts, and notifies."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

from rolegraph._base.diagnostics import describe
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.readiness import require_tools
from rolegraph._hosts.ticker import Ticker, log
from rolegraph._server.notices import Notifier
from rolegraph._server.service import Service

_REST = 1.0


class Background:
    def __init__(self, service: Service, notifier: Notifier | None, *, works: bool) -> None:
        self._service, self._notifier, self._works = service, notifier, works
        self._loop: asyncio.AbstractEventLoop | None = None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Whatever would stop every run is raised here, before any is taken."""
        for lifecycle in self._service.agents.values():
            require_tools(lifecycle.graph)
            await lifecycle.host.prepare(Options(context=self._service.context))
        await self.start()
        try:
            yield
        finally:
            await self._service.drain()

    async def start(self) -> None:
        """A mounted application is not told of its start, so each request sees to this too."""
        if self._loop is (loop := asyncio.get_running_loop()):
            return
        service, self._loop = self._service, loop
        jobs: list[Callable[[], Awaitable[None]]] = [self._count]
        jobs += [functools.partial(self._work, it) for it in service.agents.values() if self._works]
        if self._notifier:
            await service.journal.news.begin_telling(service.agents)
            jobs.append(self._notifier.serve)
        for job in jobs:
            service.spawn(_for_good(job))

    async def _work(self, lifecycle: Lifecycle) -> None:
        if lifecycle.host.home.temporal is None:
            await Ticker(lifecycle).serve(Options(context=self._service.context))
        else:
            from rolegraph._hosts.temporal.client import TemporalHost
            from rolegraph._hosts.temporal.worker import serve

            assert isinstance(lifecycle.host, TemporalHost)
            await serve([lifecycle.host])

    async def _count(self) -> None:
        while True:  # A backlog leaves most of the journal's time to the runs.
            is_done = await self._service.journal.news.count(10)
            await asyncio.sleep(_REST if is_done else 0.05)


async def _for_good(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log.warning("%s", mask_urls(describe(error)))
        await asyncio.sleep(5 * _REST)
