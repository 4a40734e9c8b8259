"""Say which layer failed in a run that went wrong: the plan, a tool call, or a stop condition.

A graph often catches a failure, writes to the customer and only then escalates. So the cause is
looked for in the whole run: it is the last failure that nothing later made good. With none, the
run was ended by a verdict on its plan, by a limit, or by one of the graph's own rules.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from rolegraph._base.codec import show, show_call
from rolegraph._graph.spec.edges import is_named_only
from rolegraph._state.history import CallAttempt, RunHistory, Visit
from rolegraph._views.report.markup import message_of
from rolegraph._views.wording import with_item
from rolegraph.run import Failure

Layer: TypeAlias = Literal["plan", "tool call", "stop condition"]

_MOST_FAILURES = 4


@dataclass(frozen=True)
class Evidence:
    """What happened, the record's own words for it, and where the history has more."""

    text: str
    quote: str = ""
    at: CallAttempt | Visit | None = None
    is_decision: bool = False  # It is about the edge out of that visit, and not about its work.


@dataclass(frozen=True)
class Diagnosis:
    layer: Layer
    headline: str
    evidence: list[Evidence] = field(default_factory=list)


def diagnose(history: RunHistory) -> Diagnosis | None:
    """Explain a run that escalated or was cancelled. Any other has not gone wrong, or not yet."""
    run, path = history.outcome, history.path
    if run and run.status == "cancelled":
        where = f" at {path[-1].name}" if path else ""
        evidence = [_of_call(call) for call in history.calls if call.failure == "unfinished"]
        headline = f"The run was cancelled{where}, before the graph reached an end."
        return Diagnosis("stop condition", headline, evidence[:_MOST_FAILURES])
    if not run or run.status != "escalated":
        return None
    # The budget, an undo and an edge's expression fail outside any node's work.
    recorded = [failure for visit in path for failure in visit.failures]
    outside = [f for f in run.failures if f.kind == "budget" or f not in recorded]
    return _outside(outside[0], path) if outside else _of_agent(history, path)


def setbacks(visits: list[Visit]) -> list[Visit]:
    """List one agent's visits whose failures were not made good, by a later try or a new plan."""
    left: dict[str, Visit] = {}
    repairing: list[str] = []
    for visit in visits:
        if visit.failures:
            left.pop(visit.node, None)
            left[visit.node] = visit
            repairing = []
        elif visit.finished:
            for node in (visit.node, *(repairing if visit.role == "executor" else ())):
                left.pop(node, None)
            decision = visit.decision
            if decision and decision.failures and decision.kind in ("repair", "escalate"):
                repairing = list(left)[-1:]
    return list(left.values())


def _outside(failure: Failure, path: list[Visit]) -> Diagnosis:
    last = path[-1] if path else None
    if failure.kind == "budget":
        evidence = [Evidence(f"{failure.step} was stopped", message_of(failure), last)]
        return Diagnosis("stop condition", f"The budget ran out at {failure.node}.", evidence)
    if failure.kind == "expired":
        evidence = [Evidence(f"{failure.node} asked a question", failure.message, last)]
        return Diagnosis("stop condition", "Nobody answered in time.", evidence)
    if failure.step == failure.node:
        evidence = [Evidence(f"{failure.node} failed as {failure.kind}", failure.message, last)]
        headline = f"An expression on an edge of {failure.node} has no value."
        return Diagnosis("stop condition", headline, evidence)
    undos = [c for c in (last.calls if last else ()) if c.failure and c.record.step == failure.step]
    said = Evidence(f"The undo failed as {failure.kind}", failure.message, last)
    headline = f"Step {failure.step} could not be undone."
    return Diagnosis("tool call", headline, [*map(_of_call, undos[-1:])] or [said])


def _of_agent(history: RunHistory, visits: list[Visit]) -> Diagnosis:
    left = setbacks(visits)
    if not left:
        return _without_failure(visits)
    visit = left[-1]
    after = [later for later in visits if later.number >= visit.number and later.decision]
    # Of several failures, the one that no edge was left for is the one that ended the run.
    reason = after[0].decision.reason if after and after[0].decision else None
    failures = sorted(visit.failures, key=lambda failure: failure.kind != reason)
    found = _of_failure(history, visit, failures[0])
    others = [_said(visit, failure) for failure in failures[1:_MOST_FAILURES]]
    if len(failures) > _MOST_FAILURES:
        others.append(Evidence(f"{len(failures) - _MOST_FAILURES:,} more failed", at=visit))
    then = [line for later in dict.fromkeys(after[:1] + after[-1:]) for line in _decided(later)]
    return replace(found, evidence=[*found.evidence, *others, *then])


def _said(visit: Visit, failure: Failure) -> Evidence:
    step = with_item(failure.step, failure.item)
    return Evidence(f"{step} failed as {failure.kind}", message_of(failure), visit)


def _of_call(call: CallAttempt) -> Evidence:
    record = call.record
    what = record.tool if record.model else show_call(record.tool, record.args, 60)
    attempt = f", in attempt {call.try_number}" if call.try_number > 1 else ""
    if call.failure == "unfinished":
        return Evidence(f"{call.name} began, and no outcome was recorded", what, call)
    quote = f"{what}\n{call.outcome.message}".strip()
    return Evidence(f"{call.name} failed as {call.failure}{attempt}", quote, call)


def _of_failure(history: RunHistory, visit: Visit, failure: Failure) -> Diagnosis:
    step, said = with_item(failure.step, failure.item), [_said(visit, failure)]
    if failure.kind == "rejected":
        return Diagnosis("stop condition", f"A person rejected step {step}.", said)
    if failure.kind == "expired" and is_named_only(failure.kind, failure.data):
        return Diagnosis("stop condition", f"Nobody approved step {step} in time.", said)
    if failure.kind == "budget":
        return Diagnosis("stop condition", f"The budget ran out at {visit.node}.", said)
    for one in reversed(history.refusals if failure.kind == "refused" else ()):
        if (one.visit, one.record.step, one.record.item) == (visit, failure.step, failure.item):
            read = [f"{name} = {show(value)}" for name, value in one.read.items()]
            quote = "\n".join(filter(None, [*read, one.why]))
            evidence = Evidence(f"{step} is refused unless {one.sentence}", quote, visit)
            return Diagnosis("plan", f"A rule refused the call of {one.record.tool}.", [evidence])
    inner = "/".join(filter(None, (visit.within, step)))
    if beneath := [v for v in history.visits if v.top == visit.top and v.within == inner]:
        found = _of_agent(history, beneath)
        headline = found.headline if found.headline.startswith("In ") else None
        headline = headline or f"In the sub-agent {inner}: {found.headline}"
        return Diagnosis(found.layer, headline, [*found.evidence, *said])
    tries = [
        c for c in visit.calls if (c.record.step, c.record.item) == (failure.step, failure.item)
    ]
    if tries and tries[-1].failure:
        call = tries[-1]
        where = "" if call.record.step == visit.node else f" in step {step}"
        how = "may or may not have happened" if call.outcome.unsure else "failed"
        return Diagnosis(
            "tool call", f"The call of {call.record.tool}{where} {how}.", [_of_call(call)]
        )
    if visit.role == "planner":
        how = "repeated its plan" if failure.kind == "no_progress" else "gave no plan that can run"
        return Diagnosis("plan", f"The planner {visit.node} {how}.", said)
    if failure.kind == "doubt":
        return Diagnosis("tool call", f"What the tools gave was doubted at {visit.node}.", said)
    if visit.role == "executor" and failure.kind == "invalid" and not tries:
        return Diagnosis("plan", f"Step {step} cannot be called as it was planned.", said)
    return Diagnosis("tool call", f"The work of {step} failed.", said)


def _without_failure(visits: list[Visit]) -> Diagnosis:
    decided = [visit for visit in visits if visit.decision]
    last_of_each = {visit.node: visit for visit in decided}.values()
    spent = [
        (visit, note)
        for visit in last_of_each
        if visit.decision
        for note in visit.decision.considered
        if note.get("spent")
    ]
    judged = [visit for visit in visits if visit.role == "evaluator" and visit.value][-1:]
    evidence = [verdict_of(visit) for visit in judged if not visit.value["ok"]]
    is_refused = bool(evidence)
    for visit in dict.fromkeys([*(visit for visit, _ in spent[-1:]), *decided[-1:]]):
        evidence += _decided(visit)
    if spent:
        visit, note = spent[-1]
        if note["kind"] == "repair" and is_refused:
            headline = f"No plan of {note['to']} passed {judged[0].node}, and no repair was left."
            return Diagnosis("plan", headline, evidence)
        headline = f"The edge from {visit.node} to {note['to']} reached its max of {note['max']}."
        return Diagnosis("stop condition", headline, evidence)
    if is_refused and _gave_up_over(judged[0], visits):
        headline = f"What the plan gave did not pass {judged[0].node}, and it was not repaired."
        return Diagnosis("plan", headline, evidence)
    where = f" at {visits[-1].node}" if visits else ""
    return Diagnosis("stop condition", f"The graph's own rule{where} ended the run.", evidence)


def _gave_up_over(judge: Visit, visits: list[Visit]) -> bool:
    """Whether the next decision after a verdict escalated for no other reason than its `ok`."""
    decision = next((v.decision for v in visits if v.number >= judge.number and v.decision), None)
    if not decision or decision.kind != "escalate":
        return False
    taken = [note for note in decision.considered if note["edge"] == decision.edge]
    return all(
        set(note.get("read", ())) == {f"{judge.node}.ok"} for note in taken if "when" in note
    )


def verdict_of(visit: Visit) -> Evidence:
    verdict = visit.value
    label = f", as {show(verdict['label'])}" if verdict["label"] else ""
    text = f"{visit.name} judged it {'ok' if verdict['ok'] else 'not ok'}{label}"
    return Evidence(text, verdict["feedback"], visit)


def _decided(visit: Visit) -> list[Evidence]:
    assert visit.decision is not None
    decision, found, guard = visit.decision, [], ""
    for note in decision.considered:
        edge = f"{visit.name} could not take the edge “{note['kind']}: {note['to']}”"
        if note.get("spent"):
            found.append(Evidence(f"{edge}: its max of {note['max']} is spent", "", visit, True))
        elif note.get("repeats"):
            found.append(Evidence(f"{edge}: the planner has repeated itself", "", visit, True))
        elif note["edge"] == decision.edge and "when" in note:
            guard = "\n".join(
                [note["when"], *(f"{k} = {show(v)}" for k, v in note["read"].items())]
            )
    kinds = ", ".join(decision.failures)
    if decision.edge is None:
        why = f"no edge was left for {kinds}" if kinds else "no edge was left"
        return [*found, Evidence(f"{visit.name} escalated, since {why}", "", visit, True)]
    what = f"the edge “{decision.kind}: {decision.reason or decision.to}”"
    caught = f"caught {kinds} and " if kinds else ""
    return [*found, Evidence(f"{visit.name} {caught}took {what}", guard, visit, True)]
