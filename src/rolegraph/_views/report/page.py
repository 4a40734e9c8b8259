"""One run as one HTML file, which needs no script and may load nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from markupsafe import Markup

from rolegraph._state.history import RunHistory
from rolegraph._state.records import GraphRecord, HandledRecord, ReleaseRecord
from rolegraph._views.report.conversations import exchanges_of
from rolegraph._views.report.diagnosis import diagnose, setbacks, verdict_of
from rolegraph._views.report.markup import duration, render, style_hash, stylesheet
from rolegraph._views.report.plans import proposals_of
from rolegraph._views.report.run_diagram import Known, name_the_last_visit, picture_of
from rolegraph._views.report.timeline import Timeline
from rolegraph._views.report.timing import timing_of

_LANES = 48
_MEASURES = {
    "visits": "Visits of nodes",
    "tool_calls": "Tool calls",
    "writes": "Writes",
    "model_calls": "Model calls",
    "tokens": "Tokens",
    "cost": "Cost",
    "seconds": "Running time",
}


@dataclass(frozen=True)
class _Measure:
    name: str
    used: str
    bound: str
    budget: str
    share: float | None  # Of the lower of the two, in percent.


@dataclass(frozen=True)
class Served:
    """What a server puts round the page, in place of its commands and its own content policy."""

    top: Markup
    css: Markup


def page_of(history: RunHistory, known: Known, resume: str = "") -> str:
    """Write the page. `resume` is the command that would go on with the run."""
    return page_and_styles(history, known, resume, None)[0]


def page_and_styles(
    history: RunHistory, known: Known, resume: str, served: Served | None
) -> tuple[str, list[str]]:
    name_the_last_visit(history, known.graph)
    timing, css = timing_of(history), stylesheet("page.css") + (served.css if served else "")
    picture = picture_of(history, known.graph)
    styles = [css, *re.findall(r"<style[^>]*>(.*?)</style>", picture, re.DOTALL)]
    hashes = [style_hash(style) for style in styles]
    page = render(
        "page.html",
        history=history,
        run=history.outcome,
        graph_file=history.of(GraphRecord)[-1].graph,
        known=known,
        served=served,
        resume=resume,
        css=css,
        hashes=hashes,
        picture=Markup(picture),
        diagnosis=diagnose(history),
        setbacks=setbacks(history.path),
        verdict_of=verdict_of,
        timing=timing,
        timeline=Timeline(history.calls, timing, _LANES),
        proposals=proposals_of(history),
        exchanges=exchanges_of(history),
        notes=history.of(HandledRecord),
        releases=[record for record in history.of(ReleaseRecord) if record.freed],
        measures=_measures(history, known),
    )
    return page, styles


def _measures(history: RunHistory, known: Known) -> list[_Measure]:
    made = history.made
    spent = vars(history.usage) | {"writes": sum(c.kind not in ("read", "model") for c in made)}
    budget, found = known.graph.spec.budget if known.graph else None, []
    for unit, name in _MEASURES.items():
        used, limits = spent[unit], [getattr(by, unit, None) for by in (known.bounds, budget)]
        least = min((limit for limit in limits if limit), default=None)
        if used or least:
            share = round(min(100 * float(used) / float(least), 100), 1) if least else None
            amounts = [_amount(unit, number) for number in (used, *limits)]
            found.append(_Measure(name, amounts[0], amounts[1], amounts[2], share))
    return found


def _amount(unit: str, number: float | Decimal | None) -> str:
    if number is None:
        return ""
    if unit == "seconds":
        return duration(float(number))
    return f"{Decimal(number).normalize():,f}"
