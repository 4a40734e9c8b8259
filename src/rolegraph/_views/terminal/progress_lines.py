"""Lay a run's progress out as lines of a given width. All text goes in as text, never as markup."""

from __future__ import annotations

import itertools

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import plural
from rolegraph._base.secrets import mask_urls
from rolegraph._views.terminal.output import one_line, safe
from rolegraph._views.terminal.progress import Busy, Progress, Row, Visit
from rolegraph._views.terminal.run_log import abridged, summary
from rolegraph._views.wording import with_item
from rolegraph.events import Decision

_ROWS = 12  # Of one visit, and of the timeline.
_FAILURES = 3
_ANSWER_LINES = 8
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_COLOURS = {"✓": "green", "✗": "red", "·": "yellow"}


def _seconds(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.2f} s" if seconds < 100 else f"{seconds:.0f} s"


def _fit(text: str, width: int) -> str:
    text = one_line(text)
    return set_cell_size(text, width - 1) + "…" if cell_len(text) > width else text


def _bar(busy: Busy, start: float, end: float, width: int, since: float | None = None) -> str:
    """Mark each cell in whose time a call ran. One that began at `since` is still running."""
    step = (end - start) / width
    edges = itertools.pairwise(start + step * cell for cell in range(width + 1))
    return "".join(
        "━" if busy.within(a, b) or (since is not None and since < b) else " " for a, b in edges
    )


def _decided(decision: Decision) -> str:
    return " ".join(filter(None, (decision.kind, decision.reason, decision.to)))


def _label(row: Row, width: int) -> str:
    """Name a row, leaving out the longest arguments until it fits."""
    call = row.latest
    if row.is_agent or call is None:
        doing = _decided(row.ending) if row.ending else call.tool if call else ""
        return f"{row.name}: agent, {plural(row.busy.calls, 'call')}, {doing}"
    if row.count > 1:
        counts = {"done": row.done, "running": len(row.running), "failed": len(row.failed)}
        told = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return f"{row.name}: {call.tool}, {told}"
    name = with_item(row.name, call.item)
    attempt = f", try {call.attempt}" if call.attempt > 1 else ""
    if call.tool.startswith("model "):
        return f"{name}: {call.tool}{attempt}"
    args = dict(call.args)
    longest = sorted(args, key=lambda key: len(show(args[key], width)))
    while True:
        text = f"{name}: {abridged(call.tool, args, len(call.args), width)}{attempt}"
        if not args or cell_len(text) <= width:
            return text
        del args[longest.pop()]


def _mark(row: Row) -> str:
    if row.is_agent:
        return "·" if not row.ending else "✓" if row.ending.kind == "stop" else "✗"
    return "·" if row.running else "✗" if row.failed else "✓"


class View:
    def __init__(self, console: Console, progress: Progress) -> None:
        self._console, self._progress = console, progress

    def wrap(self, text: str | Text, indent: int = 0, hang: int = 2) -> list[Text]:
        """Break a line between words. Its further lines hang `hang` columns deeper."""
        text = Text(one_line(text)) if isinstance(text, str) else text
        lines = text.wrap(self._console, max(self._console.width - indent - hang, 10))
        return [Text(" " * (indent + hang * bool(n))) + line for n, line in enumerate(lines)]

    def visits(self, visits: list[Visit | str]) -> list[Text]:
        lines = []
        for visit in visits:
            if isinstance(visit, str):
                lines += self.wrap(Text(one_line(visit), "dim"))
            else:
                lines += self._visit(visit)
        return lines

    def _heading(self, visit: Visit) -> Text:
        role = self._progress.roles.get(visit.node)
        return Text.assemble((one_line(visit.node), "bold"), (f" ({role})", "dim"))

    def _visit(self, visit: Visit) -> list[Text]:
        heading, done = self._heading(visit), visit.finished
        if done and (detail := summary(done.role, done.value)):
            heading.append(f": {_fit(detail, 220)}")
        lines = self.wrap(heading) if visit.node else []
        lines += self._rows(visit, visit.end, _ROWS, spinner=None)
        failures = done.failures if done else []
        for failure in failures[:_FAILURES]:
            text = (
                f"{with_item(failure.step, failure.item)} failed, {failure.kind}: {failure.message}"
            )
            lines += self.wrap(Text(_fit(text, 300), "red"), 2)
        if len(failures) > _FAILURES:
            lines.append(Text(f"  and {plural(len(failures) - _FAILURES, 'more failure')}", "red"))
        if decision := visit.decision:
            why = f", because {decision.when}" if decision.when else ""
            text = one_line(f"→ {_decided(decision)}")
            lines += self.wrap(Text.assemble((text, "cyan"), one_line(why)), 2)
        return lines

    def _rows(self, visit: Visit, end: float, most: int, spinner: str | None) -> list[Text]:
        rows = list(visit.rows.values())
        shown = rows
        if len(rows) > most:  # What runs or has failed matters most.
            places = sorted(range(len(rows)), key=lambda n: "·✗✓".index(_mark(rows[n])))
            shown = [rows[place] for place in sorted(places[: most - 1])]
        lines = [line for row in shown for line in self._row(row, visit, end, spinner)]
        if len(shown) < len(rows):
            lines.append(Text(f"  and {len(rows) - len(shown):,} more", "dim"))
        return lines

    def _row(self, row: Row, visit: Visit, end: float, spinner: str | None) -> list[Text]:
        bar_width = min(self._console.width // 8, 24)
        width = max(min(self._console.width - bar_width - 14, 90), 8)
        mark, since = _mark(row), next(iter(row.running.values()), None)
        first = min([*(span[0] for span in row.busy.spans[:1]), end if since is None else since])
        last = row.busy.spans[-1][1] if since is None and row.busy.spans else end
        line = Text.assemble(
            (f"  {spinner if spinner and mark == '·' else mark} ", _COLOURS[mark]),
            set_cell_size(_fit(_label(row, width), width), width + 1),
            (_bar(row.busy, visit.start or 0.0, end, bar_width, since), _COLOURS[mark]),
            (_seconds(last - first).rjust(8), "dim"),
        )
        # A failure that stands is told by its node, once that has finished.
        if row.is_agent or not row.failure or (visit.finished and not row.retries):
            return [line]
        if visit.finished and row.count == 1 and row.failed:
            return [line]
        retries = f"{row.retries:,} tried again; " if row.count > 1 and row.retries else ""
        cause = f"try {row.failure.attempt} failed, {row.failure.failure}: {row.failure.message}"
        return [line, *self.wrap(Text(_fit(retries + cause, 140), "yellow"), 6, 0)]

    def now(self, moment: float) -> list[Text]:
        """Give what is going on, in no more lines than the screen has."""
        progress, room = self._progress, max(self._console.height - 2, 3)
        clock, visit = progress.clock(moment), progress.visit
        spinner = _SPINNER[int(moment * 8) % len(_SPINNER)]
        answer = self._answer()[-min(_ANSWER_LINES, room // 2) :]
        lines = self.visits(progress.held())
        if visit.rows:
            lines += [self._heading(visit)] if visit.node else []
            lines += self._rows(visit, clock, max(min(room - len(answer) - 2, _ROWS), 2), spinner)
        running = sum(len(row.running) for row in visit.rows.values())
        status = f"{spinner} {clock:.1f} s, {plural(progress.all.calls, 'call')} finished"
        status += f", {running:,} running" if running else ""
        return [*lines, *answer, Text(status, "dim")][-room:]

    def _answer(self) -> list[Text]:
        text = self._progress.answer
        # Until a URL is whole, its password cannot be told from a port.
        if text and not text[-1].isspace() and "://" in (word := text.rsplit(None, 1)[-1]):
            text = text.removesuffix(word)
        lines = safe(mask_urls(text)).expandtabs(4).splitlines()[-_ANSWER_LINES:]
        return [part for line in lines for part in self.wrap(line, 4, 0)]

    def timeline(self) -> list[Text]:
        """Give when each step ran, or with many steps each tool, and the time saved."""
        progress, every = self._progress, self._progress.all
        if every.calls < 2:
            return []
        lanes = min(progress.by_step, progress.by_tool, key=lambda lanes: max(len(lanes), _ROWS))
        longest = set(sorted(lanes, key=lambda name: -lanes[name].together)[:_ROWS])
        names = {
            name: _fit(name + (f" ({busy.calls:,})" if busy.calls > 1 else ""), 24)
            for name, busy in sorted(lanes.items(), key=lambda lane: lane[1].spans[0])
            if name in longest
        }
        left = max(map(cell_len, ["timeline", *names.values()])) + 2
        width = max(min(self._console.width, 100) - left - 3, 8)
        start, end = every.spans[0][0], every.spans[-1][1]
        axis = "0" + f" {_seconds(end - start)}".rjust(width - 1, "─")
        lines = [Text(), Text.assemble(("timeline".ljust(left + 2), "bold"), (axis, "dim"))]
        for name, label in names.items():
            bar = _bar(lanes[name], start, end, width).rstrip()
            lines.append(Text.assemble("  ", set_cell_size(label, left), (bar, "green")))
        if len(names) < len(lanes):
            lines.append(Text(f"  and {len(lanes) - len(names):,} shorter", "dim"))
        return lines + self.wrap(_saving(every))


def _saving(every: Busy) -> str:
    calls, saved = plural(every.calls, "call"), every.added_up - every.together
    if saved < 0.001:
        how = "one after another" if len(every.spans) == every.calls else "with some overlap"
        return f"{calls} took {_seconds(every.together)}, {how}."
    return (
        f"{calls} took {_seconds(every.together)} together, against "
        f"{_seconds(every.added_up)} in series: {_seconds(saved)} saved."
    )
