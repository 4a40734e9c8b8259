"""The commands of an operator whose runs wait: queue, signal, tick, release and forget."""

from __future__ import annotations

import contextlib
import logging
from typing import Annotated

import typer

from rolegraph._base.diagnostics import plural
from rolegraph._cli import options
from rolegraph._cli.commands.run import OnTemporal, Strings
from rolegraph._cli.options import option, repeatable, switch
from rolegraph._views.terminal.output import complain, print_json, print_table, quiet, say
from rolegraph.errors import RunError


def submit(
    graph: options.GraphFile,
    input: str | None = option("JSON|@FILE", "The input. @- reads standard input."),
    sets: Annotated[Strings, repeatable("--set", "NAME=VALUE", "One input.")] = None,
    run_id: str | None = option("ID", "Name the run. An id is never run twice."),
    tenant: options.Tenant = None,
    labels: options.Labels = None,
    tools: options.ToolFiles = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    temporal: OnTemporal = None,
    as_json: options.Json = False,
) -> None:
    """Store a run, for a tick or a worker to start."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts.selection import lifecycle_of
    from rolegraph._journal import Journal

    with quiet(as_json):
        lifecycle = lifecycle_of(options.load_graph(graph, tools), Journal(journal), temporal)
    given, whose = options.read_input(input, sets), options.whose(tenant, labels)
    run = block_on(lifecycle.journal.info(block_on(lifecycle.submit(given, run_id, whose)).id))
    print_json(run) if as_json else say(f"{run.status} (run {run.id})")


def signal(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The event's name.")],
    data: str | None = option("JSON|@FILE", "What it carries. @- reads standard input."),
    id: str | None = option("ID", "Its own id. A repeat is dropped.", "--id"),
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Store an event, for the runs that wait for it now or later."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts import operating
    from rolegraph._journal import Journal

    value = None if data is None else options.read_json(data, "--data").data
    is_new = block_on(operating.signal(Journal(journal, create=False), name, value, id, tenant))
    told = "Stored." if is_new else "An event with this id has come before, so this was dropped."
    print_json({"stored": is_new}) if as_json else say(told)


def tick(
    graphs: Annotated[list[str], typer.Argument(metavar="GRAPH...", help="Today's graph files.")],
    forever: bool = switch("--forever", "Go on ticking until stopped."),
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Do all that is due: queued runs, timers, events, expiries, and runs whose owner died."""
    from rolegraph._base.concurrency import together
    from rolegraph._cli.signals import Stopped, until_signal
    from rolegraph._hosts.host import Options
    from rolegraph._hosts.selection import lifecycle_of
    from rolegraph._hosts.ticker import Ticker
    from rolegraph._journal import Journal
    from rolegraph._views.terminal.run_log import standing_line

    opened, named = Journal(journal, create=forever), options.models_named(models)
    with quiet(as_json):
        loaded = [options.load_graph(graph, tools, named) for graph in graphs]
    tickers = [Ticker(lifecycle_of(graph, opened, None)) for graph in loaded]
    if forever:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        with until_signal("") as loop, contextlib.suppress(Stopped):
            loop.run(opened.constant("id", 4))  # A wrong journal is refused at once.
            complain(f"Ticking for {', '.join(it.name for it in loaded)} in {opened.name}.")
            loop.run(together(ticker.serve(Options()) for ticker in tickers))
        return
    with quiet(as_json), until_signal("run the same command again.") as loop:
        moved = loop.run(together(ticker.tick(Options()) for ticker in tickers))
        rows = [row for some in moved for run in some if (row := loop.run(opened.look_up(run)))]
    if as_json:
        print_json([row.public for row in rows])
    elif rows:
        print_table([[row.id, row.agent, row.status, standing_line(row)] for row in rows])
    else:
        say("Nothing was due.")


def release(
    key: Annotated[str, typer.Argument(metavar="KEY", help="The business key, as text.")],
    by: str | None = option("NAME", "Who says that its write failed."),
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Free a business key whose write finished, and has since turned out to have failed."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts import operating
    from rolegraph._journal import Journal

    is_freed = block_on(operating.release(Journal(journal, create=False), key, tenant, by))
    told = "Released. The next write with this key is made." if is_freed else "It was free already."
    print_json({"released": is_freed}) if as_json else say(told)


def forget(
    labels: options.Labels = None,
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Erase the runs that have a label, for good. Their business keys stay spent."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts import operating
    from rolegraph._journal import Journal

    if not labels:
        raise RunError("Say whose runs to forget, with --label NAME=VALUE.")
    given = options.whose(tenant, labels).labels or {}
    with contextlib.closing(Journal(journal, create=False)) as opened:
        ids = block_on(operating.forget(opened, given, tenant or ...))
    print_json({"forgotten": ids}) if as_json else say(f"Forgot {plural(len(ids), 'run')}.")
