"""What a worker does beside Temporal: it passes on what only the journal has heard of.

That is a submitted run, an event, and a run whose workflow a deploy has left on a queue that nobody
serves. Timers are Temporal's own. Since the journal is the outbox, nothing is lost with a sender.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable

from temporalio.client import WorkflowExecutionStatus as Status

from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.temporal.client import TemporalHost
from rolegraph._hosts.ticker import Ticker, log
from rolegraph._journal.waits import Due, Taker
from rolegraph._state.history import RunRow
from rolegraph.errors import RunError

_GRACE = 1.0  # Seconds that a workflow gets to act on its timer, or on a signal.
_QUIET = 30.0  # Seconds after which a running run's workflow is looked at.


class Sweeper(Ticker):
    def __init__(
        self, lifecycle: Lifecycle, serve: Callable[[TemporalHost], Awaitable[None]]
    ) -> None:
        """`serve` sees to it that a version's queue has a worker here."""
        super().__init__(lifecycle)
        self._serve, self._quiet = serve, list[Due]()
        self._woken: dict[tuple[str, float], float] = {}  # When each thing that was due last was.

    async def survey(self) -> None:
        await super().survey()
        running, now = await self.schedule.running(self.taker), self.schedule.now()
        self._quiet = [it for it in running if abs(now - it.at) > _QUIET]
        self._woken = {k: at for k, at in self._woken.items() if time.monotonic() - at < _QUIET}

    async def fit(self, version: str | None, *, reports: bool = False) -> Lifecycle | None:
        if its := await super().fit(version, reports=reports):
            assert isinstance(its.host, TemporalHost)
            await self._serve(its.host)
        return its

    async def find(self, taker: Taker, limit: int) -> list[Due]:
        (quiet, self._quiet), now = (self._quiet, []), self.schedule.now()
        return quiet + [
            it
            for it in await self.schedule.due(taker, limit)
            if not (it.is_timed and now - it.at < _GRACE)
            and time.monotonic() - self._woken.get((it.run, it.at), 0) > 2 * _GRACE
        ]

    async def move(self, due: Due, options: Options) -> bool:
        row = await self.lifecycle.journal.look_up(due.run)
        if not (row and (its := await self.fit(row.version))):
            return False
        host = its.host
        assert isinstance(host, TemporalHost)
        try:
            if due.is_orphan:
                await self._look_after(host, row)
            elif await self.schedule.is_due(due.run):
                is_unheard = (due.run, due.at) in self._woken
                self._woken[due.run, due.at] = time.monotonic()
                if is_unheard:
                    await host.leave_old_queue(due.run, is_forced=True)
                await host.wake(due.run)
        except RunError as error:  # Temporal is away. The run is still due next time.
            log.warning("Run %s waits: %s", due.run, error)
        return False

    async def _look_after(self, host: TemporalHost, row: RunRow) -> None:
        found = await host.server.describe(row.id)
        if found is None or found.status == Status.RUNNING:
            if found is None or not await host.server.has_worker(found.task_queue, wait=False):
                await host.leave_old_queue(row.id, is_forced=False)
                await host.wake(row.id)
        elif found.status in (Status.FAILED, Status.TERMINATED, Status.TIMED_OUT):
            cause = f"Its workflow has stopped: {await host.why_stopped(row.id)}. Resume it."
            if (now := await self.lifecycle.journal.find(row.id)).updated == row.updated:
                await self.schedule.set_trouble(row.id, cause, now.deaths)
