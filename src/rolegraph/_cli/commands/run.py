"""The commands that make a run go on, or stop it."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any

import typer

from rolegraph._cli import options
from rolegraph._cli.options import option, repeatable, switch
from rolegraph._views.terminal.output import complain, quiet
from rolegraph.errors import RunError

Strings = list[str] | None
OnTemporal = Annotated[
    str | None,
    typer.Option("--temporal", metavar="HOST:PORT", help="Work through this Temporal server."),
]
Plain = Annotated[
    bool, typer.Option("--plain", help="No live view, colour or prompts, even in a terminal.")
]


def run(
    graph: options.GraphFile,
    input: str | None = option("JSON|@FILE", "The input. @- reads standard input."),
    sets: Annotated[Strings, repeatable("--set", "NAME=VALUE", "One input.")] = None,
    each: str | None = option("FILE", "Run once for each JSON line or CSV row. - is stdin."),
    concurrency: int | None = option("N", "Runs at once with --each. Default: 8.", min=1),
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    run_id: str | None = option("ID", "Name the run, or the batch. An id is never run twice."),
    tenant: options.Tenant = None,
    labels: options.Labels = None,
    temporal: OnTemporal = None,
    plain: Plain = False,
    as_json: options.Json = False,
) -> None:
    """Run a graph until it ends or waits. In a terminal, it asks a person on the spot."""
    from rolegraph._cli.follow import follow
    from rolegraph._journal import Journal

    refuse_models(temporal, models)
    load = partial(options.load_graph, graph, tools, options.models_named(models))
    whose = options.whose(tenant, labels)
    if each is not None:
        from rolegraph._cli.batch.command import Each, run_each

        if input is not None:
            raise RunError("--each and --input both give the input. With --each, use --set.")
        batch = Each(each, sets, run_id, concurrency, journal, temporal, plain, as_json, whose)
        run_each(load, batch)
    if concurrency is not None:
        raise RunError("--concurrency is for the runs of --each. Give it a file of inputs.")
    with quiet(as_json):
        loaded = load()
    given = options.read_input(input, sets)
    for warning in loaded.problems:
        complain(str(warning))
    from rolegraph._hosts.lifecycle import new_run_id
    from rolegraph._hosts.selection import lifecycle_of
    from rolegraph._state.run_keys import run_key

    lifecycle = lifecycle_of(loaded, Journal(journal), temporal)
    id = new_run_id() if run_id is None else run_id
    begin = partial(lifecycle.start, given, id)
    follow(lifecycle, run_key(id, tenant), begin, whose, journal, as_json=as_json, plain=plain)


def resume(
    run: options.RunId,
    approve: Annotated[Strings, repeatable("--approve", "ID", "Approve a call.")] = None,
    reject: Annotated[Strings, repeatable("--reject", "ID[=WHY]", "Reject a call.")] = None,
    edit: Annotated[
        Strings, repeatable("--edit", "ID=JSON", "Approve a call with these arguments instead.")
    ] = None,
    answer: Annotated[Strings, repeatable("--answer", "ID=VALUE", "Answer a question.")] = None,
    settle: Annotated[
        Strings,
        repeatable(
            "--settle",
            "ID=happened|not_happened",
            "Settle a call of unknown outcome. ID=happened=JSON gives its result too.",
        ),
    ] = None,
    by: str | None = option("NAME", "Who answers."),
    groups: Annotated[Strings, repeatable("--group", "NAME", "A group that they are in.")] = None,
    tenant: options.Tenant = None,
    input: str | None = option("JSON|@FILE", "The secret inputs, again."),
    sets: Annotated[Strings, repeatable("--set", "NAME=VALUE", "A secret input, again.")] = None,
    graph: options.OtherGraph = None,
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    allow_changed: bool = switch("--allow-changed", "Go on even though the graph has changed."),
    pinned: bool = switch("--pinned", "Go on with the run's own version of the graph."),
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    temporal: OnTemporal = None,
    plain: Plain = False,
    as_json: options.Json = False,
) -> None:
    """Answer what a run waits for, or go on after a crash."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._cli.follow import follow
    from rolegraph._hosts.host import Options
    from rolegraph._hosts.selection import lifecycle_of
    from rolegraph._journal import Journal

    refuse_models(temporal, models)
    answers = _answers(approve or [], reject or [], edit, answer, settle)
    secrets = options.read_input(input, sets).data
    if not isinstance(secrets, dict):
        raise RunError("--input must be a mapping of the secret inputs to their values.")
    opened = Journal(journal, create=False)
    if pinned and allow_changed:
        raise RunError("--pinned keeps the run's graph, and --allow-changed leaves it. Give one.")
    run = options.find_run(opened, run, tenant)
    load = partial(options.pinned_graph_of_run, opened) if pinned else options.graph_of_run
    with quiet(as_json):
        loaded = load(block_on(opened.load(run)), graph, tools, models)
        lifecycle = lifecycle_of(loaded, opened, temporal)
    settings = Options(by=by, groups=groups or (), secrets=secrets, allow_changed=allow_changed)
    begin = partial(lifecycle.resume, run, answers)
    follow(lifecycle, run, begin, settings, journal, as_json=as_json, plain=plain)


def cancel(
    run: options.RunId,
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    temporal: OnTemporal = None,
    as_json: options.Json = False,
) -> None:
    """End a run for good. Its writes in flight finish first."""
    from rolegraph._cli.follow import finish
    from rolegraph._cli.signals import until_signal
    from rolegraph._hosts.selection import cancel_run
    from rolegraph._journal import Journal

    opened = Journal(journal, create=False)
    run = options.find_run(opened, run, tenant)
    going_on = options.resume_command(run, journal, temporal)
    with until_signal(going_on) as loop:
        result = loop.run(cancel_run(opened, run, temporal))
    if result.status != "cancelled":
        raise RunError(f"Run {run} had ended already, as {result.status}: {result.reason}.")
    finish(result, opened, going_on, as_json)


def _answers(
    approve: list[str], reject: list[str], edit: Strings, answer: Strings, settle: Strings
) -> dict[str, Any]:
    from rolegraph._graph.source import read_text
    from rolegraph._graph.spec.inputs import Typed

    given: list[tuple[str, Any]] = [(id, {"type": "approve"}) for id in approve]
    for id, _, why in (text.partition("=") for text in reject):
        given.append((id, {"type": "reject"} | ({"message": why} if why else {})))
    for id, text in options.pairs("--edit", edit).items():
        args = read_text(text, "--edit", is_json=True).data
        given.append((id, {"type": "edit", "edited_action": {"args": args}}))
    given += [(id, Typed(text)) for id, text in options.pairs("--answer", answer).items()]
    for id, text in options.pairs("--settle", settle).items():
        word, has_result, result = text.partition("=")
        more = {"result": read_text(result, "--settle", is_json=True).data} if has_result else {}
        given.append((id, {"type": word} | more))
    if len(dict(given)) < len(given):
        raise RunError("One request is answered twice. Give one answer for each id.")
    return dict(given)


def refuse_models(temporal: str | None, models: list[str] | None) -> None:
    if temporal is not None and models:
        raise RunError(
            "On Temporal the workers call the models. Give --model to `rolegraph worker`."
        )
