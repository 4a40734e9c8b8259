"""Tables and targets, as Markdown or as data."""

from __future__ import annotations

import math
import os
import platform
import re
import sqlite3
import statistics
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from .harness import Samples

PACKAGES = ["rolegraph", "langgraph", "langgraph-checkpoint-sqlite", "pydantic-graph", "dbos"]


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    samples: int


Cell = Spread | float | str | None


@dataclass
class Target:
    name: str
    value: float | None
    at_most: float
    met: bool | None = field(init=False)

    def __post_init__(self) -> None:
        self.met = None if self.value is None else self.value <= self.at_most


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def spread(samples: Samples, name: str) -> Cell:
    if not (values := samples.values(name)):
        return samples.lacking
    return Spread(statistics.median(values), min(values), max(values), len(values))


def ratio(figure: float | None, *others: float | None) -> float | None:
    """Divide by the least of the others that were measured."""
    least = min((other for other in others if other is not None), default=None)
    return figure / least if figure is not None and least else None


def _number(value: float) -> str:
    if 1 <= value < 1.1:  # Makespans differ in the third place.
        return f"{value:.3f}"
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(places, 0), 3)}f}"


def _text(cell: Cell) -> str:
    if isinstance(cell, Spread):
        if cell.samples == 1:
            return f"{_number(cell.median)} (once)"
        return f"{_number(cell.median)} ({_number(cell.low)}\N{EN DASH}{_number(cell.high)})"
    if cell is None:
        return ""
    return cell.replace("|", "\\|") if isinstance(cell, str) else _number(cell)


def markdown(table: Table) -> str:
    lines = [f"### {table.title}", "", f"| {' | '.join(table.columns)} |"]
    lines.append("|---" * len(table.columns) + "|")
    lines += [f"| {' | '.join(map(_text, row))} |" for row in table.rows]
    lines += [""] * bool(table.targets or table.notes)
    for target in table.targets:
        verdict = {True: "Met", False: "**Missed**", None: "Not measured"}[target.met]
        found = "" if target.value is None else f" is {_number(target.value)}"
        lines.append(f"- {verdict}: {target.name}{found} (target: at most {target.at_most:.3g}).")
    return "\n".join([*lines, *(f"- {note}" for note in table.notes), ""])


def machine() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return {
        "CPU": named[1] if named else platform.machine(),
        "cores": str(cores),
        "memory": f"{memory:.0f} GB",
        "load at the start": f"{os.getloadavg()[0]:.1f}",
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
        **{package: _version(package) for package in PACKAGES},
    }


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
