"""Whether the CPU for an item grows with the number of items, where it easily could."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from typing import Any

from .harness import Bench, Figures, Trial
from .overhead import LINEAR
from .report import Table, Target, ratio, spread
from .workloads import expect, kilobyte

Shape = Callable[[int], dict[str, Any]]


def _graph(steps: dict[str, Any], again: dict[str, Any] | None = None, **act: Any) -> Any:
    return {
        "state": {"pages": "[]"},
        "nodes": {
            "plan": {"role": "planner", "steps": steps},
            "act": {"role": "executor", **act},
            "next": {"role": "controller"},
        },
        "edges": {"plan": "act", "act": "next", "next": [*filter(None, [again]), {"stop": "ok"}]},
    }


def _each(call: str, n: int, **more: Any) -> dict[str, Any]:
    return {"call": call, "for_each": f"i in range({n})", "limit": n, **more}


def _laps(n: int, **more: Any) -> dict[str, Any]:
    return {"continue": "plan", "max": n, "when": f"meta.lap < {n - 1}", **more}


def reads_then_writes(n: int) -> Any:
    return _graph({"r": _each("get(i=i)", n), "w": _each("put(i=i)", n)})


def approvals(n: int) -> Any:
    return _graph({"w": _each("put(i=i)", n, approve=True)})


def pauses(n: int) -> Any:
    steps = {"r": "get(i=meta.lap)", "w": {"call": "put(i=meta.lap)", "approve": True}}
    return _graph(steps, _laps(n))


def history(n: int) -> Any:
    steps = {"r": "get(i=meta.lap)", "w": "put(i=meta.lap)"}
    return _graph(steps, _laps(n, set={"pages": "state.pages + [r]"}))


def rechecks(n: int) -> Any:
    write = {"call": "put(i=row.i)", "for_each": "row in r", "limit": n, "recheck": ["row.i"]}
    return _graph({"r": _each("get(i=i)", n), "w": write})


def one_at_a_time(n: int) -> Any:
    again = {"continue": "act", "max": n, "when": "act.remaining > 0"}
    return _graph({f"w{i}": f"put(i={i})" for i in range(n)}, again, take=1)


# Each has its smaller size, as a share of the usual number of calls.
SHAPES: dict[str, tuple[Shape, float]] = {
    "Reads, then writes of another resource": (reads_then_writes, 0.3),
    "Approvals, answered one at a time": (approvals, 0.012),
    "A pause in each lap": (pauses, 0.05),
    "A history that grows by 1 KB a lap": (history, 0.05),
    "A recheck for each item": (rechecks, 0.05),
    "`take: 1`": (one_at_a_time, 0.05),
}


async def cpu(side: str, shape: Shape, n: int) -> Figures:
    from rolegraph import load, tool

    written: list[int] = []

    @tool(effect="read", touches=["a"])
    async def get(i: int) -> dict[str, Any]:
        return {"i": i, "text": kilobyte(i % 100)}

    @tool(effect="write", touches=["b"])
    async def put(i: int) -> None:
        written.append(i)

    for size in (2, n):
        written.clear()
        with load(shape(size), tools=[get, put]) as agent:
            gc.collect()
            began = time.process_time()
            run = await agent.arun({})
            while run.pending:
                run = await agent.aresume(run.id, {run.pending[0].id: "approve"})
            spent = time.process_time() - began
        expect((run.status, sorted(written)), ("done", [*range(size)]))
    return {"cpu": spent / n * 1e6}


def growth(bench: Bench) -> Table:
    small = {name: max(2, round(share * bench.sizes.calls)) for name, (_, share) in SHAPES.items()}
    found = bench.collect(
        {
            (name, times): Trial(cpu, "on_rolegraph", (shape, small[name] * times), patience=3)
            for name, (shape, _) in SHAPES.items()
            for times in (1, 10)
        }
    )
    table = Table(
        "CPU for each item, at ten times the size",
        ["Shape", "Items", "CPU, µs", "At ten times as many", "Growth"],
    )
    for name in SHAPES:
        few, many = found[name, 1], found[name, 10]
        grew = ratio(many.median("cpu"), few.median("cpu"))
        table.rows.append([name, str(small[name]), spread(few, "cpu"), spread(many, "cpu"), grew])
        table.targets.append(Target(f"growth ({name})", grew, LINEAR))
    return table
