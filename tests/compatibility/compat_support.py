"""What the recorder and the tests share: the recorded project, an app, and the command line."""

import contextlib
import gc
import io
import json
import runpy
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict
from unittest import mock

from langgraph.graph import START, StateGraph

FIXTURES = Path(__file__).parent / "fixtures"
PROJECT = FIXTURES / "project"
RELEASES = sorted(path.parent for path in FIXTURES.glob("*/surface"))
RECORDED_IN = Path("/tmp/rolegraph-release")  # A start record holds its graph's absolute path.
REFLEX = "rolegraph:graphs/reflex.yaml"

# The graph with which each run goes on, where that is not named after the run's agent.
CHANGED_GRAPHS = {"changed": "pay_and_tip"}

# Each batch's lines, and the write of its second line in which it was killed.
BATCHES = {
    "pay": ([{"who": who} for who in ("ann", "bob", "cy")], "charge:bob"),
    "unlock": (
        [{"who": who, "password": f"{who}-sesame"} for who in ("ann", "bob", "cy")],
        "unlock:bob",
    ),
}


@dataclass(frozen=True)
class Printed:
    code: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def rolegraph(*args):
    """Do as `python -m rolegraph` does, but in this process, which saves a second of imports."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    argv, code, thresholds = ["rolegraph", *map(str, args)], 0, gc.get_threshold()
    with mock.patch.multiple(sys, argv=argv, path=[*sys.path], stdout=out, stderr=err):
        try:
            # Not `run_module`, which pytest's import hook does not support.
            runpy.run_path(find_spec("rolegraph.__main__").origin, run_name="__main__")
        except SystemExit as ending:
            code = ending.code or 0
        finally:
            gc.set_threshold(*thresholds)
    printed = Printed(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert "Internal fault" not in printed.err, printed.err
    return printed


def batch_arguments(name, project):
    """Write a batch's file, and give the arguments that run it one line at a time."""
    lines, _ = BATCHES[name]
    Path("batch.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return ["run", project / f"{name}.yaml", "--each", "batch.jsonl", "--concurrency", "1"]


def noted_calls():
    """Give the calls that the project's tools have noted in the working directory."""
    path = Path("calls.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def called():
    """Give those calls as TOOL:WHO, in order."""
    return [f"{call['tool']}:{call['who']}" for call in noted_calls()]


class _State(TypedDict):
    who: str
    receipt: str


@contextlib.contextmanager
def open_app(agent, checkpoints, input=None):
    """Give a LangGraph app that embeds `agent`, with its checkpoints in a file or at a URL."""
    if checkpoints.startswith("postgresql://"):
        from langgraph.checkpoint.postgres import PostgresSaver as Saver
    else:
        from langgraph.checkpoint.sqlite import SqliteSaver as Saver
    node = agent.as_node(input=input, output=lambda run: {"receipt": run.output})
    builder = StateGraph(_State).add_node("payments", node).add_edge(START, "payments")
    with Saver.from_conn_string(checkpoints) as saver:
        saver.setup()
        yield builder.compile(checkpointer=saver)


def valve(who):
    """Give the input with which `reflex` opens a valve of `valves.py`."""
    return {"rules": [{"do": "turn"}], "world": {"who": who}}


def open_valve_app(agent, checkpoints):
    return open_app(agent, checkpoints, lambda state: valve(state["who"]))


def thread(name):
    return {"configurable": {"thread_id": name}}


def as_recorded(now, then):
    """Give `now` without the fields that were added since `then`, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_recorded(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_recorded, now, then))
    return now
