"""Record what a release stores and offers, for the compatibility tests of all later ones.

With a checkout of the release in RELEASE, and with PostgreSQL and `temporal` installed:

    PYTHONPATH=RELEASE/src:RELEASE/tests python tests/compatibility/record_release.py VERSION

It writes `fixtures/VERSION/`, which must not exist: a release's fixtures never change.

    surface/              The public surface, one fact to a line
    sqlite/, postgres/    The same runs, in each kind of database:
        local.*           A journal that Temporal has never used
        temporal.*        A journal of runs on Temporal
        app.*             The checkpoints of a LangGraph app, whose embedded runs are in `local`
        shown.json        What `runs --json` and `show --json` printed for each journal
        workflows.json    How the workflow of each run on Temporal was started
        calls.jsonl       The calls that the tools received
    ledgerly/             A ledger with one refund, and its journal
"""

import asyncio
import contextlib
import json
import multiprocessing
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import compat_surface
from compat_support import (
    BATCHES,
    FIXTURES,
    PROJECT,
    RECORDED_IN,
    batch_arguments,
    open_app,
    rolegraph,
    thread,
)
from support import postgres as postgres_server
from support import temporal as temporal_support
from temporalio.client import Client

from rolegraph import load
from rolegraph.testing import ScriptedModel

GRAPHS = RECORDED_IN / "project"
DATABASES = ("local", "temporal", "app")
MODEL_PLAN = """\
bill = look(who="large-planned")
stamped = stamp(who="large-planned")
paid = pay(who="large-planned", amount=bill.due)
"""


def record_ended_runs(journal):
    with load(GRAPHS / "pay.yaml", journal=journal) as agent:
        agent.run({"who": "pruned"}, run_id="pruned")
        pruning = rolegraph("runs", "--prune", "0s", "--journal", journal, "--json")
        assert pruning.data == {"pruned": ["pruned"]}
        agent.run({"who": "done", "lines": 50}, run_id="done")
        agent.run({"who": "large-cancelled"}, run_id="cancelled")
        agent.cancel("cancelled")
    with load(GRAPHS / "diary.yaml", journal=journal) as agent:
        agent.run({"news": "I drink green tea.", "question": ""}, run_id="noted")


def record_waiting_runs(journal):
    with load(GRAPHS / "pay.yaml", journal=journal) as agent:
        agent.run({"who": "large", "lines": 50}, run_id="approval")
        agent.run({"who": ""}, run_id="question")
        agent.run({"who": "unsure"}, run_id="unsure")
        [request] = agent.run({"who": "large-changed"}, run_id="changed").pending
    with load(GRAPHS / "pay_and_tip.yaml", journal=journal) as agent:
        agent.resume("changed", {request.id: "approve"}, by="ada", allow_changed=True)
    with load(GRAPHS / "delegate.yaml", journal=journal) as agent:
        agent.run({"people": ["child", "large-child"]}, run_id="subagent")
    with load(GRAPHS / "unlock.yaml", journal=journal) as agent:
        agent.run({"who": "guarded", "password": "guarded-sesame"}, run_id="secret")
    model = ScriptedModel([MODEL_PLAN])
    with load(GRAPHS / "improvise.yaml", journal=journal, model=model) as agent:
        agent.run({"who": "large-planned"}, run_id="planned")


def kill_in(write, function, *args):
    """Call a function in a process of its own, which gets SIGKILL inside the write TOOL:WHO."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=args)
    os.environ["DIE_IN"] = write
    process.start()
    del os.environ["DIE_IN"]
    process.join()
    assert process.exitcode == -signal.SIGKILL


def record_killed_runs(journal):
    for tool in ("stamp", "charge", "pay"):
        run = f"killed-in-{tool}"
        arguments = ["run", GRAPHS / "pay.yaml", "--set", f"who={run}", "--run-id", run]
        kill_in(f"{tool}:{run}", rolegraph, *arguments, "--journal", journal)
    for name, (_, write) in BATCHES.items():
        kill_in(write, rolegraph, *batch_arguments(name, GRAPHS), "--journal", journal)


def invoke_app(journal, checkpoints, who):
    with load(GRAPHS / "pay.yaml", journal=journal) as agent, open_app(agent, checkpoints) as app:
        app.invoke({"who": who}, thread(who), durability="sync")


def record_embedded_runs(journal, checkpoints):
    invoke_app(journal, checkpoints, "large-embedded")
    kill_in("charge:killed-embedded", invoke_app, journal, checkpoints, "killed-embedded")


async def record_temporal_runs(journal, address):
    """Leave two runs waiting, and give the arguments that started each one's workflow."""
    with load(GRAPHS / "pay.yaml", journal=journal, temporal=address) as agent:
        worker = asyncio.create_task(agent.aserve())
        await agent.arun({"who": "large-short"}, run_id="short")
        await agent.arun({"who": "large-long", "lines": 150}, run_id="long")
        worker.cancel()
        await asyncio.wait([worker])
    client, started = await Client.connect(address), {}
    async for workflow in client.list_workflows():
        history = await client.get_workflow_handle(workflow.id).fetch_history()
        start = history.events[0].workflow_execution_started_event_attributes
        [run] = await client.data_converter.decode(start.input.payloads)
        started[run] = {
            "workflow": start.workflow_type.name,
            "arg": run,
            "id": workflow.id,
            "task_queue": start.task_queue.name,
        }
    assert started.keys() == {"short", "long"}
    return started


def shown(journal):
    listed = rolegraph("runs", "--journal", journal, "--json").data
    ids = [run["id"] for run in listed]
    return {
        "runs": listed,
        "show": {id: rolegraph("show", id, "--journal", journal, "--json").data for id in ids},
    }


def record_runs(places, target):
    """Fill the `DATABASES` at `places`, and write to `target` what is known beside them."""
    record_ended_runs(places["local"])
    record_waiting_runs(places["local"])
    record_killed_runs(places["local"])
    record_embedded_runs(places["local"], places["app"])
    with temporal_support.server("temporal") as address:
        workflows = asyncio.run(record_temporal_runs(places["temporal"], address))
    target.mkdir()
    printed = {name: shown(places[name]) for name in ("local", "temporal")}
    (target / "shown.json").write_text(json.dumps(printed, separators=(",", ":")) + "\n")
    (target / "workflows.json").write_text(json.dumps(workflows, indent=2) + "\n")
    shutil.move("calls.jsonl", target)


def copy_sqlite(source, target):
    """Copy a database as one file, with what its write-ahead log holds."""
    with contextlib.closing(sqlite3.connect(source)) as database:
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copyfile(source, target)


def record_on_sqlite(target):
    record_runs({name: f"{name}.db" for name in DATABASES}, target)
    for name in DATABASES:
        copy_sqlite(f"{name}.db", target / f"{name}.db")


def record_on_postgres(target):
    programs = postgres_server.find_programs()
    with postgres_server.Server(programs) as server:
        record_runs({name: server.new_database(f"recorded_{name}") for name in DATABASES}, target)
        for name in DATABASES:
            options = ["--inserts", "--no-owner", "--no-privileges", f"--schema=recorded_{name}"]
            dump = subprocess.check_output([programs / "pg_dump", *options, server.url()])
            (target / f"{name}.sql").write_bytes(_for_any_schema(dump, f"recorded_{name}"))


def _for_any_schema(dump, schema):
    """Keep only a dump's tables and rows, for whichever schema is current."""
    setting = re.compile(rb"--|\\|SET |SELECT pg_catalog\.set_config|CREATE SCHEMA ")
    kept = [line for line in dump.splitlines() if line and not setting.match(line)]
    return b"\n".join([*kept, b""]).replace(f"{schema}.".encode(), b"")


def record_ledgerly(target):
    os.environ.update(LEDGERLY_DB="ledger.db", LEDGERLY_LATENCY="0")
    rolegraph("new", "ledgerly", "--from", "ledgerly")
    [graph] = Path("ledgerly").rglob("investigation.yaml")
    with load(graph, journal="journal.db") as agent:
        for case, status in (("duplicate", "done"), ("large_duplicate", "waiting")):
            given = json.loads((graph.parent / "cases" / f"{case}.json").read_text())
            assert agent.run(given, run_id=case).status == status
    target.mkdir()
    for name in ("ledger.db", "journal.db"):
        copy_sqlite(name, target / name)


def record_surface(target):
    with temporal_support.server("temporal") as address:
        parts = {
            "python": set(compat_surface.python_facts()),
            "commands": set(compat_surface.command_facts()),
            "json": set(compat_surface.json_facts()),
            "worker": set(compat_surface.worker_facts(address)),
        }
    target.mkdir()
    for part, facts in parts.items():
        (target / f"{part}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))


def main(version):
    os.environ["LANGSMITH_TRACING"] = "false"
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull
    target = FIXTURES.resolve() / version
    target.mkdir()
    RECORDED_IN.mkdir()
    try:
        shutil.copytree(PROJECT, GRAPHS)
        with contextlib.chdir(RECORDED_IN):
            record_on_sqlite(target / "sqlite")
            record_on_postgres(target / "postgres")
            record_ledgerly(target / "ledgerly")
            record_surface(target / "surface")
    finally:
        shutil.rmtree(RECORDED_IN)


if __name__ == "__main__":
    main(*sys.argv[1:])
