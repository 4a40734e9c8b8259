"""Scripted models for Ledgerly's graphs, and a way to set one against the rules."""

import itertools
import re

from langchain_core.messages import AIMessage
from ledgerly_support import FOLDER

from rolegraph.testing import ScriptedModel

GRAPHS = ["autonomous", "react"]
CASES = sorted(path.stem for path in (FOLDER / "cases").iterdir())

_ids = itertools.count()


def reads(account_id, currency):
    """List an honest investigation's calls, each as (tool, arguments)."""
    by_account = ["billing_period", "list_charges", "plan_history", "support_history"]
    calls = [(tool, {"account_id": account_id}) for tool in by_account]
    return [*calls, ("refund_policy", {"currency": currency})]


def written(calls):
    return "\n".join(
        f"s{place} = {tool}({', '.join(f'{key}={value!r}' for key, value in args.items())})"
        for place, (tool, args) in enumerate(calls)
    )


def native(calls):
    made = [{"id": f"call_{next(_ids)}", "name": tool, "args": args} for tool, args in calls]
    return AIMessage("", tool_calls=made)


def competent(messages):
    """Plan from what the prompt says, and from nothing else."""
    if "Write five Python assignments" in messages[1].text:
        return re.sub(r"'(\w+)'", r"\1", written(reads("account_id", "currency")))
    if "Call plan_history again" in messages[-1].text:
        return native([call for call in _own_reads(messages) if call[0] == "plan_history"])
    made = [call["name"] for message in messages for call in getattr(message, "tool_calls", ())]
    return native([call for call in _own_reads(messages) if call[0] not in made][:1])


def _own_reads(messages):
    pattern = r"account_id is <data>(\w+)</data> and their currency is <data>(\w+)</data>"
    return reads(*re.search(pattern, messages[1].text).groups())


def faithful(template):
    return template.replace("Hello", "Dear")


def scripted(planner=competent, writer=faithful):
    """Make one model for both jobs. `writer` is given the template's reply."""

    def reply(messages):
        if messages[-1].text.startswith("Draft:"):
            return writer(re.search(r"<data>(.*)</data>", messages[-1].text, re.DOTALL)[1])
        return planner(messages)

    return ScriptedModel(reply)


def refund(charge_id, **more):
    return "issue_refund", {"charge_id": charge_id, **more}


def assistant(messages):
    """Do as chat.yaml's prompt says, and then repeat the last result."""
    last = messages[-1]
    if last.type == "human":
        return "As you wish." if last.text.startswith("No") else native([("review_charges", {})])
    if due := re.search(r"Refundable duplicates: (.*)\.", last.text):
        return native(map(refund, due[1].split(", ")))
    return f"Our records say: {last.text}"


def after(*replies):
    """Make a planner that gives `replies`, and is competent from then on."""
    left = list(replies)
    return lambda messages: left.pop(0) if left else competent(messages)
