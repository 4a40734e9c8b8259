"""People's answers: check them against what is pending, then apply them to the frame.

An answer is stored before it is applied, and applied only from the journal. So the first answer
to a request is the only one, whichever process gave it and whatever became of that process.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import Vault
from rolegraph._base.sizes import admit_sized
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls.guards import key_of
from rolegraph._engine.calls.identity import reopen, signature
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._state.frame import CallFailure, CallState, Frame
from rolegraph._state.provenance import Origin
from rolegraph._state.waits import Approval, Question, Wait
from rolegraph.errors import RunError, ToolFailure

_TYPES = {
    "approval": ("approve", "edit", "reject"),
    "unknown_outcome": ("happened", "not_happened"),
}


def calls_by_request(top: Frame) -> dict[str, CallState]:
    """Give the unfinished calls of a run and its sub-agents, by the ids of their requests."""
    frames = top.family()
    return {c.request_id(f.id): c for f in frames for c in f.calls.values() if not c.has_happened}


def waits_by_agent(graph: Graph, frame: Frame) -> Iterator[tuple[Graph, Wait]]:
    """Yield what pauses a run, each with the graph of the agent or sub-agent that asked."""
    yield from ((graph, wait) for wait in frame.own_waits())
    for call in frame.calls.values():
        if call.child:
            yield from waits_by_agent(graph.children[call.tool], call.child)


def check_answers(
    graph: Graph, frame: Frame, given: Mapping[str, Any], vault: Vault
) -> dict[str, Any]:
    """Give the answers as they are stored, or raise `RunError` if any one is wrong."""
    waits = {wait.id: wait for wait in frame.all_waits()}
    askers = {wait.id: asker for asker, wait in waits_by_agent(graph, frame)}
    checked = {}
    for id, answer in given.items():
        if id not in waits:
            hint = suggest(str(id), waits, "pending requests")
            raise RunError(f"Run {frame.id} has no pending request '{id}'. {hint}")
        wait, asker = waits[id], askers.get(id, graph)
        try:
            if isinstance(wait, Question):
                checked[id] = accept_value(wait.input, asker.spec.input[wait.input], answer, vault)
            else:
                checked[id] = _check_decision(asker, wait.kind, wait.tool, answer, vault)
        except (Fault, ToolFailure, Unstorable) as error:
            cause = vault.clean_error(
                error.message if isinstance(error, ToolFailure) else str(error)
            )
            raise RunError(f"The answer to {id} was not taken: {cause}") from None
    return checked


def _check_decision(
    graph: Graph, kind: str, name: str, answer: Any, vault: Vault
) -> dict[str, Any]:
    answer = {"type": answer} if isinstance(answer, str) else answer
    types = _TYPES[kind]
    if not isinstance(answer, Mapping) or answer.get("type") not in types:
        raise Fault("", f"it, or its 'type', must be one of {', '.join(types)}.")
    extra = {"edit": "edited_action", "reject": "message", "happened": "result"}.get(answer["type"])
    if unknown := answer.keys() - {"type", extra}:
        raise Fault("", f"'{min(map(str, unknown))}' means nothing beside '{answer['type']}'.")
    if answer["type"] != "edit":
        return dict(admit_sized(answer, vault.admit))
    action = answer.get("edited_action")
    if not isinstance(action, Mapping) or not isinstance(action.get("args"), Mapping):
        raise Fault("", "an edit needs 'edited_action', with all the call's arguments as 'args'.")
    if action.get("name", name) != name:
        raise Fault("", f"an edit can change the arguments of {name}, but not the tool.")
    tool = graph.tools[name]
    args = admit_sized(action["args"], lambda given: tool.function.check(given, vault.admit))
    key_of(tool, args)
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def apply_answers(graph: Graph, frame: Frame, answers: Mapping[str, Any]) -> None:
    """End a pause if any of it is answered. What got no answer comes back, with the same id."""
    if not any(wait.id in answers for wait in frame.waits):
        return
    own, calls = frame.own_waits(), calls_by_request(frame)
    for call in frame.calls.values():
        if call.child:
            apply_answers(graph.children[call.tool], call.child, answers)
    for wait in (wait for wait in own if wait.id in answers):
        if isinstance(wait, Question):
            _take_input(frame, wait.input, answers[wait.id])
        elif isinstance(wait, Approval):
            _take_decision(graph, calls[wait.id], answers[wait.id])
    frame.waits = []
    frame.pauses += 1


def _take_decision(graph: Graph, call: CallState, answer: dict[str, Any]) -> None:
    call.asked += 1
    call.leave = "withheld" if answer["type"] == "reject" else "given"
    if answer["type"] == "reject":
        why = str(answer.get("message") or "a person rejected the call")
        call.failure = CallFailure("rejected", why)
    elif answer["type"] == "edit":
        call.args = answer["edited_action"]["args"]
        call.edited = signature(graph.tools[call.tool], call.args)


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
        is_open = not call.has_happened
        if call.child and apply_settlements(call.child, answers, goes_on=goes_on and is_open):
            if is_open:
                call.status = "in_doubt" if call.child.all_waits() else "open"
        elif call.in_doubt and not call.child and id in answers:
            call.status = "done" if answers[id]["type"] == "happened" else "open"
            call.value = answers[id].get("result")
        else:
            continue
        is_settled = True
        was_stuck |= call.round == frame.round and call.failure is not None
        call.failure, call.tries = None, 0
    if was_stuck and goes_on:
        reopen(frame)
    return is_settled
