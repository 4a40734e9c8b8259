"""Write an evaluation's page, and in a folder beside it the page of each run that failed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from rolegraph._base.concurrency import block_on
from rolegraph._cli.evals import tables
from rolegraph._cli.evals.design import Design
from rolegraph._cli.evals.figures import Figures, Results
from rolegraph._cli.evals.trials import DIGITS, Trial
from rolegraph._cli.options import resume_command
from rolegraph._cli.output_files import save
from rolegraph._journal import Journal
from rolegraph._views.report.evaluation import Evaluation, FailedTrial, Mark, Plot, evaluation_page
from rolegraph._views.report.page import page_of
from rolegraph._views.report.run_diagram import Known, find_graph
from rolegraph.errors import RunError


def write_pages(
    file: str, results: Results, trials: list[Trial], design: Design, journal: str
) -> None:
    folder = f"{Path(file).stem}-runs"
    # The rest of an id is the user's text, which may be no name for a file.
    failed = {f"{folder}/{it.id[-DIGITS:]}.html": it for it in trials if not it.has_passed}
    failures = [
        FailedTrial(
            it.graph,
            it.title,
            tables.why_it_failed(it),
            it.id,
            quote(path, errors="surrogateescape"),
        )
        for path, it in failed.items()
    ]
    evaluation = Evaluation(
        graphs=list(results.graphs),
        heading=tables.heading(trials, design),
        choice=tables.choice(results),
        warning=tables.outages(trials),
        plots=list(_plots(results, design)),
        tables=tables.tables_of(results, design),
        failures=failures,
    )
    save(file, evaluation_page(evaluation), "html", is_private=True)
    _write_runs({Path(file).expanduser().parent / path: it for path, it in failed.items()}, journal)


def _write_runs(trials: dict[Path, Trial], journal: str) -> None:
    known: dict[str, Known] = {}
    with contextlib.closing(Journal(journal, create=False)) as opened:
        for path, trial in trials.items():
            try:
                path.parent.mkdir(mode=0o700, exist_ok=True)
            except OSError as error:
                raise RunError(
                    f"The folder '{path.parent}' cannot be made: {error.strerror}."
                ) from None
            history = block_on(opened.history(trial.key))
            if trial.graph not in known:
                known[trial.graph] = find_graph(history)
            page = page_of(history, known[trial.graph], resume_command(trial.id, journal, None))
            save(str(path), page, "html", is_private=True)


def _plots(results: Results, design: Design) -> Iterator[Plot]:
    graphs, unit = results.graphs, results.cheapest_by
    by_price = dict(sorted(graphs.items(), key=lambda it: getattr(it[1].usage, unit)))
    chosen = results.cheapest if len(graphs) > 1 else None
    yield _plot("Pass rate and cost", by_price, unit, chosen)
    for label, figures in graphs.items():
        if design.varied:
            yield _plot(f"{label}, by {design.varied.name}", figures.values, unit, None)


def _plot(title: str, rows: dict[str, Figures], unit: str, chosen: str | None) -> Plot:
    costs = {label: float(getattr(it.usage, unit)) for label, it in rows.items()}
    most, marks = max(costs.values()) or 1, []
    for label, figures in rows.items():
        rate, cost = figures.pass_rate, costs[label]
        passed = rate.low, rate.value, rate.high, tables.with_interval(rate)
        marks.append(Mark(label, *passed, cost / most, tables.amount(cost), label == chosen))
    return Plot(title, tables.UNITS[unit], marks)
