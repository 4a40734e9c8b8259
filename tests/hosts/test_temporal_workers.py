"""Workers in processes of their own: used from the command line, and killed."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import LEDGERLY, cli, plan, size, write
from support.temporal import until

TOOLS = """
    import os, time
    from pathlib import Path
    from rolegraph import tool

    def effect(*words):
        with open("log", "a") as log:
            print(*words, file=log)
        while Path(f"hold-{os.getpid()}").exists():
            time.sleep(0.01)

    @tool(effect="write", key="post", touches="a")
    def post():
        effect("post")

    @tool(effect="write", touches="b")
    def pay(n, idempotency_key):
        effect("pay", n, idempotency_key)

    @tool(effect="read", touches="c")
    def look(n):
        effect("look", n)
"""


@pytest.mark.parametrize(
    "new_durable", size(["postgres"], full=["sqlite", "postgres"]), indirect=True
)
def test_a_killed_worker_repeats_only_what_is_safe_to_repeat(cluster, durable, folder):
    write(folder, "tools.py", TOOLS)
    steps = "a = post()\nb = pay(input.n)\nc = look(input.n)"
    graph = write(folder, "g.json", plan(steps, tools=["tools.py"], input={"n": "int"}))
    log, agent = write(folder, "log", ""), cluster.client(graph, journal=durable)
    doomed = cluster.spawn(graph, journal=durable)
    write(folder, f"hold-{doomed.pid}", "")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(agent.run, {"n": 1}, run_id="first")
        until(lambda: len(log.read_text().splitlines()) == 3)
        cluster.spawn(graph, journal=durable)
        assert cli("runs", "--journal", durable, "--json").data[0]["status"] == "running"
        second = pool.submit(agent.run, {"n": 2})
        until(lambda: "pay 2" in log.read_text())
        assert not second.done()  # It waits for the key, whose holder lives.
        doomed.kill()
        first, second = first.result(), second.result()
    for run in (first, second):
        assert (run.reason, [r.tool for r in run.pending]) == ("unknown_outcome", ["post"])
    where = ["--journal", durable, "--temporal", cluster.address]
    settled = cli(
        "resume", "first", "--settle", f"{first.pending[0].id}=happened", *where, "--json"
    )
    assert (settled.data["status"], settled.data["usage"]["tool_calls"]) == ("done", 3)
    lines = log.read_text().splitlines()
    paid = [line for line in lines if line.startswith("pay 1")]
    assert (lines.count("post"), lines.count("look 1"), paid) == (1, 2, [paid[0]] * 2)
    assert agent.replay("first").difference is None


def test_the_commands_work_on_a_run_in_postgres(cluster, postgres, folder, monkeypatch):
    monkeypatch.setenv("ROLEGRAPH_JOURNAL", journal := postgres.new_database("commands"))
    graph, on = LEDGERLY / "investigation.yaml", ["--temporal", cluster.address]
    worker = cluster.spawn(graph, write(folder, "other.json", plan({})), journal=journal)
    case = ["--input", f"@{LEDGERLY}/cases/large_duplicate.json"]
    paused = cli("run", graph, *case, "--run-id", "big", *on)
    [request] = cli("runs", "--pending", "--json").data[0]["pending"]
    hint = f"rolegraph resume big --temporal {cluster.address} --approve {request['id']}"
    assert paused.returncode == 4
    assert [hint in said.stdout for said in (paused, cli("show", "big"))] == [True, True]
    for plain in (cli("resume", "big", "--approve", request["id"]), cli("cancel", "big")):
        assert (plain.returncode, f"--temporal {cluster.address}" in plain.stderr) == (2, True)

    done = cli("resume", "big", "--approve", request["id"], "--by", "Ada", *on)
    assert (done.returncode, "I have refunded 480.00 USD" in done.stdout) == (0, True)
    assert "Ada" in cli("show", "big").stdout
    assert cli("show", "big", "--html", "big.html").returncode == 0
    assert "issue_refund" in (folder / "big.html").read_text()
    assert cli("replay", "big").returncode == 0

    batch = cli("run", "other.json", "--each", write(folder, "one.jsonl", "{}\n"), *on)
    assert batch.returncode == 0, batch.stderr
    cli("run", graph, "--set", "message=Twice!", "--run-id", "asks", *on)
    assert cli("cancel", "asks", *on, "--json").data["status"] == "cancelled"
    assert "Give --model to" in cli("run", graph, "--model", "openai:x", *on).stderr
    worker.send_signal(signal.SIGTERM)
    assert worker.wait() == 0
