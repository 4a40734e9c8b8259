"""`rolegraph serve` as a process."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import cli, size, write
from support.server import at_rest, served_by_command
from support.temporal import until

pytestmark = pytest.mark.slow
GRAPH = """
name: desk
tools: [tools.py]
input: {amount: int, note: {type: str, default: ""}, day: {type: date, default: 2024-01-01}}
nodes:
  plan:
    role: planner
    steps:
      x: {call: pay(input.amount), approve: {when: input.amount > 5, group: leads}}
  act: {role: executor}
edges: {plan: act, act: {stop: paid}}
"""
TOOLS = """
import time
from pathlib import Path
from rolegraph import tool

@tool(effect="write")
def pay(amount: int):
    with Path("paid").open("a") as paid:
        paid.write(f"{amount};")
    while Path("hold").exists():
        time.sleep(0.02)
"""


@pytest.fixture(autouse=True)
def files(folder):
    write(folder, "desk.yaml", GRAPH)
    write(folder, "tools.py", TOOLS)


def start(**options):
    return served_by_command("desk.yaml", "--port", 0, **options)


def client(server):
    token = cli("token", "ann", "--group", "leads", "--json").data["token"]
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=server.said["url"], headers=headers, timeout=60)


def test_only_a_first_start_prints_a_link_and_its_user_is_in_the_graphs_groups():
    with start() as server, httpx.Client(follow_redirects=True, timeout=60) as browser:
        assert server.said["url"].startswith("http://127.0.0.1:")
        assert "leads" in browser.get(server.said["link"]).text
    with start() as server:
        assert server.said["link"] is None


def test_on_sigterm_a_write_in_flight_finishes_and_the_next_server_goes_on(folder):
    (folder / "hold").touch()
    with start(stderr=subprocess.PIPE) as server, client(server) as ann:
        ann.post("/api/agents/desk/runs", json={"id": "r", "input": {"amount": 5}})
        until((folder / "paid").exists)
        server.send_signal(signal.SIGTERM)
        assert "Stopping" in server.stderr.readline()
        (folder / "hold").unlink()
        assert server.wait(60) == 0
    with start() as server, client(server) as ann:
        assert (at_rest(ann, "r")["reason"], (folder / "paid").read_text()) == ("paid", "5;")


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "desk.yaml", "--port", port := taken.getsockname()[1])
    assert (result.returncode, f"port {port}" in result.stderr) == (2, True)


def test_schemathesis_finds_no_server_error():
    with start() as server, client(server) as ann:
        ann.post("/api/agents/desk/runs", json={"id": "0", "input": {"amount": 9}})
        line = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.said['url']}/openapi.json",
        ]
        line += ["--header", f"Authorization: {ann.headers['authorization']}", "--seed=1"]
        line += ["--checks=not_a_server_error", f"--max-examples={size(10, full=40)}"]
        line += ["--phases=coverage,fuzzing", "--suppress-health-check=all", "--request-timeout=60"]
        result = subprocess.run(line, capture_output=True, text=True, timeout=800)
        assert result.returncode == 0, result.stdout + result.stderr
        assert len(ann.get("/api/runs").json()["runs"]) > 1


def test_a_request_that_outlasts_the_parting_gets_503(folder):
    (folder / "hold").touch()
    write(
        folder,
        "desk.yaml",
        GRAPH.replace("{amount: int,", "{amount: {type: int, default: 5}, message: str,"),
    )
    with start() as server, client(server) as ann, ThreadPoolExecutor() as pool:
        turn = pool.submit(ann.post, "/api/agents/desk/threads/t", json={"text": "Pay"})
        until((folder / "paid").exists)
        server.send_signal(signal.SIGTERM)
        assert turn.result().status_code == 503
        (folder / "hold").unlink()
        assert server.wait(60) == 0
