"""What stands before a call: guards that are asked in order, until one does not allow it.

Every call passes them, whoever planned it, each time that its visit is entered. So they are asked
again after an answer or an edit.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from rolegraph._base.expressions import EvaluationError
from rolegraph._base.secrets import mask_urls
from rolegraph._base.values import MARKER
from rolegraph._engine.calls.identity import CallIndex
from rolegraph._engine.calls.rules import Refusal, Rulebook
from rolegraph._engine.calls.site import Asking, CallSite
from rolegraph._engine.calls.terms import askings_of, under_terms
from rolegraph._engine.context import Context
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallFailure, CallState, Frame
from rolegraph._state.records import Outcome
from rolegraph._state.waits import Approval, Confirmation
from rolegraph.errors import ToolFailure

_REREAD = "its arguments rest on a read that was made again, or on an answer, after a like write"


@dataclass(frozen=True)
class Scene:
    """What guards know of the visit."""

    context: Context
    index: CallIndex
    names: dict[str, Any]  # What a policy may read beside a call's arguments.
    pauses: int
    rules: Rulebook


# A guard allows with None, refuses with a failure, asks a person, or knows the outcome.
Ruling: TypeAlias = CallFailure | Approval | Confirmation | Outcome | None
Guard: TypeAlias = Callable[[Scene, CallState, CallSite], Awaitable[Ruling]]


def key_of(tool: Tool, args: dict[str, Any]) -> str | None:
    """Work out a write's business key, or raise an `invalid` failure."""
    if tool.policy.key is None:
        return None
    try:
        key: str = tool.policy.key(tool.with_defaults(args))
    except EvaluationError as error:
        raise ToolFailure("invalid", f"the key of {tool.name} cannot be made: {error}") from None
    if MARKER.search(key):
        raise ToolFailure("invalid", f"the key of {tool.name} holds a secret, which is not stored")
    return key


async def _obeys_rules(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    if call.tool in scene.rules.tools and not (call.is_under_way or call.awaits):
        site.judgement = await scene.rules.judge(call, site)
    return call.awaits


async def _still_obeys_rules(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    if call.tries and site.judgement:
        return await _obeys_rules(scene, call, site) or await _is_confirmed(scene, call, site)
    return None


async def _is_confirmed(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    if not (site.judgement and site.judgement.questions):
        return None
    context, question = scene.context, " ".join(dict.fromkeys(site.judgement.questions))
    if call.is_confirmed and call.question != question:
        read = {"asked": call.question, "now": question}
        call.is_confirmed = False
        raise scene.rules.refuse(call, site, Refusal("what the user confirmed is still so", read))
    if call.is_confirmed:
        return None
    call.question = question
    call.args = site.tool.function.spelled_out(call.args, context.vault.admit)
    id, now = call.request_id(context.frame.id), context.world.today()
    return Confirmation(id, call.tool, call.args, site.step, question, asked=now)


async def _has_a_key(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    if call.effect != "read":
        call.key, call.tenant = key_of(site.tool, call.args), scene.context.tenant
    return None


async def _is_undecided(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    """Nobody is asked about a write that the journal settles already, by its key or quota."""
    if site.tool.is_graph or not (call.key or call.in_doubt or call.shares):
        return None
    if not (call.in_doubt or call.shares or _may_be_held_up(scene, call, site)):
        return None  # Its claim comes next, and finds the same.
    attempt = site.next_attempt(call, scene.context.visit, scene.pauses)
    return await scene.context.world.look_up(attempt)


def _may_be_held_up(scene: Scene, call: CallState, site: CallSite) -> bool:
    """Whether a person, a recheck or a limit may stand between a write and its claim."""
    policy, budgets = site.tool.policy, (it.graph.spec.budget for it in scene.context.upwards())
    is_limited = policy.rate or any(it.tool_calls is not None or it.seconds for it in budgets)
    return bool(is_limited or site.recheck or site.reread or _has_terms(scene, call, site))


async def _is_approved(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    """The terms are gone through again after each answer: an edit may bring stricter ones."""
    if call.is_under_way or call.leave == "given":
        return None
    context, askings = scene.context, list(askings_of(call, site, scene.names))
    if call.request is None:
        if not (why := _why_ask(scene, call, site, askings)):
            return None
        call.args = site.tool.function.spelled_out(call.args, context.vault.admit)
        id, now = call.request_id(context.frame.id), context.world.today()
        request = Approval(id, call.tool, call.args, site.step, mask_urls(why), asked=now)
        before = [context.frame.calls[id] for id in _succeeded(context.frame, call, site)]
        inner = [
            c for it in before if it.child for f in it.child.family() for c in f.calls.values()
        ]
        inherited = {d.name: d.anew(now) for it in (*before, *inner) for d in it.demands or ()}
        request = replace(request, demands=list(inherited.values()))
    else:
        request = call.request
    request = under_terms(request, askings, context)
    call.demands = request.demands or None
    if request.is_met:
        call.leave, call.request = "given", None
        return None
    call.leave, call.request = "asked" if call.leave == "unasked" else call.leave, request
    return request


def _why_ask(scene: Scene, call: CallState, site: CallSite, askings: list[Asking]) -> str:
    if site.approval:
        return site.approval
    if call.leave == "withheld":
        return "it was rejected before, or what it was approved on has changed"
    if _succeeded(scene.context.frame, call, site):
        return "the graph has changed the call that a person was asked about"
    if askings:
        return askings[0].why
    if call.tool in scene.index.graphs_left_half_done:
        return "an earlier call of it, with other arguments, wrote and then failed"
    repeats = call.effect == "write" and call.tool in scene.index.tools_with_kept_writes
    if repeats and site.reread and (call.is_unsent or not call.attempts):
        return _REREAD
    return "it was asked for before, and has no answer" if call.leave == "asked" else ""


def _succeeded(frame: Frame, call: CallState, site: CallSite) -> list[str]:
    """List the calls that people were asked about before the graph changed, and that this replaces.

    Where such a call's step is gone, any new write may.
    """
    if not frame.asked_before or call.id in frame.asked_before or site.purpose or call.attempts:
        return []
    steps = (site.step, None) if call.effect != "read" else (site.step,)
    return [id for id, step in frame.asked_before.items() if step in steps]


async def _rests_on_fresh_facts(scene: Scene, call: CallState, site: CallSite) -> Ruling:
    try:
        if site.recheck and not call.is_under_way:
            await site.recheck(call)
    except ToolFailure as failure:
        if failure.kind == "doubt" and call.leave == "given":
            call.leave = "withheld"
        raise
    return None


UP_TO_APPROVAL: Sequence[Guard] = (
    _obeys_rules,
    _has_a_key,
    _is_undecided,
    _is_confirmed,
    _is_approved,
)
BEFORE_EACH_TRY: Sequence[Guard] = (_still_obeys_rules, _rests_on_fresh_facts)


def is_guarded(scene: Scene, call: CallState, site: CallSite) -> bool:
    """Whether any guard could have a say. Most reads are spared the cost of asking them."""
    return call.effect != "read" or _has_terms(scene, call, site)


def _has_terms(scene: Scene, call: CallState, site: CallSite) -> bool:
    has_conditions = site.approval or site.tool.approve or call.tool in scene.rules.tools
    return bool(has_conditions or call.leave != "unasked" or scene.context.frame.asked_before)


async def rule_on(scene: Scene, call: CallState, site: CallSite, guards: Sequence[Guard]) -> Ruling:
    """Give the first ruling that does not allow the call. A guard that fails refuses it."""
    try:
        for guard in guards:
            if ruling := await guard(scene, call, site):
                return ruling
    except ToolFailure as failure:
        return CallFailure(failure.kind, failure.message)
    return None
