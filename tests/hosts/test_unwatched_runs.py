"""A run that nothing watches skips LangGraph's loop, and its tools cannot tell."""

import pytest
from langchain_core.callbacks import BaseCallbackHandler, dispatch_custom_event
from langgraph.config import get_config
from langgraph.runtime import get_runtime
from support import plan

from rolegraph import load, tool


def test_a_tool_finds_the_same_around_it_either_way():
    @tool(effect="write")
    def look():
        dispatch_custom_event("progress", {})
        config, runtime = get_config(), get_runtime()
        about = {key: config["metadata"][key] for key in ("langgraph_node", "langgraph_triggers")}
        keys = [sorted(config), sorted(config["metadata"])]
        return [about, keys, runtime.context, runtime.execution_info.node_attempt]

    agent = load(plan("a = look()"), tools=[look])
    alone, watched = agent.run(context={"me": 1}), agent.run(context={"me": 1}, config={})
    assert (alone.status, alone.results) == ("done", watched.results)


@pytest.mark.parametrize("config", [None, {}])
def test_a_report_that_fails_after_the_effect_leaves_the_write_in_doubt(config):
    paid = []

    @tool(effect="write")
    def pay():
        paid.append(1)
        dispatch_custom_event("paid", {}, config={"callbacks": [BaseCallbackHandler()]})

    graph = plan("a = pay()", {"retry": "act", "catch": "any", "max": 2})
    assert (load(graph, tools=[pay]).run(config=config).reason, paid) == ("unknown_outcome", [1])
