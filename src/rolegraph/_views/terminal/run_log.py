"""Tell what a run did, from its history: what ran together, each decision and why, the ending."""

from __future__ import annotations

import itertools
import textwrap
from collections import Counter
from collections.abc import Collection
from typing import Any

from rolegraph._base.codec import show, show_call
from rolegraph._base.diagnostics import plural
from rolegraph._base.durations import moment
from rolegraph._base.expressions.readings import worded
from rolegraph._state import records as kinds
from rolegraph._state.history import CallAttempt, RunHistory, RunRow
from rolegraph._state.records import AttemptRecord, CallRecord, DecisionRecord, Record, StepRecord
from rolegraph._views.terminal.loops import Laps
from rolegraph._views.terminal.output import print_table, say
from rolegraph._views.wording import flags_for, outcome_line, terms_line, wait_line, when, with_item
from rolegraph.run import Failure, Request, Run

_BRIEF_CALLS = 25
_DONE_BEFORE = "done before, so not made again"
_COLOURS = {"done": "bold green", "waiting": "bold yellow"}


def record_as_json(record: Record) -> dict[str, Any]:
    head = {"record": record.KIND, "visit": record.visit.number, "at": moment(record.at)}
    if isinstance(record, kinds.EndRecord):
        return head | {"status": record.frame.status, "reason": record.frame.reason}
    return head | record.body()


def tell_history(history: RunHistory, resume: str) -> None:
    row, start, result = history.row, history.start, history.outcome
    say(f"run {row.id} of {row.agent}, started {when(row.started)}", "bold")
    say(f"    graph: {start.graph or 'a dict'}\n    input: {show(start.input)}")
    if start.thread is not None:
        say(f"    thread: {start.thread}" + (f", after run {start.after}" if start.after else ""))
    if start.labels:
        say(f"    labels: {', '.join(f'{name}={value}' for name, value in start.labels.items())}")
    tell_log(history, in_full=True)
    if result:
        tell_ending(result, resume)
    elif row.status in ("queued", "running"):
        say(f"\n{row.status}", "bold")
    elif row.status == "stuck":
        say(f"\nstuck: {row.reason}\nTo go on: {resume}", "bold")
    else:
        say(f"\n{row.status}. To go on: {resume}", "bold")
    if not result or result.status == "cancelled":
        say(
            "A read or a model's call is recorded when it ends, so any unfinished one is not shown."
        )


def tell_log(history: RunHistory, *, in_full: bool, pending: Collection[str] = ()) -> None:
    """Unless `in_full` it is unstyled and brief: long loops and sub-agents are summed up.

    The requests whose ids are in `pending` are left for the ending to tell.
    """
    groups = itertools.groupby(history.records, lambda record: record.visit.number)
    visits, pending = [list(group) for _, group in groups], set(pending)
    for visit in visits if in_full else _without_middle_laps(visits):
        if isinstance(visit, str):
            say(visit)
            continue
        if heading := _heading(visit):
            say(heading, "bold" if in_full else "")
        if not in_full:
            _tell_subagents([record for record in visit if record.visit.scope])
            visit = [record for record in visit if not record.visit.scope]
        # Sub-agents ran side by side. Their calls are told together, and then the rest of each.
        elif any(record.visit.scope for record in visit):
            visit.sort(key=lambda r: (not isinstance(r, AttemptRecord), r.visit.scope or "~"))
        for is_call, run in itertools.groupby(visit, lambda r: isinstance(r, AttemptRecord)):
            if is_call:
                found = ((r, history.attempts[r.id]) for r in run if isinstance(r, AttemptRecord))
                _tell_calls([call for record, call in found if call.record is record], in_full)
            else:
                _tell_others(list(run), in_full, pending)


def done_before(calls: list[CallRecord]) -> list[str]:
    """Word the calls that took their results from the journal, and so raised no event."""
    kept = [call for call in calls if not call.outcome.made and not call.outcome.kind]
    return _first([f"{_named(call, False)}: {_DONE_BEFORE}" for call in kept], "more such call")


def _without_middle_laps(visits: list[list[Record]]) -> list[list[Record] | str]:
    laps: Laps[list[Record]] = Laps()
    told = []
    for visit in visits:
        node = next((record.node for record in _own_nodes(visit)), "")
        told += laps.add(node, visit, sum(isinstance(record, CallRecord) for record in visit))
    return told + laps.release()


def _tell_subagents(records: list[Record]) -> None:
    calls: Counter[str] = Counter()
    endings = {}
    for record in records:
        name, deeper, _ = record.visit.within.partition("/")
        calls[name] += isinstance(record, CallRecord)
        if isinstance(record, DecisionRecord) and not deeper and record.to is None:
            endings[name] = f", {record.kind} {record.reason}"
    lines = [
        f"{n}: agent, {plural(count, 'call')}{endings.get(n, '')}" for n, count in calls.items()
    ]
    for line in _first(lines, "more agent"):
        say(f"    {line}")


def _tell_others(records: list[Record], in_full: bool, pending: Collection[str]) -> None:
    for record in records:
        within = f"{record.visit.within}: " if record.visit.scope else ""
        for line in _lines(record, in_full, pending):
            say(textwrap.indent(within + line, "    "))


def _first(lines: list[str], noun: str) -> list[str]:
    more = len(lines) - _BRIEF_CALLS
    return lines if more <= 0 else [*lines[:_BRIEF_CALLS], f"and {plural(more, noun)}"]


def _own_nodes(visit: list[Record]) -> list[kinds.NodeRecord | kinds.PauseRecord]:
    named = (r for r in visit if isinstance(r, kinds.NodeRecord | kinds.PauseRecord))
    return [record for record in named if not record.visit.scope]


def summary(role: str | None, value: Any) -> str:
    """Put a planner's or an evaluator's value in a few words."""
    if role == "planner" and value:
        steps = list(value["steps"])
        more = f" and {len(steps) - 12:,} more" if len(steps) > 12 else ""
        does = "reuses the plan" if value.get("reused") else "plans"
        return f"{does} {', '.join(steps[:12]) or 'nothing'}{more}"
    if role == "evaluator" and value:
        label = None if str(value["label"]) in value["feedback"] else value["label"]
        parts = ("ok" if value["ok"] else "not ok", label, value["feedback"])
        return ", ".join(filter(None, parts))
    return ""


def _heading(visit: list[Record]) -> str:
    if not (nodes := _own_nodes(visit)):
        return ""
    last = nodes[-1]
    detail = summary(last.role, last.value) if isinstance(last, kinds.NodeRecord) else ""
    # Only an executor pauses before its own record is written.
    role = next((node.role for node in nodes if isinstance(node, kinds.NodeRecord)), "executor")
    return f"{last.node} ({role}){detail and f': {detail}'}"


def _together(calls: list[CallAttempt]) -> list[list[CallAttempt]]:
    """Group calls so that all in one group were running at the same moment."""
    groups: list[list[CallAttempt]] = []
    first_end = -1.0
    for call in sorted(calls, key=lambda call: call.started):
        if call.started < first_end:
            groups[-1].append(call)
            first_end = min(first_end, call.ended)
        else:
            groups.append([call])
            first_end = call.ended
    return groups


def _tell_calls(calls: list[CallAttempt], in_full: bool) -> None:
    rows = [
        [
            ("together" if not place else "") if len(group) > 1 else "alone",
            f"{call.seconds * 1000:,.0f} ms".rjust(7),
            _call(call, in_full),
        ]
        for group in _together([call for call in calls if isinstance(call.record, CallRecord)])
        for place, call in enumerate(group)
    ]
    for call in (call for call in calls if not isinstance(call.record, CallRecord)):
        rows.append(["started", "", f"{_named(call.record, in_full)}: no outcome recorded"])
    shown = rows if in_full else rows[:_BRIEF_CALLS]
    print_table([[row[0].ljust(8), *row[1:]] for row in shown], "    ")
    if len(shown) < len(rows):
        say(f"    and {plural(len(rows) - len(shown), 'more call')}")


def _named(call: StepRecord, in_full: bool) -> str:
    step = f"{call.purpose} for {call.step}" if call.purpose else with_item(call.step, call.item)
    step = "/".join(filter(None, (call.visit.within, step)))
    if call.tool.startswith("model "):
        return call.tool
    args = {k: v for k, v in call.args.items() if in_full or len(show(v)) <= 24}
    return f"{step} = {abridged(call.tool, args, len(call.args), 500)}"


def abridged(tool: str, args: dict[str, Any], total: int, limit: int) -> str:
    """Write a call with `args`, and an ellipsis if those are fewer than its `total`."""
    text = show_call(tool, args, limit)
    return text if len(args) == total else text[:-1] + (", …)" if args else "…)")


def _call(call: CallAttempt, in_full: bool) -> str:
    text, outcome = _named(call.record, in_full), call.outcome
    if call.try_number > 1:
        text += f", attempt {call.try_number}"
    if outcome.tokens:
        text += f", {outcome.tokens[0]:,} tokens in and {outcome.tokens[1]:,} out"
    if outcome.cached and outcome.cached[0]:
        text += f" ({outcome.cached[0]:,} cached)"
    if call.record.early:
        text += ", begun while the plan was streaming"
    if outcome.kind == "refused" and not outcome.made:
        return f"{text}: refused unless {outcome.message}{worded(outcome.data or {})}"
    if outcome.kind:
        return f"{text}: failed, {outcome.kind}" + (f": {outcome.message}" if in_full else "")
    if not outcome.made:
        text += f": {_DONE_BEFORE}"
    return f"{text} -> {show(outcome.value, 500)}" if in_full else text


def _failed(failure: Failure) -> str:
    return f"{failure.step} failed, {failure.kind}: {failure.message}"


def _lines(record: Record, in_full: bool, pending: Collection[str]) -> list[str]:
    match record:
        case kinds.NodeRecord():
            lines = [_failed(failure) for failure in record.failures]
            if in_full and record.value is not None:
                lines.insert(0, show(record.value, 2000))
            return lines if in_full else _first(lines, "more failure")
        case DecisionRecord():
            return _decision(record, in_full)
        case kinds.KeptRecord() if in_full:
            return [f"kept               {_named(record, in_full)}"]
        case kinds.RefusalRecord(kind="refused"):
            why = f": {record.why}" if record.why else ""
            call = _named(record, in_full)
            return [f"{call}: refused unless {record.sentence}{worded(record.read)}{why}"]
        case kinds.EarlyRecord() if in_full:
            return [f"began early: {show_call(record.tool, record.args, 500)}"]
        case kinds.PlanRecord(action="reused") if in_full:
            return [f"an earlier run left this plan for {show(record.task, 200)}"]
        case kinds.PlanRecord(action="unfit"):
            return [f"the plan cannot be reused: {record.why}"]
        case kinds.PlanRecord(action="kept"):
            return [f"kept the plan of {record.node} for later runs"]
        case kinds.PlanRecord(action="dropped"):
            return [f"dropped the kept plan of {record.node}: {record.why}"]
        case kinds.SkippedRecord():
            return [f"skipped: {', '.join(record.steps[:_BRIEF_CALLS])}"]
        case kinds.PauseRecord():
            lines = [f"asked {request_line(r)}" for r in record.requests if r.id not in pending]
            lines += [f"waits {wait_line(it)}" for it in record.waits or () if it.id not in pending]
            return lines if in_full else _first(lines, "more request")
        case kinds.AnswerRecord() if ended := outcome_line(record):
            what = "the wait" if record.kind in ("timer", "event") else record.id
            return [f"{what}, at {when(record.at)}: {ended}"]
        case kinds.ReleaseRecord():
            how = "was released" if record.freed else "was not this run's to release"
            return [f"the key {record.key} {how}" + (f" by {record.by}" if record.by else "")]
        case kinds.HandledRecord():
            return [f"handled by {record.by} at {when(record.at)}: {record.note}"]
        case kinds.BackoffRecord() if in_full:
            return [f"backs off until {when(record.due)}"]
        case kinds.AnswerRecord(answer=answer):
            said = (
                answer["type"] if record.kind != "question" and len(answer) == 1 else show(answer)
            )
            return [f"{record.id} answered by {record.by} at {when(record.at)}: {said}"]
        case kinds.GraphRecord() if not isinstance(record, kinds.StartRecord):
            return ["the run went on with a changed graph"]
        case kinds.SecretRecord():
            return [f"{record.tool} was read again, for a secret that is not stored"]
    return []


def _decision(decision: DecisionRecord, in_full: bool) -> list[str]:
    lines, why = [], []
    if decision.failures:
        caught = "caught" if decision.edge is not None else "no edge is left for"
        why.append(f"{caught} {', '.join(decision.failures)}")
    for note in decision.considered:
        guard = f"{note['when']}{worded(note['read'])}" if "when" in note else ""
        if note["edge"] == decision.edge:
            count = f"{note['taken'] + 1} of at most {note['max']}" if "max" in note else ""
            why += filter(None, (guard, count))
        elif note.get("repeats"):
            lines.append(f"not repair {note['to']}: it has repeated itself")
        elif note.get("spent"):
            lines.append(f"not {note['kind']} {note['to']}: its max of {note['max']} is spent")
        elif in_full and not note.get("holds", True):
            lines.append(f"not {note['kind']} {note['to']}: false: {guard}")
    if not why and len(decision.considered) > 1:
        why.append("no edge before it applies")
    return [*lines, f"-> {decision.words}" + (f", because {'; '.join(why)}" if why else "")]


def request_line(request: Request) -> str:
    if request.kind == "question":
        return f"{request.id}: {request.question}"
    call = f"{request.id}: {show_call(request.tool or '', request.args or {})}"
    words = request.question or request.say
    return f"{call}: {words}" if words else f"{call}, as {request.why}"


def standing_line(row: RunRow) -> str:
    """Give a run's reason, or the first thing that it waits for."""
    return next(
        filter(None, [row.reason, *map(request_line, row.pending), *map(wait_line, row.waits)]), ""
    )


def tell_ending(run: Run, resume: str, *, styled: bool = True, width: int | None = None) -> None:
    """Text is wrapped to `width`, if given. Commands are not, so they can be copied."""
    usage = f"{plural(run.usage.tool_calls, 'tool call')}, {run.usage.seconds:.2f} s"
    if run.usage.model_calls:
        cost = f", cost {run.usage.cost.normalize():f}" if run.usage.cost else ""
        calls = plural(run.usage.model_calls, "model call")
        usage += f", {calls}, {run.usage.tokens:,} tokens{cost}"
    reason = f": {run.reason}" if run.reason and run.reason != run.status else ""
    say()
    style = _COLOURS.get(run.status, "bold red") if styled else ""
    say(f"{run.status}{reason} (run {run.id}, {usage})", style, width)
    for line in _first([_failed(failure) for failure in run.failures], "more failure"):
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
    for wait in run.waits[:_BRIEF_CALLS]:
        say(f"\nIt waits {wait_line(wait)}.", width=width)
    for request in run.pending[:_BRIEF_CALLS]:
        say(f"\n{request.kind.replace('_', ' ')} {request_line(request)}", width=width)
        if request.group or request.expires or request.count > 1:
            say(f"  {terms_line(request)}", width=width)
        for flags in flags_for(request):
            say(f"  {resume} {flags}")
    if (more := len(run.pending) - _BRIEF_CALLS) > 0:
        say(f"\nand {plural(more, 'more request')}, which `rolegraph runs --pending` lists")
