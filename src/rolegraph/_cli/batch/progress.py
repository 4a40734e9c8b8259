"""A batch's progress bar, and the lines that are printed above it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rolegraph._views.terminal import output

if TYPE_CHECKING:
    import rich.progress


class Progress:
    def __init__(self) -> None:
        self._out = sys.stdout  # The real one, while what tools print is sent elsewhere.
        self._bar: rich.progress.Progress | None = None

    @property
    def is_shown(self) -> bool:
        return self._bar is not None

    @contextlib.contextmanager
    def showing(self, count: Callable[[], int | None]) -> Iterator[None]:
        """Show a bar on standard error, if that is a terminal. `count` gives the total."""
        if not output.takes_codes(sys.stderr):
            yield
            return
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(file=sys.stderr, soft_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=4,
        )
        self._bar.add_task("", total=count())
        try:
            with self._bar:
                yield
        finally:
            self._bar = None

    def advance(self, describe: Callable[[], str]) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], advance=1, description=describe())

    def print(self, text: str) -> None:
        text = output.safe(text, self._out.encoding)
        if self._bar and self._out.isatty():
            self._bar.console.out(text, highlight=False)
        else:
            print(text, file=self._out, flush=True)

    def abandon(self, last_words: str) -> None:
        """Give the cursor back, when the process is about to exit without unwinding."""
        if self._bar:
            os.write(2, b"\x1b[?25h\n")
        os.write(2, f"{last_words}\n".encode())
