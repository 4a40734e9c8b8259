import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from support import APPROVE, Bank, plan, scripted

from rolegraph import load, tool

THREAD = {"configurable": {"thread_id": "chat"}}


def echoing():
    graph = plan("a = echo(input)", input={"n": "int", "note": "str | None"})
    graph["edges"]["decide"][-1]["output"] = "a"
    return load(graph, tools=[scripted("echo")])


async def test_a_graph_compiles_to_one_langgraph_node_for_each_of_its_nodes():
    compiled = echoing().compile()
    assert isinstance(compiled, CompiledStateGraph)
    visited = [next(iter(update)) async for update in compiled.astream({"n": 1})]
    assert visited == ["__begin__", "plan", "act", "decide"]
    assert compiled.get_input_jsonschema()["required"] == ["n"]
    assert ("act", "decide") in {(edge.source, edge.target) for edge in compiled.get_graph().edges}


def test_inputs_go_in_and_the_ending_comes_out_and_a_threads_next_turn_starts_clean():
    compiled = echoing().compile(checkpointer=InMemorySaver())
    compiled.invoke({"n": 1, "note": "first"}, THREAD)
    second = compiled.invoke({"n": 2}, THREAD)
    assert second == {"status": "done", "reason": "finished", "output": {"n": 2, "note": None}}


def test_a_pause_is_an_interrupt_that_outlives_a_memory_journal_and_a_wrong_reply():
    bank, saver = Bank(), InMemorySaver()

    def compiled():
        steps = {"a": "pay(1)", "b": {"call": "pay(200)", "approve": True}}
        return load(plan(steps), tools=[bank.keyless()]).compile(checkpointer=saver)

    [pause] = compiled().invoke({}, THREAD)["__interrupt__"]
    assert [(a["name"], a["args"]) for a in pause.value["action_requests"]] == [
        ("pay", {"amount": 200, "to": "ada"})
    ]
    [again] = compiled().invoke(Command(resume="yes"), THREAD)["__interrupt__"]
    assert "decisions" in again.value["error"]
    result = compiled().invoke(Command(resume={"decisions": [APPROVE]}), THREAD)
    assert (result["status"], bank.paid) == ("done", [1, 200])


def test_writes_beside_a_durable_checkpointer_warn_without_a_durable_journal():
    agent = load(plan("a = pay(1)"), tools=[Bank().keyless()])
    with SqliteSaver.from_conn_string(":memory:") as saver, pytest.warns(match="Pass journal="):
        agent.compile(checkpointer=saver)


async def test_a_tool_may_run_another_agent_and_sync_code_may_run_inside_a_loop():
    inner = echoing()

    @tool(effect="read")
    def ask(n):
        return inner.run({"n": n}).output["n"]

    outer = load(plan({"a": {"call": "ask(n)", "for_each": "n in range(3)"}}), tools=[ask])
    assert outer.run().results == {"a": [0, 1, 2]}
