"""Tell a run's story from its records: what ran together, each decision and why, the ending."""

from __future__ import annotations

import datetime as dt
import itertools
import textwrap
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from rolegraph._base.codec import show, show_call
from rolegraph._base.expressions.readings import worded
from rolegraph._journal import Record
from rolegraph._views.report.account import ANSWER_FLAGS, try_numbers
from rolegraph._views.terminal.loops import Laps
from rolegraph._views.terminal.output import plural, print_table, say
from rolegraph.run import Request, Run

_BRIEF_CALLS = 25
_DONE_BEFORE = "done before, so not made again"
_COLOURS = {"done": "bold green", "waiting": "bold yellow"}


def when(moment: float) -> str:
    return dt.datetime.fromtimestamp(moment, dt.UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def tell_story(records: list[Record], *, in_full: bool, pending: Collection[str] = ()) -> None:
    """Unless `in_full` it is unstyled and brief: long loops and sub-agents are summed up.

    The requests whose ids are in `pending` are left for the ending to tell.
    """
    tries, pending = try_numbers(records), set(pending)
    records = [_as_told(record, tries, pending) for record in records]
    finished = {(r.body["call"], r.body["attempt"]) for r in records if r.kind == "call"}
    visits = [list(group) for _, group in itertools.groupby(records, lambda record: record.visit)]
    for visit in visits if in_full else _without_middle_laps(visits):
        if isinstance(visit, str):
            say(visit)
            continue
        if heading := _heading(visit):
            say(heading, "bold" if in_full else "")
        if not in_full:
            _tell_subagents([record for record in visit if "scope" in record.body])
            visit = [record for record in visit if "scope" not in record.body]
        # Sub-agents ran side by side. Their calls are told together, and then each one's story.
        elif any("scope" in record.body for record in visit):
            visit.sort(key=lambda r: (r.kind not in ("call", "intent"), r.body.get("scope", "~")))
        for is_call, run in itertools.groupby(visit, lambda r: r.kind in ("call", "intent")):
            if is_call:
                _tell_calls(list(run), finished, in_full)
            else:
                _tell_others(list(run), in_full)


def _as_told(record: Record, tries: dict[tuple[str, int], int], pending: Collection[str]) -> Record:
    body = record.body
    if record.kind == "call":
        body = body | {"try": tries[body["call"], body["attempt"]]}
    elif record.kind == "pause":
        body = body | {"requests": [r for r in body["requests"] if r["id"] not in pending]}
    return replace(record, body=body)


def done_before(calls: list[Record]) -> list[str]:
    """Word the calls that took their results from the journal, and so raised no event."""
    kept = [r.body for r in calls if not r.body.get("made", True) and "kind" not in r.body]
    return _first([f"{_named(call, False)}: {_DONE_BEFORE}" for call in kept], "more such call")


def _without_middle_laps(visits: list[list[Record]]) -> list[list[Record] | str]:
    laps: Laps[list[Record]] = Laps()
    told = []
    for visit in visits:
        node = next((body["node"] for body in _own_nodes(visit)), "")
        told += laps.add(node, visit, sum(record.kind == "call" for record in visit))
    return told + laps.release()


def _tell_subagents(records: list[Record]) -> None:
    calls: Counter[str] = Counter()
    endings = {}
    for record in records:
        body = record.body
        name, deeper, _ = body["within"].partition("/")
        calls[name] += record.kind == "call"
        if record.kind == "decision" and not deeper and body["to"] is None:
            endings[name] = f", {body['kind']} {body['reason']}"
    lines = [
        f"{n}: agent, {plural(count, 'call')}{endings.get(n, '')}" for n, count in calls.items()
    ]
    for line in _first(lines, "more agent"):
        say(f"    {line}")


def _tell_others(records: list[Record], in_full: bool) -> None:
    for record in records:
        within = f"{record.body['within']}: " if "within" in record.body else ""
        for line in _lines(record, in_full):
            say(textwrap.indent(within + line, "    "))


def _first(lines: list[str], noun: str) -> list[str]:
    more = len(lines) - _BRIEF_CALLS
    return lines if more <= 0 else [*lines[:_BRIEF_CALLS], f"and {plural(more, noun)}"]


def _own_nodes(visit: list[Record]) -> list[dict[str, Any]]:
    return [r.body for r in visit if r.kind in ("node", "pause") and "scope" not in r.body]


def summary(role: str | None, value: Any) -> str:
    """Put a planner's or an evaluator's value in a few words."""
    if role == "planner" and value:
        steps = list(value["steps"])
        more = f" and {len(steps) - 12:,} more" if len(steps) > 12 else ""
        return f"plans {', '.join(steps[:12]) or 'nothing'}{more}"
    if role == "evaluator" and value:
        label = None if str(value["label"]) in value["feedback"] else value["label"]
        parts = ("ok" if value["ok"] else "not ok", label, value["feedback"])
        return ", ".join(filter(None, parts))
    return ""


def _heading(visit: list[Record]) -> str:
    if not (nodes := _own_nodes(visit)):
        return ""
    body = nodes[-1]
    detail = summary(body.get("role"), body.get("value"))
    # Only an executor pauses before its own record is written.
    role = next((other["role"] for other in nodes if "role" in other), "executor")
    return f"{body['node']} ({role}){detail and f': {detail}'}"


def _together(calls: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Group calls so that all in one group were running at the same moment."""
    groups: list[list[dict[str, Any]]] = []
    first_end = -1.0
    for call in sorted(calls, key=lambda call: call["started"]):
        end = call["started"] + call["seconds"]
        if call["started"] < first_end:
            groups[-1].append(call)
            first_end = min(first_end, end)
        else:
            groups.append([call])
            first_end = end
    return groups


def _tell_calls(records: list[Record], finished: set[tuple[str, int]], in_full: bool) -> None:
    calls = [record.body for record in records if record.kind == "call"]
    rows = [
        [
            ("together" if not place else "") if len(group) > 1 else "alone",
            f"{call['seconds'] * 1000:,.0f} ms".rjust(7),
            _call(call, in_full),
        ]
        for group in _together(calls)
        for place, call in enumerate(group)
    ]
    for record in records:
        if (record.body["call"], record.body["attempt"]) not in finished:
            rows.append(["started", "", f"{_named(record.body, in_full)}: no outcome recorded"])
    shown = rows if in_full else rows[:_BRIEF_CALLS]
    print_table([[row[0].ljust(8), *row[1:]] for row in shown], "    ")
    if len(shown) < len(rows):
        say(f"    and {plural(len(rows) - len(shown), 'more call')}")


def _named(call: dict[str, Any], in_full: bool) -> str:
    item = "" if call.get("item") is None else f"[{call['item']}]"
    step = f"{call['purpose']} for {call['step']}" if "purpose" in call else call["step"] + item
    step = "/".join(filter(None, (call.get("within"), step)))
    if call["tool"].startswith("model "):
        return str(call["tool"])
    args = {k: v for k, v in call["args"].items() if in_full or len(show(v)) <= 24}
    text = show_call(call["tool"], args, 500)
    if len(args) < len(call["args"]):
        text = text[:-1] + (", …)" if args else "…)")
    return f"{step} = {text}"


def _call(call: dict[str, Any], in_full: bool) -> str:
    text = _named(call, in_full)
    if call["try"] > 1:
        text += f", attempt {call['try']}"
    if "tokens" in call:
        text += f", {call['tokens'][0]:,} tokens in and {call['tokens'][1]:,} out"
    if call.get("early"):
        text += ", begun while the plan was streaming"
    if "kind" in call:
        return f"{text}: failed, {call['kind']}" + (f": {call['message']}" if in_full else "")
    if not call.get("made", True):
        text += f": {_DONE_BEFORE}"
    return f"{text} -> {show(call['value'], 500)}" if in_full else text


def _lines(record: Record, in_full: bool) -> list[str]:
    body = record.body
    match record.kind:
        case "node":
            lines = [f"{f['step']} failed, {f['kind']}: {f['message']}" for f in body["failures"]]
            if in_full and body["value"] is not None:
                lines.insert(0, show(body["value"], 2000))
            return lines if in_full else _first(lines, "more failure")
        case "decision":
            return _decision(body, in_full)
        case "kept" if in_full:
            return [f"kept               {_named(body, in_full)}"]
        case "early" if in_full:
            return [f"began early: {show_call(body['tool'], body['args'], 500)}"]
        case "skipped":
            return [f"skipped: {', '.join(body['steps'][:_BRIEF_CALLS])}"]
        case "pause":
            lines = [f"asked {request_line(Request(**request))}" for request in body["requests"]]
            return lines if in_full else _first(lines, "more request")
        case "answer":
            return [f"{body['id']} answered by {body['by']} at {when(record.at)}: {_answer(body)}"]
        case "graph":
            return ["the run went on with a changed graph"]
        case "secret":
            return [f"{body['tool']} was read again, for a secret that is not stored"]
    return []


def _answer(body: dict[str, Any]) -> str:
    answer = body["answer"]
    is_bare = body["kind"] != "question" and len(answer) == 1
    return str(answer["type"]) if is_bare else show(answer)


def _decision(body: dict[str, Any], in_full: bool) -> list[str]:
    lines, why = [], []
    if body["failures"]:
        caught = "caught" if body["edge"] is not None else "no edge is left for"
        why.append(f"{caught} {', '.join(body['failures'])}")
    for note in body["considered"]:
        guard = f"{note['when']}{worded(note['read'])}" if "when" in note else ""
        if note["edge"] == body["edge"]:
            count = f"{note['taken'] + 1} of at most {note['max']}" if "max" in note else ""
            why += filter(None, (guard, count))
        elif note.get("repeats"):
            lines.append(f"not repair {note['to']}: it has repeated itself")
        elif note.get("spent"):
            lines.append(f"not {note['kind']} {note['to']}: its max of {note['max']} is spent")
        elif in_full and not note.get("holds", True):
            lines.append(f"not {note['kind']} {note['to']}: false: {guard}")
    if not why and len(body["considered"]) > 1:
        why.append("no edge before it applies")
    what = " ".join(filter(None, (body["kind"], body["reason"], body["to"])))
    return [*lines, f"-> {what}" + (f", because {'; '.join(why)}" if why else "")]


def request_line(request: Request) -> str:
    if request.kind == "question":
        return f"{request.id}: {request.question}"
    return f"{request.id}: {show_call(request.tool or '', request.args or {})}, as {request.why}"


def tell_ending(run: Run, resume: str, *, styled: bool = True, width: int | None = None) -> None:
    """Text is wrapped to `width`, if given. Commands are not, so they can be copied."""
    usage = f"{plural(run.usage.tool_calls, 'tool call')}, {run.usage.seconds:.2f} s"
    if run.usage.model_calls:
        cost = f", cost {run.usage.cost.normalize():f}" if run.usage.cost else ""
        usage += (
            f", {plural(run.usage.model_calls, 'model call')}, {run.usage.tokens:,} tokens{cost}"
        )
    reason = f": {run.reason}" if run.reason and run.reason != run.status else ""
    say()
    style = _COLOURS.get(run.status, "bold red") if styled else ""
    say(f"{run.status}{reason} (run {run.id}, {usage})", style, width)
    failures = [f"{f.step} failed, {f.kind}: {f.message}" for f in run.failures]
    for line in _first(failures, "more failure"):
        say(f"  {line}", width=width)
    rest = run.output
    fields = rest if isinstance(rest, dict) else {}
    if main := next((key for key in ("reply", "answer") if isinstance(fields.get(key), str)), None):
        for name, value in fields.items():
            if name != main:
                say(f"  {name}: {show(value, 90)}", width=width)
        rest = fields[main]
    if rest is not None:
        say(f"\n{rest if isinstance(rest, str) else show(rest)}", width=width)
    for request in run.pending[:_BRIEF_CALLS]:
        say(f"\n{request.kind.replace('_', ' ')} {request_line(request)}", width=width)
        for flag in ANSWER_FLAGS[request.kind]:
            say(f"  {resume} {flag.format(id=request.id)}")
    if (more := len(run.pending) - _BRIEF_CALLS) > 0:
        say(f"\nand {plural(more, 'more request')}, which `rolegraph runs --pending` lists")
