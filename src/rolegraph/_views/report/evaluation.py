"""An evaluation as one HTML file. Like a run's page, it needs no script and may load nothing."""

from __future__ import annotations

from dataclasses import dataclass

from rolegraph._views.report.markup import render, style_hash, stylesheet


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # The first has the headings.


@dataclass(frozen=True)
class Mark:
    """One row of a plot. Its numbers are shares of their axes, from 0 to 1."""

    label: str
    low: float
    rate: float
    high: float
    rate_text: str
    cost: float
    cost_text: str
    is_chosen: bool


@dataclass(frozen=True)
class Plot:
    title: str
    unit: str  # Of the cost.
    marks: list[Mark]


@dataclass(frozen=True)
class FailedTrial:
    graph: str
    title: str
    mistakes: list[str]
    run: str
    link: str


@dataclass(frozen=True)
class Evaluation:
    graphs: list[str]
    heading: str
    choice: str
    warning: str
    plots: list[Plot]
    tables: list[Table]
    failures: list[FailedTrial]


def evaluation_page(evaluation: Evaluation) -> str:
    css = stylesheet("page.css") + stylesheet("evaluation.css")
    return render("evaluation.html", **vars(evaluation), css=css, hashes=[style_hash(css)])
