import asyncio
import contextlib
import threading

import pytest
from support.hosts import Embedded, Local, OnTemporal

from rolegraph import tool


@pytest.fixture(params=["local", "embedded", "on_temporal"])
def host(request, durable):
    if request.param == "on_temporal":
        made = OnTemporal(durable, request.getfixturevalue("cluster"))
    else:
        made = {"local": Local, "embedded": Embedded}[request.param](durable)
    with contextlib.closing(made):
        yield made


@pytest.fixture
def gate():
    """Makes a tool that waits until it is opened, on whichever thread a host calls it."""
    entered, opened = threading.Event(), threading.Event()

    def make(effect):
        @tool(effect=effect)
        def gate():
            entered.set()
            return opened.wait(60)

        return gate

    async def reached():
        assert await asyncio.to_thread(entered.wait, 60)

    make.reached, make.open = reached, opened.set
    yield make
    opened.set()
