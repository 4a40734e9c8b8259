"""Compare planning ahead with ReAct, under a simulated model, and print Markdown tables.

python -m benchmarks.planning [SET ...]

The public plans are read from the folder $ROLEGRAPH_DATA. Ledgerly needs no data.
"""

from __future__ import annotations

import argparse
import asyncio
import dataclasses
import json
import os
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from . import ledgerly, public, shipped
from .clock import in_virtual_time
from .simulation import Measure, Speeds

PUBLIC = ("nestful", "bfcl", "taskbench_llm")
SETS = (*PUBLIC, "ledgerly_reads", "ledgerly_cases")
OUTPUT_PRICE = 4  # In input tokens.
RUNS = {"first": "The first run of a kind", "later": "A later run"}
HEADINGS = ["Set", "Graph", "Seconds", "Model calls", "Tokens in", "Cached", "Tokens out"]
HEADINGS += ["Reused", "Faster", "Cheaper"]

Measures = dict[str, list[tuple[Measure, Measure]]]  # By way: each task's first run, and a later.


async def measure(name: str, speeds: Speeds, limit: int | None) -> Measures:
    if name in PUBLIC:
        tasks = public.read_tasks(_file(name))[:limit]
        return {w: [await shipped.attempt(t, w, speeds) for t in tasks] for w in shipped.WAYS}
    if name == "ledgerly_cases":
        cases = list(ledgerly.cases())[:limit]
        return {w: [await ledgerly.attempt(c, w, speeds) for c in cases] for w in ledgerly.WAYS}
    with ledgerly.fresh_ledger():
        cases = [case for case in ledgerly.cases() if case not in ledgerly.FAULTY][:limit]
        tasks = [ledgerly.investigation(case) for case in cases]
        return {w: [await shipped.attempt(t, w, speeds) for t in tasks] for w in shipped.WAYS}


def rows(name: str, run: str, measures: Measures, speeds: Speeds) -> list[dict[str, Any]]:
    """Give each way's means for one of `RUNS`, and its ratios to the first way's."""
    found: list[dict[str, Any]] = []
    for way, pairs in measures.items():
        each = [pair[list(RUNS).index(run)] for pair in pairs]
        row: dict[str, Any] = {"set": name, "run": run, "graph": way, "tasks": len(each)}
        row |= {key: fmean(getattr(one, key) for one in each) for key in vars(each[0])}
        saved = (1 - speeds.cached_price) * row["tokens_cached"]
        row["cost"] = row["tokens_in"] - saved + OUTPUT_PRICE * row["tokens_out"]
        first = found[0] if found else row
        row |= {"faster": first["seconds"] / row["seconds"], "cheaper": first["cost"] / row["cost"]}
        found.append(row)
    return found


def _line(row: dict[str, Any], *, is_first: bool) -> str:
    name = f"`{row['set']}` ({row['tasks']})" if is_first else ""
    cells = "{graph} | {seconds:.2f} | {model_calls:.1f} | {tokens_in:,.0f} | {tokens_cached:,.0f}"
    cells += " | {tokens_out:,.0f} | {reused:.0%} | {faster:.2f} | {cheaper:.2f}"
    return f"| {name} | {cells.format(**row)} |"


def _file(name: str) -> Path:
    return Path(os.environ.get("ROLEGRAPH_DATA", "")) / f"plans_{name}.jsonl"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(SETS)}")
    for field in dataclasses.fields(Speeds):
        flag, kind = f"--{field.name.replace('_', '-')}", int if field.name == "seed" else float
        parser.add_argument(flag, type=kind, default=field.default, help="default: %(default)s")
    parser.add_argument("--limit", type=int, metavar="N", help="the first N tasks of each set")
    parser.add_argument("--real-time", action="store_true", help="really wait")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each row")
    args = parser.parse_args()
    if unknown := sorted(set(args.sets) - set(SETS)):
        parser.error(f"there is no set {', '.join(unknown)}. The sets are: {', '.join(SETS)}")
    if min(args.reading, args.writing, 1 if args.limit is None else args.limit) <= 0:
        parser.error("--reading, --writing and --limit must be more than zero")
    lacking = [name for name in args.sets or SETS if name in PUBLIC and not _file(name).is_file()]
    if lacking:
        advice = f"set ROLEGRAPH_DATA to the folder that has {_file(lacking[0]).name}"
        if args.sets:
            parser.error(advice)
        print(f"Skipping {', '.join(lacking)}: {advice}.", file=sys.stderr)
    args.sets = [name for name in args.sets or SETS if name not in lacking]
    return args


def main() -> None:
    os.environ["LANGSMITH_TRACING"] = "false"
    args = _arguments()
    speeds = Speeds(**{f.name: getattr(args, f.name) for f in dataclasses.fields(Speeds)})
    run = asyncio.run if args.real_time else in_virtual_time
    measured = {name: run(measure(name, speeds, args.limit)) for name in args.sets}
    for which, title in RUNS.items():
        if not args.json:
            print(f"## {title}\n", f"| {' | '.join(HEADINGS)} |", sep="\n")
            print("|---|---" + "|--:" * (len(HEADINGS) - 2) + "|")
        for name, measures in measured.items():
            for place, row in enumerate(rows(name, which, measures, speeds)):
                print(json.dumps(row) if args.json else _line(row, is_first=not place))
        print(end="" if args.json else "\n")


if __name__ == "__main__":
    main()
