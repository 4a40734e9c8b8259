"""One stretch of one run: visits made, and stopped on request."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from rolegraph._base.concurrency import shielded
from rolegraph._engine.context import Context
from rolegraph._engine.roles.visit import visit
from rolegraph._hosts.cancelling import end_as_cancelled
from rolegraph._journal import Cancelled, Journal, Lease
from rolegraph._runtime.resources import RunResources
from rolegraph._state.records import PauseRecord
from rolegraph.errors import JournalError


class Session:
    """A run over any world. A replay or a sub-agent needs no more than this."""

    def __init__(self, context: Context) -> None:
        self.context, self.frame = context, context.frame

    async def visit(self) -> None:
        context, frame, node = self.context, self.frame, self.frame.at
        await visit(context)
        if frame.waits and not context.caller:
            requests, usage = frame.requests(), replace(frame.usage)
            pause = PauseRecord(visit=context.visit, node=node, requests=requests, usage=usage)
            pause.waits = [sleep.shown() for sleep in frame.sleeps()] or None
            context.world.record(pause)


class CancellableSession(Session):
    is_cancelled = False
    _scope: asyncio.Timeout | None = None

    def cancel(self) -> None:
        """Cut the visit short, and end the run. Its writes in flight finish."""
        if self._scope and not self.is_cancelled:
            self._scope.reschedule(0)
        self.is_cancelled = True

    async def visit(self) -> None:
        try:
            async with asyncio.timeout(None) as self._scope:
                if not self.is_cancelled:
                    await super().visit()
        except (TimeoutError, Cancelled):
            self.is_cancelled = True
        finally:
            self._scope = None
        if self.is_cancelled and self.frame.status is None:
            self.frame.status = "cancelled"
            self.frame.usage.seconds = self.context.world.clock(self.context.visit)


class LiveSession(CancellableSession):
    """A run in this process. Each visit's records are committed with its frame, or a later one."""

    def __init__(
        self, context: Context, journal: Journal, lease: Lease, resources: RunResources
    ) -> None:
        super().__init__(context)
        self._journal, self._lease, self._resources = journal, lease, resources

    @contextlib.asynccontextmanager
    async def going_on(self) -> AsyncIterator[None]:
        """Hear from the journal of a cancel. If the run is stopped, store what it has finished."""
        try:
            async with self._journal.cancellations.calling(self.frame.id, self.cancel):
                yield
        except BaseException:
            await self._resources.drop_early_reads()
            with contextlib.suppress(JournalError):
                await shielded(self._lease.flush())
            raise

    async def visit(self, *, is_only: bool = False) -> None:
        """With `is_only`, no other visit follows under this lease."""
        frame, resources = self.frame, self._resources
        self.is_cancelled |= self._lease.cancel_asked
        asked, resources.was_lent = frame.usage.model_calls, False
        await super().visit()
        if frame.status or frame.waits or not frame.early:
            await resources.drop_early_reads()
        frame.secrets = self.context.vault.all_markers()
        # A model costs money, and a function may have changed the store.
        is_dear = frame.usage.model_calls > asked or resources.was_lent
        if frame.status == "cancelled":
            await end_as_cancelled(self._journal, self._lease, frame)
        elif frame.status or frame.waits or is_dear or is_only:
            await self._lease.save(frame, lets_go=frame.status is not None)
        else:
            self._lease.pass_by(frame)
