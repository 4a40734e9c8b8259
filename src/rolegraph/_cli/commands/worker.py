"""The command that makes the runs which are started on Temporal."""

from __future__ import annotations

import contextlib
import logging
import sys
from typing import Annotated

import typer

from rolegraph._cli import options
from rolegraph._views.terminal.output import complain, print_json, quiet, say


def worker(
    graphs: Annotated[list[str], typer.Argument(metavar="GRAPH...", help="The graphs to serve.")],
    temporal: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The Temporal server.")
    ] = "localhost:7233",
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Make the runs that are started with --temporal, until stopped."""
    from rolegraph._cli.signals import Stopped, until_signal
    from rolegraph._hosts.temporal.client import TemporalHost
    from rolegraph._hosts.temporal.worker import serve
    from rolegraph._journal import Journal

    with quiet(as_json):
        named = options.models_named(models)
        loaded = [options.load_graph(graph, tools, named) for graph in graphs]
    for warning in (problem for graph in loaded for problem in graph.problems):
        complain(str(warning))
    opened, out = Journal(journal), sys.stdout
    hosts = [TemporalHost(graph, opened, opened.store(), temporal) for graph in loaded]

    def ready(queues: list[str]) -> None:
        names = ", ".join(graph.name for graph in loaded)
        with contextlib.redirect_stdout(out):
            if as_json:
                print_json({"temporal": temporal, "journal": opened.name, "queues": queues})
            else:
                say(f"Serving {names} on {temporal}, with the journal {opened.name}.")
        out.flush()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with quiet(as_json), until_signal("") as loop, contextlib.suppress(Stopped):
        loop.run(serve(hosts, ready))
