"""A private PostgreSQL server on loopback, for the length of the tests."""

import contextlib
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "swordfish-4711"


def find_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def sql(journal, statement):
    """Run a statement on a connection of its own, to PostgreSQL or to a SQLite file."""
    if journal.startswith("postgres"):
        import psycopg

        db = psycopg.connect(journal, autocommit=True)
    else:
        db = sqlite3.connect(journal, isolation_level=None)
    with contextlib.closing(db):
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else None


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, programs):
        self._programs = programs
        self._user = "nobody" if os.geteuid() == 0 else None  # The server refuses to be root.
        self.port = _free_port()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="rolegraph-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
            shutil.chown(self._folder / "password", self._user)
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "md5", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *args):
        command = [self._programs / program, "-D", "data", *args]
        env = os.environ | {"LC_ALL": "C"}
        options = {"cwd": self._folder, "user": self._user, "env": env}
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -F -N 300"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name):
        """Give the URL of an empty place: a schema, which is quicker to make than a database."""
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    @contextlib.contextmanager
    def pooled(self, pgbouncer, mode):
        """Give the URL of a new database, behind a PgBouncer in that mode."""
        port = _free_port()
        sql(self.url(), f"CREATE DATABASE pooled_{port}")
        (self._folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        (self._folder / f"{port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = {mode}\nlog_connections = 0\n"
            "log_disconnections = 0\n"
        )
        options = {"cwd": self._folder, "user": self._user, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([pgbouncer, f"{port}.ini"], **options) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/pooled_{port}"
            finally:
                process.kill()
