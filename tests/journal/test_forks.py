"""An agent works in a forked child, and its parent notices nothing.

Each case is a function that runs in a process of its own, since pytest's must not be forked.
"""

import asyncio
import contextlib
import ctypes
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from langgraph.store.base import BaseStore
from support import ROOT, Bank, plan, scripted

from rolegraph import JournalError, RunBusy, load, tool

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")]

PAYING = plan("a = pay(input.amount)\nb = note()", input={"amount": "int"})


def alone(case, *args):
    """Give the command that calls a function of this module in a new process."""
    code = f"from journal.test_forks import *; {case.__name__}(*{args!r})"
    return [sys.executable, "-W", "ignore::DeprecationWarning", "-c", code]


def passes(case, *args):
    done = subprocess.run(
        alone(case, *args), cwd=ROOT / "tests", capture_output=True, text=True, timeout=100
    )
    assert (done.returncode, done.stderr) == (0, "")


def forked(work, fork=os.fork, leave=os._exit):
    """Start `work` in a child, and give a function that waits for it to succeed."""
    if child := fork():

        def wait():
            assert os.waitpid(child, 0)[1] == 0

        return wait
    signal.alarm(30)  # A hang fails the test, and leaves no process.
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    return leave(0)


@tool(effect="write")
def note(store: BaseStore):
    store.put(("notes",), "last", {"by": os.getpid()})


def payer(journal, bank):
    pay = bank.keyless(key="pay:{amount}", rate="100000/s")
    return load(PAYING, tools=[pay, note], journal=journal)


def pays(agent, amount):
    assert agent.run({"amount": amount}, run_id=f"r{amount}").reason == "finished"


def preloaded(journal):
    agent = payer(journal, bank := Bank())
    pays(agent, 1)

    def serve():
        assert agent.run({"amount": 1}).reason == "finished"
        pays(agent, 2)
        forked(lambda: asyncio.run(agent.arun({"amount": 3})))()
        assert bank.paid == [1, 2]

    for work in (serve, agent.close, lambda: None):
        forked(work, leave=sys.exit)()  # It runs the finalizers, as a worker's exit does.
    for amount in (2, 3, 4):
        pays(agent, amount)
    assert bank.paid == ([1, 4] if journal else [1, 2, 3, 4])


def test_an_agent_that_has_run_works_in_a_child_and_then_in_its_parent(journal):
    passes(preloaded, journal)


def under_load(journal):
    agent, stop = payer(journal, Bank()), threading.Event()
    pays(agent, 0)

    def keep_paying(first):
        for amount in range(first, first + 10**5):
            pays(agent, amount)
            if stop.is_set():
                break

    def fork_often(first):
        for amount in range(first, first + 6):
            forked(lambda amount=amount: pays(agent, amount))()

    with ThreadPoolExecutor(5) as pool:
        busy = [pool.submit(keep_paying, n * 10**6) for n in (1, 2, 3)]
        try:
            list(pool.map(fork_often, [10, 20]))
        finally:
            stop.set()
        for thread in busy:
            thread.result()
    assert {run.status for run in agent.runs()} == {"done"}


def test_a_fork_may_come_while_other_threads_are_running(journal):
    passes(under_load, journal)


def forking_tool(journal, is_async):
    def in_child():
        with pytest.raises(RunBusy):
            agent.resume("outer")
        assert agent.run({"forks": False}).reason == "finished"
        agent.close()

    def crunch(forks: bool):
        if forks:
            forked(in_child)()
            forked(in_child)()  # The first took no lock of its parent's with it.

    async def acrunch(forks: bool):
        crunch(forks)

    made = tool(name="crunch", effect="write")(acrunch if is_async else crunch)
    graph = plan("a = crunch(input.forks)", input={"forks": "bool"})
    agent = load(graph, tools=[made], journal=journal)
    assert agent.run({"forks": True}, run_id="outer").reason == "finished"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tools_child_can_make_runs_but_does_not_own_its_parents(durable, is_async):
    passes(forking_tool, durable, is_async)


def killed_beside_a_child(journal):
    @tool(effect="read")
    def crunch():
        forked(lambda: (os.write(1, b"forked\n"), os.read(0, 1)))
        threading.Event().wait()

    load(plan("a = crunch()"), tools=[crunch], journal=journal).run(run_id="r")


def test_a_child_that_outlives_a_killed_owner_does_not_keep_its_lock(durable):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        alone(killed_beside_a_child, durable), cwd=ROOT / "tests", **pipes
    ) as app:
        assert app.stdout.readline() == b"forked\n"
        app.kill()
        app.wait()
        tools = [scripted("crunch", effect="read")]
        with load(plan("a = crunch()"), tools=tools, journal=durable) as agent:
            deadline = time.monotonic() + 10  # A server takes a moment to end a session.
            while agent.get("r").status == "running" and time.monotonic() < deadline:
                time.sleep(0.01)
            assert agent.resume("r").status == "done"


def parent_leaves_first(journal):
    agent, (wait, go) = payer(journal, Bank()), os.pipe()
    pays(agent, 1)
    hear, tell = os.pipe()
    done = forked(
        lambda: (pays(agent, 2), os.write(tell, b"."), os.read(wait, 1), pays(agent, 3)),
    )
    os.read(hear, 1)
    pays(agent, 4)
    agent.close()  # SQLite deletes its log if it sees no lock of the child's.
    os.write(go, b".")
    done()
    assert {run.id for run in agent.runs()} == {"r1", "r2", "r3", "r4"}
    with contextlib.closing(sqlite3.connect(journal)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_childs_runs_are_kept_when_its_parent_closes_the_file(tmp_path):
    passes(parent_leaves_first, str(tmp_path / "j.db"))


def without_hooks(journal):
    agent, fork = payer(journal, Bank()), ctypes.PyDLL(None).fork

    def in_child():
        if not Path(journal).exists():
            return pays(agent, 2)
        with pytest.raises(JournalError, match="Close the agent before the fork"):
            pays(agent, 2)
        return None

    sys.setswitchinterval(10)  # Python's own lock must not be in other hands either.
    pays(agent, 1)
    time.sleep(0.1)
    forked(in_child, fork)()
    pays(agent, 3)


def test_a_fork_that_python_is_not_told_of_never_shares_a_connection(durable):
    passes(without_hooks, durable)


def with_a_model():
    ports = []

    class Provider(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # It keeps the connection open.

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            ports.append(self.client_address[1])
            body = json.dumps({"error": {"message": "no"}}).encode()
            self.send_response(400)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_): ...

    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = {"api_key": "x", "base_url": f"http://127.0.0.1:{server.server_port}"}
    agent = load(
        {
            "models": {"default": {"name": "openai:m", "options": options, "retry": 0}},
            "nodes": {"say": {"role": "observer", "prompt": "Hello."}},
            "edges": {"say": {"stop": "said"}},
        }
    )
    agent.run()
    forked(agent.run)()
    agent.run()
    assert ports[0] == ports[2] != ports[1]


def test_a_child_does_not_talk_to_a_model_on_its_parents_connection():
    passes(with_a_model)
