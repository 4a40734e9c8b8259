"""Run trials in turn, each in a process of its own, and gather their figures.

So no side inherits another's garbage, threads or caches, and one that is too slow can be stopped.
This process imports no framework, which leaves a fresh child with only its own.
"""

from __future__ import annotations

import asyncio
import contextlib
import gc
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Coroutine, Hashable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from .workloads import WrongResult

Figures = dict[str, float]
Key = TypeVar("Key", bound=Hashable)
_SHARED = ["on_rolegraph", "on_langgraph", "on_pydantic"]


@dataclass(frozen=True)
class Sizes:
    """How much work the measures do. The targets are meant for the defaults."""

    repeats: int = 5
    limit: float = 20  # Seconds for one sample. A trial that has used half is not repeated.
    calls: int = 1000
    laps: int = 20
    runs: int = 500
    tasks: int = 60
    critical_path: float = 2
    workflows: int | None = None
    hedged_calls: int = 5000


@dataclass(frozen=True)
class Trial:
    probe: Callable[..., Coroutine[Any, Any, Figures]]
    side: str
    args: tuple[Any, ...] = ()
    fresh: bool = False  # A new interpreter, and not a fork of one that has every framework.
    patience: int = 1  # How many times the usual limit a sample may take.
    loop: Callable[[], asyncio.AbstractEventLoop] | None = None


@dataclass
class Samples:
    """A trial's figures from each repeat, or why there are none."""

    figures: list[Figures] = field(default_factory=list)
    lacking: str = ""
    is_fault: bool = False
    seconds: float = 0

    def values(self, name: str) -> list[float]:
        return [] if self.lacking else [figures[name] for figures in self.figures]

    def median(self, name: str) -> float | None:
        return statistics.median(values) if (values := self.values(name)) else None


def pooled(parts: Iterable[Samples]) -> Samples:
    """Join the samples of several trials. If any lacks figures, the whole does."""
    whole = Samples()
    for part in parts:
        whole.figures += part.figures
        whole.lacking = whole.lacking or part.lacking
    return whole


@dataclass
class Bench:
    sizes: Sizes
    postgres: str | None = None  # The URL of a server.
    faults: list[str] = field(default_factory=list)

    def collect(
        self, trials: Mapping[Key, Trial], *, repeats: int | None = None, at_once: int = 1
    ) -> dict[Key, Samples]:
        """Run every trial once in each round, so that a drift in the machine's speed hits all."""
        found = {key: Samples() for key in trials}
        limit = self.sizes.limit
        with ThreadPoolExecutor(at_once) as pool:
            for lap in range(repeats or self.sizes.repeats):
                due = [k for k, s in found.items() if not s.lacking and s.seconds < limit / 2]
                due = due[::-1] if lap % 2 else due
                list(pool.map(lambda key: _sample(trials[key], found[key], limit), due))
        self.faults += [f"{trials[k].side} {s.lacking}" for k, s in found.items() if s.is_fault]
        return found


def _sample(trial: Trial, samples: Samples, limit: float) -> None:
    limit *= trial.patience
    multiprocessing.set_forkserver_preload([f"{__package__}.{name}" for name in _SHARED])
    context: Any = multiprocessing.get_context("spawn" if trial.fresh else "forkserver")
    reader, writer = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="rolegraph-speed-") as folder, reader:
        child = context.Process(target=_child, args=(trial, folder, writer), daemon=True)
        with writer:
            child.start()
        began = time.perf_counter()
        try:
            reply = reader.recv() if reader.poll(limit) else (f"over {limit:g} s", False)
        except EOFError:
            reply = ("fails: its process died", True)
        finally:
            child.kill()
            child.join()
        samples.seconds += time.perf_counter() - began
    if isinstance(reply, dict):
        samples.figures.append(reply)
    else:
        samples.lacking, samples.is_fault = reply


def _child(trial: Trial, folder: str, writer: Connection) -> None:
    gc.freeze()  # Or each side would pay to traverse, and so to copy, every framework's modules.
    with contextlib.chdir(folder), asyncio.Runner(loop_factory=trial.loop) as runner:
        try:
            writer.send(runner.run(trial.probe(trial.side, *trial.args)))
        except Exception as error:
            # A peer may be unable to do the work. Rolegraph may not, and none may do it wrongly.
            is_fault = isinstance(error, WrongResult) or trial.side.startswith("on_rolegraph")
            cause = f" ({' '.join(str(error).split())[:200]})" if is_fault else ""
            writer.send((f"fails: {type(error).__name__}{cause}", is_fault))
