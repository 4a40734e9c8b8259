"""The command that holds a conversation."""

from __future__ import annotations

import shlex
from typing import Annotated

from rolegraph._cli import options
from rolegraph._cli.commands.run import OnTemporal, Strings, refuse_models
from rolegraph._cli.options import option, repeatable
from rolegraph._views.terminal.output import complain, quiet
from rolegraph.errors import RunError


def chat(
    graph: options.GraphFile,
    thread: str | None = option("ID", "The conversation to begin or go on with."),
    input: str | None = option("JSON|@FILE", "The graph's other inputs, for every turn."),
    sets: Annotated[Strings, repeatable("--set", "NAME=VALUE", "One such input.")] = None,
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    tenant: options.Tenant = None,
    labels: options.Labels = None,
    temporal: OnTemporal = None,
    as_json: options.Json = False,
) -> None:
    """Talk with a graph, one message on each line, until the input ends (Ctrl-D)."""
    from rolegraph._cli.dialogue import Dialogue
    from rolegraph._cli.signals import until_signal
    from rolegraph._hosts.lifecycle import new_run_id
    from rolegraph._hosts.selection import lifecycle_of
    from rolegraph._journal import Journal

    refuse_models(temporal, models)
    if input in ("-", "@-"):
        raise RunError("The messages come from standard input, so --input cannot.")
    with quiet():
        loaded = options.load_graph(graph, tools, options.models_named(models))
    given = options.read_input(input, sets).data
    if not isinstance(given, dict):
        raise RunError("--input must be a mapping of inputs to their values.")
    for warning in loaded.problems:
        complain(str(warning))
    id = new_run_id() if thread is None else thread
    again = f"the same command, with --thread {shlex.quote(id)}"
    whose = options.whose(tenant, labels)
    lifecycle = lifecycle_of(loaded, Journal(journal), temporal)
    with until_signal(again) as loop:
        has_spoken = Dialogue(lifecycle, id, given, loop, journal, as_json, whose).hold()
    if has_spoken and thread is None:
        complain(f"To go on: {again}")
