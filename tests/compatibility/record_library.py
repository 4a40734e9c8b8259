"""Record runs of the graphs that release 0.1.0 ships. It stored only digests of their files.

With a checkout of that release in RELEASE, and with `temporal` installed:

    PYTHONPATH=RELEASE/tests python tests/compatibility/record_library.py RELEASE

It writes `fixtures/0.1.0/library/`, which must not exist:

    files.json     The SHA-256 of each shipped file that is not Python, and each graph's warnings
    local.db       Runs of `reflex`, `react`, `llm_compiler`, and `plumber`, which calls `reflex`
    temporal.db    Runs of `reflex` and `plumber` on Temporal
    app.db         The checkpoints of a LangGraph app, whose embedded runs are in `local.db`
    ledgerly.db    A run of Ledgerly's `react.yaml`, and in `ledger.db` its ledger
"""

import asyncio
import contextlib
import hashlib
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from compat_support import FIXTURES, PROJECT, RECORDED_IN, REFLEX, open_valve_app, thread, valve

SITE, GRAPHS = RECORDED_IN / "site", RECORDED_IN / "project"
LIBRARY, TOOLS = SITE / "rolegraph" / "library", [str(GRAPHS / "valves.py")]


def install(release):
    """Lay the release out as its wheel does, so that a journal names graphs as `rolegraph:…`."""
    shutil.copytree(release / "src" / "rolegraph", SITE / "rolegraph")
    for name in ("case_studies", "graphs", "nodes", "plans"):
        shutil.copytree(release / name, LIBRARY / name)
    shutil.copytree(PROJECT, GRAPHS)
    sys.path.insert(0, str(SITE))


def load(*args, **options):
    """Rolegraph is imported only once the release is on the path."""
    import rolegraph

    assert Path(rolegraph.__file__).is_relative_to(SITE)
    return rolegraph.load(*args, **options)


def scripted(replies):
    from rolegraph.testing import ScriptedModel

    return ScriptedModel(replies)


def shipped_files():
    paths = sorted(p for p in LIBRARY.rglob("*") if p.suffix in (".yaml", ".md", ".pddl"))
    names = {path: path.relative_to(LIBRARY).as_posix() for path in paths}
    graphs = [p for p in paths if p.suffix == ".yaml" and "\nedges:" in p.read_text()]
    return {
        "sha256": {names[p]: hashlib.sha256(p.read_bytes()).hexdigest() for p in paths},
        "warnings": {names[p]: [it.code for it in load(p).check().problems] for p in graphs},
    }


def run_reflex(who):
    with load(REFLEX, tools=TOOLS, journal="local.db") as agent:
        assert agent.run(valve(who), run_id=who).status == "waiting"


def invoke_app(who):
    agent = load(REFLEX, tools=TOOLS, journal="local.db")
    with agent, open_valve_app(agent, "app.db") as app:
        app.invoke({"who": who}, thread(who), durability="sync")


def kill_in_act(function):
    process = multiprocessing.get_context("spawn").Process(target=function, args=["killed"])
    os.environ["DIE_IN"] = "act:killed"
    process.start()
    del os.environ["DIE_IN"]
    process.join()
    assert process.exitcode == -signal.SIGKILL
    Path("calls.jsonl").unlink()


def record_local_runs():
    run_reflex("waiting")
    kill_in_act(run_reflex)
    invoke_app("embedded")
    kill_in_act(invoke_app)
    with load(GRAPHS / "plumber.yaml", journal="local.db") as agent:
        assert agent.run({"who": "child"}, run_id="subagent").status == "waiting"
    for name in ("react", "llm_compiler"):
        graph, model = f"rolegraph:graphs/{name}.yaml", scripted([f"a = act('turn', '{name}')"])
        with load(graph, tools=TOOLS, model=model, journal="local.db") as agent:
            assert agent.run({"task": "Open the valve."}, run_id=name).status == "waiting"


def record_ledgerly():
    study = LIBRARY / "case_studies" / "ledgerly"
    sys.path += [str(Path(sys.argv[1]) / "tests" / "ledgerly"), str(study)]
    import ledgerly_scripts

    os.environ.update(LEDGERLY_DB="ledger.db", LEDGERLY_LATENCY="0")
    given = json.loads((study / "cases" / "large_duplicate.json").read_text())
    with load(study / "react.yaml", model=ledgerly_scripts.scripted(), journal="ledgerly.db") as it:
        assert it.run(given, run_id="large").status == "waiting"


async def record_on_temporal(address, graph, given, run):
    with load(graph, tools=TOOLS, journal="temporal.db", temporal=address) as agent:
        worker = asyncio.create_task(agent.aserve())
        assert (await agent.arun(given, run_id=run)).status == "waiting"
        worker.cancel()
        await asyncio.wait([worker])


def record(target):
    import temporal_support

    record_local_runs()
    record_ledgerly()
    with temporal_support.server("temporal") as at:
        asyncio.run(record_on_temporal(at, REFLEX, valve("waiting"), "waiting"))
        asyncio.run(record_on_temporal(at, GRAPHS / "plumber.yaml", {"who": "child"}, "subagent"))
    target.mkdir()
    (target / "files.json").write_text(json.dumps(shipped_files(), indent=1) + "\n")
    for name in ("local.db", "temporal.db", "app.db", "ledgerly.db", "ledger.db"):
        with contextlib.closing(sqlite3.connect(name)) as database:
            database.execute("VACUUM INTO ?", [str(target / name)])


def main(release):
    os.environ.update(LANGSMITH_TRACING="false", TEMPORAL_CONFIG_FILE=os.devnull)
    target = FIXTURES.resolve() / "0.1.0" / "library"
    RECORDED_IN.mkdir()
    try:
        install(Path(release))
        with contextlib.chdir(RECORDED_IN):
            record(target)
    finally:
        shutil.rmtree(RECORDED_IN)


if __name__ == "__main__":
    main(*sys.argv[1:])
