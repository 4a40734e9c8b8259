"""Events, LangChain's callbacks and OpenTelemetry's spans."""

import asyncio
import json
import subprocess
import sys

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool as langchain_tool
from support import APPROVE, ROOT, Bank, graph, plan, scripted, transient

from rolegraph import load, tool
from rolegraph.events import Decision, StepFinished, StepStarted, Token
from rolegraph.testing import ScriptedModel

ANSWERING = """
    nodes:
      think: {role: planner, prompt: Plan.}
      act: {role: executor}
      aside: {role: observer, prompt: Muse.}
      answer: {role: observer, prompt: Answer.}
    edges:
      think: act
      act: aside
      aside: answer
      answer: {stop: said, output: [answer, think.answer]}
"""


def test_a_stream_has_each_attempt_and_decision_and_ends_with_the_run():
    flaky = scripted("flaky", transient(), 7, effect="read")
    graph = plan("a = flaky(1)\nb = pay(a)", {"retry": "act", "catch": "any", "max": 1})
    agent = load(graph, tools=[flaky, Bank().keyless(approve=True)])
    *events, waiting = agent.stream()
    steps = [(type(e), e.attempt, getattr(e, "failure", "")) for e in events if hasattr(e, "tool")]
    assert steps == [
        (StepStarted, 1, ""),
        (StepFinished, 1, "transient"),
        (StepStarted, 2, ""),
        (StepFinished, 2, None),
    ]
    assert [(e.kind, e.to) for e in events if isinstance(e, Decision)] == [("retry", "act")]
    *events, done = agent.stream(
        run_id=waiting.run.id, answers={waiting.run.pending[0].id: APPROVE}
    )
    assert (events[1].value, done.run.status) == ({"paid": 7}, "done")


async def test_only_the_tokens_of_the_final_answer_are_streamed_and_as_they_come():
    seen = asyncio.Event()

    async def answer():
        yield "<thi"
        yield "nk>Hm.</think>It is"
        await seen.wait()  # A stream that holds tokens back hangs here.
        yield " so."

    model = ScriptedModel([["a = echo(1)\nAns", "wer: Do", "ne."], "Musing.", answer()])
    tokens = []
    async with asyncio.timeout(20):
        async for event in load(graph(ANSWERING), tools=[scripted("echo")], model=model).astream():
            if isinstance(event, Token):
                tokens.append((event.node, event.text))
                seen.set() if event.node == "answer" else None
    assert tokens == [("think", "Do"), ("think", "ne."), ("answer", "It is"), ("answer", " so.")]


def test_leaving_a_stream_stops_the_run_and_it_resumes():
    bank, opened = Bank(), []

    @tool(effect="read")
    async def gate():
        await (asyncio.sleep(0) if opened else asyncio.Event().wait())

    agent = load(plan("a = gate()\nb = pay(5)"), tools=[gate, bank.keyless()])
    events = agent.stream(run_id="r")
    next(event for event in events if isinstance(event, StepStarted))
    events.close()
    opened.append(True)
    assert bank.paid == []
    assert (agent.resume("r").status, bank.paid) == ("done", [5])


class Tree(BaseCallbackHandler):
    run_inline = True

    def __init__(self):
        self.names, self.parents, self.errors = {}, {}, []

    def _start(self, serialized, *_, run_id, parent_run_id=None, name=None, **__):
        self.names[run_id] = name or serialized["name"]
        self.parents[run_id] = parent_run_id

    on_chain_start = on_tool_start = on_chat_model_start = _start

    def on_tool_error(self, error, *, run_id, **_):
        self.errors.append(self.names[run_id])

    def paths(self, name):
        def path(id):
            return [*path(self.parents[id]), self.names[id]] if id else []

        return [list(dict.fromkeys(path(id))) for id, found in self.names.items() if found == name]


@pytest.mark.parametrize("embedded", [False, True])
def test_callbacks_see_each_tool_and_model_call_once_and_under_its_node(embedded):
    @langchain_tool
    def theirs(x: int) -> int:
        """A LangChain tool."""
        return x

    def ours(x):
        return RunnableLambda(lambda n: n, name="inside").invoke(x)

    model = ScriptedModel(["a = theirs(1)\nb = ours(2)\nc = broken()"])
    tools = [theirs, ours, scripted("broken", KeyError())]
    agent, tree = load(graph(ANSWERING), tools=tools, model=model), Tree()
    config = {"callbacks": [tree]}
    agent.compile().invoke({}, config) if embedded else agent.run(config=config)
    assert tree.paths("ScriptedModel") == [["agent", "think", "ScriptedModel"]]
    assert tree.paths("theirs") == [["agent", "act", "theirs"]]
    assert tree.paths("inside") == [["agent", "act", "ours", "inside"]]
    assert tree.errors == ["broken"]


TRACED = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from runtime.test_watching import *

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
trace.set_tracer_provider(provider)

def look(x):
    with trace.get_tracer("app").start_as_current_span("query"):
        raise KeyError

for run in (lambda agent: agent.run(), lambda agent: agent.compile().invoke({})):
    exporter.clear()
    with trace.get_tracer("app").start_as_current_span("request"):
        run(load(graph(ANSWERING), tools=[look], model=ScriptedModel(["a = look('private')"])))
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    rows = [[s.name, s.parent and names[s.parent.span_id], dict(s.attributes)] for s in spans]
    print(json.dumps(rows))
"""


@pytest.mark.slow
def test_spans_follow_the_genai_conventions_and_hold_no_content():
    printed = subprocess.check_output([sys.executable, "-c", TRACED], cwd=ROOT / "tests", text=True)
    assert "private" not in printed
    own, embedded = map(json.loads, printed.splitlines())
    for spans in (own, embedded):
        assert [span[:2] for span in spans] == [
            ["chat default", "invoke_agent agent"],
            ["query", "execute_tool look"],
            ["execute_tool look", "invoke_agent agent"],
            ["invoke_agent agent", "request"],
            ["request", None],
        ]
        assert spans[0][2]["gen_ai.usage.input_tokens"] > 0
        assert (spans[2][2]["gen_ai.tool.name"], spans[2][2]["error.type"]) == ("look", "error")
