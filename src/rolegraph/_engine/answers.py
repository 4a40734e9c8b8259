"""People's answers: check them against what is pending, then apply them to the frame.

An answer is stored before it is applied, and applied only from the journal. So the first answer
to a request is the only one, whichever process gave it and whatever became of that process.
"""

from __future__ import annotations

import contextlib
import getpass
from collections.abc import Iterator, Mapping
from typing import Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import Vault
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls.identity import reopen, signature
from rolegraph._engine.calls.pipeline import key_of
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._journal import Lease, Record
from rolegraph._journal.claims import claim_key
from rolegraph._state.frame import CallState, Frame, Origin
from rolegraph.errors import RunError, ToolFailure
from rolegraph.run import Request

_TYPES = {
    "approval": ("approve", "edit", "reject"),
    "unknown_outcome": ("happened", "not_happened"),
}


def _calls(top: Frame) -> dict[str, CallState]:
    """Give the unfinished calls of a run and its sub-agents, by the ids of their requests."""
    frames = top.family()
    return {c.request_id(f.id): c for f in frames for c in f.calls.values() if not c.done}


def _family(graph: Graph, frame: Frame) -> Iterator[tuple[Graph, Frame]]:
    yield graph, frame
    for call in frame.calls.values():
        if call.child:
            yield from _family(graph.children[call.tool], call.child)


def check_answers(
    graph: Graph, frame: Frame, given: Mapping[str, Any], vault: Vault
) -> dict[str, Any]:
    """Give the answers as they are stored, or raise `RunError` if any one is wrong."""
    requests, calls = {request.id: request for request in frame.requests()}, _calls(frame)
    askers = {request.id: pair for pair in _family(graph, frame) for request in pair[1].pending}
    checked = {}
    for id, answer in given.items():
        if id not in requests:
            hint = suggest(str(id), requests, "pending requests")
            raise RunError(f"Run {frame.id} has no pending request '{id}'. {hint}")
        try:
            owner, asker = askers.get(id, (graph, frame))  # The deepest, which came last.
            if requests[id].kind == "question":
                assert asker.asking is not None
                checked[id] = accept_value(
                    asker.asking, owner.spec.input[asker.asking], answer, vault
                )
            else:
                checked[id] = _check_decision(owner, requests[id], calls[id], answer, vault)
        except (Fault, ToolFailure, Unstorable) as error:
            cause = vault.clean_error(
                error.message if isinstance(error, ToolFailure) else str(error)
            )
            raise RunError(f"The answer to {id} was not taken: {cause}") from None
    return checked


def _check_decision(
    graph: Graph, request: Request, call: CallState, answer: Any, vault: Vault
) -> dict[str, Any]:
    answer = {"type": answer} if isinstance(answer, str) else answer
    types = _TYPES[request.kind]
    if not isinstance(answer, Mapping) or answer.get("type") not in types:
        raise Fault("", f"it, or its 'type', must be one of {', '.join(types)}.")
    extra = {"edit": "edited_action", "reject": "message", "happened": "result"}.get(answer["type"])
    if unknown := answer.keys() - {"type", extra}:
        raise Fault("", f"'{min(map(str, unknown))}' means nothing beside '{answer['type']}'.")
    if answer["type"] != "edit":
        return dict(vault.admit(answer))
    action = answer.get("edited_action")
    if not isinstance(action, Mapping) or not isinstance(action.get("args"), Mapping):
        raise Fault("", "an edit needs 'edited_action', with all the call's arguments as 'args'.")
    if action.get("name", call.tool) != call.tool:
        raise Fault("", f"an edit can change the arguments of {call.tool}, but not the tool.")
    tool = graph.tools[call.tool]
    args = tool.function.check(action["args"], vault.admit)
    key_of(tool, args)
    return {"type": "edit", "edited_action": {"name": call.tool, "args": args}}


async def store_answers(
    lease: Lease, frame: Frame, answers: dict[str, Any], by: str | None
) -> None:
    if by is None:
        with contextlib.suppress(OSError, KeyError):
            by = getpass.getuser()
    requests, calls = {request.id: request for request in frame.requests()}, _calls(frame)
    records = [
        Record(
            "answer",
            frame.visit,
            {
                "id": id,
                "kind": requests[id].kind,
                "answer": answer,
                "by": by,
                "pause": frame.pauses,
            },
            ref=f"answer:{id}",
        )
        for id, answer in answers.items()
    ]
    settled = {
        claim_key(calls[id]): a for id, a in answers.items() if id in calls and calls[id].unsure
    }
    await lease.answer(records, settled)


def apply_answers(graph: Graph, frame: Frame, answers: Mapping[str, Any]) -> None:
    """End a pause. Requests that got no answer come back, with the same ids."""
    theirs: set[str] = set()
    for call in frame.calls.values():
        if call.child and (ids := {request.id for request in call.child.pending}):
            theirs |= ids
            if ids & answers.keys():
                apply_answers(graph.children[call.tool], call.child, answers)
    calls = _calls(frame)
    for request in frame.pending:
        if request.id not in answers or request.id in theirs:
            continue
        answer = answers[request.id]
        if frame.asking is not None:
            _take_input(frame, frame.asking, answer)
            continue
        call = calls[request.id]
        call.asked += 1
        call.approved = answer["type"] != "reject"
        if answer["type"] == "reject":
            call.failure = ["rejected", str(answer.get("message") or "a person rejected the call")]
        elif answer["type"] == "edit":
            call.args = answer["edited_action"]["args"]
            call.edited = signature(graph.tools[call.tool], call.args)
    frame.pending, frame.asking = [], None
    frame.pauses += 1


def _take_input(frame: Frame, name: str, answer: Any) -> None:
    """An answer may change a finished write's arguments just as a read made again may."""
    frame.input = frame.input | {name: answer}
    origin = frame.origins.setdefault("input", Origin(parts={key: Origin() for key in frame.input}))
    origin.parts[name] = Origin(reread_in=frame.lap)


def apply_settlements(frame: Frame, answers: Mapping[str, Any], *, goes_on: bool = True) -> bool:
    """Take people's word on unknown outcomes, and reopen a run that escalated over one."""
    was_stuck = is_settled = False
    for call in frame.calls.values():
        id = call.request_id(frame.id)
        if call.child and apply_settlements(call.child, answers, goes_on=goes_on and not call.done):
            call.unsure = not call.done and bool(call.child.requests())
        elif call.unsure and not call.child and id in answers:
            call.unsure, call.done = False, answers[id]["type"] == "happened"
            call.value = answers[id].get("result")
        else:
            continue
        is_settled = True
        was_stuck |= call.round == frame.round and call.failure is not None
        call.failure, call.tries = None, 0
    if was_stuck and goes_on:
        reopen(frame)
    return is_settled
