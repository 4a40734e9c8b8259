"""An agent's last two weeks, as bars for the pages to draw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rolegraph._base.durations import moment, span
from rolegraph._journal.news import Tally
from rolegraph._state.tallies import DAY

DAYS = 14
_PEOPLE = ("approval", "question", "unknown_outcome")


@dataclass(frozen=True)
class Bar:
    day: str
    words: str
    parts: list[tuple[str, float, float]]  # Each one's kind, top and height, in percent.


@dataclass(frozen=True)
class Plot:
    title: str
    most: str
    kinds: list[str]
    bars: list[Bar]


def _table() -> dict[int, dict[str, float]]:
    return defaultdict(lambda: defaultdict(float))


def plots_of(tallies: list[Tally], today: int) -> list[Plot]:
    endings, costs, waited, waits = (_table() for _ in range(4))
    for it in tallies:
        match it.name:
            case ["endings", status, _]:
                endings[it.day][status] += it.total
            case ["cost"]:
                costs[it.day]["cost"] += it.total
            case [("waited" | "waits") as what, kind, *_] if kind in _PEOPLE:
                (waited if what == "waited" else waits)[it.day]["mean"] += it.total
    means = {day: {"mean": waited[day]["mean"] / count["mean"]} for day, count in waits.items()}
    return [
        _plot("Outcomes", endings, today, lambda n: f"{n:,.0f}"),
        _plot("Mean wait for a person", means, today, span),
        _plot("Cost of models", costs, today, lambda n: f"{n:,.4g}" if n < 100 else f"{n:,.0f}"),
    ]


def _plot(
    title: str, by_day: Mapping[int, Mapping[str, float]], today: int, word: Callable[[float], str]
) -> Plot:
    days = {day: by_day.get(day, {}) for day in range(today - DAYS + 1, today + 1)}
    most = max(sum(values.values()) for values in days.values())
    kinds, bars = sorted({kind for values in days.values() for kind in values}), []
    for day, values in days.items():
        top, parts = 100.0, []
        for kind in (kind for kind in kinds if values.get(kind)):
            top -= (height := 100 * values[kind] / most)
            parts.append((kind, round(top, 2), round(height, 2)))
        words = ", ".join(f"{kind} {word(value)}" for kind, value in values.items()) or "none"
        date = moment(day * DAY)
        bars.append(Bar(f"{date.day} {date:%b}", words, parts))
    return Plot(title, word(most) if most else "", kinds, bars)
