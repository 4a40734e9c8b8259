"""Take a run as far as it goes, and report it: live and with prompts, plain, or as JSON."""

from __future__ import annotations

import contextlib
import shutil
import signal
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from rolegraph._base.concurrency import block_on
from rolegraph._cli.options import resume_command
from rolegraph._cli.signals import Loop, Stopped, until_signal
from rolegraph._state.records import CallRecord
from rolegraph._state.run_keys import id_of, run_key
from rolegraph._views.terminal.output import EXIT_CODES, is_attended, print_json, quiet
from rolegraph._views.terminal.run_log import done_before, tell_ending, tell_log
from rolegraph.errors import JournalError, RunError
from rolegraph.run import Request, Run

if TYPE_CHECKING:
    from rolegraph._hosts.host import Options
    from rolegraph._hosts.lifecycle import Lifecycle
    from rolegraph._journal import Journal
    from rolegraph._state.frame import Frame
    from rolegraph._views.terminal.screen import Screen

Begin = Callable[["Options"], Coroutine[Any, Any, "Frame"]]


def follow(
    lifecycle: Lifecycle,
    run: str,
    begin: Begin,
    options: Options,
    where: str,
    *,
    as_json: bool,
    plain: bool,
) -> NoReturn:
    """`begin` starts or resumes the run, and `where` is its journal as the user named it."""
    resume = resume_command(run, where, lifecycle.host.home.temporal)
    if as_json or plain or not is_attended():
        with quiet(as_json), until_signal(resume) as loop:
            result = loop.run(begin(options)).to_run()
        finish(result, lifecycle.journal, resume, as_json)

    from rolegraph._views.terminal.screen import held_screen

    with until_signal(resume) as loop, held_screen() as screen:
        loop.say_last = screen.abandon
        result = _attend(lifecycle, run, begin, options, loop, screen)
    tell_ending(result, resume, width=shutil.get_terminal_size().columns)
    was_ended = loop.caught == signal.SIGTERM and result.status == "waiting"
    raise typer.Exit(128 + signal.SIGTERM if was_ended else EXIT_CODES[result.status])


def finish(result: Run, journal: Journal, resume: str, as_json: bool) -> NoReturn:
    """Report a run plainly or as JSON, and exit with the code of its status."""
    if as_json:
        print_json(result)
    else:
        pending = [it.id for it in result.pending] + [it.id for it in result.waits]
        tell_log(
            block_on(journal.history(run_key(result.id, result.tenant))),
            in_full=False,
            pending=pending,
        )
        tell_ending(result, resume, styled=False)
    raise typer.Exit(EXIT_CODES[result.status])


def _attend(
    lifecycle: Lifecycle, id: str, begin: Begin, options: Options, loop: Loop, screen: Screen
) -> Run:
    """Go on after each answer, so that none is lost if the person leaves at the next request."""
    from rolegraph._cli.prompts import Asker
    from rolegraph._views.terminal.live import LiveView

    view, journal = LiveView(screen, lifecycle.graph), lifecycle.journal
    options, later = replace(options, emit=view.emit), set[str]()
    told = len(block_on(journal.records(id, CallRecord))) if id_of(id).isprintable() else 0

    def shown(work: Coroutine[Any, Any, Frame]) -> Run:
        nonlocal told
        try:
            with view.showing():
                return loop.run(work).to_run()
        finally:
            with contextlib.suppress(JournalError, ValueError):  # The run's own error says more.
                calls = block_on(journal.records(id, CallRecord))
                view.tell_notes(done_before(calls[told:]))
                told = len(calls)

    run = shown(begin(options))
    while waiting := [request for request in run.pending if _is_for(request, options, later)]:
        frame = block_on(journal.load(id)).frame
        if all(waiting[0].id != request.id for request in frame.requests()):  # Answered elsewhere.
            run = shown(lifecycle.resume(id, {}, options))
            continue
        try:
            with loop.interruptible():
                answer = Asker(screen, lifecycle.graph, frame).ask(waiting[0], len(waiting) - 1)
        except (EOFError, Stopped):
            break
        if answer is None or waiting[0].count > 1 or waiting[0].group:  # The rest is for others.
            later.add(waiting[0].id)
        if answer is None:
            continue
        screen.write("\n")
        try:
            run = shown(lifecycle.resume(id, {waiting[0].id: answer}, options))
        except RunError as error:  # Another process answered first, or cancelled the run.
            screen.write(f"{error}\n")
            run = shown(lifecycle.resume(id, {}, options))
    view.tell_timeline()
    return run


def _is_for(request: Request, options: Options, later: set[str]) -> bool:
    return request.id not in later and request.group in (None, *options.groups)
