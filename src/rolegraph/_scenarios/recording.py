"""Write a recorded run as a scenario file, with stubs that do what its calls did."""

from __future__ import annotations

import io
import json
from typing import Any

from ruamel.yaml import YAML

from rolegraph._base.codec import encode
from rolegraph._scenarios.expectations import path_of
from rolegraph._state.history import RunHistory
from rolegraph._state.records import CallRecord
from rolegraph.run import Run


def as_scenario(run: Run, histories: list[RunHistory]) -> str:
    """`histories` has those of the earlier runs of its thread, and last its own."""
    history = histories[-1]
    tools: dict[str, list[dict[str, Any]]] = {}
    replies: dict[str, list[Any]] = {}
    faults, asked = [], dict[str, int]()
    for call in (call for one in histories for call in one.of(CallRecord)):
        outcome = call.outcome
        kind = "lost" if outcome.unsure else outcome.kind
        if not call.model:
            failure = {"fails": kind, "message": outcome.message, "data": outcome.data}
            stub = {k: v for k, v in failure.items() if v} if kind else {"returns": outcome.value}
            tools.setdefault(call.tool, []).append({"args": call.args, "times": 1} | stub)
            continue
        step = call.step if call.tool.startswith("model ") else call.tool
        asked[step] = asked.get(step, 0) + 1
        if kind:
            faults.append({"tool": step, "call": asked[step], "kind": kind})
        else:
            reply = outcome.value
            said = {key: reply[key] for key in ("text", "tool_calls")}
            replies.setdefault(step, []).append(said if reply["tool_calls"] else reply["text"])
    expect: dict[str, Any] = {"status": run.status, "path": path_of(history)}
    expect |= {"reason": run.reason, "output": run.output} if run.status != "waiting" else {}
    scenario: dict[str, Any] = {
        "input": history.start.input,
        "tools": tools,
        "replies": replies,
        "faults": faults,
        "answers": _answers(history),
        "expect": expect,
    }
    if history.start.thread is not None:
        turns = [{"input": it.start.input, "answers": _answers(it)} for it in histories]
        scenario |= {"input": None, "answers": None, "turns": turns}
    data = {"version": 1, "scenarios": {run.id: {k: v for k, v in scenario.items() if v}}}
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.dump(json.loads(encode(data)), text)
    return text.getvalue()


def _answers(history: RunHistory) -> list[Any]:
    return [one.answer for one in history.asked if one.answered_at]
