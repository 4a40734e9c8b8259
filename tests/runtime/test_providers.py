"""Through the real OpenAI and Anthropic clients, against a loopback server."""

import json
import threading
from decimal import Decimal

import pytest
from support import Bank, cli, graph, scripted, write
from support.providers import Provider, Reply

from rolegraph import load, tool

THINKING = """
    nodes:
      think: {role: planner, prompt: Go.}
      act: {role: executor}
    edges: {think: act, act: {stop: finished, output: think.answer}}
"""
REACT = """
    state: {history: "[]"}
    nodes:
      think: {role: planner, prompt: Go., messages: state.history}
      act: {role: executor}
      decide: {role: controller}
    edges:
      think: act
      act: decide
      decide:
        - {continue: think, when: think.steps, max: 3, set: {history: think.messages}}
        - {stop: finished, output: think.answer}
"""
JUDGING = """
    nodes: {judge: {role: evaluator, prompt: Good.}}
    edges: {judge: {stop: judged, output: judge.ok}}
"""


@pytest.fixture(params=["openai", "anthropic"])
def server(request, monkeypatch):
    with Provider() as server:
        server.model = f"{request.param}:m"
        for prefix in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{prefix}_API_KEY", "test")
            monkeypatch.setenv(f"{prefix}_BASE_URL", server.url)
        yield server


def run(server, text, replies, tools=(), budget=None, **model):
    server.replies += replies
    model = {"name": server.model, "price": {"input": 1, "output": 10}, "backoff": 0} | model
    return load(graph(text) | {"models": {"m": model}, "budget": budget}, tools=tools).run()


def test_a_read_starts_while_the_plan_streams_and_usage_is_the_providers(server):
    read, bank = threading.Event(), Bank()

    @tool(effect="read")
    def look():
        read.set()
        return 5

    reply = Reply(["a = lo", "ok()\nb = p", read, "ay(amount=a)"], thinking="c = pay(amount=1)")
    done = run(server, THINKING, [reply], [look, bank.keyless()])
    assert (done.status, bank.paid) == ("done", [5])
    assert (done.usage.model_calls, done.usage.tokens, done.usage.cost) == (
        1,
        120,
        Decimal("0.0003"),
    )


def test_native_tool_calls_make_a_history_that_the_api_takes(server):
    calls = [("one", "echo", '{"x": [1, "é"]}'), ("two", "echo", '{"x": 2}')]
    replies = [Reply(["Let me see."], calls, thinking="Hm."), Reply(["Both ", "done."])]
    done = run(server, REACT, replies, [echo := scripted("echo")])
    assert (done.output, echo.calls) == ("Both done.", [[1, "é"], 2])
    first, second = server.requests
    assert "echo" in json.dumps(first["tools"])
    if server.model.startswith("openai"):
        *_, said, one, two = second["messages"]
        asked, answered = (
            [c["id"] for c in said["tool_calls"]],
            [m["tool_call_id"] for m in (one, two)],
        )
    else:
        _, said, results = second["messages"]
        assert said["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
        uses = [block for block in said["content"] if block["type"] == "tool_use"]
        assert uses[1]["input"] == {"x": 2}
        asked, answered = [b["id"] for b in uses], [b["tool_use_id"] for b in results["content"]]
    assert asked == answered == ["one", "two"]


def test_arguments_that_stop_short_are_not_completed_into_a_call(server):
    bank = Bank()
    done = run(server, REACT, [Reply(calls=[("one", "pay", '{"amount": 1')])], [bank.keyless()])
    assert (done.reason, bank.paid) == ("invalid", [])


@pytest.mark.slow
def test_a_429_is_tried_again_after_as_long_as_it_asks_and_each_try_is_counted(server):
    done = run(server, THINKING, [Reply(status=429, retry_after="0.4"), Reply(["Hello."])])
    assert (done.output, done.usage.model_calls, len(server.requests)) == ("Hello.", 2, 2)
    assert done.usage.seconds >= 0.4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ({"end": "close"}, "transient"),
        ({"end": "reset"}, "transient"),
        ({"end": "length"}, "invalid"),
        ({"end": "refusal"}, "invalid"),
        ({"status": 429}, "transient"),
        ({"status": 529}, "transient"),
        ({"status": 401}, "error"),
        ({"status": 400}, "error"),
    ],
)
def test_a_reply_that_did_not_finish_is_a_failure_and_never_a_shorter_plan(server, reply, kind):
    bank = Bank()
    done = run(
        server, THINKING, [Reply(["a = pay(amount=5)\n"], **reply)], [bank.keyless()], retry=0
    )
    assert (done.reason, bank.paid, len(server.requests)) == (kind, [], 1)


def test_structured_output_is_asked_for_and_corrected_once(server):
    done = run(server, JUDGING, [Reply(['{"ok": "perhaps"}']), Reply(['{"ok": true}'])])
    assert (done.output, done.usage.tokens) == (True, 240)
    assert server.requests[0].keys() & {"response_format", "tool_choice"}


@pytest.mark.parametrize(("end", "cause"), [("length", "cut off"), ("refusal", "refused")])
def test_structured_output_that_is_cut_off_or_refused_is_invalid(server, end, cause):
    done = run(server, JUDGING, [Reply(['{"ok": true}'], end=end)])
    assert (done.reason, cause in done.failures[0].message, len(server.requests)) == (
        "invalid",
        True,
        1,
    )


def test_a_budget_of_tokens_limits_the_reply_that_is_asked_for(server):
    done = run(server, THINKING, [Reply(["Hel"], end="length")], budget={"tokens": 500})
    [request] = server.requests
    assert 0 < request.get("max_tokens", request.get("max_completion_tokens")) < 500
    assert done.reason == "budget"


@pytest.mark.slow
def test_the_command_line_takes_a_model_and_remembers_it_for_resume(server, folder):
    write(folder, "tools.py", "from rolegraph import tool\n@tool(approve=True)\ndef pay(): ...")
    write(folder, "graph.json", graph(REACT) | {"tools": "tools.py"})
    server.replies += [Reply(calls=[("one", "pay", "{}")]), Reply(["Paid."])]
    waiting = cli("run", "graph.json", "--model", server.model, "--json").data
    printed = cli("resume", waiting["id"], "--approve", waiting["pending"][0]["id"]).stdout
    assert ("2 model calls, 240 tokens" in printed, printed.endswith("Paid.\n")) == (True, True)


@pytest.mark.parametrize(
    "wrap",
    [lambda m: m.bind(temperature=0), lambda m: m.with_retry(), lambda m: m.with_fallbacks([m])],
)
def test_a_wrapped_model_judges_and_is_limited_too(server, wrap):
    from langchain.chat_models import init_chat_model

    server.replies.append(Reply(['{"ok": true}']))
    model = wrap(init_chat_model(server.model))
    assert load(graph(JUDGING) | {"budget": {"tokens": 900}}, model=model).run().output is True
    [request] = server.requests
    assert request.get("max_tokens", request.get("max_completion_tokens")) < 900
