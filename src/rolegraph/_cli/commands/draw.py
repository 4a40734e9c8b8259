"""The command that draws a graph."""

from __future__ import annotations

import sys
from pathlib import Path

from rolegraph._cli.options import GraphFile, Json, ToolFiles, load_graph, option, switch
from rolegraph._cli.output_files import DRAWINGS, save
from rolegraph._views.terminal.output import print_json, quiet, say
from rolegraph.errors import RunError


def draw(
    graph: GraphFile,
    output: str | None = option("FILE", "Write a .svg, .dot or .mmd file.", "--output", "-o"),
    format: str | None = option(
        "mermaid|dot|svg", "By default, what the file's suffix says, or with no file, mermaid."
    ),
    no_plans: bool = switch("--no-plans", "Leave out the plans' dependency graphs."),
    tools: ToolFiles = None,
    as_json: Json = False,
) -> None:
    """Draw a graph and its plans, as Mermaid, DOT or SVG."""
    from rolegraph._views.drawing import diagram_of, writer_of

    file = None if output in (None, "-") else Path(str(output))
    format = _format_of(file) if format is None else format.lower()
    write = writer_of(format)
    with quiet():
        loaded = load_graph(graph, tools)
    drawing = write(diagram_of(loaded, plans=not no_plans))
    if file:
        save(str(output), drawing, format)
    if as_json:
        print_json({"format": format, "file": output if file else None, "drawing": drawing})
    elif file:
        say(f"Wrote {output}")
    else:  # All three formats are UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(drawing.encode())


def _format_of(file: Path | None) -> str:
    if file is None:
        return "mermaid"
    if file.suffix.lower() not in DRAWINGS:
        suffixes = ", ".join(DRAWINGS)
        raise RunError(f"'{file}' names no format. End it in one of {suffixes}, or give --format.")
    return DRAWINGS[file.suffix.lower()]
