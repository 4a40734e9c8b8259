"""People's answers: check them against what is pending, then apply them to the frame.

An answer is stored before it is applied, and applied only from the journal. So the first answer
to a request is the only one, whichever process gave it and whatever became of that process.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rolegraph._base.codec import digest, plain
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import Vault
from rolegraph._base.sizes import admit_sized
from rolegraph._base.values import Unstorable
from rolegraph._engine.calls.guards import key_of
from rolegraph._engine.calls.identity import reopen, signature
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.demands import Vote
from rolegraph._state.frame import CallFailure, CallState, Frame
from rolegraph._state.provenance import Origin
from rolegraph._state.records import AnswerRecord
from rolegraph._state.waits import (
    DECLINED,
    Approval,
    Confirmation,
    Question,
    Sleep,
    UnknownOutcome,
    Wait,
)
from rolegraph.errors import Malformed, RunError, ToolFailure
from rolegraph.run import Failure

_EXPIRED = "the request was not answered in time"
_EXTRAS = {"approve": "args", "edit": "edited_action", "reject": "message", "happened": "result"}
_TYPES = {
    "approval": ("approve", "edit", "reject"),
    "unknown_outcome": ("happened", "not_happened"),
}


def calls_by_request(top: Frame) -> dict[str, CallState]:
    """Give the unfinished calls of a run and its sub-agents, by the ids of their requests."""
    calls = [(f, c) for f in top.family() for c in f.calls.values() if not c.has_happened]
    standing = {call.request.id: call for _, call in calls if call.request}
    return {call.request_id(frame.id): call for frame, call in calls} | standing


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
    waits = {wait.id: wait for wait in frame.all_waits() if not isinstance(wait, Sleep)}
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
            elif isinstance(wait, Confirmation):
                checked[id] = _check_confirmation(graph, answer, vault)
            else:
                checked[id] = _check_decision(asker, wait, answer, vault)
        except (Fault, ToolFailure, Unstorable) as error:
            cause = vault.clean_error(
                error.message if isinstance(error, ToolFailure) else str(error)
            )
            raise Malformed(f"The answer to {id} was not taken: {cause}") from None
    return checked


def is_yes(graph: Graph, text: str) -> bool:
    """Whether a message is a plain yes, and says nothing more."""

    def bare(words: str) -> list[str]:
        return re.sub(r"[.,!\u3002\uff01\uff0c]", " ", words.casefold()).split()

    return any(bare(text) == bare(word) != [] for word in graph.spec.yes_words)


def _check_confirmation(graph: Graph, answer: Any, vault: Vault) -> dict[str, Any]:
    """Take the person's own words, or a decision as an approver gives it."""
    if isinstance(answer, bool):
        answer = "approve" if answer else "reject"
    if isinstance(answer, str) and answer in ("approve", "reject"):
        answer = {"type": answer}
    elif isinstance(answer, str):
        answer = {"type": "approve" if is_yes(graph, answer) else "reject", "message": answer}
    is_decision = isinstance(answer, Mapping) and answer.get("type") in ("approve", "reject")
    if not is_decision or answer.keys() - {"type", "message"}:
        raise Fault("", "a confirmation takes the person's words, approve or reject, and no edit.")
    return dict(admit_sized(answer, vault.admit))


def _edited(
    tool: Tool, old: dict[str, Any], given: Mapping[str, Any], vault: Vault
) -> dict[str, Any]:
    bound = {name: old[name] for name in tool.bound if name in old}
    args: dict[str, Any] = admit_sized(
        bound | dict(given), lambda args: tool.function.check(args, vault.admit)
    )
    was, now = (tool.function.without_defaults(it) for it in (old, args))
    for name in was | now:
        is_changed = digest(plain(was.get(name))) != digest(plain(now.get(name)))
        if is_changed and any(policy.fixes(name) for policy in tool.rules):
            raise Fault("", f"'{name}' is bound by a rule, or a bound argument rests on it.")
    key_of(tool, args | bound)
    return args | bound


def _check_decision(
    graph: Graph, wait: Approval | UnknownOutcome, answer: Any, vault: Vault
) -> dict[str, Any]:
    kind, name = wait.kind, wait.tool
    answer = {"type": answer} if isinstance(answer, str) else answer
    types = _TYPES[kind]
    if not isinstance(answer, Mapping) or answer.get("type") not in list(types):
        raise Fault("", f"it, or its 'type', must be one of {', '.join(types)}.")
    seen = admit_sized(answer["args"], vault.admit) if "args" in answer else wait.args
    if answer["type"] == "approve" and digest(plain(seen)) != digest(plain(wait.args)):
        raise RunError(f"Request {wait.id} is about other arguments now. Look at it again.")
    extra = _EXTRAS.get(answer["type"])
    if unknown := answer.keys() - {"type", extra}:
        raise Fault("", f"'{min(map(str, unknown))}' means nothing beside '{answer['type']}'.")
    if answer["type"] != "edit":
        return dict(admit_sized(answer, vault.admit))
    action = answer.get("edited_action")
    if not isinstance(action, Mapping) or not isinstance(action.get("args"), Mapping):
        raise Fault("", "an edit needs 'edited_action', with all the call's arguments as 'args'.")
    if action.get("name", name) != name:
        raise Fault("", f"an edit can change the arguments of {name}, but not the tool.")
    args = _edited(graph.tools[name], wait.args, action["args"], vault)
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def apply_answers(graph: Graph, frame: Frame, answers: Mapping[str, AnswerRecord]) -> None:
    """End a pause if any of it is answered. What got no answer comes back, with the same id."""
    if not (answered := [wait for wait in frame.waits if wait.key in answers]):
        return
    own, calls = frame.own_waits(), calls_by_request(frame)
    for call in frame.calls.values():
        if call.child:
            apply_answers(graph.children[call.tool], call.child, answers)
        if call.resting and call.resting.key in answers:
            call.resting = None
    for wait in (wait for wait in own if wait.key in answers):
        record = answers[wait.key]
        if isinstance(wait, Question) and record.has_expired:
            frame.failures = [Failure(wait.asker, "expired", _EXPIRED, wait.asker, None, _of(wait))]
            frame.at, frame.stage = wait.asker, "failing"
        elif isinstance(wait, Question):
            _take_input(frame, wait.input, record.answer)
        elif isinstance(wait, Approval):
            _take_decision(graph, calls[wait.id], wait, record)
        elif isinstance(wait, Confirmation):
            _take_confirmation(calls[wait.id], record.answer)
        elif isinstance(wait, Sleep) and wait.to:
            frame.woken = {"event": record.answer.get("event")} if wait.events else {}
    for wait in answered:
        if wait.kind == "event" and "number" in answers[wait.key].answer:
            frame.heard.append(answers[wait.key].answer["number"])
    backoffs = (it.due - it.since for it in answered if isinstance(it, Sleep) and not it.to)
    frame.usage.seconds += max(backoffs, default=0)  # As if it had slept.
    frame.waits = []
    # A back-off is a pause only where a tick has met it, so a replay must not count on it.
    frame.pauses += any(not isinstance(wait, Sleep) or wait.to for wait in answered)


def _of(wait: Wait) -> dict[str, str]:
    return {"unanswered": wait.id}


def _take_confirmation(call: CallState, answer: dict[str, Any]) -> None:
    call.asked, call.awaits, call.is_confirmed = call.asked + 1, None, answer["type"] == "approve"
    if not call.is_confirmed:
        call.failure = CallFailure("rejected", DECLINED, {"said": str(answer.get("message", ""))})


def _take_decision(graph: Graph, call: CallState, wait: Approval, record: AnswerRecord) -> None:
    """Count an answer. It is the call's guard that gives leave, once all its terms are met."""
    answer, was_held = record.answer, call.awaits is not None
    call.asked, call.awaits, call.request = call.asked + 1, None, None
    if record.has_expired or answer["type"] == "reject":
        why = str(answer.get("message") or "a person rejected the call")
        expiry = CallFailure("expired", _EXPIRED, _of(wait))
        call.leave, call.failure = (
            "withheld",
            expiry if record.has_expired else CallFailure("rejected", why),
        )
        return
    request = replace(wait.moved(record.stages), turn=wait.turn + 1)
    if answer["type"] == "edit":
        tool, was = graph.tools[call.tool], call.args
        call.args, call.unedited = answer["edited_action"]["args"], call.unedited or was
        call.edited = signature(tool, call.args)
        call.is_confirmed &= call.edited == signature(tool, was)  # A yes is for exactly that call.
        request = request.edited(call.args)
    if answer["type"] in ("approve", "edit"):
        request = request.with_vote(Vote(str(record.by or ""), record.groups or []))
    call.request = request
    if was_held and not request.is_met and answer["type"] != "edit":
        call.awaits = request


def _take_input(frame: Frame, name: str, answer: Any) -> None:
    """An answer may change a finished write's arguments just as a read made again may."""
    frame.input = frame.input | {name: answer}
    origin = frame.origins.get("input") or Origin(parts={key: Origin() for key in frame.input})
    frame.origins["input"] = Origin(parts=origin.parts | {name: Origin(reread_in=frame.lap)})


def apply_settlements(
    frame: Frame, answers: Mapping[str, AnswerRecord], *above: Frame, goes_on: bool = True
) -> bool:
    """Take people's word on unknown outcomes, and reopen a run that escalated over one.

    A run of a thread stays ended, since its conversation may have gone on.
    """
    was_stuck = is_settled = False
    goes_on = goes_on and not (frame.thread and frame.status)
    for call in frame.calls.values():
        id = call.request_id(frame.id)
        is_open = not call.has_happened
        if call.child and apply_settlements(
            call.child, answers, frame, *above, goes_on=goes_on and is_open
        ):
            if is_open:
                call.status = "in_doubt" if call.child.all_waits() else "open"
        elif call.in_doubt and not call.child and id in answers:
            call.status = "done" if answers[id].answer["type"] == "happened" else "open"
            call.value = answers[id].answer.get("result")
        else:
            continue
        is_settled = True
        for holder in (frame, *above):
            holder.remember(call)
        was_stuck |= call.round == frame.round and call.failure is not None
        call.failure, call.tries = None, 0
    if was_stuck and goes_on:
        reopen(frame)
    return is_settled
