"""Start a plan's reads while the model is still writing it.

A read starts only if it comes before every write, needs no approval, and has all its arguments.
Anything doubtful is left for the executor, which sees the whole plan after it has been verified.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError
from rolegraph._base.values import Unstorable
from rolegraph._checks.calls import call_faults
from rolegraph._engine.calls.identity import signature
from rolegraph._engine.context import Context
from rolegraph._engine.prompts.reasoning import without_thinking
from rolegraph._engine.prompts.replies import Reader
from rolegraph._engine.world import Pacing
from rolegraph._graph.plans import ToolCall
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.records import Outcome
from rolegraph.errors import ToolFailure


class EarlyStarter:
    """Listens to one reply. `most` is how many reads it may start."""

    def __init__(
        self,
        context: Context,
        pacing: Pacing,
        tools: Mapping[str, Tool],
        known: Mapping[str, Any],
        most: int,
    ):
        self._context, self._pacing, self._tools, self._most = context, pacing, tools, most
        self._values, self._names = dict(known), set(known)
        self._reader, self._pieces = Reader(context.graph.tools), list[str]()
        self._waiting: dict[str, ToolCall] = {}
        self._heard = ""
        self._reading = self._starting = True
        frame = context.frame
        self._kept = {
            c.signature: c for c in frame.calls.values() if c.lap == frame.lap and c.has_happened
        }
        self.started: list[str] = []

    def hear(self, piece: str) -> None:
        self._pieces.append(piece)
        if not self._reading or "\n" not in piece:
            return
        heard, self._heard = self._heard, without_thinking("".join(self._pieces))
        self._reading = self._heard.startswith(
            heard[: self._reader.position]
        )  # Else it was reasoning.
        for name, text in self._reader.statements(self._heard, is_whole=False):
            self._reading = self._reading and not self._reader.faults and self._note(name, text)
        self._start_ready()

    def close(self) -> list[str]:
        """Start no more, and give the signatures of the reads that were started."""
        self._reading = self._starting = False
        return self.started

    def _note(self, name: str, text: str) -> bool:
        """Take in a statement. False: nothing after it may start early."""
        try:
            call = ToolCall.of(text)
        except Fault:
            return False
        tool = self._tools.get(call.tool)
        if tool is None or tool.effect.kind == "write" or name in self._names:
            return False
        self._names.add(name)
        is_limited = tool.policy.concurrency or tool.policy.rate or tool.policy.hedge
        is_free = not (tool.approve or tool.rules or tool.prompt or tool.is_graph or is_limited)
        if tool.effect.kind == "read" and is_free:
            self._waiting[name] = call
        return not any(call_faults(call, self._context.graph))

    def _start_ready(self) -> None:
        while self._starting:
            waiting = self._waiting.items()
            name = next(
                (n for n, call in waiting if all(p[0] in self._values for p in call.paths)), None
            )
            if name is None:
                return
            with contextlib.suppress(EvaluationError, Unstorable, ToolFailure):
                self._start(name, self._waiting.pop(name))

    def _start(self, name: str, call: ToolCall) -> None:
        tool = self._tools[call.tool]
        given = call.arguments(self._values, list(tool.planned.parameters))
        args = tool.function.check(given, self._context.vault.admit)
        identity = signature(tool, args)
        if kept := self._kept.get(identity):
            if kept.round < self._context.frame.round and kept.freshness == "fresh":
                self._values[name] = kept.value
            return
        is_new = identity not in self.started and identity not in self._context.frame.early
        if is_new and len(self.started) >= self._most:
            return
        self.started += [identity] * is_new

        def finished(task: asyncio.Future[tuple[Outcome, float, float]]) -> None:
            if not task.cancelled() and not task.exception() and not task.result()[0].kind:
                self._values[name] = task.result()[0].value
                self._start_ready()

        read = self._pacing.read_early(tool, args, identity, name, self._context.visit)
        read.add_done_callback(finished)
