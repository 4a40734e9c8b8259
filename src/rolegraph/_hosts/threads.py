"""A conversation: a thread of runs, which takes its messages in turn, once for all hosts."""

from __future__ import annotations

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._checks.by_name import read_by_name
from rolegraph._engine.answers import is_yes
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT
from rolegraph._hosts.cancelling import cancel
from rolegraph._hosts.host import Options, Turn
from rolegraph._hosts.lifecycle import Lifecycle, new_run_id, recall
from rolegraph._journal import StoredRun
from rolegraph._journal.threads import Delivery
from rolegraph._state.frame import Frame
from rolegraph._state.history import ENDED
from rolegraph._state.recall import listed
from rolegraph._state.records import thread_key
from rolegraph._state.run_keys import id_of, is_name, require_name, require_tenant, run_key
from rolegraph.errors import RunBusy, RunError

_POLL = 0.05
_ABANDONED = 40  # Looks at an app's run that find nobody at it. Between two nodes, nobody is.

# By event loop and thread. The journal's lock is polled, so alone it would not keep the order.
_queues = weakref.WeakValueDictionary[tuple[int, int, str], asyncio.Lock]()


def message_input(graph: Graph) -> str:
    """Name the input that a message fills, or raise `RunError`."""
    inputs = graph.spec.input.items()
    conversations = [name for name, spec in inputs if spec.type.text == "messages"]
    texts = [name for name, spec in inputs if spec.type.text == "str" and spec.required]
    named = [name for name in ("messages", "message") if name in (*conversations, *texts)]
    if len(found := named[:1] or conversations or texts) != 1:
        raise RunError(f"To chat, {graph.name} needs an input `messages: messages`, or one text.")
    return found[0]


def question_of(frame: Frame) -> str | None:
    """Give the id of the confirmation that a run waits for."""
    waits = () if frame.status else frame.waits
    return next((wait.id for wait in waits if wait.kind == "confirmation"), None)


@dataclass(frozen=True)
class Thread:
    lifecycle: Lifecycle
    id: str
    options: Options

    def __post_init__(self) -> None:
        require_name("A thread's id", self.id)
        require_tenant(self.options.tenant)

    @property
    def _is_embedded(self) -> bool:
        return self.lifecycle.host.home.embedded

    @property
    def _key(self) -> str:
        agent = self.lifecycle.graph.name if self._is_embedded else None
        return thread_key(self.id, self.options.tenant, agent)

    def _of(self, run: str) -> str:
        return run_key(run, self.options.tenant)

    async def run(self, given: Any, run: str | None) -> Frame:
        """Start the thread's next run or, if `run` is known, go on with that one."""
        async with self._in_turn():
            if run and is_name(run) and await self.lifecycle.journal.look_up(self._of(run)):
                return await self._start(given, run, None)
            return await self._next(given, run, await self._at_rest())

    async def chat(
        self, text: str | None, given: Mapping[str, Any], id: str | None, run: str | None = None
    ) -> Frame:
        """Take a message, as the answer to a confirmation or else as a new run with `given`.

        `text` is None where the message is not the user's, and so can answer nothing.
        """
        journal, said = self.lifecycle.journal, digest(text)
        if id is not None:
            require_name("A message's id", id)
        asked = await self._asked()  # Before any wait: only that was asked when the message came.
        async with self._in_turn():
            known = None if id is None else await journal.delivery(self._key, digest(id))
            if known and (await journal.look_up(known.run) or await journal.was_pruned(known.run)):
                if known.said != said:
                    raise RunError(f"Message {id} came already, with other words. Use a new id.")
                return await self._again(known, text)
            last = await self._at_rest()
            question = question_of(last.frame) if last else None
            if last and question and (text is None or question != asked):
                return self._too_early(last.frame, text)
            taken = Delivery(
                said, last.row.id if last and question else self._of(run or new_run_id()), question
            )
            if id is not None:
                await journal.deliver(self._key, digest(id), taken)
            if question:
                return await self._again(taken, text)
            return await self._next(given, id_of(taken.run), last)

    async def latest(self) -> Frame | None:
        journal = self.lifecycle.journal
        run = await journal.latest_of(self._key, self.lifecycle.graph.name)
        return (await journal.load(run)).frame if run else None

    async def _asked(self) -> str | None:
        journal = self.lifecycle.journal
        latest = await journal.latest_of(self._key, self.lifecycle.graph.name)
        pending = row.pending if latest and (row := await journal.look_up(latest)) else ()
        return next((request.id for request in pending if request.kind == "confirmation"), None)

    def _too_early(self, frame: Frame, text: str | None) -> Frame:
        """A yes gets the question back. Other words are refused, so that they are not lost."""
        if text is None or is_yes(self.lifecycle.graph, text):
            return frame
        raise RunBusy(
            f"Run {frame.id} has asked a question since this message was sent, so the message "
            "was not taken. Show the question, and send the reply."
        )

    async def _again(self, delivery: Delivery, text: str | None) -> Frame:
        """Do what a message was taken for, unless that is done."""
        stored, answers = await self.lifecycle.journal.load(delivery.run), {}
        request = delivery.request
        if request and request == question_of(stored.frame) and request not in stored.answers:
            kind = "approve" if is_yes(self.lifecycle.graph, text or "") else "reject"
            answers = {request: {"type": kind, "message": text}}
        options = replace(self.options, by=self.options.by or "the user")
        return await self.lifecycle.resume(delivery.run, answers, options)

    @contextlib.asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        journal = self.lifecycle.journal
        queue = id(asyncio.get_running_loop()), id(journal), self._key
        async with (
            _queues.setdefault(queue, asyncio.Lock()),
            journal.holding_thread(self._key, DEFAULT_TIMEOUT) as is_mine,
        ):
            if not is_mine:
                raise RunBusy(f"Thread {self.id} is still busy with an earlier message.")
            yield

    async def _at_rest(self) -> StoredRun | None:
        """Give the thread's latest run, once it has paused or ended.

        One that was interrupted is finished first. But an app that brings new input has left its
        run behind, so there it is cancelled.
        """
        lifecycle, journal = self.lifecycle, self.lifecycle.journal
        if (run := await journal.latest_of(self._key, lifecycle.graph.name)) is None:
            return None
        deadline, idle = time.monotonic() + DEFAULT_TIMEOUT, 0
        while (row := await journal.find(run)).stored_status not in ("waiting", *ENDED):
            if self.options.is_queued or time.monotonic() > deadline:
                raise RunBusy(f"Thread {self.id} is still busy with run {run}.")
            idle = idle + 1 if row.status == "interrupted" else 0
            with contextlib.suppress(RunBusy):
                if not self._is_embedded:
                    await lifecycle.resume(run, {}, replace(self.options, emit=None))
                elif idle > _ABANDONED:
                    await cancel(journal, run, lifecycle.host.home, journal.own)
            await asyncio.sleep(_POLL)
        return await journal.load(run)

    async def _next(self, given: Any, run: str | None, last: StoredRun | None) -> Frame:
        if last and not last.frame.status:
            if self._is_embedded:  # New input has dropped the app's interrupt, so it comes again.
                return last.frame
            what = last.frame.waits[0].kind.replace("_", " ") if last.frame.waits else "answer"
            how = "Answer that" if last.frame.requests() else "Wait for that"
            raise RunBusy(
                f"Thread {self.id} waits for the {what} of run {last.row.id}. {how}, or "
                "cancel the run, and send this again."
            )
        return await self._start(given, run, last)

    async def _start(self, given: Any, run: str | None, last: StoredRun | None) -> Frame:
        turn = await self._after(last) if last else Turn(self.id)
        begin = self.lifecycle.submit if self.options.is_queued else self.lifecycle.start
        return await begin(given, run, replace(self.options, turn=turn))

    async def _after(self, last: StoredRun) -> Turn:
        graph, journal, frame = self.lifecycle.graph, self.lifecycle.journal, last.frame
        state, earlier = (
            frame.kept if frame.state is None else frame.state,
            last.start.recalled or {},
        )
        tools = read_by_name(graph).tools
        is_first = last.start.after is None
        recalled = {
            tool: earlier.get(tool, []) + listed(frame.made[tool].values())
            for tool in tools
            if tool in frame.made and (is_first or tool in earlier)
        }
        # The graph has changed, or a write of an earlier turn may have been settled since.
        unsure = {tool for tool, calls in earlier.items() if any("unsure" in c for c in calls)}
        if lacking := [tool for tool in tools if tool not in recalled or tool in unsure]:
            recalled |= await recall(journal, await journal.runs_of(self._key), lacking)
        kept = {name: state[name] for name in graph.spec.keep if name in state}
        return Turn(self.id, last.row.id, kept or None, recalled or None, frame.labels)
