"""The command that starts a project."""

from __future__ import annotations

import shlex
import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from rolegraph._cli.options import Json, option
from rolegraph._views.terminal.output import print_json, say
from rolegraph.errors import RunError


def new(
    folder: Annotated[
        str | None, typer.Argument(metavar="[DIR]", help="Where to put the project.")
    ] = None,
    name: str | None = option("NAME", "A shipped graph or case study to copy.", "--from"),
    as_json: Json = False,
) -> None:
    """Start a project with a small agent, or copy a shipped one. With no DIR, list those."""
    if folder is not None and name is not None:
        _copy(folder, name, as_json)
    elif folder is not None:
        _start(folder, as_json)
    elif name is not None:
        raise RunError(f"Name a folder for it: rolegraph new DIR --from {shlex.quote(name)}")
    else:
        _list(as_json)


def _start(folder: str, as_json: bool) -> None:
    from rolegraph._cli.templates import create_starter

    graph = create_starter(Path(folder).expanduser())
    if as_json:
        print_json({"folder": folder, "graphs": [str(graph)]})
        return
    say(f"Wrote an agent that refunds orders to {graph}, with its tools and scenarios. Try:")
    run = f"rolegraph run {graph.name} --set order_id="
    if graph.parent != Path():
        say(f"  {shlex.join(['cd', str(graph.parent)])}")
    say(f"  rolegraph check {graph.name}")
    say("  rolegraph test")
    say(f"  {run}A1")
    say(f"  {run}A2  # a large refund, which waits for your approval")
    say("To list the shipped agents that you can copy instead: rolegraph new")


def _copy(folder: str, name: str, as_json: bool) -> None:
    from rolegraph._cli.templates import create

    graphs = [str(path) for path in create(Path(folder).expanduser(), name)]
    if as_json:
        print_json({"folder": folder, "graphs": graphs})
        return
    say(f"Copied {name} to {folder}. The top of {graphs[0]} says what to supply. Try:")
    say(f"  {shlex.join(['rolegraph', 'check', *graphs])}")
    say(f"  {shlex.join(['rolegraph', 'test', folder])}")


def _list(as_json: bool) -> None:
    from rolegraph._cli.templates import templates

    known = templates().values()
    if as_json:
        rows = [{"name": t.name, "kind": t.kind, "description": t.description} for t in known]
        print_json({"templates": rows})
        return
    margin, width = max(len(t.name) for t in known) + 4, max(shutil.get_terminal_size()[0], 60)
    for kind, title in (("graph", "Graphs"), ("case study", "Case studies")):
        say(title, "bold")
        for template in (t for t in known if t.kind == kind):
            first = f"  {template.name}".ljust(margin)
            say(textwrap.fill(first + template.description, width, subsequent_indent=" " * margin))
    say("\nTo copy one: rolegraph new DIR --from NAME")
    say("To start with a small agent instead: rolegraph new DIR")
