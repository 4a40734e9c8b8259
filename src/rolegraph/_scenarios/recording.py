"""Write a recorded run as a scenario file, with stubs that do what its calls did."""

from __future__ import annotations

import io
import json
from typing import Any

from ruamel.yaml import YAML

from rolegraph._base.codec import encode
from rolegraph._journal import Record
from rolegraph._scenarios.runner import path_of
from rolegraph.run import Run


def as_scenario(run: Run, records: list[Record]) -> str:
    tools: dict[str, list[dict[str, Any]]] = {}
    replies: dict[str, list[Any]] = {}
    faults, asked = [], dict[str, int]()
    for body in (record.body for record in records if record.kind == "call"):
        kind = "lost" if body.get("unsure") else body.get("kind")
        if "model" not in body:
            failure = {"fails": kind, "message": body.get("message"), "data": body.get("data")}
            outcome = (
                {k: v for k, v in failure.items() if v} if kind else {"returns": body["value"]}
            )
            tools.setdefault(body["tool"], []).append({"args": body["args"], "times": 1} | outcome)
            continue
        step = body["step"] if body["tool"].startswith("model ") else body["tool"]
        asked[step] = asked.get(step, 0) + 1
        if kind:
            faults.append({"tool": step, "call": asked[step], "kind": kind})
        else:
            reply = body["value"]
            said = {key: reply[key] for key in ("text", "tool_calls")}
            replies.setdefault(step, []).append(said if reply["tool_calls"] else reply["text"])
    given = {r.body["id"]: r.body["answer"] for r in records if r.kind == "answer"}
    shown = [q["id"] for r in records if r.kind == "pause" for q in r.body["requests"]]
    expect: dict[str, Any] = {"status": run.status, "path": path_of(records)}
    expect |= {"reason": run.reason, "output": run.output} if run.status != "waiting" else {}
    scenario = {
        "input": records[0].body["input"],
        "tools": tools,
        "replies": replies,
        "faults": faults,
        "answers": [given[id] for id in dict.fromkeys([*shown, *given]) if id in given],
        "expect": expect,
    }
    data = {"version": 1, "scenarios": {run.id: {k: v for k, v in scenario.items() if v}}}
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.dump(json.loads(encode(data)), text)
    return text.getvalue()
