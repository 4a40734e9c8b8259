"""An evaluation's figures in words and rows, the same for the terminal and the page."""

from __future__ import annotations

from decimal import Decimal

from rolegraph._base.diagnostics import plural
from rolegraph._cli.evals.design import Design
from rolegraph._cli.evals.figures import Difference, Figures, Results, Score
from rolegraph._cli.evals.intervals import Estimate
from rolegraph._cli.evals.trials import Trial
from rolegraph._views.report.evaluation import Table

UNITS = {"cost": "cost", "tokens": "tokens", "tool_calls": "tool calls", "seconds": "seconds"}


def heading(trials: list[Trial], design: Design) -> str:
    cases, groups = len({t.case.line for t in trials}), len({t.group for t in trials})
    text = plural(cases, "case") + (f" in {plural(groups, 'group')}" if groups < cases else "")
    text += f", {plural(design.repeat, 'repeat')}: {plural(len(trials), 'trial')}"
    reused = sum(trial.is_reused for trial in trials)
    return text + (f", of which {reused:,} had been run before." if reused else ".")


def tables_of(results: Results, design: Design) -> list[Table]:
    graphs = results.graphs
    tables = [
        _scores("Pass rates, with 95% intervals", "graph", dict(graphs), design.repeat),
        Table("The mean of a trial", [_SPENDING, *(_spending(*it) for it in graphs.items())]),
    ]
    endings = dict.fromkeys(ending for figures in graphs.values() for ending in figures.endings)
    if len(endings) > 1:
        rows = [[e, *(f"{it.endings.get(e, 0):,}" for it in graphs.values())] for e in endings]
        tables.append(Table("How the runs ended", [["ending", *graphs], *rows]))
    for label, figures in graphs.items():
        of = f" of {label}" * (len(graphs) > 1)
        if design.varied:
            name, values = design.varied.name, figures.values
            tables.append(_scores(f"By value{of}", name, dict(values), design.repeat))
            for check in figures.checks if len(figures.checks) > 1 else ():
                scores = {value: some.checks[check] for value, some in values.items()}
                tables.append(_scores(f"By value{of}, for {check} alone", name, scores, 1))
        elif len(figures.checks) > 1:
            tables.append(_scores(f"By expectation{of}", "expect", figures.checks, 1))
    return tables


def choice(results: Results) -> str:
    """Name the graph to choose, and say how much worse it may still be."""
    if len(results.graphs) < 2:
        return ""
    name, unit = results.cheapest, UNITS[results.cheapest_by]
    text = f"The cheapest by {unit} that is not measurably worse: {name}."
    if gap := results.graphs[name].difference:
        most = f"{-100 * gap.points.low:.0f}"
        return f"{text} It could still be {most} points below {gap.against}."
    return f"{text} No graph passed more trials."


def outages(trials: list[Trial]) -> str:
    errors = [trial.outage for trial in trials if trial.outage is not None]
    if not errors:
        return ""
    return (
        f"{plural(len(errors), 'failed trial')} ended on an error of a model's provider, and "
        f"will be run again by the same command. The first: {errors[0][:200]}"
    )


def why_it_failed(trial: Trial) -> list[str]:
    is_done = trial.run and trial.run.status == "done"
    return trial.mistakes if is_done else [f"the run is {trial.ending}", *trial.mistakes]


def percent(share: float) -> str:
    """Only none and all are written as 0% and 100%."""
    text = f"{100 * share:.0f}"
    is_misleading = text in ("0", "100") and round(share, 9) not in (0, 1)
    return f"{min(max(100 * share, 0.1), 99.9):.1f}%" if is_misleading else f"{text}%"


def with_interval(rate: Estimate) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)[:-1]} to {percent(rate.high)[:-1]})"


def amount(number: float | Decimal | None) -> str:
    """Write three digits that count, and never an exponent."""
    if number is None:
        return "no price"
    return f"{number:,.0f}" if number >= 100 else f"{Decimal(f'{float(number):.3g}'):f}"


def _scores(title: str, first: str, scores: dict[str, Score], repeat: int) -> Table:
    against = next((s.difference.against for s in scores.values() if s.difference), None)
    rows = [[first, "cases", "passed", "pass rate"]]
    rows[0] += [f"pass all {repeat}"] * (repeat > 1)
    rows[0] += [] if against is None else [f"points against {against or repr('')}", "cases up/down"]
    for name, it in scores.items():
        row = [name or repr(""), f"{it.cases:,}", f"{it.passed:,}/{it.trials:,}"]
        row += [with_interval(it.pass_rate), *[with_interval(it.pass_all)] * (repeat > 1)]
        rows.append(row + ([] if against is None else _difference(it.difference)))
    return Table(title, rows)


def _difference(gap: Difference | None) -> list[str]:
    if gap is None:
        return ["", ""]
    value, low, high = (f"{round(100 * it):+}" for it in vars(gap.points).values())
    verdict = (" worse" if gap.points.value < 0 else " better") * gap.is_measurable
    return [f"{value} ({low} to {high}){verdict}", f"{gap.better:,}/{gap.worse:,}"]


_SPENDING = ["graph", "model calls", "tool calls", "tokens", "cost", "seconds"]


def _spending(label: str, figures: Figures) -> list[str]:
    return [label, *map(amount, vars(figures.usage).values())]
