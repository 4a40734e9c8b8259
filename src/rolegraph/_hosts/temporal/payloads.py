"""What goes through Temporal: the journal's own JSON or, if that is large, a reference to it."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.converter import PayloadCodec

from rolegraph._base.codec import decode, encode
from rolegraph._engine.world import Attempt, Prompt
from rolegraph._graph.graph import Graph
from rolegraph._graph.tools.registry import Tool
from rolegraph._journal import Journal
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.records import Record, VisitId, non_defaults, read_record
from rolegraph.errors import JournalError

LARGEST = 2048  # Bytes. With more in each call, a history would be full before its last event.

_JSON, _REFERENCE = b"json/plain", b"rolegraph/reference"


def pack(run: str | None, value: Any) -> RawValue:
    """Without a `run` it is never put in the journal, which suits what stays in this process."""
    owner = {"rolegraph-run": run.encode()} if run else {}
    data = encode(value).encode()
    return RawValue(Payload(metadata={"encoding": _JSON} | owner, data=data))


def unpack(raw: RawValue) -> Any:
    return decode(raw.payload.data.decode())


_lent: weakref.WeakValueDictionary[int, Frame] = weakref.WeakValueDictionary()
_loans = itertools.count()


def lend(frame: Frame) -> int:
    """Give a number by which a local activity finds a frame, since it runs in the same process.

    Its input is no part of the history. So a workflow, which Temporal lets compute for only two
    seconds on end, need not write its frame out, and a replay does not write it at all.
    """
    _lent[number := next(_loans)] = frame
    return number


def borrow(number: int) -> Frame | None:
    """None: the workflow has left this worker, and whoever has it now will ask again."""
    return _lent.get(number)


class ByReference(PayloadCodec):
    """Temporal calls this outside workflow code, so a workflow sees whole values all the same."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [await self._put(payload) for payload in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [await self._get(payload) for payload in payloads]

    async def _put(self, payload: Payload) -> Payload:
        run = payload.metadata.get("rolegraph-run")
        if not run or len(payload.data) <= LARGEST:
            return payload
        name = await self._journal.put_blob(run.decode(), payload.data.decode())
        return Payload(metadata={"encoding": _REFERENCE, "rolegraph-run": run}, data=name.encode())

    async def _get(self, payload: Payload) -> Payload:
        if payload.metadata.get("encoding") != _REFERENCE:
            return payload
        run = payload.metadata["rolegraph-run"]
        text = await self._journal.blob(run.decode(), payload.data.decode())
        if text is None:
            raise JournalError(
                f"The journal {self._journal.name} lacks a value of run {run.decode()}."
            )
        return Payload(metadata={"encoding": _JSON, "rolegraph-run": run}, data=text.encode())


def _given(thing: Any, *but: str) -> dict[str, Any]:
    return {name: value for name, value in non_defaults(thing).items() if name not in but}


def write_records(records: Iterable[Record]) -> list[list[Any]]:
    return [[r.KIND, r.visit.number, r.at, r.ref, r.body()] for r in records]


def read_records(written: list[list[Any]]) -> list[Record]:
    return [read_record(kind, visit, at, ref, dict(body)) for kind, visit, at, ref, body in written]


def write_attempt(family: list[Graph], attempt: Attempt) -> dict[str, Any]:
    """Write an attempt for another process, which has the same family of graphs."""
    tool, prompt = attempt.tool, attempt.prompt
    owners = (
        graph.models is prompt.models if prompt else graph.tools.get(tool.name) is tool
        for graph in family
    )
    return _given(attempt, "tool", "spare") | {
        "graph": list(owners).index(True),
        "call": _given(
            replace(
                attempt.call,
                value=None,
                failure=None,
                undo=None,
                unedited=None,
                request=None,
                demands=None,
            )
        ),
        "visit": _given(attempt.visit),
        "prompt": prompt and _given(prompt, "models", "listener", "answer"),
    }


def read_attempt(family: list[Graph], written: dict[str, Any]) -> Attempt:
    parts = dict(written)
    graph = family[parts.pop("graph")]
    call, visit = CallState(**parts.pop("call")), VisitId(**parts.pop("visit"))
    asked = parts.pop("prompt")
    prompt = Prompt(graph.models, **asked) if asked else None
    is_node = prompt and call.tool not in graph.tools
    tool = Tool.of_model(graph.models, asked["model"]) if is_node else graph.tools[call.tool]
    if all(member.spec.budget.tool_calls is None for member in family):
        parts["spare"] = lambda: True  # Under a budget, only the workflow knows if there is room.
    return Attempt(call=call, tool=tool, visit=visit, prompt=prompt, **parts)
