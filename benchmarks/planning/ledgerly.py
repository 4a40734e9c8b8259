"""Ledgerly's real tools and cases: its reads under the shipped graphs, and its own graphs whole."""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from langchain_core.messages import AIMessage, BaseMessage

from rolegraph import Run, load

from .shipped import Step, Task
from .simulation import Call, Measure, Script, SimulatedModel, Speeds, Trial, calling

FOLDER = Path(__file__).parents[2] / "case_studies" / "ledgerly"
READS = {
    "period": "billing_period",
    "charges": "list_charges",
    "history": "plan_history",
    "policy": "refund_policy",
    "support": "support_history",
}
ONE_AT_A_TIME, PARALLEL = "`react.yaml`", "`react.yaml`, parallel calls"
PLANNED, REUSING = "`autonomous.yaml`", "`autonomous.yaml`, with `reuse`"
WAYS = (ONE_AT_A_TIME, PARALLEL, PLANNED, REUSING)
_CHANGES = {  # To a copy of the file.
    PARALLEL: (
        "react.yaml",
        {"max_steps: 1\n": "max_steps: 5\n", "tools, one at a time.": "tools, all at once."},
    ),
    REUSING: ("autonomous.yaml", {"max_steps: 8\n": "max_steps: 8\n    reuse: \"'complaint'\"\n"}),
}
EARLIER = ("renewal", "proration")  # One of these comes before a later run. Neither is refunded.

# These fail on purpose. The shipped graphs have no rules for them, so the model would decide.
FAULTY = ("unknown_account", "read_outage")


def cases() -> dict[str, dict[str, Any]]:
    files = sorted((FOLDER / "cases").glob("*.json"))
    return {file.stem: json.loads(file.read_text("utf-8")) for file in files}


@contextlib.contextmanager
def fresh_ledger() -> Iterator[Path]:
    """Give a scratch folder, with a ledger in it that makes no waits of its own."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"LEDGERLY_DB": str(Path(folder) / "ledger.db"), "LEDGERLY_LATENCY": "0"}
        with mock.patch.dict(os.environ, settings):
            yield Path(folder)


def _module() -> Any:
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    return importlib.import_module("tools")


def _slowed(trial: Trial, names: tuple[str, ...] = ("find_account", *READS.values())) -> list[Any]:
    def slowed(name: str) -> Any:
        function = getattr(_module(), name)

        @functools.wraps(function)
        async def remote(*args: Any, **named: Any) -> Any:
            await trial.wait(name, trial.speeds.ledger)
            return function(*args, **named)

        return remote

    return [slowed(name) for name in names]


def _reads(account_id: str, currency: str) -> dict[str, Call]:
    by_account, by_currency = {"account_id": account_id}, {"currency": currency}
    return {n: (tool, by_currency if n == "policy" else by_account) for n, tool in READS.items()}


def _lines(account_id: str, currency: str) -> dict[str, str]:
    calls = _reads(account_id, currency).items()
    return {n: f"{n} = {tool}({key}={v})" for n, (tool, args) in calls for key, v in args.items()}


def investigation(name: str) -> Task:
    """Find the customer's account, then make the five reads. It needs a ledger."""
    case = cases()[name]
    email, needs = case["email"], frozenset({"account"})
    account, lines = _module().find_account(email), _lines("account.id", "account.currency")
    line = f"account = find_account(email={email!r})"
    steps = [Step("account", frozenset(), line, ("find_account", {"email": email}))]
    steps += [Step(n, needs, lines[n], c) for n, c in _reads(account.id, account.currency).items()]
    return Task(name, f"Look into this complaint from {email}: {case['message']}", steps, _slowed)


def _competent(email: str, way: str) -> Script:
    def reply(messages: list[BaseMessage]) -> AIMessage:
        last = messages[-1].text
        if last.startswith("Draft:"):
            return AIMessage(last.partition("<data>")[2].rpartition("</data>")[0])
        if way in (PLANNED, REUSING):
            return AIMessage("\n".join(_lines("account_id", "currency").values()))
        account = _module().find_account(email)
        reads = _reads(account.id, account.currency)
        made = {call["name"] for message in messages for call in getattr(message, "tool_calls", ())}
        left = [call for call in reads.values() if call[0] not in made]
        left = [reads["history"]] if "Call plan_history again" in last else left
        return calling(left if way == PARALLEL else left[:1], turn=len(messages))

    return reply


def _graph(way: str, scratch: Path) -> Path:
    file, changes = _CHANGES.get(way, (way.strip("`"), {}))
    copy = Path(shutil.copytree(FOLDER, scratch / "ledgerly")) / file if changes else FOLDER / file
    for old, new in changes.items():
        copy.write_text(copy.read_text("utf-8").replace(old, new), "utf-8")
    return copy


async def _after(earlier: list[str], name: str, way: str, speeds: Speeds) -> tuple[Run, Measure]:
    trial, known = Trial(speeds), cases()
    with fresh_ledger() as scratch:
        tools = _slowed(trial, ("find_account", *READS.values(), "issue_refund"))
        model = SimulatedModel(trial=trial, script=None)
        with load(_graph(way, scratch), tools=tools, model=model) as agent:
            for case in (*earlier, name):
                model.script = _competent(known[case]["email"], way)
                ended = await trial.measure(agent, case, known[case])
    return ended


async def attempt(name: str, way: str, speeds: Speeds) -> tuple[Measure, Measure]:
    """Measure a whole case, first and after another. It must end as the graph of rules ends it."""
    with fresh_ledger(), load(FOLDER / "investigation.yaml") as rules:
        right, _ = await Trial(speeds).measure(rules, name, cases()[name])
    other = next(case for case in EARLIER if case != name)
    first, later = [await _after(earlier, name, way, speeds) for earlier in ([], [other])]
    for run, _ in (first, later):
        if (run.status, run.reason) != (right.status, right.reason):
            raise RuntimeError(f"{way} went wrong on {name}: {run.reason}, not {right.reason}")
    return first[1], later[1]
