"""The command that starts a project from the library."""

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
    name: str | None = option("NAME", "A graph or a case study.", "--from"),
    as_json: Json = False,
) -> None:
    """Copy a shipped graph or case study with all that it needs. With no name, list them."""
    from rolegraph._cli.templates import create

    if name is None:
        _list(as_json)
        return
    if folder is None:
        raise RunError(f"Name a folder for it: rolegraph new DIR --from {shlex.quote(name)}")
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
