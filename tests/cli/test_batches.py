"""`run --each`: every input runs once, whatever happens to the file or the process."""

import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support import cli, command, warm_command, write
from support.terminals import Terminal

TOOLS = """
    import asyncio, os, sys
    from rolegraph import tool

    together = asyncio.Barrier(3)
    going = 0

    @tool(effect="read")
    async def look(name, token):
        global going
        print("a tool's own noise")
        if name == os.environ.get("DIE_AT"):
            os._exit(9)
        going += 1
        if name.startswith("three"):
            await together.wait()
        seen, going = going, going - 1
        return seen

    @tool(effect="write")
    def pay(name, amount, token, seen):
        if name == "held":
            print("paying", file=sys.stderr, flush=True)
            open("gate").read()
        with open("paid", "a", encoding="utf-8") as paid:
            paid.write(f"{name} {amount} {token}".removesuffix(" None") + "\\n")
        return amount
"""
GRAPH = """
    input: {name: str, amount: {type: int, default: 5}, token: {type: "str | None", secret: true}}
    nodes:
      plan:
        role: planner
        steps:
          seen: look(input.name, input.token)
          paid:
            call: pay(input.name, input.amount, input.token, seen)
            approve: input.amount > 100
      act: {role: executor}
      decide: {role: controller}
    edges:
      plan: act
      act: decide
      decide:
        - {escalate: too_little, when: paid < 1}
        - {stop: paid, output: {name: input.name, amount: paid, seen: seen}}
    tools: tools.py
"""
EACH = ("run", "graph.yaml", "--each", "in.jsonl")


@pytest.fixture(autouse=True)
def project(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "graph.yaml", GRAPH)


def given(*lines):
    objects = ({"name": line} if isinstance(line, str) else line for line in lines)
    raw = (line if isinstance(line, bytes) else json.dumps(line).encode() for line in objects)
    Path("in.jsonl").write_bytes(b"\n".join(raw))


def parsed(result, stdout):
    rows = [json.loads(line) for line in stdout.splitlines()]
    result.lines = {row["line"]: row for row in rows if "line" in row}
    result.statuses = {number: row["status"] for number, row in result.lines.items()}
    result.last = rows[-1] if rows else None
    return result


def batch(*args, each=EACH, **options):
    result = subprocess.run(
        warm_command(*each, "--json", *args), capture_output=True, timeout=100, **options
    )
    assert b"Traceback" not in result.stderr
    return parsed(result, result.stdout)


def paid():
    return sorted(Path("paid").read_text("utf-8").splitlines()) if Path("paid").exists() else []


@pytest.mark.slow
def test_each_line_gets_its_output_and_the_summary_counts_outcomes():
    given("ada", b"", {"name": "bob", "amount": 500}, {"name": "cy", "amount": 0})
    result = batch()
    assert result.statuses == {1: "done", 3: "waiting", 4: "escalated"}
    assert result.lines[1]["output"]["amount"] == 5
    summary = result.last["summary"]
    counts = {status: count for status, count in summary["outcomes"].items() if count}
    assert counts == {"done": 1, "waiting": 1, "escalated": 1}
    assert (summary["complete"], summary["usage"]["tool_calls"], result.returncode) == (True, 5, 3)

    waiting = result.lines[3]
    given("ada", {"name": "bob", "amount": 500})
    plain = cli(*EACH)
    assert f"line 2: waiting (rolegraph resume {waiting['id']})" in plain.stdout
    assert "2 lines: 1 done, 1 waiting (0 tool calls" in plain.stdout
    assert plain.returncode == 4
    cli("resume", waiting["id"], "--approve", waiting["pending"][0]["id"])
    assert batch().returncode == 0
    assert paid() == ["ada 5", "bob 500", "cy 0"]


def test_exactly_as_many_run_at_once_as_are_allowed():
    given(*(f"three {number}" for number in range(9)))
    lines = batch("--concurrency", "3").lines.values()  # With fewer, the barrier never opens.
    assert max(line["output"]["seen"] for line in lines) == 3


def test_an_edited_file_pays_only_for_what_is_new(durable):
    given("ada", "ada", "bob", b'{"name": "cy"', {"name": "di", "amount": 7}, "ada")
    first = batch("--journal", durable)
    assert [first.lines[n]["same_as"] for n in (1, 2, 6)] == [None, 1, 1]
    assert first.lines[2]["output"] == first.lines[1]["output"]
    given("new", b'{ "amount": 7.0, "token": null, "name": "di" }', "cy", "ada")
    write(Path(), "graph.yaml", GRAPH.replace("default: 5", "default: 6"))
    again = batch("--journal", durable)
    assert [again.lines[n]["skipped"] for n in (1, 2, 3, 4)] == [False, True, False, True]
    assert again.lines[4]["output"] == first.lines[1]["output"]
    assert paid() == ["ada 5", "bob 5", "cy 6", "di 7", "new 6"]


def test_a_run_id_names_the_batch_and_set_overrides_each_line():
    given({"name": "ada", "amount": 1})
    for name in ("may", "june", "may"):
        id = batch("--run-id", name, "--set", "amount=9").lines[1]["id"]
    assert paid() == ["ada 9", "ada 9"]
    assert id == "may-bdb180f0673fece27f29"  # Were ids to change, an upgrade would pay again.


def test_a_pruned_run_is_not_run_again():
    given("ada")
    batch()
    with sqlite3.connect(".rolegraph/journal.db") as db:
        db.execute("UPDATE rolegraph_runs SET updated = 0")
    db.close()
    cli("runs", "--prune", "1d")
    result = batch()
    assert (result.statuses, result.returncode, paid()) == ({1: "pruned"}, 0, ["ada 5"])


def test_after_a_crash_it_goes_on_with_a_renewed_credential():
    given("ada", "bob", "cy")
    dying = os.environ | {"DIE_AT": "bob"}
    assert batch("--concurrency", "1", "--set", "token=old-token", env=dying).returncode == 9
    assert batch("--set", "token=new-token").returncode == 0
    assert paid() == ["ada 5 old-token", "bob 5 new-token", "cy 5 new-token"]


@pytest.mark.slow
def test_lines_that_differ_in_a_secret_are_told_apart_by_ids_that_no_other_journal_gives():
    one, two = ({"name": "ada", "token": token} for token in ("pin-0001", "pin-0002"))
    given(one)
    first = batch()
    given(two, one, b'{"token": "pin-0003", oops}')
    second = batch()
    assert paid() == ["ada 5 pin-0001", "ada 5 pin-0002"]
    assert second.lines[2]["id"] == first.lines[1]["id"]
    assert batch("--journal", "other.db").lines[2]["id"] != first.lines[1]["id"]
    stored = b"".join(file.read_bytes() for file in Path(".rolegraph").iterdir())
    assert b"pin-000" not in second.stdout + second.stderr + stored


def test_bad_lines_are_reported_by_number_and_stop_nothing():
    bad = {
        b"{name: 1}": "not valid JSON at column 2",
        b"null": "not a JSON object",
        b'{"nam": "x"}': "Did you mean 'name'?",
        b'{"name": "x", "amount": "lots"}': "must be int",
        b'{"name": "caf\xe9"}': "bytes that are not text",
        b'{"name": "a", "name": "b"}': "not valid JSON",
        b"[" * 100_000: "nested too deep",
        b'{"name": "%s"}' % (b"x" * 2**25): "longer than 16,777,216 characters",
    }
    given(*bad, "ada")
    result = batch()
    for number, cause in enumerate(bad.values(), 1):
        assert cause in result.lines[number]["error"]
        assert f"line {number}: invalid: ".encode() in result.stderr
    assert (result.statuses[len(bad) + 1], result.returncode, paid()) == ("done", 2, ["ada 5"])


@pytest.mark.slow
def test_every_encoding_and_line_ending_gives_the_same_runs():
    text = '{"name": "Zoë\u2028"}\n\n{"name": "😀"}\n'
    for encoding, ending in [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]:
        raw = text.replace("\n", ending).encode(encoding)
        lines = batch(each=(*EACH[:3], "-"), input=raw).lines
        assert {n: line["output"]["name"] for n, line in lines.items()} == {1: "Zoë\u2028", 3: "😀"}
    assert Path("paid").read_bytes().count(b"\n") == 2


@pytest.mark.parametrize(
    ("graph", "args", "cause"),
    [
        (GRAPH + "    needs: [other]\n", (), "the tool 'other' was not supplied"),
        (GRAPH, ("--set", "amount=lots"), "must be int"),
        (GRAPH, ("--journal", "tools.py"), "The journal"),
    ],
    ids=["tool", "set", "journal"],
)
def test_a_fault_that_would_hit_every_line_is_said_once(graph, args, cause):
    write(Path(), "graph.yaml", graph)
    given("ada", "bob")
    result = batch(*args)
    assert (result.returncode, result.lines, paid()) == (2, {}, [])
    assert cause in result.last["error"]
    assert result.stderr.decode().count(cause) == 1


def test_a_missing_model_is_said_once():
    given({"task": "a"}, {"task": "b"})
    result = cli("run", "rolegraph:graphs/react.yaml", "--each", "in.jsonl")
    assert (result.returncode, result.stdout, result.stderr.count("missing-model")) == (2, "", 1)


def test_a_journal_that_fails_midway_stops_the_batch():
    given("ada")
    batch()
    with sqlite3.connect(".rolegraph/journal.db") as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON rolegraph_records "
            "BEGIN SELECT RAISE(FAIL, 'out of room'); END"
        )
    db.close()
    given(*(f"new {number}" for number in range(50)))
    result = batch()
    assert (result.returncode, result.stderr.count(b"The journal")) == (2, 1)
    assert len(result.lines) <= 8
    assert paid() == ["ada 5"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_write_finish_even_while_more_input_is_awaited(number):
    os.mkfifo("gate")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command(*EACH[:3], "-", "--json"), text=True, **pipes) as process:
        print('{"name": "held"}', file=process.stdin, flush=True)
        assert any("paying" in line for line in process.stderr)
        process.send_signal(number)
        assert any("Stopping once" in line for line in process.stderr)
        Path("gate").write_text("open")
        assert process.wait(60) == 128 + number
        parsed(process, process.stdout.read())
    assert process.statuses == {1: "interrupted"}
    assert process.last["summary"]["complete"] is False
    given("held", "ada")
    assert batch().statuses == {1: "done", 2: "done"}
    assert paid() == ["ada 5", "held 5"]


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_no_prompt():
    os.mkfifo("gate")
    given("ada", {"name": "\x1b[2J", "amount": 500}, "held")
    with Terminal(*EACH) as terminal:
        terminal.see("2/3", "1 done, 1 waiting", "paying")
        Path("gate").write_text("open")
        assert terminal.end() == 4
        assert "3 lines: 2 done, 1 waiting" in terminal.text
        assert "line 2: waiting" in terminal.text
        assert "2/3" not in terminal.text
        assert terminal.is_as_found
