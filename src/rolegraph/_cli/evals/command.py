"""`rolegraph eval`: check everything, run the trials as a batch, and report."""

from __future__ import annotations

import contextlib
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rolegraph._base.diagnostics import plural
from rolegraph._cli.batch.command import CONCURRENCY, prepare
from rolegraph._cli.batch.progress import Progress
from rolegraph._cli.batch.runner import Batch, Job, LineResult
from rolegraph._cli.evals.cases import read_cases
from rolegraph._cli.evals.design import Design
from rolegraph._cli.evals.figures import Results, results_of
from rolegraph._cli.evals.tables import choice, heading, outages, tables_of, why_it_failed
from rolegraph._cli.evals.trials import Trial, plan_trials, refusal
from rolegraph._cli.options import load_graph
from rolegraph._cli.signals import until_signal
from rolegraph._graph.graph import Graph
from rolegraph._journal import Journal
from rolegraph._journal.addresses import masked
from rolegraph._views.terminal.output import complain, one_line, print_json, print_table, quiet, say
from rolegraph.errors import RunError

_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Settings:
    """What the command line says, apart from the design."""

    graphs: list[str]
    tools: list[str] | None
    models: dict[str, str]
    cases: str
    journal: str
    concurrency: int | None
    html: str | None
    plain: bool
    as_json: bool


def run_eval(settings: Settings, design: Design) -> None:
    if settings.html == "-":
        raise RunError("--html needs the name of a file, since the failed runs go beside it.")
    with contextlib.closing(Journal(settings.journal)) as journal, quiet():
        trials = _run(_load(settings), journal, settings, design)
    results = results_of(trials)
    if not settings.as_json:
        _print(results, trials, design, settings.journal)
    if warning := outages(trials):
        complain(one_line(warning))
    if settings.html is not None:
        from rolegraph._cli.evals.pages import write_pages

        with quiet():
            write_pages(settings.html, results, trials, design, settings.journal)
        if not settings.as_json:
            say(f"\nWrote {settings.html}.")
    if settings.as_json:
        whole = {"repeat": design.repeat, "vary": design.varied and design.varied.name}
        print_json(whole | vars(results) | {"trials": [_as_json(trial) for trial in trials]})


def _load(settings: Settings) -> dict[str, Graph]:
    """Give the graphs by label: the file's name or, where two share that, its path."""
    files, graphs = settings.graphs, {}
    stems = Counter(Path(file).stem for file in files)
    for file in files:
        if files.count(file) > 1:
            raise RunError(f"'{file}' is given twice. For more trials of it, use --repeat.")
        graph = load_graph(file, settings.tools, settings.models)
        for warning in graph.problems:
            complain(str(warning))
        graphs[file if stems[Path(file).stem] > 1 else Path(file).stem] = graph
    return graphs


def _run(
    graphs: dict[str, Graph], journal: Journal, settings: Settings, design: Design
) -> list[Trial]:
    cases, problems = read_cases(settings.cases, list(graphs.values()))
    if not (cases or problems):
        raise RunError(f"--cases: '{settings.cases}' has no cases.")
    with until_signal("run the same command again.") as loop:
        lifecycles = {label: loop.run(prepare(it, journal, None)) for label, it in graphs.items()}
        salt = loop.run(journal.constant("salt", 16))
        trials, misfits = plan_trials(lifecycles, cases, design, salt, settings.cases)
        if problems or misfits:  # Figures without these cases would answer another question.
            raise refusal(problems + misfits)
        tally = _Tally(trials)
        loop.say_last = tally.progress.abandon
        batch = Batch[Trial](lambda trial: Job(trial.id, trial.go), tally.add)
        bar = tally.progress.showing(lambda: len(trials))
        with contextlib.nullcontext() if settings.plain else bar:
            loop.run(batch.run(iter(trials), settings.concurrency or CONCURRENCY))
    if refused := sum(trial.run is None for trial in trials):
        raise RunError(
            f"{plural(refused, 'trial')} could not be run, so there are no figures. "
            "The others are kept: mend the cause, and run the same command again."
        )
    return trials


class _Tally:
    """Shows progress on standard error: a bar in a terminal, and else a line for each trial."""

    def __init__(self, trials: list[Trial]) -> None:
        self.progress, self._trials, self._counts = Progress(), trials, Counter[str]()

    def add(self, result: LineResult) -> None:
        trial, counts = self._trials[result.line - 1], self._counts
        word = result.status if not trial.run else "passed" if trial.has_passed else "failed"
        counts[word] += 1
        self.progress.advance(lambda: ", ".join(f"{n:,} {word}" for word, n in counts.items()))
        if result.error or not (self.progress.is_shown or trial.is_reused):
            place = f"{counts.total():,}/{len(self._trials):,} {trial.graph}, {trial.title}"
            complain(one_line(f"{place}: {word}" + (f": {result.error}" if result.error else "")))


def _print(results: Results, trials: list[Trial], design: Design, journal: str) -> None:
    say(heading(trials, design))
    for table in tables_of(results, design):
        say(f"\n{one_line(table.title)}", "bold")
        print_table([[one_line(cell) for cell in row] for row in table.rows], "  ")
    if failed := [trial for trial in trials if not trial.has_passed]:
        say(f"\nFailures: rolegraph show RUN --journal {shlex.quote(masked(journal))}", "bold")
        for trial in failed[:_FAILURES_SHOWN]:
            say(one_line(f"  {trial.id}  {trial.title}: {'; '.join(why_it_failed(trial))}"))
        if len(failed) > _FAILURES_SHOWN:
            say(f"  and {len(failed) - _FAILURES_SHOWN:,} more, which --html and --json list")
    if chosen := choice(results):
        say(f"\n{one_line(chosen)}", "bold")


def _as_json(trial: Trial) -> dict[str, Any]:
    assert trial.run
    run = {name: getattr(trial.run, name) for name in ("id", "status", "reason", "output", "usage")}
    case = {"line": trial.case.line, "name": trial.case.name or None}
    place = {"graph": trial.graph, **case, "value": trial.value, "repeat": trial.repeat}
    verdict = {"passed": trial.has_passed, "mistakes": trial.mistakes, "outage": trial.outage}
    return place | verdict | {"reused": trial.is_reused} | run
