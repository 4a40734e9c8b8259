"""A graph as a tool. Its frame lives inside the call, so it pauses and resumes with its caller."""

from __future__ import annotations

from dataclasses import replace

from rolegraph._base.codec import digest
from rolegraph._engine.calls import identity
from rolegraph._engine.context import Caller
from rolegraph._graph.inputs import accept_arguments
from rolegraph._graph.spec.edges import NAMED_ONLY, is_named_only
from rolegraph._graph.tools.registry import Tool
from rolegraph._state.frame import CallState, Frame
from rolegraph._state.records import Outcome
from rolegraph.errors import InputError, ToolFailure


def next_child(call: CallState) -> str:
    return digest(call.id, call.attempts)[:16]


async def run_subagent(call: CallState, tool: Tool, caller: Caller) -> Outcome | None:
    """Take a sub-agent as far as it goes. None: it waits, for what its frame says."""
    above = caller.context
    graph = above.graph.children[tool.name]
    if call.child is None:
        depth = sum(context.graph is graph for context in above.upwards())
        if depth > (tool.max_depth or 0):
            raise ToolFailure("invalid", f"{tool.name} is nested deeper than its `max_depth`")
        try:
            given = accept_arguments(graph, call.args, above.vault)
        except InputError as error:
            raise ToolFailure("invalid", " ".join(p.message for p in error.problems)) from None
        id = next_child(call)
        call.child = Frame(id, graph.spec.first, above.vault.admit(given), seed=id, began=None)
        call.child.tenant, call.child.labels = above.tenant, above.top.labels
    child = call.child
    # Begun anew, it would make its writes again. So a further try goes on from what failed.
    if child.status and identity.reopen(child):
        identity.keep(child, "retry")
    if child.status is None and not child.waits:
        await above.drive(replace(above, graph=graph, frame=child, caller=caller))
    if child.status is None:
        return None
    if child.status == "done":
        call.child = child if child.all_waits() else None
        for context in above.upwards():
            context.frame.finished.append(child.id)
        return Outcome(child.output)
    return _escalation(tool, child)


def _escalation(tool: Tool, child: Frame) -> Outcome:
    causes = "".join(f"; {f.step} failed, {f.kind}: {f.message}" for f in child.failures[:3])
    said = child.output.get("error") if isinstance(child.output, dict) else None
    causes = causes or (f"; {said}" if isinstance(said, str) else "")
    message = f"{tool.name} escalated as {child.reason}{causes}"
    data = {"reason": child.reason, "output": child.output}
    is_unsure = bool(child.all_waits())
    kinds = {failure.kind for failure in child.failures}
    kind = next((named for named in reversed(NAMED_ONLY) if named in kinds), "escalated")
    for failure in child.failures if kind == "escalated" else ():
        if is_named_only(failure.kind, failure.data):
            kind, data = failure.kind, data | {"unanswered": failure.data["unanswered"]}
    if child.reason == "budget" and not child.overspent:  # It was the caller's that ran out.
        kind = "budget"
    return Outcome(kind=kind, message=message, data=data, unsure=is_unsure)
