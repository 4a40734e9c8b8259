"""Run a plan on the model, and say exactly why it fails if it does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from rolegraph._base.diagnostics import plural
from rolegraph._base.verdict import Verdict
from rolegraph._strips.plan_text import Malformed, read_plan
from rolegraph._strips.strips import Action, Atom, Condition, Task, plain, written


def verify(task: Task, plan: str | Sequence[str]) -> tuple[Verdict, list[Action]]:
    """Judge a plan. Also give the steps that could be read."""
    steps: list[Action] = []
    try:
        for step in read_plan(task, plan):
            steps.append(step)  # Those before a malformed one are kept.
    except Malformed as fault:
        number = len(steps) + 1
        feedback = f"Step {number}, `{fault.text}`, cannot be read. {fault.reason}"
        return _verdict("malformed", feedback, steps, step=number, action=fault.text), steps
    return _run(task, steps), steps


def _run(task: Task, steps: list[Action]) -> Verdict:
    state = set(task.init)
    for number, step in enumerate(steps, 1):
        lacking = [need for need in dict.fromkeys(step.needs) if not need.met_in(state)]
        unpriced = [] if task.is_priced(step) else [written(cast(Atom, step.cost))]
        if lacking or unpriced:
            reason = f"its cost, {''.join(unpriced)}, has no value"
            if lacking:
                reason = f"it lacks {_explained(lacking, steps[: number - 1])}"
            return _verdict(
                "inapplicable",
                f"Step {number}, {step}, cannot run: {reason}.",
                steps,
                step=number,
                action=str(step),
                lacking=list(map(str, lacking)) or unpriced,
            )
        state.difference_update(step.deletes)
        state.update(step.adds)
    cost = plain(task.cost(*steps))
    if unmet := [goal for goal in task.goal if not goal.met_in(state)]:
        lead = "Every step can run, but at the end" if steps else "The plan has no steps, and"
        feedback = f"{lead} the goal lacks {_explained(unmet, steps)}."
        return _verdict("goal_unmet", feedback, steps, unmet=list(map(str, unmet)), cost=cost)
    feedback = f"The plan is valid: {plural(len(steps), 'step')}, at a cost of {cost}."
    return _verdict("valid", feedback, steps, cost=cost)


def _explained(conditions: list[Condition], done: list[Action]) -> str:
    """List false conditions, each with the step that last made it false, if one did."""
    undone: dict[Condition, str] = {}
    for number, step in enumerate(done, 1):
        lost = [*map(Condition, step.deletes), *(Condition(atom, False) for atom in step.adds)]
        undone.update(dict.fromkeys(lost, f", which step {number}, {step}, made false"))
    return "; and ".join(f"{condition}{undone.get(condition, '')}" for condition in conditions)


def _verdict(label: str, feedback: str, steps: list[Action], **found: Any) -> Verdict:
    # Every field is always there, so that an expression can read it whatever the label.
    found = {"step": None, "action": None, "lacking": [], "unmet": [], "cost": None} | found
    plan = list(map(str, steps))
    return Verdict(ok=label == "valid", label=label, feedback=feedback, plan=plan, **found)
