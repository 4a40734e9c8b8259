"""A payment on DBOS, as an async workflow and as a blocking one. It exports no telemetry."""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID

from .workloads import PAID, Start, lookup, pay


@asynccontextmanager
async def _launched(url: str) -> AsyncIterator[None]:
    logging.disable(logging.WARNING)
    DBOS(config={"name": "speed", "system_database_url": url, "enable_otlp": False})
    DBOS.launch()
    yield  # Its threads end with the process.


@asynccontextmanager
async def payment(url: str) -> AsyncIterator[Start]:
    read, write = DBOS.step()(lookup), DBOS.step()(pay)

    @DBOS.workflow()
    async def main(x: int) -> int:
        a, b, c = await asyncio.gather(read("a", x), read("b", x), read("c", x))
        d, e = await asyncio.gather(read("d", x + a + b), read("e", x + c))
        return await write(x, x + d + e)

    async def start(x: int) -> int:
        with SetWorkflowID(f"pay:{x}"):
            return await main(x)

    async with _launched(url):
        yield start


@asynccontextmanager
async def sync_payment(url: str) -> AsyncIterator[Start]:
    @DBOS.step()
    def read(x: int) -> int:
        return x + 1

    @DBOS.step()
    def write(order: int, x: int) -> int:
        PAID.append(order)
        return x + 1

    @DBOS.workflow()
    def main(x: int) -> int:
        a, b, c = read(x), read(x), read(x)
        return write(x, x + read(x + a + b) + read(x + c))

    def start(x: int) -> int:
        with SetWorkflowID(f"pay:{x}"):
            return main(x)

    async with _launched(url):
        with ThreadPoolExecutor(50) as threads:
            yield lambda x: asyncio.wrap_future(threads.submit(start, x))
