import contextlib

import pytest
from support import Bank
from support.server import Site

from rolegraph import load


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def serve(tmp_path, bank):
    """Serves a graph as the agent `desk`, with the bank's `pay` unless it is given other tools."""
    with contextlib.ExitStack() as stack:

        def start(graph, *tools, journal=None, model=None, **options):
            given = {"name": "desk"} | graph if isinstance(graph, dict) else graph
            where = journal or tmp_path / "served.db"
            agent = load(given, tools=tools or bank.keyless(), journal=where, model=model)
            return stack.enter_context(Site(agent, **options))

        yield start
