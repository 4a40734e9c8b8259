"""Take a person's lines as messages, and show the replies. All else goes to standard error."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._cli.options import resume_command
from rolegraph._cli.signals import Loop
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.threads import Thread, message_input
from rolegraph._state.run_keys import run_key
from rolegraph._views.terminal.output import complain, is_attended, json_text, quiet, safe, say
from rolegraph._views.terminal.run_log import request_line
from rolegraph._views.wording import flags_for
from rolegraph.errors import RunBusy
from rolegraph.events import Event, Token
from rolegraph.run import Run


@dataclass
class Dialogue:
    lifecycle: Lifecycle
    thread: str
    given: dict[str, Any]
    loop: Loop
    journal: str  # As the user named it.
    as_json: bool
    whose: Options
    _last: Run | None = None  # As it was shown.

    def hold(self) -> bool:
        """Talk until the input ends, and say whether anything was said."""
        name = message_input(self.lifecycle.graph)
        if (run := self._latest()) and run.status == "waiting":
            self._show(run)
        for text in self._messages():
            if self._has_moved_on():
                complain("That had happened meanwhile, so your message was not sent.")
                continue
            try:
                with self._draft() as emit, quiet():
                    thread = Thread(self.lifecycle, self.thread, replace(self.whose, emit=emit))
                    frame = self.loop.run(thread.chat(text, self.given | {name: text}, None))
            except RunBusy as error:
                complain(str(error))
            else:
                self._show(frame.to_run())
        return self._last is not None

    def _latest(self) -> Run | None:
        frame = self.loop.run(Thread(self.lifecycle, self.thread, self.whose).latest())
        return frame.to_run() if frame and (frame.status or frame.waits) else None

    def _has_moved_on(self) -> bool:
        """Show what was done elsewhere. True: there is now a question that was not yet seen."""
        run, last = self._latest(), self._last
        is_same = run and last and (run.id, run.pending) == (last.id, last.pending)
        if not run or is_same or not (last or run.status == "waiting"):
            return False
        self._show(run)
        return any(request.kind == "confirmation" for request in run.pending)

    def _messages(self) -> Iterator[str]:
        is_typed = is_attended() and not self.as_json
        while True:
            if is_typed:
                self._prompt()
            with self.loop.interruptible():
                line = sys.stdin.buffer.readline()
            if not line:
                return say() if is_typed else None
            if text := line.decode(errors="replace").removeprefix("\ufeff").strip():
                yield text

    def _prompt(self) -> None:
        if self._last and self._last.pending:
            import termios

            termios.tcflush(0, termios.TCIFLUSH)  # What was typed ahead does not answer it.
        print("> ", end="", flush=True)

    @contextlib.contextmanager
    def _draft(self) -> Iterator[Callable[[Event], None] | None]:
        """Show the reply as it is written. It may yet be taken back, so it is then wiped."""
        if self.as_json or not is_attended():
            yield None
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        text = Text(style="dim")

        def emit(event: Event) -> None:
            if isinstance(event, Token):
                text.append(safe(event.text))
            elif event.type == "StepStarted":
                text.truncate(0)

        with Live(text, console=Console(file=sys.stdout), transient=True):
            yield emit

    def _show(self, run: Run) -> None:
        self._last = run
        say(json_text(vars(run) | {"reply": run.reply}) if self.as_json else run.reply)
        sys.stdout.flush()
        for failure in run.failures[:1] if run.status == "escalated" else ():
            complain(f"Run {run.id}: {failure.step} failed, {failure.kind}: {failure.message}")
        resume = resume_command(
            run_key(run.id, run.tenant), self.journal, self.lifecycle.host.home.temporal
        )
        for request in (request for request in run.pending if request.kind != "confirmation"):
            complain(f"{request.kind.replace('_', ' ')} {request_line(request)}")
            for flag in flags_for(request):
                complain(f"  {resume} {flag}")
