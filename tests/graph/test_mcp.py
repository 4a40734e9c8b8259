"""Against a real MCP server in a process of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, plan, warm, write

from rolegraph import GraphError, load

pytestmark = pytest.mark.slow

SCRIPT = str(ROOT / "tests" / "support" / "mcp_server.py")
PRELOAD = ["fastmcp.server.server", "fastmcp.server.dependencies"]
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
STDIO = {
    "command": sys.executable,
    "args": [SCRIPT],
    "env": QUIET | {"TOKEN": "${SHOP_TOKEN:-none}"},
}


@pytest.fixture(autouse=True)
def warm_shop(monkeypatch):
    """Spare each start of the server its imports. It gets only the variables that are named."""
    if warm.is_on():
        monkeypatch.setitem(STDIO, "args", warm.python(SCRIPT, preload=PRELOAD)[1:])
        needed = (warm.ADDRESS, "LANG", *warm.READ_AT_START)
        env = {name: value for name, value in os.environ.items() if name.startswith(needed)}
        monkeypatch.setitem(STDIO, "env", STDIO["env"] | env)


def pids():
    return list(map(int, Path("pids").read_text().split())) if Path("pids").exists() else []


@pytest.fixture(autouse=True)
def no_process_is_left(folder):
    yield
    for pid in pids():
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def shop(steps, *edges, server=STDIO, **entry):
    return plan(steps, *edges, tools=[{"mcp": server, **entry}])


@pytest.mark.parametrize("embedded", [False, True])
def test_a_run_keeps_one_connection_across_its_steps_and_laps(embedded, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    steps = {"who": {"call": "whoami(n)", "for_each": "n in range(5)"}, "cost": "price('abc')"}
    graph = shop(steps, {"continue": "plan", "max": 1})
    graph["edges"]["decide"][-1]["output"] = "[who[4], cost]"
    agent = load(graph)
    output = agent.compile().invoke({})["output"] if embedded else agent.run().output
    _, serving = pids()  # One listed the tools when the graph was loaded.
    assert output == [{"pid": serving, "token": "from-the-environment"}, 3]


def test_hints_become_effects_and_names_can_be_chosen(folder):
    write(
        folder,
        "graph.json",
        shop(
            "a = s_price('x')\nb = s_buy('x')\nc = s_die()",
            prefix="s_",
            only=["price", "buy", "die"],
        ),
    )
    steps = cli("plan", "graph.json", "--json").data["plans"]["plan"]["steps"]
    assert [step["effect"] for step in steps.values()] == ["read", "write", "undeclared"]


def test_a_returned_error_is_a_failure_with_its_payload():
    failures = load(shop("a = buy('x')")).run().failures
    assert [(f.kind, f.message, f.data["left"]) for f in failures] == [("sold_out", "Sold out.", 0)]


def test_a_server_that_dies_leaves_a_write_unknown_and_is_started_again():
    graph = shop("a = die()", {"branch": "again", "catch": "unknown_outcome"})
    graph["nodes"] |= {
        "again": {"role": "planner", "steps": "b = price('ab')"},
        "do": {"role": "executor"},
    }
    graph["edges"] |= {"again": "do", "do": {"stop": "recovered"}}
    run = load(graph).run()
    assert (run.results, [request.tool for request in run.pending]) == ({"b": 2}, ["die"])


def test_a_call_that_hangs_times_out():
    run = load(
        shop({"first": "price('x')", "a": {"call": "hang()", "after": "first", "timeout": 0.2}})
    ).run()
    assert (run.reason, run.results) == ("transient", {"first": 1})


SILENT = "import os, time; open('pids', 'w').write(str(os.getpid())); time.sleep(99)"


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        ({"command": "no-such-server"}, "no-such-server"),
        (
            {"command": sys.executable, "args": ["-c", "raise SystemExit('no licence')"]},
            "It said: no licence",
        ),
        ({"command": sys.executable, "args": ["-c", SILENT], "timeout": 1}, "within 1 s"),
        ({"command": "${SHOP_COMMAND}"}, "SHOP_COMMAND is not set"),
    ],
)
def test_a_server_that_is_dead_or_hangs_is_a_clear_error(server, advice):
    with pytest.raises(GraphError, match=advice) as raised:
        load(shop("a = price('x')", server=server))
    assert [problem.code for problem in raised.value.problems] == ["mcp"]


def test_a_name_that_clashes_is_a_clear_error(folder):
    write(folder, "tools.py", "from rolegraph import tool\n@tool\ndef price(): ...")
    with pytest.raises(GraphError, match=r"(?s)two tools are called 'price'.*`prefix`"):
        load(plan({}, tools=["tools.py", {"mcp": STDIO}]))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastmcp", None)
    with pytest.raises(GraphError, match=r"langchain\[mcp\]"):
        load(shop({}))


def test_a_server_over_http_gets_its_headers_and_its_death_is_transient(monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    monkeypatch.setenv("SHOP_TOKEN", "header-token")
    server = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Token": "${SHOP_TOKEN}"}}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        [sys.executable, SCRIPT, port], env=os.environ | QUIET, **output
    ) as process:
        try:
            next(line for line in process.stdout if "running on" in line)
            agent = load(shop("a = whoami()", server=server))
            assert agent.run().results["a"]["token"] == "header-token"
        finally:
            process.kill()
    run = agent.run()
    assert (run.reason, "is not there" in run.failures[0].message) == ("transient", True)
