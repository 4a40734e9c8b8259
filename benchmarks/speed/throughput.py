"""How many durable runs one process makes in a second on PostgreSQL, beside DBOS."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import statistics
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from .harness import Bench, Figures, Trial
from .probes import find
from .proxy import delayed
from .report import Table, Target, ratio, spread
from .workloads import LOOKUP, PAID, expect

SIDES = {
    "Rolegraph": "on_rolegraph.payment",
    "DBOS, async": "on_dbos.payment",
    "DBOS, threads": "on_dbos.sync_payment",
}
AT_ONCE = 50
DISTANCE = 0.002
NO_SERVER = "Skipped: --postgres names no server."


async def rate(side: str, url: str, runs: int) -> Figures:
    LOOKUP["seconds"], first = 0, secrets.randbelow(2**40)  # Each sample has keys of its own.

    async def keep_busy(inputs: Iterator[int]) -> None:
        for x in inputs:
            expect(await start(x), 6 * x + 6)

    async with find(side)(url) as start:
        for size in (min(runs, AT_ONCE), runs):
            PAID.clear()
            inputs = iter(wanted := range(first := first + runs, first + size))
            began, cpu = time.perf_counter(), time.process_time()
            await asyncio.gather(*(keep_busy(inputs) for _ in range(AT_ONCE)))
            seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
            expect(sorted(PAID), [*wanted])
    return {"rate": runs / seconds, "cpu": cpu / runs * 1e3}


@contextlib.contextmanager
def _scratch(url: str) -> Iterator[str]:
    """Give the URL of a new database on that server, which is dropped afterwards."""
    import psycopg

    name = f"rolegraph_speed_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _described(url: str) -> str:
    import psycopg

    with psycopg.connect(url, autocommit=True) as server:
        trips = []
        for _ in range(50):
            began = time.perf_counter()
            [(fsync,)] = server.execute("SHOW fsync")
            trips.append(time.perf_counter() - began)
    return f"{statistics.median(trips) * 1e3:.2f} ms away, fsync {fsync}"


def postgres(bench: Bench) -> Table:
    runs = bench.sizes.runs
    table = Table(
        f"{runs} runs of five reads and a write on PostgreSQL, {AT_ONCE} at once",
        ["Database", "Written with", "Runs a second", "Rolegraph ÷ this", "CPU for a run, ms"],
    )
    if bench.postgres is None:
        table.notes.append(NO_SERVER)
        return table
    with _scratch(bench.postgres) as near:
        parts = urlsplit(near)
        with delayed(parts.hostname or "localhost", parts.port or 5432, DISTANCE) as port:
            login, at, _ = parts.netloc.rpartition("@")
            for url in (near, parts._replace(netloc=f"{login}{at}127.0.0.1:{port}").geturl()):
                _compare(bench, url, table)
    return table


def _compare(bench: Bench, url: str, table: Table) -> None:
    place, runs = _described(url), bench.sizes.runs
    found = bench.collect(
        {label: Trial(rate, s, (url, runs), fresh=True, patience=5) for label, s in SIDES.items()}
    )
    ours, *theirs = (got.median("rate") for got in found.values())
    for label, got in found.items():
        times = ratio(ours, got.median("rate"))
        table.rows.append([place, label, spread(got, "rate"), times, spread(got, "cpu")])
    best = max(filter(None, theirs), default=None)
    table.targets.append(Target(f"DBOS's best rate ÷ ours, {place}", ratio(best, ours), 1 / 3))
