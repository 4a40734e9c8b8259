"""Copies of what each release stored, in an empty working directory."""

import contextlib
import itertools
import json
import shutil

import pytest
from compat_support import PROJECT, RECORDED_IN, RELEASES, rolegraph

from rolegraph import load

_schemas = itertools.count()


class Recording:
    """A copy of the databases that one release left, and what it said of them."""

    def __init__(self, source, folder, postgres=None):
        self._source, self._folder, self._postgres = source, folder, postgres
        self._places = {}
        self.shown = json.loads((source / "shown.json").read_text())
        self.workflows = json.loads((source / "workflows.json").read_text())

    def place(self, database="local"):
        """Give the path or URL of the copy of `local`, `temporal` or `app`."""
        if database not in self._places:
            copy = self._load_dump if self._postgres else self._copy_file
            self._places[database] = copy(database)
        return self._places[database]

    def _copy_file(self, database):
        return str(shutil.copy(self._source / f"{database}.db", self._folder))

    def _load_dump(self, database):
        import psycopg

        url = self._postgres.new_database(f"recording_{next(_schemas)}")
        with psycopg.connect(url) as connection:
            connection.execute((self._source / f"{database}.sql").read_bytes())
        return url

    def move_project(self):
        """Make `local`, before it is first opened, name the graphs where they are now."""
        old, new = (json.dumps(str(path))[1:-1] for path in (RECORDED_IN / "project", PROJECT))
        if self._postgres:
            from psycopg import connect
        else:
            from sqlite3 import connect
        mark = "%s" if self._postgres else "?"
        update = f"UPDATE rolegraph_records SET body = replace(body, {mark}, {mark})"
        with contextlib.closing(connect(self.place())) as connection:
            connection.execute(update, (old, new))
            connection.commit()

    def load(self, graph="pay", **options):
        return load(PROJECT / f"{graph}.yaml", journal=self.place(), **options)

    def command(self, *args, database="local"):
        return rolegraph(*args, "--journal", self.place(database))

    def request(self, run, database="local"):
        """Give the id of the one request for which a run waited."""
        [request] = self.shown[database]["show"][run]["pending"]
        return request["id"]

    def call(self, tool, who):
        """Give the one call that a tool received for `who` while the release ran."""
        calls = map(json.loads, (self._source / "calls.jsonl").read_text().splitlines())
        [call] = [call for call in calls if (call["tool"], call["who"]) == (tool, who)]
        return call


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    """The folder of a release's fixtures."""
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def recording(request, release, folder):
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    return Recording(release / request.param, folder, postgres)
