"""The plans that a run made, and what each repair changed."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

from rolegraph._base.codec import show_call
from rolegraph._state.history import RunHistory, Visit
from rolegraph._state.records import DecisionRecord


@dataclass
class Proposal:
    """What a planner gave: its steps or, where they were refused, its model's words."""

    visit: Visit
    lines: list[str]
    times: int = 1  # How often the planner gave just this.
    before: Proposal | None = None  # The plan that it repairs.
    repair: Visit | None = None  # Where the repair was decided.
    cause: Visit | None = None  # The failure or the verdict that led to it.

    @property
    def is_reused(self) -> bool:
        return bool(self.visit.value and self.visit.value.get("reused"))

    @property
    def changes(self) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
        """Give the lines of the old plan and of this one, each with whether the other lacks it."""
        old = self.before.lines if self.before else []
        blocks = difflib.SequenceMatcher(None, old, self.lines).get_matching_blocks()
        stayed = {block.a + place for block in blocks for place in range(block.size)}
        kept = {block.b + place for block in blocks for place in range(block.size)}
        return (
            [(line, place not in stayed) for place, line in enumerate(old)],
            [(line, place not in kept) for place, line in enumerate(self.lines)],
        )


def proposals_of(history: RunHistory) -> list[Proposal]:
    """List the plans in order. One that only repeats an earlier plan is counted, not listed."""
    found: list[Proposal] = []
    seen: dict[tuple[str, ...], Proposal] = {}
    latest: dict[str, Proposal] = {}  # These three are by agent.
    previous: dict[str, Visit] = {}
    causes: dict[str, Visit] = {}
    for visit in history.visits:
        agent = visit.within
        if visit.role == "planner" or visit.steps:
            new, last = Proposal(visit, _lines(visit)), previous.get(agent)
            cause = causes.pop(agent, None)
            if last and last.decision and _repairs(last.decision, visit.node):
                new.before, new.repair, new.cause = latest.get(agent), last, cause
                found.append(new)
            elif (first := seen.setdefault((visit.name, *new.lines), new)) is new:
                found.append(new)
            else:
                first.times += 1
            latest[agent] = new
        if visit.failures or visit.role == "evaluator":
            causes[agent] = visit
        previous[agent] = visit
    return found


def _repairs(decision: DecisionRecord, planner: str) -> bool:
    return decision.kind in ("repair", "escalate") and decision.to == planner


def _joined(call: str) -> str:
    """Undo the line breaks between arguments, so that a change of layout is no change."""
    return re.sub(r",\n\s*", ", ", call)


def _lines(visit: Visit) -> list[str]:
    if visit.value:
        steps = [f"{name} = {_joined(call)}" for name, call in visit.value["steps"].items()]
        answer = visit.value.get("answer")
        return steps if answer is None else [*steps, f"Answer: {answer}"]
    reply = visit.calls[-1].outcome.value if visit.calls else None
    if not reply:
        return []
    calls = [show_call(call["name"], call["args"]) for call in reply["tool_calls"]]
    return [*filter(str.strip, reply["text"].splitlines()), *calls, *reply.get("broken", ())]
