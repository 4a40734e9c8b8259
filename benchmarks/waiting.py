"""What waiting runs cost a worker, and how soon it acts: `python -m benchmarks.waiting`."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from rolegraph import Agent, load, tool

GRAPH = {
    "name": "waiter",
    "input": {"seconds": "float", "hangs": {"type": "bool", "default": False}},
    "nodes": {
        "gate": {"role": "controller"},
        "plan": {"role": "planner", "steps": "x = act(meta.id, input.hangs)"},
        "act": {"role": "executor"},
    },
    "edges": {
        "gate": {"wait": "plan", "event": "go:{meta.id}", "timeout": "input.seconds"},
        "plan": "act",
        "act": {"stop": "done"},
    },
}
_MONTH, _SAMPLES, _ORPHANS = 30 * 86400, 10, 20
_fresh = multiprocessing.get_context("spawn")


def _agent(journal: str, tell: Callable[[Any], object] = id, *, may_hang: bool = False) -> Agent:
    @tool(effect="read")
    async def act(run: str, hangs: bool) -> None:
        tell((run, time.time()))
        await asyncio.sleep(600 * (hangs and may_hang))

    return load(GRAPH, tools=act, journal=journal)


def _work(journal: str, pipe: Connection, may_hang: bool) -> None:
    """Serve, and tell of each call. When asked, tell the peak memory in megabytes."""

    async def serve() -> None:
        serving = asyncio.create_task(_agent(journal, pipe.send, may_hang=may_hang).aserve())
        while not serving.done():
            await asyncio.to_thread(pipe.recv)
            status = await asyncio.to_thread(Path("/proc/self/status").read_text)
            pipe.send(int(status.partition("VmHWM:")[2].split()[0]) / 1024)

    asyncio.run(serve())


@contextlib.contextmanager
def _worker(journal: str, *, may_hang: bool = False) -> Iterator[Connection]:
    ours, theirs = _fresh.Pipe()
    process: BaseProcess = _fresh.Process(target=_work, args=(journal, theirs, may_hang))
    process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


async def _fill(agent: Agent, numbers: range) -> None:
    async def some(first: int) -> None:
        for number in numbers[first::20]:
            await agent.arun({"seconds": _MONTH}, run_id=str(number))

    await asyncio.gather(*map(some, range(20)))


def _idle_ticks(agents: list[Agent]) -> list[float]:
    """Give the median of each in milliseconds. They take turns, so that noise hits all alike."""
    times: list[list[float]] = [[] for _ in agents]
    for _ in range(2000):
        for agent, its in zip(agents, times, strict=True):
            began = time.perf_counter()
            agent.tick()
            its.append(time.perf_counter() - began)
    return [round(statistics.median(its) * 1000, 3) for its in times]


def _measure(agent: Agent, journal: str, waiting: int) -> dict[str, float]:
    events, timers = [], []
    with _worker(journal) as pipe:
        agent.submit({"seconds": 0})
        pipe.recv()  # It is up, and has made a run.
        for number in range(_SAMPLES):
            agent.run({"seconds": _MONTH}, run_id=(id := f"event-{waiting}-{number}"))
            sent = time.time()
            agent.signal(f"go:{id}")
            events.append(pipe.recv()[1] - sent)
            [wait] = agent.run({"seconds": 0.5 + number / 50}).waits
            timers.append(pipe.recv()[1] - wait.due.timestamp())
        pipe.send("memory")
        megabytes = pipe.recv()
    with _worker(journal, may_hang=True) as pipe:
        for _ in range(_ORPHANS):
            agent.submit({"seconds": 0, "hangs": True})
            pipe.recv()
    began = time.time()
    with _worker(journal) as pipe:
        recovered = max(pipe.recv()[1] for _ in range(_ORPHANS)) - began
    agent.tick()
    return {
        "waiting runs": waiting,
        "worker's peak memory, MB": megabytes,
        "event to call, s (worst)": max(events),
        "due time to call, s (worst)": max(timers),
        "next worker's start to its last recovery, s": recovered,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--journals", nargs="+", help="an empty one for each. Default: SQLite.")
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        journals = args.journals or [f"{folder}/{number}.db" for number in range(len(args.runs))]
        agents = [stack.enter_context(_agent(journal)) for journal in journals]
        for agent, waiting in zip(agents, args.runs, strict=True):
            asyncio.run(_fill(agent, range(waiting)))
        for agent, journal, waiting in zip(agents, journals, args.runs, strict=True):
            rows.append(_measure(agent, journal, waiting))
        table = {key: [round(row[key], 3) for row in rows] for key in rows[0]}
        print(json.dumps(table | {"idle tick, ms (median)": _idle_ticks(agents)}, indent=1))


if __name__ == "__main__":
    main()
