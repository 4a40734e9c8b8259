"""A `Run` as a notebook's output. Its pictures are images, so their styles cannot leak out."""

from __future__ import annotations

import base64
import contextlib
from dataclasses import replace

from rolegraph._graph.graph import Graph
from rolegraph._journal import Journal, Record
from rolegraph._views.report.account import Account, account_of
from rolegraph._views.report.diagnosis import diagnose
from rolegraph._views.report.markup import render, stylesheet
from rolegraph._views.report.run_diagram import picture_of
from rolegraph._views.report.timeline import timeline_svg
from rolegraph.errors import JournalError, RunError
from rolegraph.run import Run


def card_of(run: Run, home: tuple[Graph, Journal] | None) -> str:
    """Show a run. With its agent's graph and journal, show its path and its timeline too."""
    account, pictures = None, {}
    if home:
        with contextlib.suppress(RunError, JournalError):  # It was pruned, or is out of reach.
            account = _as_it_stood(run, home[1])
    if home and account:
        is_same = all(used["files"] == home[0].all_files() for used in account.graphs)
        graph = home[0] if is_same else None
        account.name_the_last_visit(graph)
        if account.calls:
            pictures["The timeline of calls"] = timeline_svg(account)
        pictures["The graph, with the path taken"] = picture_of(account, graph)
    return render(
        "notebook.html",
        run=run,
        diagnosis=diagnose(account) if account else None,
        pictures={name: base64.b64encode(svg.encode()).decode() for name, svg in pictures.items()},
        css=stylesheet("notebook.css"),
    )


def _as_it_stood(run: Run, journal: Journal) -> Account | None:
    """Read the records up to where this `Run` was given out. The run may have gone on since."""
    info, records = journal.db.now(journal.find, run.id), journal.db.now(journal.read, run.id)
    for place in reversed(range(len(records))):
        if _gave(records[place], run):
            return account_of(replace(info, status=run.status), records[: place + 1])
    return None


def _gave(record: Record, run: Run) -> bool:
    if record.kind == "pause":
        status, usage = "waiting", record.body["usage"]
    elif record.kind == "end":
        status, usage = record.body["frame"]["status"], record.body["frame"]["usage"]
    else:
        return False
    return bool(status == run.status and usage == vars(run.usage))
