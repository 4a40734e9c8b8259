"""`rolegraph worker`, and what the other commands need to work through Temporal."""

from __future__ import annotations

import contextlib
import logging
import sys
from typing import Annotated

import typer

from rolegraph._cli.options import (
    DEFAULT_JOURNAL,
    JournalAt,
    Json,
    ModelNames,
    ToolFiles,
    models_named,
)
from rolegraph._views.terminal.output import complain, print_json, say
from rolegraph.errors import RunError

OnTemporal = Annotated[
    str | None,
    typer.Option("--temporal", metavar="HOST:PORT", help="Work through this Temporal server."),
]


def worker(
    graphs: Annotated[list[str], typer.Argument(metavar="GRAPH...", help="The graphs to serve.")],
    temporal: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The Temporal server.")
    ] = "localhost:7233",
    tools: ToolFiles = None,
    models: ModelNames = None,
    journal: JournalAt = DEFAULT_JOURNAL,
    as_json: Json = False,
) -> None:
    """Make the runs that are started with --temporal, until stopped."""
    from rolegraph._checks import checked_graph
    from rolegraph._cli.follow import quiet
    from rolegraph._cli.signals import Stopped, until_signal
    from rolegraph._hosts.temporal.client import TemporalHost
    from rolegraph._hosts.temporal.worker import serve
    from rolegraph._journal import Journal

    with quiet(as_json):
        loaded = [checked_graph(graph, tools or (), models_named(models)) for graph in graphs]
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


def refuse_models(temporal: str | None, models: list[str] | None) -> None:
    if temporal is not None and models:
        raise RunError(
            "On Temporal the workers call the models. Give --model to `rolegraph worker`."
        )
