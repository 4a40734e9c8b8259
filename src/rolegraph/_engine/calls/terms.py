"""Work out which `approve`s hold for a call, and what their terms demand of its request."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rolegraph._base.codec import digest, show, show_call
from rolegraph._base.expressions import EvaluationError
from rolegraph._engine.calls.site import Asking, CallSite
from rolegraph._engine.context import Context
from rolegraph._engine.waiting import seconds
from rolegraph._graph.spec.approvals import Terms
from rolegraph._graph.tools.conditions import as_received
from rolegraph._state.demands import DECISIONS, Demand, Stage
from rolegraph._state.frame import CallState
from rolegraph._state.waits import Approval
from rolegraph.errors import ToolFailure


def askings_of(call: CallState, site: CallSite, visits: dict[str, Any]) -> Iterator[Asking]:
    """Yield the step's own, then those of the tool. One that cannot be decided holds."""
    tool, scopes = site.tool, site.judgement.scopes if site.judgement else ()
    yield from [site.asking] if site.asking else ()
    for condition in tool.approve:
        given, names = set[str](), visits
        for policy, read in (scope for scope in scopes if scope[0].approve is condition):
            given, names = given | policy.given.keys(), names | read
        args = {name: value for name, value in call.args.items() if name not in given}
        try:
            if not tool.meets(condition, args, names):
                continue
            why = f"the policy of {tool.name} has `approve: {condition.text}`"
        except EvaluationError as error:
            why = f"the policy of {tool.name} could not be decided: {error}"
        received = as_received(tool.function, call.args) if condition.terms else {}
        own = {name: value for name, value in received.items() if name not in given}
        yield Asking(condition, ChainMap(own, names), why=why)


def under_terms(request: Approval, askings: list[Asking], context: Context) -> Approval:
    """Add the demands that a request lacks. None is ever dropped, and only an edit rewords it."""
    termed = [(it, it.approve.terms) for it in askings if it.approve.terms]
    demands = {demand.name: demand for demand in request.demands}
    try:
        for asking, terms in termed:
            # The same terms may come to another group or count for an edited call.
            written = _name(asking, terms)
            earlier = (it.since for it in demands.values() if it.name.startswith(written))
            stages = _stages(terms, asking, context, since := next(earlier, context.world.today()))
            name = written + digest([[it.group, it.count] for it in stages])[:12]
            if name not in demands:
                new = Demand(name, stages, since)
                demands[name] = functools.reduce(Demand.with_vote, request.votes, new)
        request = replace(request, demands=list(demands.values()))
        if not request.is_met and (request.say is None or request.worded_at < request.edits):
            say = context.vault.admit(_wording(request, termed))
            request = replace(request, say=say, worded_at=request.edits)
    except EvaluationError as error:
        raise ToolFailure("invalid", f"its approval cannot be asked for: {error}") from None
    return request


def _name(asking: Asking, terms: Terms) -> str:
    panels = [[it.decisions, it.group and it.group.text] for it in terms.chain()]
    return digest(asking.is_the_steps, terms.when.text, terms.worded, panels)[:12]


def _stages(terms: Terms, asking: Asking, context: Context, since: float) -> list[Stage]:
    """A later panel has what it leaves out from the last, but a new group has its own count."""
    names, stages = asking.names, [Stage(None, 1, DECISIONS, since)]
    for panel in terms.chain():
        last = stages[-1]
        group = context.vault.admit(panel.group(names)) if panel.group else last.group
        count = panel.count(names) if panel.count else 1 if panel.group else last.count
        if type(count) is not int or count < 1:
            raise EvaluationError(f"`count` is {show(count, 60)}, not a whole number from 1")
        expires = (last.expires or 0) + seconds(panel.expires, names) if panel.expires else None
        stages.append(Stage(group, count, list(panel.decisions or last.decisions), expires))
    return stages[1:]


def _wording(request: Approval, termed: list[tuple[Asking, Terms]]) -> str | None:
    said = [(asking, terms.say(asking.names)) for asking, terms in termed if terms.say]
    words = list(dict.fromkeys(text for _, text in said))
    call = show_call(request.tool, request.args, 200)
    if request.edits and any(asking.is_the_steps for asking, _ in said):
        words.append(f"It has since been edited, to {call}.")
    elif request.say and not words:  # The edit took it below the terms that had the words.
        words.append(f"This was edited, to {call}. It still needs the approval first asked for.")
    return " ".join(words) or None
