"""Do what is due for one agent's runs: start the queued, end waits, and recover the orphaned.

Any number of processes may tick one journal. Each run is taken under its lease, and is looked at
again once that is held.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from rolegraph._base.concurrency import shielded
from rolegraph._base.diagnostics import describe
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.pinned_graphs import causes_of, misfit
from rolegraph._hosts.readiness import has_context, require_tools
from rolegraph._journal import Lease
from rolegraph._journal.waits import Due, Taker
from rolegraph._state.history import ENDED, RunRow
from rolegraph.errors import GraphError, JournalError, RolegraphError, RunBusy, RunError

WIDTH = 100  # Runs at once.
MOST_DEATHS = 5

_POLL, _SURVEY = 0.2, 10.0  # Seconds between looks at what is due, and at the versions in use.
_HEAD_START = 0.1  # The most seconds that a run gets before one whose time came later.
_POISON = (
    f"Its worker died {MOST_DEATHS + 1} times at the same place, so it was set aside. "
    "Mend the cause and resume it, or cancel it."
)

log = logging.getLogger("rolegraph.worker")


class Ticker:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self.lifecycle, self.schedule = lifecycle, lifecycle.journal.schedule
        self._born, self._surveyed = self.schedule.now(), -math.inf
        self._unfit: set[str] = set()
        self._tried: tuple[set[str], set[str]] = set(), set()  # Without a context, and with one.

    async def tick(self, options: Options) -> list[str]:
        """Give the runs that it has moved or set aside, in the order in which they fell due."""
        await self._prepare()
        async with _Crew(self, options) as crew:
            due = await self._due(options, 2**31, is_thorough=True)
            for it in due:
                await crew.take(it)
        if crew.fault:
            raise crew.fault
        return [it.run for it in due if it.run in crew.moved]

    async def serve(self, options: Options) -> None:
        """Tick until cancelled. No run waits for another, and a journal that is away is awaited."""
        await self._prepare()
        async with _Crew(self, options) as crew:
            while True:
                try:
                    due = [it for it in await self._due(options, 3 * WIDTH) if it.run not in crew]
                except JournalError as error:
                    due, crew.fault = [], error
                for it in due:
                    await crew.take(it)
                if fault := crew.fault:
                    log.warning("%s", fault)
                crew.fault, crew.moved = None, set()
                await asyncio.sleep(5 * _POLL if fault else 0 if len(due) >= WIDTH else _POLL)

    async def _prepare(self) -> None:
        require_tools(self.lifecycle.graph)
        await self.lifecycle.host.prepare(Options())

    @property
    def taker(self) -> Taker:
        is_supervised = self.lifecycle.host.home.temporal is not None
        return Taker(self.lifecycle.graph.name, is_supervised, self._unfit)

    async def _due(self, options: Options, limit: int, *, is_thorough: bool = False) -> list[Due]:
        if time.monotonic() - self._surveyed > _SURVEY:
            await self.survey()
            self._surveyed, is_thorough = time.monotonic(), True
        untried = await self._untried(options) if is_thorough else []
        return untried + await self.find(self.taker, limit)

    async def _untried(self, options: Options) -> list[Due]:
        """What one process lacked another may have, so each tries a stuck run once."""
        stuck = await self.schedule.stuck(self.taker)
        tried = self._tried[has_context(self.lifecycle.graph, options)]
        untried = [it for it in stuck if it.run not in tried]
        tried.clear()
        tried.update(it.run for it in stuck)
        return untried

    async def find(self, taker: Taker, limit: int) -> list[Due]:
        return await self.schedule.running(taker) + await self.schedule.due(taker, limit)

    async def survey(self) -> None:
        """Try each version in use, so that its runs are known to be stuck before they fall due."""
        await self.lifecycle.keep_version()
        for version in await self.schedule.versions_in_use(self.taker):
            await self.fit(version, reports=True)

    async def fit(self, version: str | None, *, reports: bool = False) -> Lifecycle | None:
        try:
            its, cause = await self.lifecycle.of_version(version), None
            await its.host.prepare(Options())
        except (RunError, GraphError) as error:
            its = None
            cause = str(misfit(causes_of(error)) if isinstance(error, GraphError) else error)
        if version and (reports or cause):
            self._unfit.add(version) if cause else self._unfit.discard(version)
            # In a deploy, what only the other process can load is not stuck while that one lives.
            since = max(self._born, self.schedule.now() - 3 * _SURVEY)
            await self.schedule.report(version, cause and mask_urls(cause), since)
        return its

    async def move(self, due: Due, options: Options) -> bool:
        """Take a run as far as it goes, or set it aside. False: there was nothing to do."""
        journal = self.lifecycle.journal
        with contextlib.suppress(RunBusy):
            async with self.lifecycle.host.hold(due.run, may_start=False) as lease:
                if not (row := await journal.look_up(due.run)) or row.status in ENDED:
                    return False
                is_due = row.stored_status == "running" or await self.schedule.is_due(due.run)
                if is_due and (its := await self.fit(row.version)):
                    return await self._move_or_set_aside(its, lease, row, options)
        return False

    async def _move_or_set_aside(
        self, its: Lifecycle, lease: Lease, row: RunRow, options: Options
    ) -> bool:
        is_checked = False
        try:
            if row.deaths >= MOST_DEATHS:
                raise RunError(_POISON)
            resumption, is_checked = await its.check(row.id, {}, options), True
            if not (resumption.can_move or resumption.is_news):
                await lease.save(resumption.frame)  # What made it due has gone.
                return False
            async with self._counting_deaths(row):
                await its.go_on(lease, resumption, options)
        except Exception as error:
            if is_checked and isinstance(error, JournalError):
                raise
            cause = mask_urls(str(error) if isinstance(error, RolegraphError) else describe(error))
            if cause == row.trouble:
                return False
            await self.schedule.set_trouble(row.id, cause, row.deaths)
            log.warning("Run %s is stuck: %s", row.id, cause)
        return True

    @contextlib.asynccontextmanager
    async def _counting_deaths(self, row: RunRow) -> AsyncIterator[None]:
        """A recovery is counted beforehand, as it may be this process's last act."""
        if row.stored_status != "running":
            yield
            return
        await self.schedule.set_trouble(row.id, None, row.deaths + 1)
        try:
            yield
        except asyncio.CancelledError:
            await shielded(self.schedule.set_trouble(row.id, None, 0))
            raise


class _Crew:
    """The runs that one tick has in hand. Leaving by an exception lets only their writes finish."""

    def __init__(self, ticker: Ticker, options: Options) -> None:
        self._ticker, self._options = ticker, replace(options, is_unattended=True)
        self._going: dict[str, asyncio.Task[None]] = {}
        self._places, self._dock = asyncio.Semaphore(WIDTH), asyncio.Lock()
        self._last: tuple[Due, asyncio.Task[None]] | None = None
        self.moved: set[str] = set()
        self.fault: JournalError | None = None

    def __contains__(self, run: str) -> bool:
        return run in self._going

    async def __aenter__(self) -> _Crew:
        self._group = await asyncio.TaskGroup().__aenter__()
        return self

    async def __aexit__(self, *raised: Any) -> None:
        try:
            await self._group.__aexit__(*raised)
        except BaseExceptionGroup as faults:
            raise faults.exceptions[0] from None

    async def take(self, due: Due) -> None:
        if due.run in self._going:
            return
        if self._last and (due.is_timed or self._last[0].is_timed):
            await asyncio.wait([self._last[1]], timeout=min(_HEAD_START, due.at - self._last[0].at))
        # Runs that have died twice go one at a time, so that the guilty one dies alone.
        if not due.deaths:
            await self._places.acquire()
        self._going[due.run] = task = self._group.create_task(self._move(due))
        self._last = due, task

    async def _move(self, due: Due) -> None:
        try:
            async with self._dock if due.deaths else contextlib.nullcontext():
                if await self._ticker.move(due, self._options):
                    self.moved.add(due.run)
        except JournalError as error:
            self.fault = error
        finally:
            del self._going[due.run]
            if not due.deaths:
                self._places.release()
