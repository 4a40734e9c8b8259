"""The words that the terminal and the report share."""

import shlex

from rolegraph._base.codec import show
from rolegraph._base.durations import moment
from rolegraph._state.records import AnswerRecord
from rolegraph.run import Request, Wait

# The flags of `rolegraph resume` that answer each kind of request.
_ANSWER_FLAGS = {
    "approval": ["--approve {id}", "--reject {id}"],
    "confirmation": ["--approve {id}", "--reject {id}"],
    "question": ["--answer {id}=VALUE"],
    "unknown_outcome": ["--settle {id}=happened", "--settle {id}=not_happened"],
}


def flags_for(request: Request) -> list[str]:
    who = " --by NAME" * bool(request.group or request.count > 1)
    who += f" --group {shlex.quote(request.group)}" if request.group else ""
    return [flag.format(id=request.id) + who for flag in _ANSWER_FLAGS[request.kind]]


def when(seconds: float) -> str:
    return moment(seconds).strftime("%Y-%m-%d %H:%M:%S UTC")


def with_item(step: str, item: int | None) -> str:
    return step if item is None else f"{step}[{item}]"


def wait_line(wait: Wait) -> str:
    since, due = when(wait.since.timestamp()), when(wait.due.timestamp())
    what = f"for the event {' or '.join(wait.events)}" if wait.events else "on a timer"
    return f"{what}, from {since} until {due}"


def terms_line(request: Request) -> str:
    """Say who is to answer a request, how far they have got, and by when."""
    parts = [f"for {request.group}"] if request.group else []
    if request.count > 1:
        names = f" ({', '.join(request.approvers)})" if request.approvers else ""
        parts.append(f"{len(request.approvers)} of {request.count} approvals{names}")
    parts += [f"asked {when(request.asked.timestamp())}"] if request.asked else []
    parts += [f"expires {when(request.expires.timestamp())}"] if request.expires else []
    return ", ".join(parts)


def outcome_line(record: AnswerRecord) -> str | None:
    """Say how a wait ended or changed, unless a person did that."""
    if record.has_expired:
        return "it expired"
    if record.kind == "timer":
        return "its time came"
    if record.kind == "event":
        event = record.answer.get("event")
        carried = f": {show(event['data'], 500)}" if event and event["data"] is not None else ""
        return f"the event {event['name']} came{carried}" if event else "it timed out"
    is_passed_on = record.kind == "approval" and record.answer["type"] == "passed_on"
    return "it was not answered in time, and went to the next group" if is_passed_on else None
