"""What an MCP write counts as when it fails: against a scripted server, and a real one."""

import contextlib
import json
import sys
from pathlib import Path

import pytest
from langchain_core.tools import StructuredTool, ToolException
from support import ROOT, peers, plan

from rolegraph import load

KEYED = {"pay": {"key": "pay"}}
PAID = {"content": [], "structuredContent": {"receipt": 1}}
PAY = {
    "name": "pay",
    "inputSchema": {"type": "object", "properties": {}},
    "outputSchema": {"type": "object", "required": ["receipt"]},
    "annotations": {"readOnlyHint": False},
}


def gives(result=None, status=200, **error):
    def answer(request):
        body = {"error": {"message": "no"} | error} if error else {"result": result}
        request.reply(status, {"jsonrpc": "2.0", "id": request.json["id"]} | body)

    return answer


def says(status, body="", kind="text/plain", **headers):
    return lambda request: request.reply(status, body, {"Content-Type": kind, **headers})


class Shop:
    """A server with sessions, which gives each call the next of `answers`. The last is repeated."""

    def __init__(self, *answers):
        self.answers, self.calls, self.sessions = answers, [], 0
        self.peer = peers.Peer(peers.http(self._answer))
        self.close, self.tools = self.peer.close, [{"mcp": {"url": self.peer.url}}]

    def _answer(self, request):
        request.json = json.loads(request.body or "{}")
        match request.json.get("method"):
            case "initialize":
                self.sessions += 1
                about = {"name": "shop", "version": "1"}
                result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
                reply = {"jsonrpc": "2.0", "id": request.json["id"], "result": result}
                request.reply(200, reply, {"Mcp-Session-Id": self.sessions})
            case "tools/list":
                gives({"tools": [PAY]})(request)
            case "tools/call":
                self.calls.append(request.headers["Mcp-Session-Id"])
                self.answers[min(len(self.calls), len(self.answers)) - 1](request)
            case _:
                request.reply(405 if "id" in request.json or not request.json else 202)


def refusal(**payload):
    return gives({"content": [], "isError": True, "structuredContent": payload})


UNKNOWN = "unknown_outcome", False
FAULTS = {
    "an error with a kind": (refusal(kind="declined"), ("declined", True)),
    "an error without one": (refusal(), ("error", False)),
    "no such method": (gives(code=-32601), ("invalid", True)),
    "invalid parameters": (gives(code=-32602), ("invalid", False)),
    "invalid parameters, with 400": (gives(status=400, code=-32602), ("invalid", True)),
    "invalid output": (gives(code=-32602, message="Output validation error"), UNKNOWN),
    "an internal error": (gives(code=-32603), UNKNOWN),
    "401": (says(401), ("error", True)),
    "403": (says(403), ("error", True)),
    "429": (says(429), ("transient", True)),
    "408": (says(408), UNKNOWN),
    "502": (says(502), UNKNOWN),
    "500 that blames the request": (gives(status=500, code=-32600), UNKNOWN),
    "202": (says(202, kind="application/json"), UNKNOWN),
    "303": (says(303, Location="/receipt"), UNKNOWN),
    "a page": (says(200, "<html>", "text/html"), UNKNOWN),
    "broken JSON": (says(200, "{", "application/json"), UNKNOWN),
    "an event too large": (says(200, f"data: {'x' * 2**21}\n\n", "text/event-stream"), UNKNOWN),
    "a result unlike its schema": (gives({"content": [], "structuredContent": {}}), UNKNOWN),
    "no reply": (lambda request: None, UNKNOWN),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_has_its_kind_and_frees_the_key_only_if_it_is_a_refusal(fault):
    answer, expected = FAULTS[fault]
    with contextlib.closing(Shop(answer)) as shop:
        agent = load(plan("a = pay()", tools=shop.tools, policies=KEYED))
        first, _ = agent.run(), agent.run()
    assert (first.reason, len(shop.calls) > 1) == expected
    assert bool(first.pending) != expected[1]


@pytest.mark.parametrize(("metadata", "calls"), [({"mcp": {}}, 1), ({}, 2)])
def test_an_error_through_langchains_adapter_does_not_free_the_key_either(metadata, calls):
    made = []

    def pay():
        made.append(1)
        raise ToolException("no")

    adapted = StructuredTool.from_function(pay, description="Pay.", metadata=metadata)
    agent = load(plan("a = pay()", policies=KEYED), tools=[adapted])
    first, _ = agent.run(), agent.run()
    assert (first.reason, len(made)) == ("error", calls)


def test_an_error_without_a_kind_asks_nobody_where_there_is_no_key():
    with contextlib.closing(Shop(refusal())) as shop:
        run = load(plan("a = pay()", tools=shop.tools)).run()
    assert (run.reason, run.pending) == ("error", [])


@pytest.mark.parametrize(("then", "reason"), [(gives(PAID), "finished"), (says(404), "error")])
def test_a_session_that_has_expired_is_opened_again_once(then, reason):
    with contextlib.closing(Shop(says(404), then)) as shop:
        run = load(plan("a = pay()", tools=shop.tools)).run()
    assert (run.reason, shop.calls) == (reason, ["2", "3"])


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        (gives(status=400, code=-32000, message="Bad Request: No valid session ID provided"), 2),
        (says(400, "Session expired"), 2),
        (says(400, "Bad Request"), 1),
        (gives(status=400, code=-32602, message="Invalid session"), 1),
        (gives(code=-32000, message="Session not found"), 1),
        (says(500, "Session expired"), 1),
    ],
)
def test_a_write_is_sent_in_a_new_session_only_if_the_old_one_refused_it(answer, calls):
    with contextlib.closing(Shop(answer, gives(PAID))) as shop:
        run = load(plan("a = pay()", tools=shop.tools)).run()
    assert (len(shop.calls), run.status == "done") == (calls, calls == 2)


def test_calls_side_by_side_are_each_judged_by_their_own_reply():
    steps = {"a": {"call": "pay()", "for_each": "n in range(2)"}}
    with contextlib.closing(Shop(says(429), says(502))) as shop:
        run = load(plan(steps, tools=shop.tools, policies={"pay": {"touches": []}})).run()
    assert sorted(failure.kind for failure in run.failures) == ["transient", "unknown_outcome"]


def test_the_next_try_waits_as_long_as_the_server_asks():
    policies = {"pay": {"retry": 1, "backoff": 0}}
    with contextlib.closing(Shop(says(429, **{"Retry-After": 0.3}), gives(PAID))) as shop:
        run = load(plan("a = pay()", tools=shop.tools, policies=policies)).run()
    assert (run.status, run.usage.seconds >= 0.3) == ("done", True)


@pytest.mark.slow
@pytest.mark.usefixtures("folder")
def test_a_real_servers_fault_after_the_effect_does_not_free_the_key():
    script = str(ROOT / "tests" / "support" / "mcp_server.py")
    env = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    tools = [{"mcp": {"command": sys.executable, "args": [script], "env": env}}]
    steps = {"a": {"call": "pay(then)", "for_each": "then in ['raises', 'misparses', 'misfits']"}}
    agent = load(plan(steps, tools=tools, policies={"pay": {"key": "{then}"}}))
    assert [len(agent.run().pending) for _ in range(2)] == [3, 3]
    assert Path("paid").read_text() == "xxx"
