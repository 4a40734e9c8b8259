"""The command that measures agents."""

from __future__ import annotations

from typing import Annotated

import typer

from rolegraph._cli import options
from rolegraph._cli.options import option, repeatable, switch

# Never ROLEGRAPH_JOURNAL, which is where real work is kept.
DEFAULT_JOURNAL = ".rolegraph/eval.db"

Strings = list[str] | None


def evaluate(
    graphs: Annotated[
        list[str], typer.Argument(metavar="GRAPH...", help="Graph files. Several are compared.")
    ],
    cases: str = typer.Option(
        metavar="FILE", help="JSON lines with `input` and `expect`, or a CSV file. - is stdin."
    ),
    repeat: int = typer.Option(1, metavar="K", min=1, help="Trials of each case."),
    vary: Annotated[
        Strings, repeatable("--vary", "NAME=A,B", "Run each case with each value of one input.")
    ] = None,
    html: str | None = option("FILE", "Write a page, with the run of each failure beside it."),
    sets: Annotated[Strings, repeatable("--set", "NAME=VALUE", "One input of every case.")] = None,
    concurrency: int | None = option("N", "Trials at once. Default: 8.", min=1),
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: str = typer.Option(
        DEFAULT_JOURNAL, metavar="PATH|URL", help="Where trials are kept, apart from real runs."
    ),
    run_id: str | None = option("ID", "Name the evaluation. A new name runs every trial afresh."),
    plain: bool = switch("--plain", "No progress bar, even in a terminal."),
    as_json: options.Json = False,
) -> None:
    """Measure how often graphs pass cases, with real models and tools, and at what cost."""
    from rolegraph._cli.evals.command import Settings, run_eval
    from rolegraph._cli.evals.design import Design, Varied

    design = Design(repeat, Varied.of(vary), options.read_input(None, sets).data, run_id)
    named = options.models_named(models)
    run_eval(
        Settings(graphs, tools, named, cases, journal, concurrency, html, plain, as_json), design
    )
