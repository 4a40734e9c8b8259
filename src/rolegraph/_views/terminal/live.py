"""Show a run as it goes: what has finished scrolls up, and what is going on is redrawn below it.

The run only appends its events to a queue. A thread draws them a few times a second, so that the
cost does not grow with the number of calls, and a tool that blocks the loop does not freeze it.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator

from rich.console import Group
from rich.live import Live
from rich.text import Text

from rolegraph._graph.graph import Graph
from rolegraph._views.terminal.output import one_line
from rolegraph._views.terminal.progress import Progress
from rolegraph._views.terminal.progress_lines import View
from rolegraph._views.terminal.screen import Screen
from rolegraph.events import Event

_FRAME_SECONDS = 0.125
_BREATH = 0.02  # Between frames, while tools print.


def _together(lines: list[Text]) -> Group:
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return Group(*lines)


class LiveView:
    def __init__(self, screen: Screen, graph: Graph) -> None:
        self._screen, self._progress = screen, Progress(graph)
        self._view = View(screen.console, self._progress)
        self._events: deque[tuple[Event, float]] = deque()
        self._fault: Exception | None = None

    def emit(self, event: Event) -> None:
        self._events.append((event, time.monotonic()))

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Draw for one stretch of the run. Afterwards all of that stretch is on the screen."""
        console, stop = self._screen.console, threading.Event()
        live = Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        drawing = threading.Thread(target=self._draw_until, args=(stop, live), daemon=True)
        live.start()
        console.show_cursor()  # So that it is not lost if the process is suspended or killed.
        drawing.start()
        try:
            yield
        finally:
            sys.stdout.flush()
            ended = time.monotonic()
            stop.set()
            drawing.join()
            live.update(Group(), refresh=False)
            live.stop()
            self._screen.write(self._screen.printed(is_last=True))
            self._catch_up()
            self._progress.pause(ended)
            self.print(self._view.visits(self._progress.take_ready()))
        if self._fault:
            raise self._fault

    def _draw_until(self, stop: threading.Event, live: Live) -> None:
        printed = ""
        while not stop.wait(_BREATH if printed else _FRAME_SECONDS):
            printed = self._screen.printed()
            try:
                if not self._fault:
                    self._draw(live, printed)
            except Exception as error:  # Go on reading, or a tool that prints would hang.
                self._fault = error

    def _draw(self, live: Live, printed: str) -> None:
        self._catch_up()
        ready = self._view.visits(self._progress.take_ready())
        live.update(_together(self._view.now(time.monotonic())))
        with self._screen.console:  # One write, so that nothing flickers.
            live.refresh()
            if printed:
                self._screen.write(printed)
            self.print(ready)

    def _catch_up(self) -> None:
        for _ in range(len(self._events)):
            self._progress.hear(*self._events.popleft())

    def print(self, lines: list[Text]) -> None:
        if lines:
            self._screen.console.print(_together(lines))

    def tell_notes(self, notes: list[str]) -> None:
        wrapped = (self._view.wrap(Text(one_line(f"= {note}"), "yellow"), 2) for note in notes)
        self.print([line for lines in wrapped for line in lines])

    def tell_timeline(self) -> None:
        self.print(self._view.timeline())
