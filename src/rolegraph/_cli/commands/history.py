"""The commands that read the journal."""

from __future__ import annotations

import contextlib
import datetime as dt
import re
import sys
import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rolegraph._cli.options import (
    DEFAULT_JOURNAL,
    JournalAt,
    Json,
    OtherGraph,
    RunId,
    ToolFiles,
    graph_of_run,
    resume_command_in,
)
from rolegraph._cli.output_files import save
from rolegraph._views.terminal.output import FAILED, plural, print_json, print_table, say
from rolegraph.errors import RunError

if TYPE_CHECKING:
    from rolegraph._hosts.replay import Replay
    from rolegraph._journal import Journal, RunInfo

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Status(StrEnum):
    done = "done"
    escalated = "escalated"
    waiting = "waiting"
    cancelled = "cancelled"
    running = "running"
    interrupted = "interrupted"


def runs(
    status: Annotated[list[Status] | None, typer.Option(help="List only these.")] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="List only what waits for a person.")
    ] = False,
    prune: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Delete runs that ended this long ago, such as 30d."),
    ] = None,
    journal: JournalAt = DEFAULT_JOURNAL,
    as_json: Json = False,
) -> None:
    """List the runs in the journal, and what each waits for."""
    from rolegraph._hosts import history
    from rolegraph._journal import Journal
    from rolegraph._views.terminal.run_log import request_line, when

    opened = Journal(journal, create=False)
    infos = [info for info in opened.db.now(opened.runs) if not status or info.status in status]
    if prune is not None:
        _prune(opened, infos, prune, as_json)
        return
    listed = [(info, opened.db.now(history.requests_of, opened, info)) for info in infos]
    listed = [
        (info, requests)
        for info, requests in listed
        if requests or not pending or info.status == "interrupted"
    ]
    if as_json:
        print_json([vars(info) | _times(info) | {"pending": requests} for info, requests in listed])
        return
    rows = [["run", "agent", "started", "status", "reason or request"]]
    for info, requests in listed:
        first, *rest = [*filter(None, [info.reason]), *map(request_line, requests)] or [""]
        rows.append([info.id, info.agent, when(info.started), info.status, first])
        rows += [["", "", "", "", more] for more in rest]
    print_table(rows) if listed else say("No runs.")


def _moment(seconds: float) -> dt.datetime:
    return dt.datetime.fromtimestamp(seconds, dt.UTC)


def _times(info: RunInfo) -> dict[str, Any]:
    return {"started": _moment(info.started), "updated": _moment(info.updated)}


def _prune(journal: Journal, infos: list[RunInfo], age: str, as_json: bool) -> None:
    from rolegraph._hosts import stored

    if not (found := re.fullmatch(r"(\d{1,9})([smhdw])", age)):
        raise RunError(f"--prune takes an age such as 12h, 30d or 8w, not '{age}'.")
    before = time.time() - int(found[1]) * _UNITS[found[2]]
    old = [info.id for info in infos if info.updated < before]
    deleted = [run for run in old if journal.db.now(stored.prune, journal, run)]
    print_json({"pruned": deleted}) if as_json else say(f"Deleted {plural(len(deleted), 'run')}.")


def show(
    run: RunId,
    scenario: Annotated[
        bool, typer.Option("--scenario", help="Print it as a scenario file.")
    ] = False,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write it as one page. - is standard output.")
    ] = None,
    journal: JournalAt = DEFAULT_JOURNAL,
    as_json: Json = False,
) -> None:
    """Print a run's audit trail: each call, attempt, verdict, approval and decision."""
    from rolegraph._base import codec
    from rolegraph._hosts import history
    from rolegraph._journal import Journal
    from rolegraph._views.terminal.run_log import tell_ending, tell_story, when

    if html is not None and scenario:
        raise RunError("Give --html or --scenario, not both.")
    if html == "-" and as_json:
        raise RunError("--html - and --json both need standard output. Name a file.")
    opened = Journal(journal, create=False)
    resume = resume_command_in(opened, journal, run)
    if html is not None:
        _write_page(opened, run, html, resume)
        if html != "-":
            print_json({"html": html}) if as_json else say(f"Wrote {html}.")
        return
    info, records = opened.db.now(opened.find, run), opened.db.now(opened.read, run)
    result = opened.db.now(history.outcome_of, opened, info)
    if scenario:
        from rolegraph._scenarios.recording import as_scenario

        if result is None or result.status == "cancelled":
            raise RunError(f"Run {run} is {info.status}, so it has no ending to expect.")
        print(as_scenario(result, records), end="")
        return
    if as_json:
        trail = [
            {"record": r.kind, "visit": r.visit, "at": _moment(r.at)}
            | (history.ending(r) if r.kind == "end" else r.body)
            for r in records
        ]
        requests = opened.db.now(history.requests_of, opened, info)
        summary = (vars(result) if result else {}) | {"pending": requests}
        print_json(summary | vars(info) | _times(info) | {"records": trail})
        return
    start = opened.db.now(opened.start_of, run)
    say(f"run {run} of {info.agent}, started {when(info.started)}", "bold")
    say(f"    graph: {start['graph'] or 'a dict'}\n    input: {codec.show(start['input'])}")
    tell_story(records, in_full=True)
    if result:
        tell_ending(result, resume)
    elif info.status == "running":
        say("\nrunning", "bold")
    else:
        say(f"\n{info.status}. To go on: {resume}", "bold")
    if not result or result.status == "cancelled":
        say(
            "A read or a model's call is recorded when it ends, so any unfinished one is not shown."
        )


def _write_page(journal: Journal, run: str, file: str, resume: str) -> None:
    from rolegraph._views.report.account import read_account
    from rolegraph._views.report.page import page_of
    from rolegraph._views.report.run_diagram import find_graph

    account = read_account(journal, run)
    with contextlib.redirect_stdout(sys.stderr):
        known = find_graph(account)
    page = page_of(account, known, resume)
    journal.db.close()
    if file == "-":  # The page says that it is UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(page.encode())
    else:
        save(file, page, "html", is_private=True)


def replay(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="The run's id.")] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Replay every run; with --graph, those of its name.")
    ] = False,
    graph: OtherGraph = None,
    tools: ToolFiles = None,
    journal: JournalAt = DEFAULT_JOURNAL,
    as_json: Json = False,
) -> None:
    """Run again from the journal, calling no tool, and report the first difference."""
    import asyncio

    from rolegraph._journal import Journal

    if every == (run is not None):
        raise RunError("Name one run, or give --all.")
    opened = Journal(journal, create=False)
    with contextlib.redirect_stdout(sys.stderr):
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

    replayers: dict[str, tuple[str, Replayer]] = {}
    replays, others = [], []
    for info in [journal.db.now(journal.find, run)] if run else journal.db.now(journal.runs):
        known = journal.db.now(journal.graph_of, info.id)
        if not (run or file or known["graph"]):
            others.append(info.id)
            continue
        key = repr((file or known["graph"], known["tools"]))
        if key not in replayers:
            graph = graph_of_run(journal, info.id, file, tools)
            replayers[key] = graph.spec.name, Replayer(graph, journal)
        name, replayer = replayers[key]
        if run or not file or name in ("", info.agent):
            replays.append(await replayer.replay(info.id))
        else:
            others.append(info.id)
    return replays, others


def _print_replays(replays: list[Replay], others: list[str]) -> None:
    differing = [(replay.id, replay.difference) for replay in replays if replay.difference]
    for id, difference in differing:
        say(f"{id}: the {difference.kind} differs at {difference.node}", "bold")
        say(f"    recorded: {difference.recorded}\n    replayed: {difference.replayed}")
    say(f"{len(differing):,} of {plural(len(replays), 'run')} would go otherwise.")
    if others:
        say(f"Passed over {plural(len(others), 'run')} of other agents, or with no graph file.")
