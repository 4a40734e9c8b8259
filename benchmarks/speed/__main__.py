"""Measure Rolegraph beside its peers, and print a Markdown table for each measure.

A missed target is a result, and exits 0. A wrong result, or a failure of Rolegraph's, exits 1.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, replace

from . import growth, makespan, overhead, policies, startup, storage, throughput
from .harness import Bench, Sizes
from .report import Table, machine, markdown

MEASURES: dict[str, Callable[[Bench], Table]] = {
    "makespan": makespan.makespan,
    "cpu": overhead.cpu,
    "scale": overhead.scale,
    "growth": growth.growth,
    "durable": storage.durable,
    "laps": storage.laps,
    "crowd": storage.crowd,
    "postgres": throughput.postgres,
    "startup": startup.startup,
    "order": policies.order,
    "hedge": policies.hedge,
}
QUICK = Sizes(
    repeats=1, calls=50, runs=20, tasks=18, critical_path=0.2, workflows=1, hedged_calls=200
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--repeats", type=int, metavar="N", help="5, or with --quick 1")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--json", action="store_true", help="print data, not Markdown")
    parser.add_argument("--postgres", metavar="URL", help="a server on which to make a database")
    args = parser.parse_args()
    if unknown := [name for name in args.measures if name not in MEASURES]:
        parser.error(f"no measure is called {unknown[0]!r}. There are: {', '.join(MEASURES)}")
    if args.repeats is not None and args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def main() -> int:
    args = _arguments()
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"
    sizes = QUICK if args.quick else Sizes()
    bench = Bench(replace(sizes, repeats=args.repeats or sizes.repeats), args.postgres)
    about, tables = machine(), {}
    if not args.json:
        print("; ".join(f"{key}: {value}" for key, value in about.items()) + ".\n")
        print("Figures are medians, with the least and the most in brackets.\n")
        if args.quick:
            print("These sizes are too small to judge a target by.\n")
    for name in dict.fromkeys(args.measures or MEASURES):
        began = time.perf_counter()
        tables[name] = MEASURES[name](bench)
        print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
        if not args.json:
            print(markdown(tables[name]), flush=True)
    if args.json:
        measures = {name: asdict(table) for name, table in tables.items()}
        print(json.dumps({"machine": about, "sizes": asdict(bench.sizes), "measures": measures}))
    for fault in dict.fromkeys(bench.faults):
        print(fault, file=sys.stderr)
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
