import asyncio
import collections
import contextlib
import gc
import itertools
import os
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from support import program, size, temporal_again, warm_server
from support.postgres import Server, find_programs

os.environ["LANGSMITH_TRACING"] = "false"
os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
os.environ.pop("ROLEGRAPH_JOURNAL", None)
for variable in [name for name in os.environ if name.startswith("TEMPORAL_")]:
    del os.environ[variable]
os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull  # No profile of the user's reaches the tests.
asyncio.set_event_loop(None)  # Else pytest-asyncio makes a loop that nothing closes.

DATA = Path(os.environ["ROLEGRAPH_DATA"]).resolve() if os.environ.get("ROLEGRAPH_DATA") else None

_databases = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def warm():
    with warm_server():
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def clock(monkeypatch):
    """Moves the clock of every journal in this process: `clock(days=3)`, or back."""
    from rolegraph._journal.database import Database

    def jump(**length):
        monkeypatch.setattr(
            Database, "skipped", Database.skipped + timedelta(**length).total_seconds()
        )

    return jump


@pytest.fixture
def data():
    if DATA is None:
        pytest.skip("set ROLEGRAPH_DATA to the folder of public data (docs/project/development.md)")
    return DATA


def _lacking(reason):
    (pytest.fail if os.environ.get("ROLEGRAPH_REQUIRE_SERVICES") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        _lacking("PostgreSQL's server is not installed")
    with Server(programs) as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    """The address of a Temporal server."""
    from support.temporal import server

    with server(program("temporal")) as address:
        yield address


@pytest.fixture
def cluster(temporal, tmp_path_factory):
    from support.temporal import Cluster

    with contextlib.closing(Cluster(temporal, tmp_path_factory.mktemp("cluster"))) as made:
        yield made


@pytest.fixture(autouse=True)
def engine(request):
    if getattr(request, "param", None) == "on_temporal":
        patch, cluster = map(request.getfixturevalue, ("monkeypatch", "cluster"))
        patch.setattr(request.module, "load", cluster.load)
        if request.function.__name__ in temporal_again.IN_ORDER:
            patch.setattr("rolegraph._hosts.temporal.world._WIDTH", 1)


def pytest_generate_tests(metafunc):
    is_excepted = any(metafunc.function.__name__ in some for some in temporal_again.EXCEPT.values())
    if metafunc.module.__name__ in temporal_again.MODULES and not is_excepted:
        metafunc.parametrize("engine", ["here", "on_temporal"], indirect=True)


def _params(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _services(item):
    """Yield the marker of each service that a test's fixtures or parameters bring in."""
    fixtures, params = getattr(item, "fixturenames", ()), _params(item)
    if "postgres" in (*fixtures, params.get("journal"), params.get("new_durable")):
        yield "postgres"
    if "temporal" in fixtures or params.get("engine") == "on_temporal":
        yield "temporal"
    if "chromium" in fixtures:
        yield "browser"


@pytest.hookimpl(tryfirst=True)  # Before -m reads the markers.
def pytest_collection_modifyitems(config, items):
    every = 1 if "on_temporal" in config.option.keyword else size(temporal_again.EVERY, full=1)
    turns = collections.defaultdict(itertools.count)

    def is_kept(item):
        """On Temporal a test that asks for a journal gets PostgreSQL alone. The rest get SQLite."""
        if _params(item).get("engine") != "on_temporal":
            return True
        fits = _params(item).get("journal", "postgres") == "postgres"
        return fits and next(turns[item.path]) % every == 0

    items[:] = filter(is_kept, items)
    for item in items:
        for service in _services(item):
            item.add_marker(service)


def pytest_collection_finish():
    gc.freeze()  # Spares each later collection of garbage a walk through all modules and tests.


@pytest.fixture(scope="module")
def chromium():
    """The system's Chromium, for tests that are not async: Playwright runs a loop of its own."""
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        _lacking("chromium is not on PATH")
    off = ("gpu", "quic", "background-networking", "component-update", "sync")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in off)]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


def _journal_maker(kind, request, tmp_path):
    def make():
        name = f"journal_{next(_databases)}"
        if kind == "postgres":
            return request.getfixturevalue("postgres").new_database(name)
        return str(tmp_path / f"{name}.db") if kind == "sqlite" else None

    return make


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def journal(request, tmp_path):
    """Where an empty journal of each kind is."""
    return _journal_maker(request.param, request, tmp_path)()


@pytest.fixture(params=["sqlite", "postgres"])
def new_durable(request, tmp_path):
    """Makes empty journals that outlast a process."""
    return _journal_maker(request.param, request, tmp_path)


@pytest.fixture
def durable(new_durable):
    return new_durable()
