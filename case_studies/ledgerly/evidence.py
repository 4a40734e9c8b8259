"""Bind a model's investigation to one customer, and turn its results into the validator's evidence.

In a graph with no rules on its reads, a model's calls are reviewed before any is made, so another
customer's records are never read, let alone shown to it. A result counts as evidence by the tool
that gave it, never by its step's name.

The engine has already checked that each call is well formed, and to a tool that the planner lists.
"""

from __future__ import annotations

import ast
from typing import Any

from records import Account

from rolegraph import Verdict

Steps = dict[str, str]
Records = dict[str, Any]

SOURCES = {
    "billing_period": "period",
    "list_charges": "charges",
    "plan_history": "history",
    "refund_policy": "policy",
    "support_history": "support",
}
"""The validator's evidence, by the tool that gives it."""


def review_plan(steps: Steps, account: Account) -> Verdict:
    """Pass a plan that reads all the evidence, and only this customer's."""
    called = {_tool(call) for call in steps.values()}
    missing = [tool for tool in SOURCES if tool not in called]
    return _review(steps, account, f"Also call: {', '.join(missing)}." if missing else "")


def require_call(steps: Steps, records: Records) -> Verdict:
    """Pass a turn that makes a call. `records` has what earlier turns read."""
    if steps:
        return Verdict(ok=True)
    return Verdict(ok=False, label="incomplete", feedback=f"Call {_unread(records)[0]} now.")


def review_turn(steps: Steps, account: Account, records: Records) -> Verdict:
    """Pass a turn that makes a call about this customer, in a graph with no rules on its reads."""
    return _review(steps, account, require_call(steps, records).feedback)


def gather(steps: Steps, results: Records) -> Records:
    """Name each result as the validator does."""
    return {SOURCES[_tool(call)]: results[step] for step, call in steps.items()}


def accumulate(steps: Steps, results: Records, records: Records) -> Verdict:
    """Add a turn's result to `records`. The verdict is `ok` once the validator has all it needs."""
    records = records | gather(steps, results)
    history, charges = records.get("history"), records.get("charges")
    if history and charges and history["as_of"] < charges["as_of"]:
        del records["history"]
        feedback = "The plan history was out of date. Call plan_history again."
        return Verdict(ok=False, label="stale", feedback=feedback, records=records)
    return Verdict(ok=not _unread(records), records=records)


def _review(steps: Steps, account: Account, lack: str) -> Verdict:
    if faults := [fault for call in steps.values() if (fault := _trespass(call, account))]:
        return Verdict(ok=False, label="out_of_scope", feedback=" ".join([*faults, lack]).strip())
    return Verdict(ok=not lack, label="incomplete" if lack else None, feedback=lack)


def _trespass(text: str, account: Account) -> str:
    """Say what is wrong, unless the call's one argument is plainly this customer's own.

    That is the value itself, or the name under which the graph hands it to the planner. Anything
    that would have to be worked out is refused, whatever it would come to.
    """
    call, tool = _call(text), _tool(text)
    is_policy = tool == "refund_policy"
    name, own = ("currency", account.currency) if is_policy else ("account_id", account.id)
    given = [ast.unparse(value) for value in (*call.args, *(k.value for k in call.keywords))]
    return "" if given in ([name], [repr(own)]) else f"Write {tool}({name}={own!r})."


def _unread(records: Records) -> list[str]:
    return [tool for tool, name in SOURCES.items() if name not in records]


def _tool(text: str) -> str:
    return ast.unparse(_call(text).func)


def _call(text: str) -> ast.Call:
    call = ast.parse(text.strip(), mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError(f"{text!r} is not a call")
    return call
