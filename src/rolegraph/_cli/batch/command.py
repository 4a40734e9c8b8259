"""`rolegraph run --each`: a batch, its report and its signals."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import typer

from rolegraph._base.concurrency import block_on
from rolegraph._cli.batch.lines import Line, read_lines
from rolegraph._cli.batch.runner import Batch, Job, Naming, start_once
from rolegraph._cli.batch.summary import Summary
from rolegraph._cli.options import read_input, resume_command
from rolegraph._cli.signals import Stopped, until_signal
from rolegraph._graph.graph import Graph
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle, new_run_id
from rolegraph._hosts.readiness import require_tools
from rolegraph._hosts.selection import lifecycle_of
from rolegraph._journal import Journal
from rolegraph._state.run_keys import run_key
from rolegraph._views.terminal.output import BAD_USAGE, complain, quiet
from rolegraph.errors import GraphError, InputError, RolegraphError

CONCURRENCY = 8


@dataclass(frozen=True)
class Each:
    """What the command line says of a batch."""

    file: str
    sets: list[str] | None
    id: str | None
    concurrency: int | None
    journal: str
    temporal: str | None
    plain: bool
    as_json: bool
    whose: Options


def run_each(load: Callable[[], Graph], each: Each) -> NoReturn:
    journal = Journal(each.journal)
    summary = Summary(partial(_resume_command, journal, each), as_json=each.as_json)
    try:
        with quiet(each.as_json):
            _run(load(), journal, each, summary)
    except RolegraphError as error:
        if each.as_json:  # On one line, like the rest.
            problems = error.problems if isinstance(error, GraphError | InputError) else []
            summary.print_json({"error": str(error), "problems": problems})
        complain(str(error))
        raise typer.Exit(BAD_USAGE) from None
    raise typer.Exit(summary.exit_code)


def _run(graph: Graph, journal: Journal, each: Each, summary: Summary) -> None:
    for warning in graph.problems:
        complain(str(warning))
    sets = read_input(None, each.sets).data
    lines = partial(read_lines, each.file, "--each", graph.spec.input)
    count = partial(_count, each.file, lines)
    bar = contextlib.nullcontext() if each.plain else summary.progress.showing(count)
    with until_signal("run the same command again.") as loop:  # Its text may hold secrets.
        loop.say_last = summary.progress.abandon
        lifecycle = loop.run(prepare(graph, journal, each.temporal))
        # Without the journal's own random text, no guess at a secret can be tested.
        naming = Naming(graph, each.id, sets, loop.run(journal.constant("salt", 16)))
        batch = Batch(partial(_job_of, lifecycle, naming, each.whose), summary.add)
        try:
            with bar:
                loop.run(batch.run(lines(), each.concurrency or CONCURRENCY))
        except (Stopped, RolegraphError) as error:
            if summary.has_lines or isinstance(error, Stopped):
                summary.summarise(is_complete=False)
            raise
        summary.summarise(is_complete=True)


def _job_of(lifecycle: Lifecycle, naming: Naming, whose: Options, line: Line) -> Job:
    id = naming(source := line.parse())
    return Job(id, partial(start_once, lifecycle, source, id, whose))


def _count(file: str, lines: Callable[[], Iterator[Line]]) -> int | None:
    can_be_read_twice = file != "-" and Path(file).is_file()
    return sum(1 for _ in lines()) if can_be_read_twice else None


def _resume_command(journal: Journal, each: Each, id: str) -> str:
    """A run stays where it began, on Temporal or off it, whatever this command was told."""
    run = run_key(id, each.whose.tenant)
    return resume_command(run, each.journal, block_on(journal.start_of(run)).temporal)


async def prepare(graph: Graph, journal: Journal, temporal: str | None) -> Lifecycle:
    """Raise whatever would hit every line."""
    require_tools(graph)
    lifecycle = lifecycle_of(graph, journal, temporal)
    await lifecycle.host.prepare(Options())
    async with lifecycle.host.hold(new_run_id(), may_start=True):
        return lifecycle
