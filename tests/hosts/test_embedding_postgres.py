"""An embedded agent under LangGraph's own checkpointer for PostgreSQL."""

from typing import TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from support import APPROVE, plan, scripted

from rolegraph import load

THREAD = {"configurable": {"thread_id": "1"}}
TEXT = "before\0after"


class Texts(TypedDict):
    texts: list


@pytest.fixture
def saver(postgres, request):
    url = postgres.new_database(request.node.name[-30:].strip("_"))
    with PostgresSaver.from_conn_string(url) as made:
        made.setup()
        yield made


@pytest.fixture
def agent(tmp_path):
    graph = plan("a = echo(input.text)", input={"text": "str"})
    graph["edges"]["decide"] = {"stop": "echoed", "output": "a"}
    echo = scripted("echo", effect="write", approve=True)
    with load(graph, tools=[echo], journal=tmp_path / "j.db") as made:
        yield made


def test_text_with_a_nul_goes_in_and_out_of_a_compiled_agent(agent, saver):
    app = agent.compile(saver)
    app.invoke({"text": TEXT}, THREAD)
    assert app.invoke(Command(resume={"decisions": [APPROVE]}), THREAD)["output"] == TEXT
    assert app.get_state(THREAD).values["output"] == TEXT


def test_text_with_a_nul_goes_in_and_out_of_a_node(agent, saver):
    node = agent.as_node(lambda state: {"text": state["texts"][0]}, lambda r: {"texts": [r.output]})
    app = StateGraph(Texts).add_node("agent", node).add_edge(START, "agent").compile(saver)
    app.invoke({"texts": [TEXT, "other"]}, THREAD)
    assert app.invoke(Command(resume={"decisions": [APPROVE]}), THREAD) == {"texts": [TEXT]}
