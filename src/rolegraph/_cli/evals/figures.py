"""What judged trials add up to: each graph's figures, and which graph to choose."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from statistics import fmean
from typing import TypeVar

from rolegraph._cli.evals.intervals import Estimate, difference, rate
from rolegraph._cli.evals.trials import Trial
from rolegraph._graph.graph import Graph

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Spending:
    """The mean of a trial."""

    model_calls: float
    tool_calls: float
    tokens: float
    cost: Decimal | None  # None: a model has no price.
    seconds: float


@dataclass(frozen=True)
class Difference:
    """Of a pass rate from another, on the same cases."""

    against: str
    points: Estimate
    better: int  # Cases in which it passed more often,
    worse: int  # and less often.

    @property
    def is_measurable(self) -> bool:
        return not self.points.low <= 0 <= self.points.high


@dataclass(frozen=True)
class Score:
    """Of whole cases, or of one of the things that they expect."""

    cases: int
    trials: int
    passed: int
    pass_rate: Estimate
    pass_all: Estimate  # The share of cases that passed every time.
    difference: Difference | None


@dataclass(frozen=True)
class Figures(Score):
    usage: Spending
    endings: dict[str, int]
    checks: dict[str, Score]
    values: dict[str, Figures] = field(default_factory=dict)  # Of the input that is varied.


@dataclass(frozen=True)
class Results:
    graphs: dict[str, Figures]
    best: str
    cheapest: str  # Of those that are not measurably worse than the best.
    cheapest_by: str  # The field of `Spending` that decided.


@dataclass(frozen=True)
class _Baseline:
    name: str
    trials: list[Trial]
    comparisons: int


def results_of(trials: list[Trial]) -> Results:
    """Every graph and value must have the same cases and repeats, in the same order."""
    graphs = _split(trials, lambda trial: trial.graph)
    spent = {label: _spending(some) for label, some in graphs.items()}
    is_priced = all(usage.cost is not None for usage in spent.values())
    units = ["cost"] * is_priced + ["tokens", "tool_calls", "seconds"]
    by_price = sorted(graphs, key=lambda label: [getattr(spent[label], unit) for unit in units])
    best = max(by_price, key=lambda label: sum(trial.has_passed for trial in graphs[label]))
    # The best is picked from the same trials, so any pair of graphs might have been compared.
    baseline = _Baseline(best, graphs[best], math.comb(len(graphs), 2))
    figures = {
        label: _figures(some, None if label == best else baseline, _by_value(some))
        for label, some in graphs.items()
    }
    sound = (it for it in by_price if not ((gap := figures[it].difference) and gap.is_measurable))
    differing = (unit for unit in units if len({getattr(it, unit) for it in spent.values()}) > 1)
    return Results(figures, best, next(sound), next(differing, units[0]))


def _by_value(trials: list[Trial]) -> dict[str, Figures]:
    if trials[0].value is None:
        return {}
    values = _split(trials, lambda trial: str(trial.value))
    first = next(iter(values))
    baseline = _Baseline(first, values[first], len(values) - 1)
    return {v: _figures(some, None if v == first else baseline, {}) for v, some in values.items()}


def _figures(
    trials: list[Trial], baseline: _Baseline | None, values: dict[str, Figures]
) -> Figures:
    names = dict.fromkeys(name for trial in trials for name in trial.checks)
    return Figures(
        **vars(_score(trials, baseline, None)),
        usage=_spending(trials),
        endings=dict(Counter(trial.ending for trial in trials).most_common()),
        checks={name: _score(trials, baseline, name) for name in names},
        values=values,
    )


def _score(trials: list[Trial], baseline: _Baseline | None, check: str | None) -> Score:
    def marks_of(some: list[Trial]) -> dict[Trial, int]:
        if check is None:
            return {trial: int(trial.has_passed) for trial in some}
        return {trial: int(not trial.checks[check]) for trial in some if check in trial.checks}

    marks, gap = marks_of(trials), None
    cases = _split(marks, lambda trial: trial.case.line).values()
    # A case is reliable with one value of a varied input if all its repeats with that value pass.
    repeats = _split(marks, lambda trial: (trial.case.line, trial.value)).values()
    always = {some[0]: min(marks[trial] for trial in some) for some in repeats}
    if baseline:
        theirs = marks_of(baseline.trials).values()
        gaps = {
            trial: mark - other for (trial, mark), other in zip(marks.items(), theirs, strict=True)
        }
        by_case = [sum(gaps[trial] for trial in some) for some in cases]
        points = difference(_grouped(gaps), baseline.comparisons)
        better, worse = sum(n > 0 for n in by_case), sum(n < 0 for n in by_case)
        gap = Difference(baseline.name, points, better, worse)
    passed = sum(marks.values())
    return Score(len(cases), len(marks), passed, rate(_grouped(marks)), rate(_grouped(always)), gap)


def _spending(trials: list[Trial]) -> Spending:
    spent = [trial.run.usage for trial in trials if trial.run]
    units = ("model_calls", "tool_calls", "tokens", "seconds")
    means = {unit: fmean(getattr(usage, unit) for usage in spent) for unit in units}
    cost = sum((usage.cost for usage in spent), Decimal(0)) / len(spent)
    return Spending(cost=cost if _is_priced(trials[0].lifecycle.graph) else None, **means)


def _is_priced(graph: Graph) -> bool:
    users = ((g.models, alias) for g in graph.family() for _, alias in g.model_users())
    return all(models.spec(alias).price or models.is_absent(alias) for models, alias in users)


def _grouped(marks: dict[Trial, int]) -> list[list[int]]:
    return [[marks[trial] for trial in some] for some in _split(marks, lambda t: t.group).values()]


def _split(trials: Iterable[Trial], key: Callable[[Trial], K]) -> dict[K, list[Trial]]:
    parts = defaultdict(list)
    for trial in trials:
        parts[key(trial)].append(trial)
    return parts
