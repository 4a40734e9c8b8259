"""Write the plan that a run's model wrote, or that the run reused, as a plan file."""

from __future__ import annotations

import io

from ruamel.yaml import YAML

from rolegraph._state.history import RunHistory
from rolegraph._state.records import PlanRecord
from rolegraph.errors import RunError


def as_plan_file(history: RunHistory) -> str:
    """Give the plan that it left for later runs, or else the last that it had from a model."""
    plans = [visit for visit in history.visits if visit.role == "planner" and visit.value]
    found = [it.value["steps"] for it in plans if it.value["steps"] and "messages" in it.value]
    found += [record.steps for record in history.of(PlanRecord) if record.action == "kept"]
    if not found:
        raise RunError(f"Run {history.row.id} has no plan that a model wrote.")
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.dump({"steps": dict(found[-1])}, text)
    return text.getvalue()
