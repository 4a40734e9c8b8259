"""Write a recorded run as a scenario file, with stubs that do what its calls did."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML

from rolegraph._base.codec import encode
from rolegraph._base.durations import moment
from rolegraph._scenarios.expectations import path_of
from rolegraph._state.history import RunHistory
from rolegraph._state.records import AnswerRecord, CallRecord, ClockRecord, PauseRecord, PlanRecord
from rolegraph._views.wording import outcome_line
from rolegraph.run import Run


def as_scenario(run: Run, histories: list[RunHistory]) -> str:
    """`histories` has those of the earlier runs of its thread, and last its own."""
    history = histories[-1]
    tools: dict[str, list[dict[str, Any]]] = {}
    replies: dict[str, list[Any]] = {}
    faults, asked = [], dict[str, int]()
    for call in _calls(histories):
        if isinstance(call, PlanRecord):
            asked[call.node] = asked.get(call.node, 0) + 1
            lines = (f"{name} = {text}" for name, text in (call.steps or {}).items())
            replies.setdefault(call.node, []).append("\n".join(lines))
            continue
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
        "tenant": history.start.tenant,
        "labels": history.start.labels,
        "tools": tools,
        "replies": replies,
        "faults": faults,
        **_befallen(history),
        "expect": expect,
    }
    if history.start.thread is not None:
        turns = [{"input": it.start.input} | _befallen(it) for it in histories]
        scenario |= dict.fromkeys(["input", "answers", "events", "lasts"]) | {"turns": turns}
    if any(it.of(ClockRecord) or it.slept for it in histories):
        scenario["now"] = moment(histories[0].start.at).isoformat()
    data = {"version": 1, "scenarios": {run.id: {k: v for k, v in scenario.items() if v}}}
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.dump(json.loads(encode(data)), text)
    return text.getvalue()


def _calls(histories: list[RunHistory]) -> Iterator[CallRecord | PlanRecord]:
    """Yield the calls, and the reused plans that a scenario's empty journal leaves to a model."""
    kept: set[str] = set()
    for history in histories:
        for record in history.records:
            if isinstance(record, CallRecord):
                yield record
            elif isinstance(record, PlanRecord) and record.action == "reused":
                yield from [record] * (record.key not in kept)
        for plan in history.of(PlanRecord):
            if plan.action == "dropped":
                kept.discard(plan.key)
            elif plan.action in ("kept", "reused") and history.row.status == "done":
                kept.add(plan.key)


def _befallen(history: RunHistory) -> dict[str, Any]:
    """Give its answers and events. Their times are given only where they can matter."""
    records, times = history.of(AnswerRecord), _prompt_times(history)
    is_timed = any(one.request.expires or one.earlier for one in history.asked)
    order = {one.request.id: place for place, one in enumerate(history.asked)}
    said = [it for it in records if it.id in order and not outcome_line(it)]
    answers = []
    for it in said if is_timed else sorted(said, key=lambda it: order[it.id]):
        after = {"after": times[it.key]} if is_timed else {}
        who = {"by": it.by, "groups": it.groups or []} if it.stages else {}
        plain = {"answer": it.answer} | after if after else it.answer
        answers.append(it.answer | who | after if it.kind == "approval" else plain)
    heard = (it for it in records if it.kind == "event" and "event" in it.answer)
    events = [it.answer["event"] | {"after": times[it.key]} for it in heard]
    found: dict[str, Any] = {"answers": answers} | ({"events": events} if events else {})
    if history.row.stored_status == "waiting" and records and (is_timed or history.slept):
        found["lasts"] = max(times.values()) + 1
    return found


def _prompt_times(history: RunHistory) -> dict[str, float]:
    """Give when each answer would have come, had no tick been late and no work taken time."""
    now, times, lags, dues = 0.0, {}, dict[str, float](), dict[str, float]()
    for record in history.records:
        if isinstance(record, PauseRecord):
            spans = [(it.id, it.asked, it.expires) for it in record.requests]
            for id, since, due in spans + [(it.id, it.since, it.due) for it in record.waits or ()]:
                lags.setdefault(id, (since.timestamp() if since else record.at) - now)
                dues |= {id: due.timestamp()} if due else {}
        elif isinstance(record, AnswerRecord):
            at = record.answer.get("came") if record.kind == "event" else None
            at = at or (dues[record.id] if outcome_line(record) else record.at)
            now = max(now, at - lags.get(record.id, at))
            times[record.key] = round(now, 3)
    return times
