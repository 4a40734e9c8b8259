"""A quota holds over time, and over processes."""

import subprocess
import time

import pytest
from support import Bank, plan, warm, write

from rolegraph import load

QUOTA = {"pay": {"quota": {"sum": "amount", "max": 20, "per": "1d"}}}
GRAPH = plan("p = pay(input.n)", input={"n": "int"}, policies=QUOTA)


def test_a_period_slides(journal, monkeypatch):
    bank, start, paid = Bank(), time.time(), []
    with load(GRAPH, tools=[bank.keyless()], journal=journal) as agent:
        for hours, amount in [(0, 12), (12, 8), (23, 1), (25, 13), (25, 12), (37, 9), (37, 8)]:
            monkeypatch.setattr(time, "time", lambda hours=hours: start + hours * 3600)
            paid.append(agent.run({"n": amount}).status == "done")
    assert paid == [True, True, False, False, True, False, True]


RACER = f"""
import sys
from rolegraph import load, tool

@tool(effect="write")
def pay(amount: int):
    print("paid", flush=True)

with load({GRAPH!r}, tools=[pay], journal=sys.argv[1]) as agent:
    list(agent.runs())
    print("ready", flush=True)
    input()
    for _ in range(4):
        print(agent.run({{"n": 3}}).reason, flush=True)
"""


@pytest.mark.slow
def test_eight_processes_together_never_pass_a_quota(durable, tmp_path):
    line = warm.python(write(tmp_path, "racer.py", RACER), durable)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen(line, **pipes) for _ in range(8)]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 8
    for racer in racers:
        print(file=racer.stdin, flush=True)
    said = [word for racer in racers for word in racer.communicate(timeout=100)[0].split()]
    assert (said.count("paid"), said.count("refused")) == (6, 26)
