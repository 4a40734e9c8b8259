"""The arguments that several commands share, and how their text is read."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rolegraph._base.diagnostics import Fault
from rolegraph.errors import GraphError, InputError, RunError

if TYPE_CHECKING:
    from rolegraph._graph.graph import Graph
    from rolegraph._graph.source import Source
    from rolegraph._hosts.host import Options
    from rolegraph._journal import Journal, StoredRun

DEFAULT_JOURNAL = ".rolegraph/journal.db"

GraphFile = Annotated[
    str,
    typer.Argument(metavar="GRAPH", help="A graph file. rolegraph:PATH is one that is shipped."),
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
JournalAt = Annotated[
    str,
    typer.Option(
        "--journal",
        metavar="PATH|URL",
        envvar="ROLEGRAPH_JOURNAL",
        help="A SQLite file or a PostgreSQL URL.",
    ),
]


def option(metavar: str, help: str, *flags: str, min: int | None = None) -> Any:
    """Declare an option that may be left out. With no `flags`, it is named after its parameter."""
    return typer.Option(None, *flags, metavar=metavar, help=help, min=min)


def switch(flag: str, help: str) -> Any:
    return typer.Option(False, flag, help=help)


def repeatable(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


ToolFiles = Annotated[
    list[str] | None,
    repeatable(
        "--tools", "[NAME=]FILE", "A Python file of tools, FILE.py:function, or a graph file."
    ),
]
ModelNames = Annotated[
    list[str] | None,
    repeatable("--model", "[ALIAS=]NAME", "A model as provider:name, for one alias or for all."),
]
OtherGraph = Annotated[
    str | None, typer.Option("--graph", metavar="FILE", help="Use this graph, not the run's own.")
]
Tenant = Annotated[str | None, typer.Option("--tenant", metavar="NAME", help="Whose it is.")]
Labels = Annotated[list[str] | None, repeatable("--label", "NAME=VALUE", "A label of the run.")]


def whose(tenant: str | None, labels: list[str] | None) -> Options:
    from rolegraph._hosts.host import Options
    from rolegraph._state.run_keys import checked_labels, require_tenant

    require_tenant(tenant)
    return Options(tenant=tenant, labels=checked_labels(pairs("--label", labels)))


def find_run(journal: Journal, id: str, tenant: str | None) -> str:
    """Give a run's key. Without --tenant it may be any tenant's, unless several have its id."""
    from rolegraph._base.concurrency import block_on

    return block_on(journal.key_of(id, ... if tenant is None else tenant))


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """Split the values of a flag that is written NAME=VALUE."""
    found: dict[str, str] = {}
    for text in given or []:
        name, equals, value = text.partition("=")
        if not equals or not name:
            raise RunError(f"{flag} takes NAME=VALUE, with an equals sign.")
        if name in found:
            raise RunError(f"{flag} gives '{name}' twice.")
        found[name] = value
    return found


def models_named(given: list[str] | None) -> dict[str, str]:
    return pairs("--model", [text if "=" in text else f"*={text}" for text in given or []])


def read_json(text: str, flag: str) -> Source:
    """Read the value of a flag that takes `JSON|@FILE`."""
    from rolegraph._graph.source import Source, locate, read_file, read_text

    try:
        if text in ("-", "@-"):
            return read_text(sys.stdin.read().removeprefix("\ufeff"), "stdin", is_json=True)
        if text.startswith("@"):
            return read_file(locate(text[1:]))
        if text.lower().endswith((".json", ".yaml", ".yml")):
            raise Fault("syntax", "this is not JSON.", f"To read a file, write {flag} @{text}.")
        if flag == "--input" and re.match(r"\w+=", text):
            raise Fault("syntax", "this is not JSON.", "To give one input, write --set NAME=VALUE.")
        return read_text(text, flag, is_json=True)
    except Fault as fault:
        raise InputError([Source(flag, None).problem((), fault)]) from None
    except GraphError as error:
        raise InputError(error.problems) from None


def read_input(text: str | None, sets: list[str] | None) -> Source:
    """Read `--input`, and lay `--set` over it."""
    from rolegraph._graph.source import Source
    from rolegraph._graph.spec.inputs import Typed

    source = Source("the input", {}) if text is None else read_json(text, "--input")
    if isinstance(source.data, dict | None):
        typed = {name: Typed(value) for name, value in pairs("--set", sets).items()}
        source.data = (source.data or {}) | typed
    return source


def load_graph(file: str, tools: list[str] | None, models: dict[str, str] | None = None) -> Graph:
    from rolegraph._checks import checked_graph

    return checked_graph(file, tools or (), models)


def graph_of_run(
    stored: StoredRun, file: str | None, tools: list[str] | None, models: list[str] | None = None
) -> Graph:
    """Load the graph, tools and models that a run was started with, unless others are named."""
    known = stored.graph
    if not (file := file or known.graph):
        raise RunError(
            f"Run {stored.row.id} was started from a dict, not a file. Name one with --graph."
        )
    return load_graph(file, tools or known.tools, models_named(models) or known.models)


def pinned_graph_of_run(
    journal: Journal,
    stored: StoredRun,
    file: str | None,
    tools: list[str] | None,
    models: list[str] | None,
) -> Graph:
    """Load the run's own version. Today's file may be gone, or wrong."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._graph.graph import Making
    from rolegraph._graph.source.files import named
    from rolegraph._hosts.pinned_graphs import load_pinned, released_graph

    known, text = stored.graph, block_on(journal.files_of(stored.graph.version))
    path, today = file or known.graph, None
    with contextlib.suppress(GraphError, RunError):
        today = graph_of_run(stored, file, tools, models)
    if today and today.all_files() == known.files:
        return today
    released = block_on(released_graph(today)) if today and text is None else None
    if released and released.all_files() == known.files:
        return released
    making = Making(model=models_named(models) or known.models)
    try:
        making.tools.add(tools or known.tools)
    except Fault as fault:
        raise RunError(f"{fault.message} {fault.hint}") from None
    folder = named(path, None).resolve().parent if path else None
    return load_pinned(text, known.name, folder, today.making if today else making)


def resume_command(run: str, journal: str, temporal: str | None) -> str:
    from rolegraph._journal.addresses import masked
    from rolegraph._state.run_keys import id_of, tenant_of

    is_known = journal == os.environ.get("ROLEGRAPH_JOURNAL", DEFAULT_JOURNAL)
    where = [] if is_known else ["--journal", masked(journal)]
    where += ["--temporal", temporal] if temporal else []
    where += ["--tenant", tenant] if (tenant := tenant_of(run)) else []
    return shlex.join(["rolegraph", "resume", id_of(run), *where])
