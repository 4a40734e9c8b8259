"""One stretch of one run in this process: visits made, recorded, and stopped on request."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rolegraph._base.concurrency import shielded
from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import apply_answers
from rolegraph._engine.context import Context
from rolegraph._engine.roles.edges import end_as_cancelled
from rolegraph._engine.roles.visit import visit
from rolegraph._graph.graph import Graph
from rolegraph._journal import Cancelled, Lease, Record
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.resources import RunResources
from rolegraph._state.frame import Frame
from rolegraph.errors import JournalError


@dataclass
class Session:
    """A run over any world. A replay needs no more than this."""

    context: Context

    @property
    def frame(self) -> Frame:
        return self.context.frame

    async def visit(self) -> None:
        node = self.frame.at
        await visit(self.context)
        if self.frame.pending and not self.context.caller:
            self.context.record(
                "pause",
                node=node,
                requests=self.frame.requests(),
                usage=dict(vars(self.frame.usage)),
            )

    async def take_answers(self) -> bool:
        """Apply the answers that the journal holds to what is pending. False: it holds none."""
        answers = await self.context.world.answers([request.id for request in self.frame.pending])
        if answers:
            apply_answers(self.context.graph, self.frame, answers)
        return bool(answers)


class LiveSession(Session):
    def __init__(
        self,
        graph: Graph,
        frame: Frame,
        lease: Lease,
        vault: Vault,
        around: RunResources,
        drive: Callable[[Context], Awaitable[None]],
        *,
        is_new: bool,
        make_world: Callable[..., LiveWorld] = LiveWorld,
        has_checkpoints: bool = False,
    ) -> None:
        """With `has_checkpoints`, each visit's records are committed with its checkpoint."""
        self._has_checkpoints = has_checkpoints
        world = make_world(lease, vault, graph, around, spent=frame.usage.seconds, is_new=is_new)
        super().__init__(Context(graph, frame, world, drive))
        self.lease, self._early = lease, around.early
        self._cancelled = False
        self._scope: asyncio.Timeout | None = None

    async def watch(self) -> None:
        """Cut the visit short once someone asks for the run to be cancelled. Run it as a task."""
        await self.lease.journal.cancellations.wait_for(self.frame.id)
        self._cancelled = True
        if self._scope:
            self._scope.reschedule(0)

    async def visit(self) -> None:
        frame = self.frame
        try:
            async with asyncio.timeout(None) as self._scope:
                if not self._cancelled:
                    await super().visit()
        except (TimeoutError, Cancelled):
            self._cancelled = True
        except BaseException:
            await self._early.drop()
            with contextlib.suppress(JournalError):  # Finished reads need not be made again.
                await shielded(self.lease.flush())
            raise
        finally:
            self._scope = None
        if self._cancelled and frame.status is None:
            end_as_cancelled(self.context)
        if frame.status or frame.pending or not frame.early:
            await self._early.drop()
        if frame.status:
            await record_end(self.lease, frame)
        elif frame.pending or not self._has_checkpoints:
            await self.lease.flush("waiting" if frame.pending else None)


async def record_end(lease: Lease, frame: Frame) -> None:
    lease.note(Record("end", frame.visit, {"frame": frame.remains()}))
    await lease.flush(frame.status, frame.reason)
