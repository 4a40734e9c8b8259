"""Count the refusals by label, and word them."""

from __future__ import annotations

from collections import Counter

from .recordings import LABELS
from .replay import Judgement


def counts(judgements: list[Judgement]) -> dict[str, dict[str, int]]:
    """Give `refused` and `total`, each with every label."""
    refused = Counter(each.call.label for each in judgements if each.refusal)
    total = Counter(each.call.label for each in judgements)
    return {
        "refused": {label: refused[label] for label in LABELS},
        "total": {label: total[label] for label in LABELS},
    }


def text(judgements: list[Judgement]) -> str:
    """Give the counts as a table, and then each refused write that the benchmark holds right."""
    found = counts(judgements)
    lines = [f"{'label':<12}{'refused':>8}{'total':>8}"]
    lines += [f"{key:<12}{found['refused'][key]:>8}{found['total'][key]:>8}" for key in LABELS]
    disputed = [
        f"  task {each.conversation.task}, trial {each.conversation.trial}: "
        f"{each.call.tool} ({each.call.label}): {each.refusal}"
        for each in judgements
        if each.refusal and each.call.label in ("expected", "passed")
    ]
    if disputed:
        lines += ["", "Expected or passed writes that are refused, and the rule that each fails:"]
    return "\n".join(lines + disputed)
