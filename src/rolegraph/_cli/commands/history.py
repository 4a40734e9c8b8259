"""The commands that read the journal."""

from __future__ import annotations

import contextlib
import re
import shlex
import sys
import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from rolegraph._base.diagnostics import plural
from rolegraph._cli import options
from rolegraph._cli.options import option, switch
from rolegraph._cli.output_files import save
from rolegraph._views.terminal.output import FAILED, print_json, print_table, quiet, say
from rolegraph.errors import RunError

if TYPE_CHECKING:
    from collections.abc import AsyncIterator

    from rolegraph._hosts.replay import Replay
    from rolegraph._journal import Journal
    from rolegraph._state.history import RunHistory, RunRow

_SCREENFUL = 100
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Status(StrEnum):
    done = "done"
    escalated = "escalated"
    waiting = "waiting"
    cancelled = "cancelled"
    running = "running"
    interrupted = "interrupted"
    queued = "queued"
    stuck = "stuck"


def runs(
    status: Annotated[list[Status] | None, typer.Option(help="List only these.")] = None,
    pending: bool = switch("--pending", "List only what waits for a person."),
    prune: str | None = option("AGE", "Delete ended runs and events this old, such as 30d."),
    tenant: options.Tenant = None,
    labels: options.Labels = None,
    limit: int | None = option("N", "List only the latest N. In a terminal: 100.", min=1),
    before: str | None = option("RUN", "List only runs that began before this one."),
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """List the runs in the journal, and what each waits for."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._journal import Journal, Listing
    from rolegraph._views.terminal.run_log import request_line
    from rolegraph._views.wording import terms_line, wait_line, when

    opened = Journal(journal, create=False)
    whose, before = (
        options.whose(tenant, labels),
        before and options.find_run(opened, before, tenant),
    )
    listing = Listing(
        None, status or (), pending and prune is None, True, tenant or ..., whose.labels or {}
    )
    if prune is not None:
        is_whole = not (status or limit or before or tenant or labels)
        old = opened.rows(listing, before, limit)
        deleted, events = block_on(_prune(opened, old, prune, with_events=is_whole))
        more = f" and {plural(events, 'event')}" if events else ""
        told = f"Deleted {plural(len(deleted), 'run')}{more}."
        print_json({"pruned": deleted}) if as_json else say(told)
        return
    if limit is None and not as_json and sys.stdout.isatty():
        limit = _SCREENFUL
    found = block_on(_oldest_first(opened.rows(listing, before, limit and limit + 1)))
    listed = found[-limit:] if limit else found
    if as_json:
        print_json([row.public for row in listed])
        return
    rows = [["run", "agent", "started", "status", "reason or request"]]
    for row in listed:
        lines = [
            row.reason,
            *(line(it) for it in row.pending for line in (request_line, terms_line)),
        ]
        first, *rest = [*filter(None, lines), *map(wait_line, row.waits)] or [""]
        rows.append([row.id, row.agent, when(row.started), row.status, first])
        rows += [["", "", "", "", more] for more in rest]
    print_table(rows) if listed else say("No runs.")
    if len(listed) < len(found):
        say(f"For earlier runs, add --before {shlex.quote(listed[0].public['id'])}")


async def _oldest_first(rows: AsyncIterator[RunRow]) -> list[RunRow]:
    return [row async for row in rows][::-1]


async def _prune(
    journal: Journal, rows: AsyncIterator[RunRow], age: str, *, with_events: bool
) -> tuple[list[str], int]:
    from rolegraph._state.run_keys import id_of

    if not (found := re.fullmatch(r"(\d{1,9})([smhdw])", age)):
        raise RunError(f"--prune takes an age such as 12h, 30d or 8w, not '{age}'.")
    before = time.time() - int(found[1]) * _UNITS[found[2]]
    old = [row.id for row in await _oldest_first(rows) if row.updated < before]
    pruned = [id_of(pruned) for run in old for pruned in await journal.prune(run, before)]
    return pruned, await journal.schedule.prune_events(before) if with_events else 0


def show(
    run: options.RunId,
    scenario: bool = switch("--scenario", "Print it as a scenario file."),
    plan: bool = switch("--plan", "Print its model's plan as a plan file."),
    html: str | None = option("FILE", "Write it as one page. - is standard output."),
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Print a run's audit trail: each call, attempt, verdict, approval and decision."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._journal import Journal
    from rolegraph._views.terminal.run_log import record_as_json, tell_history

    if html is not None and scenario:
        raise RunError("Give --html or --scenario, not both.")
    if plan and (html is not None or scenario or as_json):
        raise RunError("Give --plan without --html, --scenario or --json.")
    if html == "-" and as_json:
        raise RunError("--html - and --json both need standard output. Name a file.")
    with contextlib.closing(Journal(journal, create=False)) as opened:
        history = block_on(opened.history(run := options.find_run(opened, run, tenant)))
        thread = [history]
        while scenario and (earlier := thread[-1].start.after):
            thread.append(block_on(opened.history(earlier)))
    resume, result = options.resume_command(run, journal, history.start.temporal), history.outcome
    if html is not None:
        _write_page(history, html, resume)
        if html != "-":
            print_json({"html": html}) if as_json else say(f"Wrote {html}.")
    elif plan:
        from rolegraph._views.plan_file import as_plan_file

        print(as_plan_file(history), end="")
    elif scenario:
        from rolegraph._scenarios.recording import as_scenario

        if result is None or result.status in ("cancelled", "stuck"):
            raise RunError(f"Run {run} is {history.row.status}, so it has no ending to expect.")
        print(as_scenario(result, thread[::-1]), end="")
    elif as_json:
        summary = (vars(result) if result else {}) | history.row.public
        print_json(summary | {"records": [record_as_json(record) for record in history.records]})
    else:
        tell_history(history, resume)


def _write_page(history: RunHistory, file: str, resume: str) -> None:
    from rolegraph._views.report.page import page_of
    from rolegraph._views.report.run_diagram import find_graph

    with quiet():
        known = find_graph(history)
    page = page_of(history, known, resume)
    if file == "-":  # The page says that it is UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(page.encode())
    else:
        save(file, page, "html", is_private=True)


def replay(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="The run's id.")] = None,
    every: bool = switch("--all", "Replay every run; with --graph, those of its name."),
    tenant: options.Tenant = None,
    graph: options.OtherGraph = None,
    tools: options.ToolFiles = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Run again from the journal, calling no tool, and report the first difference."""
    import asyncio

    from rolegraph._journal import Journal

    if every == (run is not None):
        raise RunError("Name one run, or give --all.")
    opened = Journal(journal, create=False)
    run = run and options.find_run(opened, run, tenant)
    with quiet():
        replays, others = asyncio.run(_replay(opened, run, graph, tools))
    differing = [replay for replay in replays if replay.difference]
    if as_json:
        summary = {"replayed": len(replays), "passed_over": others, "differing": differing}
        print_json(summary if every else replays[0])
    else:
        _print_replays(replays, others)
    raise typer.Exit(FAILED if differing else 0)


async def _replay(
    journal: Journal, run: str | None, file: str | None, tools: list[str] | None
) -> tuple[list[Replay], list[str]]:
    """Give the replays, and the runs that were passed over as those of other agents."""
    from rolegraph._hosts.replay import Replayer
    from rolegraph._journal import Listing

    replayers: dict[str, tuple[str, Replayer]] = {}
    replays, others = [], []
    for id in [run] if run else [row.id async for row in journal.rows(Listing())]:
        stored = await journal.load(id)
        if not (run or file or stored.graph.graph):
            others.append(id)
            continue
        key = repr((file or stored.graph.graph, stored.graph.tools))
        if key not in replayers:
            graph = options.graph_of_run(stored, file, tools)
            replayers[key] = graph.spec.name, Replayer(graph)
        name, replayer = replayers[key]
        if run or not file or name in ("", stored.row.agent):
            replays.append(await replayer.replay(await journal.history(id)))
        else:
            others.append(id)
    return replays, others


def _print_replays(replays: list[Replay], others: list[str]) -> None:
    differing = [(replay.id, replay.difference) for replay in replays if replay.difference]
    for id, difference in differing:
        say(f"{id}: the {difference.kind} differs at {difference.node}", "bold")
        say(f"    recorded: {difference.recorded}\n    replayed: {difference.replayed}")
    say(f"{len(differing):,} of {plural(len(replays), 'run')} would go otherwise.")
    if others:
        say(f"Passed over {plural(len(others), 'run')} of other agents, or with no graph file.")
