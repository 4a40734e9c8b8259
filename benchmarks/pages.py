"""How long the server's pages take with a full journal: `python -m benchmarks.pages`."""

from __future__ import annotations

import argparse
import asyncio
import json
import math
import statistics
import tempfile
import time

import httpx

from rolegraph import Agent, load, tool
from rolegraph.server import Person, create_app

GRAPH = {
    "name": "desk",
    "input": {"ticket": "int", "message": "str"},
    "nodes": {
        "plan": {
            "role": "planner",
            "steps": {"x": {"call": "pay(input.ticket)", "approve": "input.ticket % 100 == 0"}},
        },
        "act": {"role": "executor"},
    },
    "edges": {"plan": "act", "act": {"stop": "paid"}},
}
PATHS = [
    "/",
    "/inbox/0",
    "/runs",
    "/runs?status=waiting",
    "/runs?q=nothing-has-this",
    "/runs/1",
    "/agents",
    "/agents/desk",
    "/api/runs",
    "/metrics",
]


@tool(effect="write")
async def pay(ticket: int) -> int:
    return ticket


async def _fill(agent: Agent, numbers: range) -> None:
    async def some(first: int) -> None:
        for number in numbers[first::20]:
            input = {"ticket": number, "message": f"I was charged twice for order {number}."}
            await agent.arun(input, run_id=str(number))

    await asyncio.gather(*map(some, range(20)))
    await agent._journal.news.count(math.inf)  # As a server does while the runs come.


async def _times(agent: Agent) -> dict[str, float]:
    """Give the median of nine requests for each page, in milliseconds."""
    app = create_app(agent, identify=lambda _: Person("ann"), works=False)
    medians = {}
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client,
    ):
        for path in PATHS:
            times = []
            for _ in range(9):
                began = time.perf_counter()
                (await client.get(path)).raise_for_status()
                times.append(time.perf_counter() - began)
            medians[path] = round(statistics.median(times) * 1000, 1)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument(
        "--journal", help="one that is empty, or that this filled. Default: SQLite."
    )
    args, columns = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        load(GRAPH, tools=pay, journal=args.journal or f"{folder}/runs.db") as agent,
    ):
        for first, last in zip([0, *args.runs], args.runs, strict=False):
            asyncio.run(_fill(agent, range(first, last)))
            columns.append(asyncio.run(_times(agent)))
    table = {path: [column[path] for column in columns] for path in PATHS}
    print(json.dumps({"runs": args.runs} | table, indent=1))


if __name__ == "__main__":
    main()
