"""Run each line of a file once, a few at a time, in memory that does not grow with the file.

A line's run id comes from its input and not from its place. So a batch keeps no state of its own:
what has been done is known to whatever holds the runs, however the file was edited since.
"""

from __future__ import annotations

import asyncio
import contextlib
import sqlite3
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from rolegraph._base.codec import decode, digest, encode
from rolegraph._base.concurrency import in_thread
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import Vault, markers
from rolegraph._base.values import MARKER
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_input, accept_value
from rolegraph._graph.source import Source
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._journal import StoredRun
from rolegraph._state.run_keys import run_key
from rolegraph.errors import InputError, RunError
from rolegraph.run import Run


@dataclass(frozen=True)
class LineResult:
    line: int
    status: str  # A run's, or `pruned`, `invalid`, `refused` or `interrupted`.
    id: str | None = None
    run: Run | None = None
    skipped: bool = False
    same_as: int | None = None  # An earlier line with the same input, whose run this is.
    error: str | None = None


@dataclass(frozen=True)
class Job:
    """The run of one line. `go` takes it as far as it goes, and gives what `start_once` does."""

    id: str
    go: Callable[[], Awaitable[tuple[Run | None, bool]]]


class Numbered(Protocol):
    @property
    def number(self) -> int: ...


L = TypeVar("L", bound=Numbered)


class Naming:
    """Lays `--set` over each line, and names its run. These ids are a stored format."""

    def __init__(self, graph: Graph, batch: str | None, sets: Mapping[str, Any], salt: str) -> None:
        """`salt` hides a line's secrets. It must be random, and the same each time."""
        if batch is not None and not (batch.isprintable() and 0 < len(batch) <= 150):
            raise RunError(
                f"A batch's id must be text of 1 to 150 printable characters: {batch!r}."
            )
        self._graph, self._sets, self._salt = graph, sets, salt
        self._batch = batch or graph.name[:150]
        try:
            for name, value in sets.items():
                if name not in graph.spec.input:
                    hint = suggest(name, graph.spec.input, "inputs")
                    raise Fault("unknown-input", f"the graph has no input '{name}'.", hint)
                accept_value(name, graph.spec.input[name], value, Vault(salt))
        except Fault as fault:
            raise InputError([Source("--set", None).problem((), fault)]) from None

    def __call__(self, source: Source) -> str:
        declared = self._graph.spec.input
        own = source.data.keys() - self._sets.keys()
        source.data |= self._sets
        accepted = accept_input(self._graph, source, Vault(self._salt))
        # Left out are the graph's defaults and the batch's credentials: both may change.
        given = {
            name: value
            for name, value in accepted.items()
            if name in source.data and not (value is None and declared[name].default is None)
        }
        if markers(given):
            kept = set(markers([accepted[name] for name in own]))
            given = decode(MARKER.sub(lambda m: m[0] if m[0] in kept else "***", encode(given)))
        return f"{self._batch}-{digest(given)[:20]}"


@dataclass
class Batch(Generic[L]):
    job_of: Callable[[L], Job]  # A `Fault` or an `InputError` makes the line invalid.
    report: Callable[[LineResult], None]
    _going: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    async def run(self, lines: Iterator[L], concurrency: int) -> None:
        """Report each line as it ends. A fault or a cancellation first lets the writes finish."""
        slots, next_line = asyncio.Semaphore(concurrency), partial(next, lines, None)
        with contextlib.closing(sqlite3.connect("")) as seen:  # It spills to a temporary file.
            seen.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")
            try:
                async with asyncio.TaskGroup() as group:
                    while await slots.acquire() and (line := await in_thread(next_line)):
                        if task := self._begin(line, seen, group):
                            task.add_done_callback(lambda _: slots.release())
                        else:
                            slots.release()
            except ExceptionGroup as faults:  # Every line in flight may have met the same one.
                raise faults.exceptions[0] from None

    def _begin(
        self, line: L, seen: sqlite3.Connection, group: asyncio.TaskGroup
    ) -> asyncio.Task[None] | None:
        try:
            job = self.job_of(line)
        except (Fault, InputError) as error:
            self.report(LineResult(line.number, "invalid", error=worded(error)))
            return None
        seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (job.id, line.number))
        [first] = seen.execute("SELECT line FROM seen WHERE id = ?", (job.id,)).fetchone()
        same_as = None if first == line.number else first
        work = self._run_one(line.number, job, same_as, self._going.get(job.id))
        self._going[job.id] = task = group.create_task(work)
        return task

    async def _run_one(self, line: int, job: Job, same_as: int | None, twin: Any) -> None:
        id = job.id
        try:
            if twin:
                await asyncio.wait([twin])
            run, skipped = await job.go()
        except (InputError, RunError) as error:
            self.report(LineResult(line, "refused", id, same_as=same_as, error=worded(error)))
        except asyncio.CancelledError:
            self.report(LineResult(line, "interrupted", id, same_as=same_as))
            raise
        else:
            status = run.status if run else "pruned"
            self.report(LineResult(line, status, id, run, skipped, same_as))
        finally:
            if self._going.get(id) is asyncio.current_task():
                del self._going[id]


async def start_once(
    lifecycle: Lifecycle, given: Source, id: str, whose: Options
) -> tuple[Run | None, bool]:
    """Take an input under an id as far as it goes, and never begin an id twice.

    Give the run, or None if it was pruned, and whether it was skipped as ended or paused already.
    `InputError` and `RunError` are about this one input. Any other error stops the batch.
    """
    journal, agent, run = lifecycle.journal, lifecycle.graph.name, run_key(id, whose.tenant)
    try:
        if not await journal.look_up(run):
            if await journal.was_pruned(run):
                return None, True
            return (await lifecycle.start(given, id, whose)).to_run(), False
        stored = await journal.load(run)
        if stored.row.agent != agent:
            raise RunError(f"Run {run} belongs to the agent '{stored.row.agent}', not '{agent}'.")
        if stored.row.stored_status not in ("queued", "running"):
            return stored.frame.to_run(), True
        # Not by `start`, which would take a renewed credential for another input.
        again = secrets_of(given, stored)
        return (await lifecycle.resume(run, {}, Options(secrets=again))).to_run(), False
    finally:
        lifecycle.vaults.pop(run, None)  # A batch answers nothing, so it needs them no more.


def secrets_of(given: Source, stored: StoredRun) -> dict[str, Any]:
    """Give the inputs that a run must be given again, since they were not stored."""
    hidden = [name for name, value in stored.start.input.items() if markers(value)]
    return {name: given.data[name] for name in hidden if name in given.data}


def worded(error: Exception) -> str:
    if isinstance(error, InputError):
        return " ".join(f"{problem.message} {problem.hint}".strip() for problem in error.problems)
    return str(error)
