"""Each provider's real client, against a loopback server that follows its API."""

import asyncio
import base64
import contextlib
import functools
import json
import os
import re
import threading
from decimal import Decimal

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from support import APPROVE, Bank, cli, graph, in_virtual_time, sample, scripted, write
from support.hosts import Embedded, OnTemporal
from support.providers import Provider, Reply
from support.wire_formats import REDACTED, SIGNATURE

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

# Of Google's client, and of LangChain as it looks at that client's errors.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Inheritance class AiohttpClientSession:DeprecationWarning",
    "ignore:coroutine 'ClientResponse.json' was never awaited:RuntimeWarning",
)

KEY = {"api_key": "test"}
AWS = {"region_name": "us-east-1", "aws_access_key_id": "test", "aws_secret_access_key": "test"}
APIS = {  # A model, and the options that it needs besides its address.
    "openai": ("openai:gpt-4o-mini", KEY),
    "responses": ("openai:gpt-5.1", KEY | {"reasoning": {"summary": "auto"}}),
    "anthropic": ("anthropic:claude-sonnet-4-5", KEY),
    "gemini": ("google_genai:gemini-2.5-flash", KEY | {"vertexai": False}),
    "bedrock": ("bedrock_converse:us.anthropic.claude-sonnet-4-5-20250929-v1:0", AWS),
    "ollama": ("ollama:qwen3", {"reasoning": True}),
}
THINKS = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
THINKERS = {
    "anthropic": THINKS,
    "bedrock": {"additional_model_request_fields": THINKS},
    "gemini": {"thinking_budget": 10_000},
}
LIMIT = "max_tokens max_completion_tokens max_output_tokens maxOutputTokens maxTokens num_predict"
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(30_001)).decode()
PICTURE = {"type": "image", "base64": PNG, "mime_type": "image/png"}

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
CHAT = """
    input: {messages: messages}
    nodes:
      say: {role: planner, prompt: Be brief., messages: input.messages}
      act: {role: executor}
    edges: {say: act, act: {stop: said, output: say.answer}}
"""


def cases(*rows):
    """Each row begins with an API. The quick tests do without the clients that are slow to load."""
    is_quick = {"openai", "responses", "anthropic"}.__contains__
    return [pytest.param(*row, marks=() if is_quick(row[0]) else pytest.mark.slow) for row in rows]


def on(*apis, but=()):
    rows = ([api] for api in apis or APIS if api not in but)
    return pytest.mark.parametrize("server", cases(*rows), indirect=True)


@functools.cache
def aws_loader(*_):
    """Reading the descriptions of AWS's APIs anew would be most of a test's time."""
    from botocore.loaders import create_loader

    return create_loader()


def model_at(url, api):
    name, options = APIS[api]
    return {"name": name, "options": options | {"base_url": url}}


@pytest.fixture
def server(request, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    if request.param == "bedrock":
        monkeypatch.setattr("botocore.session.create_loader", aws_loader)
    with Provider() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        server.api, server.model = request.param, model_at(server.url, request.param)
        yield server


def agent(server, text, tools=(), budget=None, options={}, **model):  # noqa: B006 (only read)
    model = server.model | {"price": {"input": 1, "output": 10}, "backoff": 0} | model
    model["options"] = model["options"] | options
    text = graph(text) if isinstance(text, str) else text
    return load(text | {"models": {"m": model}, "budget": budget}, tools=tools)


def run(server, text, replies, tools=(), input=None, **more):
    server.replies += replies
    with agent(server, text, tools, **more) as loaded:
        return loaded.run(input)


def found(value, keys):
    """List what a request has under any of these keys, at any depth."""
    if isinstance(value, list):
        return [hit for item in value for hit in found(item, keys)]
    if not isinstance(value, dict):
        return []
    own = [item for key, item in value.items() if key in keys.split() and item is not None]
    return own + found(list(value.values()), keys)


def turns(request):
    return request.get("messages") or request.get("contents") or request["input"]


def pictures(request):
    """Count the pictures that are sent as such, and see that none is sent as text."""
    texts = found(request, "text content output")
    assert not any(PNG[:40] in text for text in texts if isinstance(text, str))
    return str(found(request, "url image_url data bytes images")).count(PNG) > 0


# Whole replies


@on()
def test_a_read_starts_while_the_plan_streams_and_usage_is_the_providers(server):
    read, bank = threading.Event(), Bank()

    @tool(effect="read")
    def look():
        read.set()
        return 5

    reply = Reply(["a = lo", "ok()\nb = p", read, "ay(amount=a)"], thinking="c = pay(amount=1)")
    done = run(server, THINKING, [reply], [look, bank.keyless()])
    assert (done.status, bank.paid) == ("done", [5])
    usage = done.usage
    assert (usage.model_calls, usage.tokens, usage.cost) == (1, 120, Decimal("0.0003"))


@on()
def test_native_calls_go_back_each_with_its_own_result(server):
    calls = [("one", "echo", '{"x": [1, "é"]}'), ("two", "echo", '{"x": 2}')]
    replies = [Reply(["Let me see."], calls, thinking="Hm."), Reply(["Both ", "done."])]
    done = run(server, REACT, replies, [echo := scripted("echo")])
    assert (done.output, echo.calls) == ("Both done.", [[1, "é"], 2])
    first, second = server.requests
    assert found(first, "name") == ["echo"]
    said = str(turns(second))
    assert said.count("Let me see.") == 1
    assert re.findall("<data>([^<]*)</data>", said)[-2:] == ['[1, "é"]', "2"]
    if server.api not in ("gemini", "ollama"):  # Which match results to calls by their order.
        assert re.findall("'(one|two)'", said) == ["one", "two", "one", "two"]


@on(but=["openai"])
def test_reasoning_goes_back_as_it_came_even_after_a_pause(server, tmp_path):
    calls = [("one", "pay", '{"amount": 1}')]
    server.replies += [Reply(calls=calls, thinking="Hm."), Reply(["Paid."])]
    given = {"tools": [Bank().keyless(approve=True)], "journal": tmp_path / "runs.db"}
    file = graph(REACT) | {"models": {"m": server.model}}
    with load(file, **given) as first:
        waiting = first.run()
    with load(file, **given) as second:
        assert second.resume(waiting.id, {waiting.pending[0].id: "approve"}).output == "Paid."
        assert second.replay(waiting.id).difference is None
    _, request = server.requests
    signatures = found(request, "signature thoughtSignature encrypted_content")
    assert signatures == ([] if server.api == "ollama" else [SIGNATURE])
    assert "Hm." in found(request, "thinking text")


@on("anthropic", "bedrock")
def test_reasoning_that_is_redacted_goes_back_too(server):
    replies = [Reply(calls=[("one", "echo", '{"x": 1}')], thinking=REDACTED), Reply(["One."])]
    assert run(server, REACT, replies, [scripted("echo")]).output == "One."
    assert found(server.requests[1], "data redactedContent") == [SIGNATURE]


@on("gemini")
def test_a_signature_on_text_goes_back_too(server):
    replies = [Reply(["a = echo(x=1)"], thinking="Hm."), Reply(["Answer: One."])]
    text = REACT.replace("prompt: Go.,", "prompt: Go., native: false,")
    assert run(server, text, replies, [scripted("echo")]).output == "One."
    assert found(server.requests[1], "thoughtSignature") == [SIGNATURE]


@on()
@pytest.mark.parametrize("first", sample(["anthropic", "gemini", "responses", "bedrock"], every=4))
def test_a_conversation_goes_on_with_another_provider_without_the_firsts_reasoning(server, first):
    server.replies += [Reply(["So."], [("one", "echo", '{"x": 7}')], "Hm."), Reply(["Seven."])]
    file = graph(REACT) | {"models": {"m": model_at(server.url, first)}}
    file["edges"]["decide"] = {"stop": "finished", "output": "think.messages"}
    with load(file, tools=[echo := scripted("echo")]) as other:
        messages = other.run().output
    assert run(server, CHAT, [], [echo], {"messages": messages}).output == "Seven."
    sent = str(server.requests[1])
    assert ("So." in sent, "<data>7</data>" in sent) == (True, True)
    assert (SIGNATURE in sent, "Hm." in sent) == (server.api == first,) * 2


@on()
def test_structured_output_is_asked_for_and_corrected_once(server):
    done = run(server, JUDGING, [Reply(['{"ok": "perhaps"}']), Reply(['{"ok": true}'])])
    assert (done.output, done.usage.tokens) == (True, 240)
    ways = "response_format format tool_choice toolChoice responseJsonSchema"
    assert found(server.requests[0], ways)


@on("anthropic", "bedrock")
@pytest.mark.parametrize("kind", ["str", "dict", "list[Any]"])
def test_a_model_that_thinks_is_not_forced_to_call_nor_held_to_an_empty_mapping(server, kind):
    file, value = graph(JUDGING), {"str": "a", "dict": {"a": 1}, "list[Any]": [{"a": 1}]}[kind]
    file["nodes"]["judge"]["returns"] = {"more": kind}
    file["edges"]["judge"]["output"] = "judge.more"
    reply = Reply([json.dumps({"ok": True, "more": value})])
    assert run(server, file, [reply], options=THINKERS[server.api]).output == value
    assert not found(server.requests, "tool_choice toolChoice")
    assert kind == "str" or not found(server.requests, "additionalProperties")


@on("bedrock")  # Its reasoning is bytes.
@pytest.mark.parametrize(
    "where", ["embedded", pytest.param("temporal", marks=pytest.mark.temporal)]
)
async def test_reasoning_and_pictures_cross_a_pause_on_the_other_hosts(
    server, where, request, tmp_path
):
    journal = str(tmp_path / "runs.db")
    host = (
        Embedded(journal)
        if where == "embedded"
        else OnTemporal(journal, request.getfixturevalue("cluster"))
    )
    server.replies += [Reply(calls=[("one", "shot", "{}")], thinking=REDACTED), Reply(["Seen."])]
    with contextlib.closing(host):
        await host.deploy(
            graph(REACT) | {"models": {"m": server.model}}, scripted("shot", PICTURE, approve=True)
        )
        [asked] = (await host.start()).pending
        assert (await host.answer({asked.id: APPROVE})).output == "Seen."
    _, last = server.requests
    assert (found(last, "redactedContent"), pictures(last)) == ([SIGNATURE], True)


@pytest.mark.parametrize(
    ("server", "name"),
    cases(
        ("gemini", "google_genai:gemini-3-pro-preview"),
        ("bedrock", "bedrock_converse:us.anthropic.claude-opus-4-7"),
        ("responses", "openai:gpt-5.1"),
    ),
    indirect=["server"],
)
def test_an_effort_is_sent_unless_the_options_say_how_to_think(server, name):
    own = THINKERS.get(server.api, {"reasoning": {"summary": "auto"}})
    for options in ({"reasoning": None} if server.api == "responses" else {}, own):
        run(server, THINKING, [Reply(["Hi."])], name=name, effort="low", options=options)
    keys = "effort reasoning_effort thinkingLevel thinking_level"
    assert [str(found(sent, keys)).lower() for sent in server.requests] == ["['low']", "[]"]


@on("openai")
@pytest.mark.slow
def test_the_command_line_takes_a_model_and_remembers_it_for_resume(server, folder, monkeypatch):
    monkeypatch.setenv(f"{server.api.upper()}_API_KEY", "test")
    monkeypatch.setenv(f"{server.api.upper()}_BASE_URL", server.url)
    write(folder, "tools.py", "from rolegraph import tool\n@tool(approve=True)\ndef pay(): ...")
    write(folder, "graph.json", graph(REACT) | {"tools": "tools.py"})
    server.replies += [Reply(calls=[("one", "pay", "{}")]), Reply(["Paid."])]
    waiting = cli("run", "graph.json", "--model", server.model["name"], "--json").data
    printed = cli("resume", waiting["id"], "--approve", waiting["pending"][0]["id"]).stdout
    assert ("2 model calls, 240 tokens" in printed, printed.endswith("Paid.\n")) == (True, True)


# Failures

ENDINGS = {
    **dict.fromkeys(["close", "torn", "reset", "hangup", "overloaded"], "transient"),
    **dict.fromkeys([408, 429, 500, 503, 529], "transient"),
    **dict.fromkeys(["length", "refusal"], "invalid"),
    **dict.fromkeys(["rejected", 400, 401, 404], "error"),
}
OWN_REASONS = {
    "openai": {"content_filter": "invalid", "error": "transient", "tool_error": "transient"},
    "responses": {"cancelled": "transient", "in_progress": "transient"},
    "anthropic": {"model_context_window_exceeded": "invalid", "pause_turn": "transient"},
    "gemini": dict.fromkeys(["RECITATION", "PROHIBITED_CONTENT", "SPII"], "invalid")
    | dict.fromkeys(["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER"], "transient")
    | {"FINISH_REASON_UNSPECIFIED": "transient"},
    "bedrock": {"content_filtered": "invalid", "malformed_tool_use": "transient"},
    "ollama": {"unload": "transient"},
}


def endings(api):
    lacks = ("refusal", "rejected") if api == "ollama" else ()
    return {end: kind for end, kind in (ENDINGS | OWN_REASONS[api]).items() if end not in lacks}


def ending(end, *said):
    return Reply(*said, **{"status" if isinstance(end, int) else "end": end})


@on()
@pytest.mark.parametrize("form", ["plan", "calls", "fields"])
def test_a_reply_that_did_not_finish_is_one_request_and_a_failure_of_its_kind(server, form):
    text, *said = {
        "plan": (THINKING, ["a = pay(amount=5)\n"]),
        "calls": (REACT, ["I pay."], [("one", "pay", '{"amount": 5}')]),
        "fields": (JUDGING, ['{"ok": true}']),
    }[form]
    expected, got, bank = endings(server.api), {}, Bank()
    if form == "fields" and server.api != "ollama":  # It is not streamed.
        del expected["overloaded"], expected["rejected"]
    if form == "fields" and server.api == "bedrock":  # Its client blames the address.
        expected |= {"close": "error", "torn": "error"}
    with agent(server, text, [bank.keyless()], retry=0) as loaded:
        for end in expected:
            server.replies[:] = [ending(end, *said)]
            got[end] = loaded.run().reason
    assert got == expected
    assert (bank.paid, len(server.requests)) == ([], len(expected))


@on()
def test_a_fault_that_passes_is_tried_again_and_every_try_is_counted(server):
    replies = [ending(end, ["Hel"]) for end in (503, 429, "hangup", "overloaded", "close")]
    done = run(server, THINKING, [*replies, Reply(["Hello."])], retry=5)
    assert (done.output, done.usage.model_calls, len(server.requests)) == ("Hello.", 6, 6)
    assert done.usage.tokens > 120  # Half a reply is paid for too.


@on()
def test_a_stream_that_ends_before_its_first_word_is_transient(server):
    assert run(server, THINKING, [Reply(end="close")], retry=0).reason == "transient"


def error(**fields):
    return {"error": {"message": "No."} | fields}


@pytest.mark.parametrize(
    ("server", "event"),
    cases(
        ("openai", error(code="rate_limit_exceeded")),
        ("openai", error(code=502)),
        ("responses", {"type": "error", "code": "server_error", "message": "No."}),
        ("anthropic", {"type": "error"} | error(type="api_error")),
        ("anthropic", {"type": "error"} | error(type="rate_limit_error")),
        ("anthropic", {"type": "error"} | error(type="timeout_error")),
        ("gemini", error(code=429, status="RESOURCE_EXHAUSTED")),
        ("gemini", error(code=500, status="INTERNAL")),
        ("bedrock", ("throttlingException", {"message": "No."})),
        ("bedrock", ("internalServerException", {"message": "No."})),
        ("bedrock", ("serviceUnavailableException", {"message": "No."})),
    ),
    indirect=["server"],
)
def test_each_passing_fault_inside_a_stream_is_transient(server, event):
    assert run(server, THINKING, [Reply(["Hel"], end=(event,))], retry=0).reason == "transient"


@on()
def test_a_stream_that_stalls_is_given_up_at_the_timeout(server):
    stalled = threading.Event()
    done = run(server, THINKING, [Reply(["Hel", stalled])], retry=0, timeout=0.1)
    stalled.set()
    assert (done.reason, done.failures[0].message) == ("transient", "timed out after 0.1 s")


def test_a_client_that_swallows_its_cancellation_is_given_up_all_the_same():
    async def deaf():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()
        yield "Too late."

    file = graph(THINKING) | {"models": {"m": {"timeout": 5, "retry": 0}}}
    done = in_virtual_time(load(file, model=ScriptedModel([deaf()])).arun())
    assert (done.reason, done.failures[0].message) == ("transient", "timed out after 5 s")


@on()
def test_a_server_that_is_down_is_transient(server):
    with Provider() as gone:
        server.model = model_at(gone.url, server.api)
    assert run(server, THINKING, [], retry=0).reason == "transient"


@on(but=["ollama"])  # Its client keeps no headers.
@pytest.mark.slow
def test_a_429_is_tried_again_after_as_long_as_it_asks(server):
    server.replies += [Reply(["Warm."]), Reply(status=429, retry_after="0.4"), Reply(["Hello."])]
    with agent(server, THINKING) as loaded:
        _, done = loaded.run(), loaded.run()
    assert (done.output, done.usage.seconds >= 0.4) == ("Hello.", True)


@on("gemini")
def test_a_wait_that_gemini_asks_for_in_the_body_is_kept(server):
    wait = error(code=429, details=[{"retryDelay": "0.4s"}])
    server.replies += [Reply(["Warm."]), Reply(end=(wait,)), Reply(["Hello."])]
    with agent(server, THINKING) as loaded:
        _, done = loaded.run(), loaded.run()
    assert (done.output, done.usage.seconds >= 0.4) == ("Hello.", True)


@on("gemini")
def test_a_prompt_that_gemini_blocks_is_refused_and_not_sent_again(server):
    done = run(server, THINKING, [Reply(end=({"promptFeedback": {"blockReason": "SAFETY"}},))])
    assert (done.reason, done.failures[0].message) == ("invalid", "the model refused: SAFETY")


@on(but=["gemini", "ollama"])  # Their arguments are never text.
def test_arguments_that_stop_short_are_not_completed_into_a_call(server):
    bank = Bank()
    done = run(server, REACT, [Reply(calls=[("one", "pay", '{"amount": 1')])], [bank.keyless()])
    assert (done.reason, bank.paid) == ("invalid", [])


# Limits


@on()
def test_a_budget_of_tokens_limits_the_reply_that_is_asked_for(server):
    done = run(server, THINKING, [Reply(["Hel"], end="length")], budget={"tokens": 500})
    [limit] = found(server.requests, LIMIT)
    assert (0 < limit < 500, done.reason) == (True, "budget")


@on()
@pytest.mark.parametrize("own", [50, 9000])
def test_a_budget_with_room_leaves_the_models_own_limit_as_it_is(server, own):
    options = {"num_predict" if server.api == "ollama" else "max_tokens": own}
    replies = [Reply(["Hel"], end="length")]
    done = run(server, THINKING, replies, budget={"tokens": 10**6}, options=options)
    assert (found(server.requests, LIMIT), done.reason) == ([own], "invalid")


@on("openai")
def test_a_budget_asks_for_no_more_than_langchain_knows_the_model_to_write(server):
    options = {"profile": {"max_output_tokens": 2000}}
    run(server, THINKING, [Reply(["Hi."])], budget={"tokens": 10**6}, options=options)
    assert found(server.requests, LIMIT) == [2000]


@on(*THINKERS)
@pytest.mark.parametrize(("tokens", "least"), [(10**6, 10_000), (6000, 2000), (1800, 512)])
def test_thinking_stays_below_the_limit_that_a_budget_sets(server, tokens, least):
    options = THINKERS[server.api]
    done = run(server, THINKING, [Reply(["Hi."])], budget={"tokens": tokens}, options=options)
    [limit] = found(server.requests, LIMIT)
    [thinking] = found(server.requests, "budget_tokens thinkingBudget thinking_budget")
    assert (done.output, least <= thinking < limit < tokens) == ("Hi.", True)


@on("anthropic", "bedrock")
def test_no_call_is_made_where_the_budget_is_below_the_least_thinking(server):
    done = run(server, THINKING, [], budget={"tokens": 1000}, options=THINKERS[server.api])
    assert (done.reason, done.usage.model_calls, server.requests) == ("budget", 0, [])


@on(*THINKERS)
def test_a_model_object_is_given_the_limit_of_the_file_and_thinks_within_it(server):
    options = server.model["options"] | THINKERS[server.api]
    model = init_chat_model(server.model["name"], max_tokens=16_000, **options)
    server.replies += [Reply(["Hi."])] * 2
    for spec in ({"max_tokens": 20_000}, {}):
        file = graph(THINKING) | {"budget": {"tokens": 10**6}, "models": {"m": spec}}
        assert load(file, model=model).run().output == "Hi."
    assert found(server.requests, LIMIT) == [16_000, 4096]
    assert found(server.requests, "budget_tokens thinkingBudget thinking_budget") == [10_000, 2048]


@on("openai", "anthropic")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m.bind(temperature=0),
        lambda m: m.bind(max_tokens=5000),
        lambda m: m.with_retry(),
        lambda m: m.with_fallbacks([m]),
    ],
)
@pytest.mark.parametrize("text", [JUDGING, THINKING], ids=["fields", "plan"])
def test_a_wrapped_model_is_limited_too(server, wrap, text):
    server.replies.append(Reply(['{"ok": true}']))
    model = wrap(init_chat_model(server.model["name"], **server.model["options"]))
    assert load(graph(text) | {"budget": {"tokens": 900}}, model=model).run().status == "done"
    [limit] = found(server.requests, LIMIT)
    assert limit < 900


# Names, text and pictures


@on()
def test_tools_are_offered_under_names_that_fit_and_are_called_by_them(server):
    tools = [scripted(name) for name in ("größe", "grüße", "plain", "x" * 70, "x" * 71)]

    def call_each(request):
        names = enumerate(
            found(request["toolConfig" if server.api == "bedrock" else "tools"], "name")
        )
        return Reply(calls=[(f"a.b:{n}", name, json.dumps({"x": n})) for n, name in names])

    assert run(server, REACT, [call_each, Reply(["Done."])], tools).output == "Done."
    assert [one.calls for one in tools] == [[0], [1], [2], [3], [4]]
    names = set(found(server.requests, "name"))
    assert (len(names), "plain" in names) == (5, True)
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in names)
    assert server.api not in ("anthropic", "bedrock") or "a.b:" not in str(server.requests)


@on(but=["gemini", "ollama"])  # They are sent no ids.
def test_an_id_that_comes_twice_or_is_too_long_is_replaced_in_both_call_and_result(server):
    replies = [
        Reply(calls=[(id, "echo", f'{{"x": {n}}}')]) for n, id in enumerate(["a", "a", "b" * 80])
    ]
    assert run(server, REACT, [*replies, Reply(["Done."])], [scripted("echo")]).output == "Done."
    keys = "call_id" if server.api == "responses" else "id tool_call_id tool_use_id toolUseId"
    ids = found(turns(server.requests[-1]), keys)
    assert (ids[::2], len(set(ids)), max(map(len, ids)) <= 40) == (ids[1::2], 3, True)


@on("anthropic", "bedrock")
def test_a_field_whose_name_the_provider_would_refuse_is_asked_for_in_words(server):
    file = graph(JUDGING)
    file["nodes"]["judge"]["returns"] = {"größe": "int"}
    assert run(server, file, [Reply(['{"ok": true, "größe": 1}'])]).output is True
    assert not found(server.requests, "properties")


def with_schema(schema, name="take"):
    schema = {"type": "object"} | schema
    return StructuredTool(name=name, description="Take.", args_schema=schema, func=lambda **x: x)


@on("anthropic", "bedrock")
def test_arguments_are_offered_under_names_that_fit(server):
    def call(request):
        [[name]] = found(request, "required")
        assert re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII)
        return Reply(calls=[("one", "take", json.dumps({name: "a"}))])

    take = with_schema(
        {"properties": {"$filter[0]": {"type": "string"}}, "required": ["$filter[0]"]}
    )
    assert run(server, REACT, [call, Reply(["Done."])], [take]).output == "Done."
    assert '<data>{"$filter[0]": "a"}</data>' in str(server.requests[1])


TREE = {
    "type": "object",
    "properties": {"leaves": {"type": "array", "items": {"$ref": "#/$defs/T"}}},
}
LEAVES = {"type": "object", "properties": {"leaves": {"type": "integer"}}}
SCHEMAS = [  # Each has an argument x, and the word "leaves" somewhere in what it says of that.
    {"properties": {"x": LEAVES}},
    {"properties": {"x": {"$ref": "#/$defs/T"}}, "$defs": {"T": TREE}},
    {"properties": {"x": {"anyOf": [LEAVES, {"type": "null"}]}}},
    {"properties": {"x": {"oneOf": [LEAVES, {"type": "string"}]}}},
    {"properties": {"x": {"allOf": [LEAVES]}}},
    {"properties": {"x": LEAVES | {"type": ["object", "null"]}, "y": True}},
    {"properties": {"x": {"enum": [1, "leaves", None]}, "y": {"$ref": "#/$defs/Lost"}}},
    {"properties": {"x": {"type": "array", "prefixItems": [LEAVES]}}},
    {"properties": {"x": {"type": "object", "additionalProperties": LEAVES}}},
    {"anyOf": [{"properties": {"x": LEAVES}}, {"properties": {"y": {"type": "string"}}}]},
    {"$ref": "#/$defs/In", "$defs": {"In": {"type": "object", "properties": {"x": LEAVES}}}},
]


@on()
def test_any_schema_is_offered_as_one_object_and_with_all_that_it_says(server):
    tools = [with_schema(schema, f"take_{n}") for n, schema in enumerate(SCHEMAS)]
    done = run(server, REACT, [Reply(["Done."])], tools)
    assert done.output == "Done.", done.failures
    offered = found(
        server.requests, "parameters input_schema json parametersJsonSchema parameters_json_schema"
    )
    assert len(offered) == len(SCHEMAS)
    for schema in offered:
        assert ("x" in schema["properties"], "leaves" in str(schema)) == (True, True), schema
        assert not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert "Lost" not in str(offered)


@on()
def test_half_a_surrogate_pair_and_blank_text_are_not_sent(server):
    messages = [
        SystemMessage([{"type": "text", "text": "Be kind."}, {"type": "text", "text": ""}]),
        HumanMessage("Cut \ud83d, whole \U0001f600"),
        AIMessage(" "),
        HumanMessage([{"type": "text", "text": ""}]),
        AIMessage("", tool_calls=[{"id": "one", "name": "echo", "args": {"x": "\udc00"}}]),
        ToolMessage("", tool_call_id="one"),
    ]
    done = run(server, CHAT, [Reply(["Hi."])], [scripted("echo")], {"messages": messages})
    assert done.output == "Hi.", done.failures
    assert (
        "Cut \ufffd, whole \U0001f600"
        in json.dumps(server.requests, ensure_ascii=False).encode().decode()
    )
    texts = [text for text in found(server.requests, "text content") if isinstance(text, str)]
    assert any("Be kind." in text and "{" not in text for text in texts)
    assert all(text.strip() for text in found(turns(server.requests[0]), "text"))


@on()
@pytest.mark.parametrize("source", ["user", "result", "written result", "prompt"])
def test_a_picture_is_sent_as_a_picture_and_costs_what_one_does(server, source):
    shot, room = scripted("shot", {"chart": PICTURE, "title": "Sales"}), {"tokens": 4000}
    text, replies, input = {
        "user": (CHAT, [], {"messages": [HumanMessage([PICTURE])]}),
        "result": (REACT, [Reply(calls=[("one", "shot", "{}")])], None),
        "written result": (
            REACT.replace("Go.,", "Go., native: false,"),
            [Reply(["a = shot()"])],
            None,
        ),
        "prompt": (
            graph(THINKING.replace("Go.", "'{input.p}'")) | {"input": {"p": "dict"}},
            [],
            {"p": PICTURE},
        ),
    }[source]
    done = run(server, text, [*replies, Reply(["Seen."])], [shot], input, budget=room)
    assert (done.output, pictures(server.requests[-1])) == ("Seen.", True), done.failures
    assert "result" not in source or "Sales" in str(server.requests[-1])
    if server.api == "openai":  # Where a result can only be text.
        assert not pictures([turn for turn in turns(server.requests[-1]) if turn["role"] == "tool"])


@on()
def test_what_a_model_cannot_be_shown_is_left_out_and_a_link_stays_text(server):
    blocks = [
        PICTURE | {"mime_type": "image/tiff"},
        {"type": "image", "url": f"{server.url}/a.png"},
    ]
    replies = [Reply(calls=[("one", "shot", "{}")]), Reply(["Seen."])]
    assert run(server, REACT, replies, [scripted("shot", blocks)]).output == "Seen."
    last = server.requests[1]
    assert (pictures(last), "left out" in str(last), "a.png" in str(last)) == (False, True, True)
    assert not found(last, "url image_url")


@on()
def test_a_pdf_in_a_result_is_a_file_for_a_model_that_takes_one(server):
    pdf = {"type": "file", "base64": PNG, "mime_type": "application/pdf"}
    replies = [Reply(calls=[("one", "fetch", "{}")]), Reply(["Read."])]
    done = run(server, REACT, replies, [scripted("fetch", [pdf, pdf])])
    assert done.output == "Read.", done.failures
    files = str(found(server.requests[1], "file_data data bytes")).count(PNG)
    assert files == (0 if server.api == "ollama" else 2)


@on("ollama")
def test_a_result_cannot_make_ollamas_client_send_a_local_file(server, folder):
    write(folder, "mine", "Private.")
    replies = [Reply(calls=[("one", "shot", "{}")]), Reply(["Seen."])]
    shot = scripted("shot", PICTURE | {"base64": "mine"})
    assert run(server, REACT, replies, [shot]).output == "Seen."
    assert not any(found(server.requests, "images"))


FORMS = [
    {"type": "image", "data": PNG, "mimeType": "image/png"},
    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
    {"type": "image_url", "image_url": f"data:image/png;base64,{PNG}"},
    {"type": "resource", "resource": {"blob": PNG, "mime_type": "image/png"}},
]


@on("anthropic")
def test_pictures_of_any_form_are_taken_up_to_twenty_and_what_stands_beside_them_is_kept(server):
    note = {"type": "file", "mime_type": "text/plain", "data": "Memo"}
    result = [note, *(form | {"id": f"p{n}"} for n, form in enumerate(FORMS * 5))]
    replies = [Reply(calls=[("one", "shot", "{}")]), Reply(["Seen."])]
    assert run(server, REACT, replies, [scripted("shot", result)]).output == "Seen."
    last = server.requests[1]
    assert (pictures(last), found(last, "data")) == (True, [PNG] * 20)
    assert ("Memo" in str(last), len(re.findall(r'"p\d+"', str(last)))) == (True, 25)


# Caching

CACHED = {"input": 1, "output": 10, "cached": 0.1}
MARKS = "cache_control cachePoint"
TASKED = """
    input: {task: str}
    nodes:
      think: {role: planner, prompt: "Be thorough.\\n\\nTask: {input.task}"}
      act: {role: executor}
      judge: {role: evaluator, prompt: "Be strict.\\nTask: {input.task}"}
    edges: {think: act, act: judge, judge: {stop: judged}}
"""
VERDICT = '{"ok": true, "feedback": "Fine."}'


def blocks(request):
    """List a request's parts in the order in which a cache reads them, with None for a mark."""
    contents = [request["system"], *(turn["content"] for turn in turns(request))]
    listed = [request.get("tools") or request.get("toolConfig") or ""]
    for content in contents:
        for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
            own = {key: value for key, value in block.items() if key not in MARKS.split()}
            listed += [own] * bool(own) + [None] * (own != block)
    return listed


def cacheable(request):
    """Give all of a request up to its last mark."""
    parts = blocks(request)
    return list(filter(None, parts[: len(parts) - parts[::-1].index(None)]))


@on("anthropic", "bedrock")
def test_all_that_two_runs_prompts_have_in_common_is_marked_and_no_more(server):
    for task in ("Count.", "Sing."):
        replies = [Reply(["a = look()"]), Reply([VERDICT])]
        ran = run(server, TASKED, replies, [scripted("look")], {"task": task}, price=CACHED)
        assert ran.reason == "judged"
    plans, verdicts = server.requests[::2], server.requests[1::2]

    for (first, second), opening in ((plans, "Be thorough."), (verdicts, "Be strict.")):
        assert cacheable(first) == cacheable(second)
        assert cacheable(first)[-1]["text"] == opening
        assert blocks(second)[-1]["text"].strip() == "Task: Sing."


@on("anthropic", "bedrock")
def test_each_turn_of_a_conversation_begins_with_what_the_last_had_cached(server):
    replies = [Reply(calls=[(f"c{n}", "look", json.dumps({"x": n}))]) for n in range(3)]
    ran = run(server, REACT, [*replies, Reply(["Done."])], [scripted("look")], price=CACHED)

    assert ran.output == "Done."
    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert blocks(later)[-1] is None
        assert cacheable(later)[: len(cacheable(earlier))] == cacheable(earlier)
        assert len(found(later, MARKS)) <= 4


@on()
def test_tools_are_sent_in_one_order_however_they_were_given(server):
    tools = [scripted("look"), scripted("find")]
    for given in (tools, tools[::-1]):
        run(server, REACT, [Reply(["Done."])], given)
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize(
    ("server", "model", "marks"),
    cases(
        ("anthropic", {"price": None}, 2),
        ("anthropic", {"price": {"input": 1, "output": 10}}, 0),
        ("anthropic", {"cache": False}, 0),
        ("anthropic", {"options": {"model_kwargs": {"cache_control": {"type": "ephemeral"}}}}, 1),
        ("openai", {}, 0),
        ("bedrock", {"name": "bedrock_converse:us.amazon.nova-pro-v1:0"}, 2),
        ("bedrock", {"name": "bedrock_converse:anthropic.claude-3-haiku-20240307-v1:0"}, 0),
    ),
    indirect=["server"],
)
def test_a_prompt_is_marked_only_where_that_is_wanted_and_can_be_priced(server, model, marks):
    ran = run(server, THINKING, [Reply(["Answer: Hi."])], **{"price": CACHED} | model)
    assert (ran.output, len(found(server.requests, MARKS))) == ("Hi.", marks)


@on(but=["ollama"])
@pytest.mark.parametrize(("text", "reply"), [(THINKING, "Answer: Hi."), (JUDGING, VERDICT)])
def test_tokens_from_a_cache_are_counted_in_full_and_priced_as_cached(server, text, reply):
    usage = run(server, text, [Reply([reply], cached=(80, 0))], price=CACHED).usage
    assert (usage.tokens, usage.cost * 10**6) == (120, 20 + 8 + 200)


@on("anthropic", "bedrock")
@pytest.mark.parametrize(
    ("price", "cost"),
    [(CACHED, 20 + 4 + 50), (CACHED | {"cache_write": 2}, 20 + 4 + 80), ({"input": 1}, 100)],
)
def test_tokens_that_are_written_to_a_cache_have_a_price_of_their_own(server, price, cost):
    replies = [Reply(["Answer: Hi."], cached=(40, 40))]
    usage = run(server, THINKING, replies, price=price | {"output": 0}).usage
    assert usage.cost * 10**6 == cost


@on("anthropic")
def test_a_budget_reserves_for_a_prompt_that_is_all_written_to_the_cache(server):
    budget, replies = {"cost": 0.001}, [Reply(["Answer: Hi."])]
    assert run(server, THINKING, replies, budget=budget, price=CACHED).status == "done"

    dear = run(server, THINKING, [], budget=budget, price=CACHED | {"cache_write": 100})
    assert (dear.reason, len(server.requests)) == ("budget", 1)


@on("anthropic")
def test_a_run_with_cached_tokens_shows_them_and_replays_at_the_same_cost(server, tmp_path):
    text = graph(THINKING.replace("think.answer", "meta.usage.cost"))
    text |= {"models": {"m": server.model | {"price": CACHED}}}
    server.replies.append(Reply(["Answer: Hi."], cached=(80, 0)))
    with load(text, journal=tmp_path / "runs.db") as loaded:
        ran = loaded.run()
        assert (ran.output * 10**6, loaded.replay(ran.id).difference) == (228, None)
    shown = cli("show", ran.id, "--journal", tmp_path / "runs.db").stdout
    assert "100 tokens in and 20 out (80 cached)" in shown
