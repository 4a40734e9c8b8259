"""Small graphs, tools that count their calls, a virtual clock, and the command line."""

import asyncio
import contextlib
import json
import os
import re
import selectors
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest
from ruamel.yaml import YAML

from rolegraph import ToolFailure, tool
from support import warm

ROOT = Path(__file__).parents[2]
LEDGERLY = ROOT / "case_studies" / "ledgerly"
APPROVE = {"type": "approve"}
# A fenced block of Markdown: its language, its title and its text.
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
FULL = os.environ.get("ROLEGRAPH_FULL") == "1"


def size(usual, *, full):
    """Give the size of a long sweep, which is `full` with ROLEGRAPH_FULL=1, as in CI."""
    return full if FULL else usual


def sample(cases, *, every):
    """Give evenly spaced cases of a long list, or with ROLEGRAPH_FULL=1 all of them."""
    return list(cases)[:: size(every, full=1)]


def warm_server():
    """A full run has none, so there every command starts a fresh interpreter."""
    return contextlib.nullcontext() if FULL else warm.server()


def graph(text):
    return YAML(typ="safe", pure=True).load(textwrap.dedent(text))


def plan(steps, *edges, executor=None, **top):
    """A planner, an executor and a controller, which has `edges` and then stops."""
    return {
        "nodes": {
            "plan": {"role": "planner", "steps": steps},
            "act": {"role": "executor", **(executor or {})},
            "decide": {"role": "controller"},
        },
        "edges": {"plan": "act", "act": "decide", "decide": [*edges, {"stop": "finished"}]},
        **top,
    }


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = textwrap.dedent(text).lstrip("\n") if isinstance(text, str) else json.dumps(text)
    path.write_text(text, encoding="utf-8")
    return path


def scripted(name, *script, **options):
    """A tool that notes its calls in `.calls`, and gives or raises each of `script` in turn.

    The last is repeated. With no script it gives its argument back.
    """

    async def function(x=None):
        function.calls.append(x)
        result = script[min(len(function.calls), len(script)) - 1] if script else x
        if isinstance(result, BaseException):
            raise result
        return result

    function.calls = []
    return tool(name=name, **options)(function)


def transient():
    return ToolFailure("transient", "try later")


class Bank:
    """Payments, through a tool that honours idempotency keys or one that takes none."""

    def __init__(self, *faults):
        self.paid, self.keys, self.faults = [], [], list(faults)

    def _pay(self, amount, is_new=True):
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, ToolFailure):
            raise fault
        if is_new:
            self.paid.append(amount)
        if fault:
            raise fault
        return {"paid": amount}

    def keyless(self, **options):
        @tool(effect="write", **options)
        async def pay(amount: int, to: str = "ada"):
            return self._pay(amount)

        return pay

    def keyed(self, **options):
        @tool(effect="write", **options)
        async def pay(amount: int, idempotency_key: str, to: str = "ada"):
            self.keys.append(idempotency_key)
            return self._pay(amount, self.keys.count(idempotency_key) == 1)

        return pay


class _Skipping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "nothing is left to happen"
        assert self.now < 1e5, "a day has passed"
        self.now += timeout
        return super().select(0)


def in_virtual_time(work):
    """Run a coroutine on a loop whose clock jumps to the next timer instead of waiting."""
    selector = _Skipping()

    class Loop(asyncio.SelectorEventLoop):
        def time(self):
            return selector.now

    with asyncio.Runner(loop_factory=lambda: Loop(selector)) as runner:
        return runner.run(work)


def now():
    return asyncio.get_running_loop().time()


def program(name):
    """Give a program's path. Without it a test is skipped, or in CI fails."""
    lacking = pytest.fail if os.environ.get("ROLEGRAPH_REQUIRE_SERVICES") else pytest.skip
    return shutil.which(name) or lacking(f"{name} is not installed")


def unpacked_wheel(folder):
    """Build the wheel, and give a folder from which it can be imported."""
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@contextlib.contextmanager
def from_the_wheel(folder):
    """Build the wheel, and have the commands and scripts that start meanwhile import from it."""
    site = unpacked_wheel(folder)
    with patch.dict(os.environ, PYTHONPATH=str(site)), warm_server():
        yield site


def command(*args):
    """Give the command's line for a fresh interpreter, as tests of start-up and of kills need."""
    return [sys.executable, "-m", "rolegraph", *map(str, args)]


def warm_command(*args):
    return warm.python("-m", "rolegraph", *args)


def cli(*args, fresh=False, **options):
    """Run the command in a process of its own. With --json, `.data` is what it printed."""
    line = command(*args) if fresh else warm_command(*args)
    result = subprocess.run(line, capture_output=True, text=True, timeout=100, **options)
    assert "Traceback" not in result.stderr
    assert "Internal fault" not in result.stderr
    result.data = json.loads(result.stdout) if "--json" in args else None
    return result
