"""What it costs to keep runs in SQLite: for a read, over a long loop, and for many at once."""

from __future__ import annotations

from . import probes
from .harness import Bench, Trial
from .overhead import LINEAR
from .report import Table, Target, ratio, spread

OURS = "Rolegraph"


def durable(bench: Bench) -> Table:
    sides = {
        OURS: "on_rolegraph.reads",
        "LangGraph, async `@task`": "on_langgraph.reads",
        "LangGraph, sync `@task`": "on_langgraph.sync_reads",
    }
    shapes = {"Chain": False, "Fan-out": True}
    n = bench.sizes.calls
    found = bench.collect(
        {
            (shape, label): Trial(probes.reads, side, (n, at_once))
            for shape, at_once in shapes.items()
            for label, side in sides.items()
        }
    )
    table = Table(
        f"Each of {n:,} durable reads with a 1 KB result",
        ["Shape", "Written with", "CPU, µs", "÷ Rolegraph", "Stored, KB"],
    )
    for (shape, label), got in found.items():
        times = ratio(got.median("cpu"), found[shape, OURS].median("cpu"))
        table.rows.append([shape, label, spread(got, "cpu"), times, got.median("stored")])
    for shape in shapes:
        share = ratio(*(found[shape, label].median("cpu") for label in sides))
        stored = found[shape, OURS].median("stored")
        table.targets += [
            Target(f"CPU in a {shape.lower()} ÷ LangGraph's best", share, 1 / 3),
            Target(f"KB stored in a {shape.lower()}", stored, 2),
        ]
    return table


def laps(bench: Bench) -> Table:
    sides = {
        OURS: "on_rolegraph.laps",
        "LangGraph, a list with a reducer": "on_langgraph.laps",
        "LangGraph, `DeltaChannel` (beta)": "on_langgraph.delta_laps",
    }
    few, many = sizes = bench.sizes.laps, bench.sizes.laps * 10
    found = bench.collect(
        {(label, n): Trial(probes.laps, side, (n,)) for label, side in sides.items() for n in sizes}
    )
    table = Table(
        "Each lap of a loop that appends 1 KB to its state",
        [
            "Written with",
            *(f"KB, of {few} laps", f"KB, of {many}", "Growth"),
            *(f"CPU µs, of {few} laps", f"CPU µs, of {many}", "Growth"),
        ],
    )
    for label in sides:
        stored = [found[label, n].median("stored") for n in sizes]
        grew = ratio(stored[1], stored[0])
        slowed = ratio(found[label, many].median("cpu"), found[label, few].median("cpu"))
        cpu = [spread(found[label, n], "cpu") for n in sizes]
        table.rows.append([label, *stored, grew, *cpu, slowed])
        if label == OURS:
            table.targets.append(Target("growth in the bytes stored for a lap", grew, LINEAR))
    for n in sizes:
        times = ratio(*(found[label, n].median("cpu") for label in sides))
        table.targets.append(Target(f"CPU for each of {n} laps ÷ LangGraph's best", times, 1))
    return table


def crowd(bench: Bench) -> Table:
    sides = {
        OURS: "on_rolegraph.six_calls",
        "LangGraph, a node a call": "on_langgraph.six_calls",
        "LangGraph, `@task`": "on_langgraph.six_tasks",
    }
    runs = bench.sizes.runs
    table = Table(
        f"{runs} runs of six calls at once, on SQLite",
        ["A call takes", "Written with", "CPU for a run, ms", "Peak memory, MB", "All done in, s"],
    )
    # The longer calls keep every run in flight at once, however a side staggers their starts.
    for call in (0.05, runs / 250):
        trials = {
            label: Trial(probes.crowd, side, (runs, call), fresh=True, patience=5)
            for label, side in sides.items()
        }
        found = bench.collect(trials, repeats=min(bench.sizes.repeats, 3))
        for label, got in found.items():
            figures = (spread(got, name) for name in ("cpu", "memory", "seconds"))
            table.rows.append([f"{call:g} s", label, *figures])
        for what, name in [("CPU", "cpu"), ("peak memory", "memory")]:
            share = ratio(*(got.median(name) for got in found.values()))
            table.targets.append(Target(f"{what}, at {call:g} s, ÷ LangGraph's best", share, 1))
    return table
