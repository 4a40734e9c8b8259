"""Read again, just before a write, the facts that it was decided on.

A step that an expression names is read again, and the expression is worked out anew. A node's
value cannot be worked out here, so any change in the reads behind it counts. But beside a step or
an observer's fact, other values, such as a verdict, only say which part matters, and stay fixed.

After an interruption the recorded reads are old. They stand only for writes that had begun; if any
may still begin, the reads are made afresh, and their records replace the old ones. A further try of
a write has reads of its own.
"""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.codec import digest, show
from rolegraph._base.expressions import EvaluationError, Expression, Path
from rolegraph._engine.calls.pipeline import CallPipeline
from rolegraph._engine.calls.site import CallSite
from rolegraph._engine.calls.subagents import next_child
from rolegraph._engine.context import Context
from rolegraph._engine.scheduler import schedule
from rolegraph._graph.spec import Observer
from rolegraph._state.frame import CallState
from rolegraph._state.provenance import Origin, origin_of
from rolegraph._state.records import AttemptRecord, CallRecord
from rolegraph.errors import ToolFailure


@dataclass
class _Found:
    """What the fresh reads say, for one expression."""

    steps: dict[str, Any] = field(default_factory=dict)  # The new values of those that it names.
    change: str = ""  # In a read behind any other value.
    has_doubted: bool = False


class Recheck:
    """The fresh reads of one step. Its items share them, so that none sees another's write."""

    def __init__(
        self,
        context: Context,
        calls: CallPipeline,
        step: str,
        tool: str,
        origins: Mapping[str, Origin],
    ):
        self._frame, self._calls, self._step, self._origins = context.frame, calls, step, origins
        self._tool, self._nodes = tool, context.graph.spec.nodes
        self._tools = context.graph.tools
        self._lock = asyncio.Lock()
        self._fresh: dict[str, Any] = {}
        self._found: dict[str, _Found] = {}  # By expression. It is the same for all the items.
        self._failure: ToolFailure | None = None
        self._visit, self._afresh = context.visit, True
        self._begun: dict[tuple[str, int], int] = {}  # Attempts, by their places in the records.
        self._last_read = -1
        self._recorded: set[str] = set()  # The ids of its reads that have records.
        self._try: tuple[str, int] | tuple[()] = ()  # Where it is for one further try alone.

    def expect(self, calls: list[CallState]) -> None:
        """Learn which calls rest on it, and how far they had come if this visit was made before."""
        children = {
            f"/{next_child(call)}@": call for call in calls if self._tools[call.tool].is_graph
        }
        seen_through: set[str] = set()
        for place, record in enumerate(self._calls.earlier):
            if not isinstance(record, AttemptRecord):
                continue
            if (record.visit, record.step, record.purpose) == (self._visit, self._step, "recheck"):
                self._last_read = place
                self._recorded.add(record.call)
            elif record.visit == self._visit:
                self._begun.setdefault(record.id, place)
                seen_through.add(record.call)
                if isinstance(record, CallRecord) and record.outcome.kind == "transient":
                    seen_through.remove(record.call)
            elif record.effect != "read":
                for call in (call for id, call in children.items() if id in record.visit.scope):
                    self._begun.setdefault((call.id, call.attempts + 1), place)
                    seen_through.add(call.id)
        self._afresh = any(
            not (call.has_happened or call.failure or call.id in seen_through) for call in calls
        )

    async def __call__(
        self, expressions: list[Expression], values: Mapping[str, Any], call: CallState
    ) -> None:
        """Raise a `doubt` if any expression has changed, and doubt the reads behind it."""
        reads = (id for expression in expressions for id in self._reads(expression))
        began = self._begun.get((call.id, call.attempts + 1))
        if call.tries and not self._try:
            own = copy.copy(self)
            own._try, own._afresh = (call.id, call.attempts), began is None
            own._lock, own._fresh, own._found, own._failure = asyncio.Lock(), {}, {}, None
            # In a journal of format 1, a further try has no reads.
            if own._afresh or any(own._id(id) in self._recorded for id in reads):
                await own(expressions, values, call)
            return
        async with self._lock:
            if not self._found:
                await schedule({id: () for id in reads if id not in self._fresh}, self._read)
                self._found = {it.text: self._find(it) for it in expressions}
        if began is not None and (self._afresh or began < self._last_read):
            return  # These are not the reads that let it through.
        if self._failure:
            raise self._failure
        for expression in expressions:
            found = self._found[expression.text]
            if change := found.change or _change(expression, values, found.steps):
                for id in () if found.has_doubted else self._reads(expression):
                    self._frame.calls[id].freshness = "doubted"
                found.has_doubted = True
                raise ToolFailure("doubt", f"`{expression.text}` has changed{change}")

    def _paths(self, expression: Expression) -> list[Path]:
        def is_fact(name: str) -> bool:
            is_read = name in self._origins and self._origins[name].shape is not None
            return is_read or isinstance(self._nodes.get(name), Observer)

        return [path for path in expression.paths if is_fact(path[0])] or list(expression.paths)

    def _reads(self, expression: Expression) -> list[str]:
        return [id for id in origin_of(self._paths(expression), self._origins).reads if id]

    def _id(self, read: str) -> str:
        return digest(read, self._tool, *self._try)

    async def _read(self, id: str) -> bool:
        read = self._frame.calls[id]
        if read.model:  # A model's reply is a judgement, not a fact that may have changed.
            self._fresh[id] = read.value
            return True
        try:
            site = CallSite(
                step=self._step, tool=self._tools[read.tool], purpose="recheck", afresh=self._afresh
            )
            self._fresh[id] = await self._calls.read_afresh(read, self._id(id), site)
        except ToolFailure as failure:
            self._fresh[id] = None
            self._failure = ToolFailure(failure.kind, f"the recheck failed: {failure.message}")
        return True

    def _find(self, expression: Expression) -> _Found:
        found = _Found()
        for path in self._paths(expression):
            origin = self._origins.get(path[0])
            if origin and origin.shape:
                items = [self._fresh[id] if id else None for id in origin.reads]
                found.steps[path[0]] = items if origin.shape == "each" else items[0]
                continue
            for id in filter(None, origin_of([path], self._origins).reads):
                if digest(self._fresh[id]) != digest(self._frame.calls[id].value):
                    return _Found(change=f": {self._frame.calls[id].tool} now gives another result")
        return found


def _change(expression: Expression, values: Mapping[str, Any], fresh: dict[str, Any]) -> str:
    try:
        before, now = expression(values), expression({**values, **fresh})
    except EvaluationError as error:
        return f": {error}"
    return "" if before == now else f" from {show(before, 200)} to {show(now, 200)}"
