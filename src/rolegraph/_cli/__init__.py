"""The `rolegraph` command. Each command imports the engine itself, so that `--help` is quick."""

from __future__ import annotations

import gc
import os
import sys
from typing import Annotated

import typer

from rolegraph import __version__
from rolegraph._base.diagnostics import describe
from rolegraph._cli.commands import (
    chat,
    check,
    draw,
    eval,
    history,
    new,
    run,
    serve,
    test,
    waiting,
    worker,
)
from rolegraph._views.terminal.output import BAD_USAGE, FAILED, complain, print_json, say
from rolegraph.errors import GraphError, InputError, RolegraphError

app = typer.Typer(
    help="Run, check and audit agents that are written as graph files.",
    epilog="Exit codes: 0 done, 1 a failed check or a fault, 2 bad usage or input, "
    "3 escalated or cancelled, 4 waiting.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    new.new,
    run.run,
    chat.chat,
    run.resume,
    run.cancel,
    waiting.submit,
    waiting.signal,
    waiting.tick,
    waiting.release,
    waiting.forget,
    serve.serve,
    serve.token,
    serve.stats,
    worker.worker,
    check.check,
    check.plan,
    draw.draw,
    check.schema,
    history.runs,
    history.show,
    history.replay,
):
    app.command()(command)
app.command("test")(test.run_scenarios)
app.command("eval")(eval.evaluate)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"rolegraph {__version__}")
        raise typer.Exit


@app.callback()
def _take_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def main() -> None:
    if "" not in sys.path:  # So that `package.module:function` finds the user's own project.
        sys.path.append("")
    gc.set_threshold(50_000)  # At the usual 700, a tenth of the time goes on what imports make.
    try:
        app(prog_name="rolegraph")
    except RolegraphError as error:
        problems = error.problems if isinstance(error, GraphError | InputError) else []
        if "--json" in sys.argv:
            print_json({"error": str(error), "problems": problems})
        complain(str(error))
        if any(problem.code == "missing-input" for problem in problems):
            complain("To give an input, write --set NAME=VALUE.")
        sys.exit(BAD_USAGE)
    except Exception as error:
        if os.environ.get("ROLEGRAPH_DEBUG"):
            raise
        from rolegraph._base.secrets import mask_urls

        complain(mask_urls(f"Internal fault: {describe(error)}"))
        complain("Set ROLEGRAPH_DEBUG=1 for the traceback.")
        sys.exit(FAILED)
