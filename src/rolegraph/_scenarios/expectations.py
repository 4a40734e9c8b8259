"""Hold a run to what a scenario, or a case of `rolegraph eval`, expects of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import networkx as nx

from rolegraph._base.codec import show, show_call
from rolegraph._scenarios.matching import matches, typed
from rolegraph._scenarios.spec import Expectation
from rolegraph._state.history import RunHistory
from rolegraph.run import Run

Calls = list[tuple[str, dict[str, Any]]]


def path_of(history: RunHistory) -> list[str]:
    return [visit.node for visit in history.path if visit.finished]


@dataclass(frozen=True)
class Deeds:
    """What a run, a turn or a whole conversation did. Writes and refusals are by their call."""

    calls: Calls = field(default_factory=list)
    writes: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    refusals: dict[str, tuple[str, str]] = field(default_factory=dict)  # The tool and the rule.

    def after(self, history: RunHistory, calls: Calls) -> Deeds:
        """Add a run, or what it has done since it paused. `calls` is all that were ever made."""
        refusals = {it.record.call: (it.record.tool, it.sentence) for it in history.refusals}
        return Deeds(list(calls), self.writes | _writes(history), self.refusals | refusals)

    def since(self, earlier: Deeds) -> Deeds:
        return Deeds(
            self.calls[len(earlier.calls) :],
            {id: write for id, write in self.writes.items() if id not in earlier.writes},
            {id: rule for id, rule in self.refusals.items() if id not in earlier.refusals},
        )


def unmet(expect: Expectation, run: Run, history: RunHistory, deeds: Deeds) -> Iterator[str]:
    """Word each expectation that fails."""
    found = {"status": run.status, "reason": run.reason, "output": run.output}
    found |= {"path": path_of(history), "model_calls": run.usage.model_calls}
    found |= {"reply": run.reply} if "reply" in expect.model_fields_set else {}
    for key, value in found.items():
        if key in expect.model_fields_set and not matches(typed(getattr(expect, key)), value):
            why = f" ({run.failures[0].message})" if run.failures and key != "output" else ""
            yield f"{key} is {show(value, 400)}, not {show(getattr(expect, key), 400)}{why}"
    yield from _miscalled(expect.calls, deeds.calls)
    yield from _miscalled(dict.fromkeys(expect.not_called, 0), deeds.calls)
    refused = sorted(sentence for _, sentence in deeds.refusals.values())
    if "refused" in expect.model_fields_set and refused != sorted(expect.refused):
        yield f"the refusals were {show(refused, 400)}, not {show(expect.refused, 400)}"
    if "writes" in expect.model_fields_set:
        writes = list(deeds.writes.values())
        yield from _miscalled(expect.writes, writes, "wrote")
        for tool, args in writes:
            if tool not in expect.writes:
                yield f"{show_call(tool, args, 100)} was not among the writes expected"


def _writes(history: RunHistory) -> dict[str, tuple[str, dict[str, Any]]]:
    """Give each write that took effect or may have, once however often it was tried."""
    return {
        call.record.call: (call.record.tool, call.record.args)
        for call in history.made
        if call.kind not in ("read", "model")
        and (not call.has_failed or call.outcome.unsure or call.outcome.happened)
    }


def _miscalled(expected: dict[str, Any], calls: Calls, verb: str = "was called") -> Iterator[str]:
    for tool, wanted in expected.items():
        made = [args for name, args in calls if name == tool]
        if isinstance(wanted, int):
            if len(made) != wanted:
                yield f"{tool} {verb} {len(made)} times, not {wanted}"
        elif not _pair_off(typed(wanted), made):
            yield f"{tool} {verb} with {show(made, 400)}, not {show(wanted, 400)}"


def _pair_off(wanted: list[Any], made: list[dict[str, Any]]) -> bool:
    """Whether each wanted call can be given a call of its own, with none left over."""
    fits: Any = nx.Graph()
    fits.add_edges_from(
        (i, ~j) for i, w in enumerate(wanted) for j, m in enumerate(made) if matches(w, m)
    )
    return len(wanted) == len(made) == len(nx.max_weight_matching(fits, maxcardinality=True))
