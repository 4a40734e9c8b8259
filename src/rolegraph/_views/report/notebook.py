"""A `Run` as a notebook's output. Its pictures are images, so their styles cannot leak out."""

from __future__ import annotations

import base64
import contextlib
from dataclasses import replace

from rolegraph._base.concurrency import block_on
from rolegraph._graph.graph import Graph
from rolegraph._journal import Journal
from rolegraph._state.history import RunHistory
from rolegraph._state.records import EndRecord, GraphRecord, PauseRecord, Record
from rolegraph._state.run_keys import run_key
from rolegraph._views.report.diagnosis import diagnose
from rolegraph._views.report.markup import render, stylesheet
from rolegraph._views.report.run_diagram import name_the_last_visit, picture_of
from rolegraph._views.report.timeline import timeline_svg
from rolegraph.errors import JournalError, RunError
from rolegraph.run import Run


def card_of(run: Run, home: tuple[Graph, Journal] | None) -> str:
    """Show a run. With its agent's graph and journal, show its path and its timeline too."""
    history, pictures = None, {}
    if home:
        with contextlib.suppress(RunError, JournalError):  # It was pruned, or is out of reach.
            history = _as_it_stood(run, block_on(home[1].history(run_key(run.id, run.tenant))))
    if home and history:
        is_same = all(used.files == home[0].all_files() for used in history.of(GraphRecord))
        graph = home[0] if is_same else None
        name_the_last_visit(history, graph)
        if history.calls:
            pictures["The timeline of calls"] = timeline_svg(history)
        pictures["The graph, with the path taken"] = picture_of(history, graph)
    return render(
        "notebook.html",
        run=run,
        diagnosis=diagnose(history) if history else None,
        pictures={name: base64.b64encode(svg.encode()).decode() for name, svg in pictures.items()},
        css=stylesheet("notebook.css"),
    )


def _as_it_stood(run: Run, history: RunHistory) -> RunHistory | None:
    """Keep the records up to where this `Run` was given out. The run may have gone on since."""
    row = replace(history.row, status=run.status, pending=run.pending, waits=run.waits)
    for place in reversed(range(len(history.records))):
        if _gave(history.records[place], run):
            return RunHistory(row, history.records[: place + 1])
    return None


def _gave(record: Record, run: Run) -> bool:
    if isinstance(record, EndRecord):
        return (record.frame.status, record.frame.usage) == (run.status, run.usage)
    return isinstance(record, PauseRecord) and (run.status, run.usage) == ("waiting", record.usage)
