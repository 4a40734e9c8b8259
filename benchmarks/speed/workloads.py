"""The work that every side does, and the checks that it was done."""

from __future__ import annotations

import asyncio
import base64
import functools
import graphlib
import json
import os
import random
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

Start = Callable[..., Awaitable[Any]]
JOURNAL = "journal.db"
NO_WORKFLOWS = "Workflows were skipped: `ROLEGRAPH_DATA` names no folder with `workflows.jsonl`."
# The six calls of a small run, each with the calls whose results it takes.
SIX_CALLS = {"a": "", "b": "", "c": "", "d": "ab", "e": "c", "f": "de"}
LOOKUP = {"seconds": 0.05}  # How long each of them takes. A probe sets it in its own process.
PAID: list[int] = []


class WrongResult(Exception):
    """A side did not do the work that it was timed for."""


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongResult(f"wanted {wanted!r:.80}, got {found!r:.80}")


async def increment(x: int) -> int:
    return x + 1


@functools.cache
def kilobyte(x: int) -> str:
    """Give 1,024 characters that differ for each x, and that compress no better than base64."""
    return base64.b64encode(random.Random(x).randbytes(768)).decode()


async def fetch(x: int) -> str:
    return kilobyte(x)


async def lookup(name: str, x: int) -> int:
    """One of the six calls. With x the run's input plus what it takes, a run gives 6x + 6."""
    if LOOKUP["seconds"]:
        await asyncio.sleep(LOOKUP["seconds"])
    return x + 1


async def pay(order: int, x: int) -> int:
    """The last of the six, as a write."""
    PAID.append(order)
    return x + 1


@dataclass(frozen=True)
class Task:
    kind: str
    seconds: float
    parents: tuple[int, ...]


@dataclass
class Job:
    """Tasks that sleep, parents before children. It notes any that start early or twice."""

    tasks: list[Task]
    finished: list[int] = field(default_factory=list)
    early: list[int] = field(default_factory=list)

    async def work(self, x: int) -> int:
        if not all(parent in self.finished for parent in self.tasks[x].parents):
            self.early.append(x)
        await asyncio.sleep(self.tasks[x].seconds)
        self.finished.append(x)
        return x

    def check_and_reset(self) -> None:
        expect(self.early, [])
        expect(sorted(self.finished), list(range(len(self.tasks))))
        self.finished.clear()

    def critical_path(self) -> float:
        ends: list[float] = []
        for task in self.tasks:
            ends.append(task.seconds + max((ends[p] for p in task.parents), default=0))
        return max(ends)

    def lower_bound(self, workers: int) -> float:
        return max(self.critical_path(), sum(task.seconds for task in self.tasks) / workers)

    def scaled(self, critical_path: float) -> Job:
        factor = critical_path / self.critical_path()
        return Job([replace(task, seconds=task.seconds * factor) for task in self.tasks])


def _parents(rng: random.Random, size: int) -> list[tuple[int, ...]]:
    """Six layers, in which a task needs one or two tasks of the layer before."""
    width = max(2, size // 6)
    layers = (range((x // width - 1) * width, x // width * width) for x in range(width, size))
    return [()] * width + [tuple(rng.sample(before, rng.randint(1, 2))) for before in layers]


def log_normal(seed: int, size: int) -> Job:
    rng = random.Random(seed)
    return Job([Task("work", rng.lognormvariate(0, 1), p) for p in _parents(rng, size)])


def by_kind(seed: int, size: int, day: int) -> Job:
    """Eight tools of unlike typical durations. Another day has the same graph, and other times."""
    rng, noise = random.Random(seed), random.Random(f"{seed} {day}")
    typical = {f"tool{number}": rng.lognormvariate(0, 1) for number in range(8)}
    kinds = zip(rng.choices(list(typical), k=size), _parents(rng, size), strict=True)
    return Job([Task(k, typical[k] * noise.lognormvariate(0, 0.3), p) for k, p in kinds])


def workflows() -> list[Job]:
    """Read the recorded workflows, or give none if the file is absent."""
    folder = os.environ.get("ROLEGRAPH_DATA")
    if not folder or not (path := Path(folder, "workflows.jsonl")).is_file():
        return []
    return [_workflow(json.loads(line)["tasks"]) for line in path.read_text().splitlines() if line]


def _workflow(rows: list[dict[str, Any]]) -> Job:
    by_id = {row["id"]: row for row in rows}
    order = graphlib.TopologicalSorter({row["id"]: row["parents"] for row in rows}).static_order()
    place = {name: x for x, name in enumerate(order)}
    return Job(
        [
            Task(
                kind="run_" + re.sub(r"\W", "_", re.sub(r"_(ID)?\d+$", "", name)),
                seconds=by_id[name]["runtime_s"],
                parents=tuple(place[parent] for parent in by_id[name]["parents"]),
            )
            for name in place
        ]
    )
