"""The host for runs that this process makes, from their start to a pause or their end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import ClassVar

from langgraph.store.base import BaseStore

from rolegraph._base.secrets import Vault
from rolegraph._engine.answers import apply_answers
from rolegraph._engine.context import Context
from rolegraph._graph.graph import Graph
from rolegraph._hosts.host import Home, Options, Resumption
from rolegraph._hosts.langgraph.driver import Driver
from rolegraph._hosts.readiness import set_up_models
from rolegraph._hosts.session import LiveSession
from rolegraph._journal import Journal, Lease
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.live import LiveWorld
from rolegraph._runtime.resources import RunResources
from rolegraph._runtime.telemetry import Watch
from rolegraph._runtime.tenant_store import store_of
from rolegraph._state.frame import Frame
from rolegraph._state.run_keys import id_of
from rolegraph.errors import JournalError


@dataclass
class LocalHost:
    home: ClassVar[Home] = Home()

    graph: Graph
    journal: Journal
    store: BaseStore
    make_invoker: Callable[[Vault, RunResources], Invoker] = Invoker

    def __post_init__(self) -> None:
        self._driver = Driver()

    def for_graph(self, graph: Graph) -> LocalHost:
        return replace(self, graph=graph)

    async def prepare(self, options: Options) -> None:
        await set_up_models(self.graph)

    def vet_secrets(self, vault: Vault, what: str) -> None:
        """They stay in this process's memory."""

    def hold(self, run: str, *, may_start: bool) -> AbstractAsyncContextManager[Lease]:
        return self.journal.own(run, may_start=may_start)

    async def go_on(self, lease: Lease, resumption: Resumption, options: Options) -> Frame:
        frame = resumption.frame
        await resumption.commit(lease)
        if resumption.can_move:
            apply_answers(self.graph, frame, resumption.answers)
            await self._advance(lease, resumption, options)
        return frame

    async def _advance(self, lease: Lease, resumption: Resumption, options: Options) -> None:
        frame = resumption.frame
        store = store_of(frame.id, self.store, may_be_forgotten=frame.may_be_forgotten)
        resources = RunResources(store, Watch(id_of(frame.id), self.graph.name, options.emit))
        session = self._session(lease, resumption, resources, options)
        try:
            async with session.going_on():
                await self._driver.drive(session, options.config, options.context)
        except JournalError as error:
            raise JournalError(
                f"{error} No write was started unrecorded; resume run {frame.id} to go on."
            ) from None
        finally:
            await resources.close(
                frame.status or ("waiting" if frame.waits else None), frame.reason
            )

    def _session(
        self, lease: Lease, resumption: Resumption, resources: RunResources, options: Options
    ) -> LiveSession:
        graph, frame, vault = self.graph, resumption.frame, resumption.vault
        world = LiveWorld(
            graph,
            lease,
            self.make_invoker(vault, resources),
            self.journal.durations(graph.name),
            spent=frame.usage.seconds,
            is_new=resumption.was in (None, "queued"),
            is_unattended=options.is_unattended,
            retraces=self.home.embedded,
        )
        context = Context(graph, frame, world, vault, self._driver.drive_subagent)
        return LiveSession(context, self.journal, lease, resources)
