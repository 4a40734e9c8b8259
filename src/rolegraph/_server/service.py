"""What the routes and the pages do to runs, as some person, and the tasks that it takes."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rolegraph._base.concurrency import shielded
from rolegraph._base.diagnostics import suggest
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts import operating
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.selection import cancel_run
from rolegraph._hosts.threads import Thread, message_input
from rolegraph._hosts.ticker import log
from rolegraph._journal import Listing
from rolegraph._journal.tokens import Person
from rolegraph._state.history import RunRow
from rolegraph._state.records import AnswerRecord
from rolegraph.errors import Malformed, RunBusy, RunError, RunNotFound
from rolegraph.run import RunInfo

T = TypeVar("T")

_PATIENCE = 3.0  # Seconds that an answer waits for a busy run, and then to see what comes of it.


class Service:
    def __init__(self, lifecycles: Sequence[Lifecycle], context: Any) -> None:
        self.agents = {it.graph.name: replace(it, pins=True) for it in lifecycles}
        if not lifecycles or len(self.agents) < len(lifecycles):
            raise RunError("A server needs at least one agent, and each a `name` of its own.")
        self.journal, self.context = lifecycles[0].journal, context
        for other in (it.journal for it in lifecycles if it.journal is not self.journal):
            if other.name != self.journal.name or not other.is_durable:
                raise RunError("A server's agents must share one journal, in a file or PostgreSQL.")
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Do work that outlasts the request which asked for it, until the server drains."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def drain(self) -> None:
        """Stop all work. Writes in flight finish, and the next server goes on from there."""
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await shielded(asyncio.gather(*tasks, return_exceptions=True))

    def agent(self, name: str) -> Lifecycle:
        if name not in self.agents:
            raise RunNotFound(f"There is no agent {name!r}. {suggest(name, self.agents, 'agents')}")
        return self.agents[name]

    def whose(self, person: Person) -> Listing:
        return Listing(list(self.agents), tenant=person.tenant, newest_first=True)

    async def find(self, person: Person, id: str) -> RunRow:
        """Another tenant's run, or another server's, is as one that does not exist."""
        row = None
        with contextlib.suppress(RunNotFound):
            row = await self.journal.look_up(await self.journal.key_of(id, person.tenant))
        if row is None or row.agent not in self.agents:
            raise RunNotFound(f"There is no run {id[:200]!r}.")
        return row

    async def page(
        self, person: Person, listing: Listing, after: str | None, size: int
    ) -> tuple[list[RunRow], bool]:
        """Give some runs, and whether more follow."""
        last = (await self.find(person, after)).id if after else None
        rows = [row async for row in self.journal.rows(listing, last, size + 1)]
        return rows[:size], len(rows) > size

    def _options(self, person: Person, **more: Any) -> Options:
        return Options(tenant=person.tenant, is_unattended=True, **more)

    async def submit(
        self, person: Person, name: str, input: Any, id: str | None, thread: str | None, labels: Any
    ) -> RunInfo:
        lifecycle, options = self.agent(name), self._options(person, labels=labels, is_queued=True)
        if id and (id in (".", "..") or id.endswith("/events")):
            raise Malformed(f"The id {id!r} would not work in a URL. Give another.")
        if thread is None:
            frame = await lifecycle.submit(input, id, options)
        else:
            frame = await Thread(lifecycle, thread, options).run(input, id)
        return await self.journal.info(frame.id)

    async def say(
        self, person: Person, name: str, thread: str, text: str, id: str | None, **more: Any
    ) -> RunInfo:
        lifecycle, input = self.agent(name), more.pop("input", None)
        if not text.strip():
            raise Malformed("A message must not be empty.")
        given = {**(input or {}), message_input(lifecycle.graph): text}
        options = self._options(person, context=self.context, **more)
        turn = self.spawn(Thread(lifecycle, thread, options).chat(text, given, id))
        return await self.journal.info((await asyncio.shield(turn)).id)

    async def answer(self, person: Person, id: str, answers: Mapping[str, Any]) -> RunInfo:
        """Give the run once it rests again or, if that takes long, once the answers are stored."""
        row = await self.find(person, id)
        await _when_free(lambda: self._try_to_answer(person, row, answers))
        return await self.journal.info(row.id)

    async def _try_to_answer(self, person: Person, row: RunRow, answers: Mapping[str, Any]) -> None:
        """A try that lasts holds the run, so the answer that is stored meanwhile is its own."""
        options = self._options(person, by=person.name, groups=person.groups, context=self.context)
        before = await self._answers_of(row.id, person)
        going = self.spawn(self.agents[row.agent].resume(row.id, answers, options))
        while not (await asyncio.wait([going], timeout=_PATIENCE))[0]:
            if not answers or await self._answers_of(row.id, person) > before:
                going.add_done_callback(_log_fault)
                return
        going.result()

    async def _answers_of(self, run: str, person: Person) -> int:
        return sum(it.by == person.name for it in await self.journal.records(run, AnswerRecord))

    async def cancel(self, person: Person, id: str) -> RunInfo:
        row = await self.find(person, id)
        await cancel_run(self.journal, row.id, self.agents[row.agent].host.home.temporal)
        if (run := await self.journal.info(row.id)).status != "cancelled":
            raise RunError(f"Run {id} had ended already, as {run.status}: {run.reason}.")
        return run

    async def handle(self, person: Person, id: str, note: str) -> RunInfo:
        row = await self.find(person, id)
        if not note.strip():
            raise Malformed("Say in a note what was done about it.")
        await self.journal.inbox.handle(row.id, person.name, mask_urls(note))
        return await self.journal.info(row.id)

    async def signal(self, tenant: str | None, name: str, data: Any, id: str | None) -> bool:
        return await operating.signal(self.journal, name, data, id, tenant)


async def _when_free(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return await work()
        except RunBusy:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.05)


def _log_fault(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (fault := task.exception()):
        log.warning("%s", fault)
