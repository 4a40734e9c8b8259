"""`rolegraph run --each`: a batch, its report and its signals, and its runs in a journal."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from rolegraph._base.secrets import markers
from rolegraph._cli.batch.jsonl import read_lines
from rolegraph._cli.batch.runner import Batch, Naming, Start, Started
from rolegraph._cli.batch.summary import Summary
from rolegraph._cli.follow import quiet
from rolegraph._cli.options import read_input, resume_command_in
from rolegraph._cli.signals import Stopped, until_signal
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Source
from rolegraph._journal import Journal
from rolegraph._views.terminal.output import BAD_USAGE, complain
from rolegraph.errors import GraphError, InputError, RolegraphError, RunError

if TYPE_CHECKING:
    from rolegraph._hosts.local import Runner

CONCURRENCY = 8

# Raises whatever would hit every line. Else it gives the way to start one.
Prepare = Callable[[Graph, Journal], Coroutine[Any, Any, Start]]


@dataclass(frozen=True)
class Each:
    """What the command line says of a batch."""

    file: str
    sets: list[str] | None
    id: str | None
    concurrency: int | None
    journal: str
    plain: bool
    as_json: bool


async def in_this_process(graph: Graph, journal: Journal) -> Start:
    from rolegraph._hosts.local import Runner
    from rolegraph._hosts.readiness import require_tools

    require_tools(graph)
    runner = Runner(graph, journal, None)
    await runner.set_up_models()
    return partial(start_line, runner)


def run_each(load: Callable[[], Graph], each: Each, prepare: Prepare = in_this_process) -> NoReturn:
    journal = Journal(each.journal)
    summary = Summary(partial(resume_command_in, journal, each.journal), as_json=each.as_json)
    try:
        with quiet(each.as_json):
            _run(load(), journal, each, prepare, summary)
    except RolegraphError as error:
        if each.as_json:  # On one line, like the rest.
            problems = error.problems if isinstance(error, GraphError | InputError) else []
            summary.print_json({"error": str(error), "problems": problems})
        complain(str(error))
        raise typer.Exit(BAD_USAGE) from None
    raise typer.Exit(summary.exit_code)


def _run(graph: Graph, journal: Journal, each: Each, prepare: Prepare, summary: Summary) -> None:
    for warning in graph.problems:
        complain(str(warning))
    sets = read_input(None, each.sets).data
    bar = contextlib.nullcontext() if each.plain else summary.showing_progress(lambda: _count(each))
    with until_signal("run the same command again.") as loop:  # Its text may hold secrets.
        loop.say_last = summary.abandon
        start = loop.run(prepare(graph, journal))
        naming = Naming(graph, each.id, sets, journal.db.now(_salt, journal))
        batch = Batch(naming, start, summary.add)
        try:
            with bar:
                loop.run(batch.run(read_lines(each.file), each.concurrency or CONCURRENCY))
        except (Stopped, RolegraphError) as error:
            if summary.has_lines or isinstance(error, Stopped):
                summary.summarise(is_complete=False)
            raise
        summary.summarise(is_complete=True)


def _count(each: Each) -> int | None:
    can_be_read_twice = each.file != "-" and Path(each.file).is_file()
    return sum(1 for _ in read_lines(each.file)) if can_be_read_twice else None


def _salt(journal: Journal) -> str:
    """Give the journal's own random text, without which no guess at a secret can be tested."""
    journal.db.query(
        "INSERT INTO rolegraph_claims (key, run, call, fingerprint, state) "
        "VALUES ('salt:batches', '', '', ?, 'salt') ON CONFLICT DO NOTHING",
        secrets.token_hex(16),
    )
    sql = "SELECT fingerprint FROM rolegraph_claims WHERE key = 'salt:batches'"
    return str(journal.db.query(sql)[0][0])


async def start_line(runner: Runner, given: Source, run: str) -> Started:
    from rolegraph._hosts.local import Options

    journal = runner.journal
    found = await journal.db.do(_look_up, journal, runner.graph.name, run)
    if isinstance(found, Started):
        return found
    try:
        if found is None:
            return Started(await runner.start(given, run))
        # Not by `start`, which would take a renewed credential for another input.
        again = {name: given.data[name] for name in found if name in given.data}
        return Started(await runner.resume(run, {}, Options(secrets=again)))
    finally:
        runner.vaults.pop(run, None)  # A batch answers nothing, so it needs them no more.


def _look_up(journal: Journal, agent: str, run: str) -> Started | list[str] | None:
    """Give a run that needs nothing, the secret inputs of one to go on with, or None if new."""
    from rolegraph._hosts.stored import load_frame

    info = next(iter(journal.runs(run)), None)
    if info is None:
        return Started(None, skipped=True) if journal.was_pruned(run) else None
    if info.agent != agent:
        raise RunError(f"Run {run} belongs to the agent '{info.agent}', not '{agent}'.")
    if info.status in ("running", "interrupted"):
        return [name for name, value in journal.start_of(run)["input"].items() if markers(value)]
    return Started(load_frame(journal, run).to_run(), skipped=True)
