import operator
import re
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy
from support import APPROVE, ROOT, Bank, plan, scripted

from rolegraph import GraphError, InputError, RunError, ToolFailure, load, tool
from rolegraph.events import Decision
from rolegraph.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "1"}}
YES = Command(resume={"decisions": [APPROVE]})


class Order(TypedDict, total=False):
    amount: int
    reason: str
    log: Annotated[list, operator.add]


def parent(node, state=Order, **options):
    return StateGraph(state).add_node("agent", node).add_edge(START, "agent").compile(**options)


def paying(bank, **options):
    inputs = {"amount": {"type": "int", "description": "In cents"}}
    graph = plan(
        "fee = pay(1)\npaid = pay(input.amount)", input=inputs, name="payer", description="Pay."
    )
    return load(graph, tools=[bank.keyless(approve="amount > 100")], **options)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    async def invoke(graph, *args, **options):
        if request.param == "sync":
            return graph.invoke(*args, **options)
        return await graph.ainvoke(*args, **options)

    return invoke


@pytest.mark.parametrize("depth", [1, 2])
async def test_a_pause_reaches_the_host_and_its_next_turn_starts_clean(invoke, depth):
    bank = Bank()
    node = paying(bank).as_node(output=lambda run: {"log": [run.results["paid"]["paid"]]})
    app = parent(node if depth == 1 else parent(node), checkpointer=InMemorySaver())
    [pause] = (await invoke(app, {"amount": 500}, THREAD))["__interrupt__"]
    assert pause.value["review_configs"] == [
        {"action_name": "pay", "allowed_decisions": ["approve", "edit", "reject"]}
    ]
    wrong = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": "x"}}}
    [again] = (await invoke(app, Command(resume={"decisions": [wrong]}), THREAD))["__interrupt__"]
    assert "valid integer" in again.value["error"]
    assert (await invoke(app, YES, THREAD))["log"] == [500]
    assert "__interrupt__" in await invoke(app, {"amount": 500}, THREAD)
    assert bank.paid == [1, 500, 1]


def test_an_answer_by_id_cannot_land_on_a_later_request():
    bank = Bank()
    agent = load(plan("a = pay(200)\nb = pay(900)"), tools=[bank.keyless(approve=True)])
    app = parent(agent.as_node(), checkpointer=InMemorySaver())
    [pause] = app.invoke({}, THREAD)["__interrupt__"]
    first = Command(resume={pause.value["action_requests"][0]["id"]: APPROVE})
    app.invoke(first, THREAD)
    [still] = app.invoke(first, THREAD)["__interrupt__"]
    assert ("no pending request" in still.value["error"], bank.paid) == (True, [200])


def test_a_question_is_answered_with_the_plain_value():
    ask = {"ask": "plan", "catch": "any", "for": "amount", "say": "How much?", "max": 1}
    look = scripted("look", ToolFailure("no"), 1, effect="read")
    agent = load(plan("a = look(input.amount)", ask, input={"amount": "int"}), tools=[look])
    app = parent(agent.as_node(), checkpointer=InMemorySaver())
    assert app.invoke({"amount": 1}, THREAD)["__interrupt__"][0].value["question"] == "How much?"
    assert (app.invoke(Command(resume=7), THREAD)["reason"], look.calls) == ("finished", [1, 7])


class Appending(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize("state", [MessagesState, Appending])
@pytest.mark.parametrize("form", ["as_node", "compile"])
async def test_a_graph_with_messages_drops_into_a_chat_with_no_mapping(invoke, form, state):
    graph = {
        "input": {"messages": "messages"},
        "nodes": {"say": {"role": "observer", "prompt": "Be brief.", "messages": "input.messages"}},
        "edges": {"say": {"stop": "said", "output": "say"}},
    }
    model = ScriptedModel(["One.", "Two."])
    app = parent(getattr(load(graph, model=model), form)(), state, checkpointer=InMemorySaver())
    await invoke(app, {"messages": [("user", "a")]}, THREAD)
    messages = (await invoke(app, {"messages": [("user", "b")]}, THREAD))["messages"]
    assert (len(messages), messages[-1].type, messages[-1].text) == (4, "ai", "Two.")
    assert [message.text for message in model.prompts[1]] == ["Be brief.", "a", "One.", "b"]


@dataclass
class User:
    name: str


@tool(effect="write")
def note(store: BaseStore, config: RunnableConfig, runtime: Runtime[User]):
    settings = config["configurable"]
    store.put(("seen",), "it", {"who": runtime.context.name, "thread": settings.get("thread_id")})
    return settings["api_key"][:3]


async def test_tools_get_the_hosts_store_config_and_context(invoke):
    store, node = InMemoryStore(), load(plan("a = note()"), tools=[note]).as_node()
    config = {"configurable": {"thread_id": "7", "api_key": "abc"}}
    await invoke(parent(node, store=store), {}, config, context=User("Ada"))
    assert store.get(("seen",), "it").value == {"who": "Ada", "thread": "7"}


def test_a_run_of_its_own_takes_config_and_context_and_stores_neither(tmp_path):
    store = InMemoryStore()
    graph = plan({"a": "note()", "b": {"call": "note()", "approve": True}})
    agent = load(graph, tools=[note], store=store, journal=tmp_path / "journal.db")
    run = agent.run(config={"configurable": {"api_key": "sk-private"}}, context=User("Ada"))
    assert (run.results, store.get(("seen",), "it").value) == (
        {"a": "sk-"},
        {"who": "Ada", "thread": None},
    )
    assert not any(b"sk-private" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_tool_may_invoke_a_langgraph_graph_of_its_own(durable):
    inner = parent(lambda state: {"amount": state["amount"] * 2})

    def double(n):
        return inner.invoke({"amount": n})["amount"]

    graph = plan({"a": {"call": "double(n)", "for_each": "n in range(4)"}})
    assert load(graph, tools=[double], journal=durable).run().results == {"a": [0, 2, 4, 6]}


async def test_as_a_tool_it_pauses_and_resumes_inside_create_agent(invoke):
    bank = Bank()
    calls = [
        AIMessage("", tool_calls=[{"name": "payer", "args": {"amount": n}, "id": str(n)}])
        for n in ("x", 500)
    ]
    model = ScriptedModel([*calls, "Paid."])
    app = create_agent(model, [paying(bank).as_tool()], checkpointer=InMemorySaver())
    [pause] = (await invoke(app, {"messages": ["Pay."]}, THREAD))["__interrupt__"]
    assert pause.value["action_requests"][0]["args"]["amount"] == 500
    _, _, refused, _, paid, said = (await invoke(app, YES, THREAD))["messages"]
    assert (refused.status, "must be int" in refused.text) == ("error", True)
    assert (paid.artifact["reason"], said.text, bank.paid) == ("finished", "Paid.", [1, 500])


def test_a_tool_has_the_inputs_as_its_schema_and_outside_a_graph_its_run_can_be_resumed():
    agent = paying(bank := Bank())
    payer = agent.as_tool()
    assert (payer.description, payer.args) == (
        "Pay.",
        {"amount": {"type": "integer", "description": "In cents"}},
    )
    run = payer.invoke(
        {"type": "tool_call", "name": "payer", "args": {"amount": 500}, "id": "1"}
    ).artifact
    assert (agent.resume(run["id"], {run["pending"][0]["id"]: APPROVE}).status, bank.paid) == (
        "done",
        [1, 500],
    )


def test_a_compiled_graph_has_real_schemas():
    compiled = paying(Bank()).compile()
    assert compiled.get_input_jsonschema()["properties"]["amount"]["description"] == "In cents"
    assert set(compiled.get_output_jsonschema()["properties"]) == {"status", "reason", "output"}


def test_a_misspelt_input_from_the_host_is_named():
    with pytest.raises(InputError, match="Did you mean 'amount'"):
        parent(paying(Bank()).as_node(input=lambda state: {"amuont": 1})).invoke({})


def test_an_inherited_durable_checkpointer_warns_without_a_durable_journal():
    with SqliteSaver.from_conn_string(":memory:") as saver, pytest.warns(match="Pass journal="):
        parent(paying(Bank()).as_node(), checkpointer=saver).invoke({"amount": 1}, THREAD)


def test_the_host_gets_events_in_custom_mode():
    stream = parent(paying(Bank()).as_node()).stream(
        {"amount": 5}, stream_mode="custom", subgraphs=True
    )
    *_, decision, last = (event for _, event in stream)
    assert (type(decision), last.type, last.run.reason) == (Decision, "RunFinished", "finished")


def test_an_unknown_outcome_of_an_embedded_run_can_be_settled():
    agent = load(plan("a = pay(5)"), tools=[(bank := Bank(TimeoutError())).keyless(key="pay:{to}")])
    app = parent(agent.as_node(output=lambda run: {"log": [run]}))
    [run] = app.invoke({})["log"]
    assert agent.resume(run.id, {run.pending[0].id: "happened"}).pending == []
    assert (app.invoke({})["log"][0].status, bank.paid) == ("done", [5])


def test_no_private_name_of_langgraph_or_langchain_is_imported():
    private = re.compile(
        r"^\s*(?:from|import) lang(?:graph|chain)\w*(?:[\w.]*\._|.* import (?:.*[ ,(])?_)",
        re.MULTILINE,
    )
    assert private.search("from langgraph._internal import x")
    assert [file for file in (ROOT / "src").rglob("*.py") if private.search(file.read_text())] == []


@pytest.mark.parametrize("saver", [lambda: None, InMemorySaver])
async def test_a_retry_of_the_hosts_node_repeats_no_write(invoke, saver):
    bank, errors = Bank(), [ConnectionError()]

    def output(run):
        if errors:
            raise errors.pop()
        return {"reason": run.reason}

    builder = StateGraph(Order).add_edge(START, "agent")
    builder.add_node(
        "agent",
        paying(bank).as_node(output=output),
        retry_policy=RetryPolicy(initial_interval=0, jitter=False),
    )
    app = builder.compile(saver())
    assert ((await invoke(app, {"amount": 5}, THREAD))["reason"], bank.paid) == ("finished", [1, 5])
    await invoke(app, {"amount": 5}, THREAD)
    assert bank.paid == [1, 5, 1, 5]


def test_a_reply_is_not_taken_for_a_request_that_nobody_has_seen():
    bank = Bank()
    agent = load(
        plan("a = pay(input.amount)", input={"amount": "int"}), tools=[bank.keyless(approve=True)]
    )
    app = parent(agent.as_node(), checkpointer=InMemorySaver())
    app.invoke({"amount": 200}, THREAD)
    app.update_state(THREAD, {"amount": 900})
    [pause] = app.invoke(YES, THREAD)["__interrupt__"]
    assert (pause.value["action_requests"][0]["args"]["amount"], bank.paid) == (900, [])
    assert (app.invoke(YES, THREAD)["reason"], bank.paid) == ("finished", [900])


def test_a_changed_graph_is_refused_in_an_app_too_unless_allowed():
    bank, saver = Bank(), InMemorySaver()

    def app(steps):
        agent = load(plan(steps), tools=[bank.keyless(approve="amount > 100")])
        return parent(agent.as_node(), checkpointer=saver)

    app("a = pay(1)\nb = pay(200)").invoke({}, THREAD)
    changed = app("fee = pay(1)\nb = pay(200)")
    with pytest.raises(RunError, match="has changed"):
        changed.invoke(YES, THREAD)
    allowed = {"configurable": {"thread_id": "1", "allow_changed": True}}
    assert (changed.invoke(YES, allowed)["reason"], bank.paid) == ("finished", [1, 200])


def test_a_cancelled_run_in_an_app_makes_no_write():
    agent = paying(bank := Bank())
    app = parent(agent.as_node(), checkpointer=InMemorySaver())
    *_, (_, last) = app.stream({"amount": 500}, THREAD, stream_mode="custom", subgraphs=True)
    assert agent.cancel(last.run.id).status == "cancelled"
    assert (app.invoke(YES, THREAD)["reason"], bank.paid) == ("cancelled", [1])


def test_a_tools_output_is_shown_even_when_it_is_false_and_it_is_no_tool_for_another_agent():
    graph = plan({}, {"stop": "no", "when": True, "output": False})
    assert '"output": false' in load(graph).as_tool().invoke({})
    with pytest.raises(GraphError, match="graph: FILE"):
        load(plan({}), tools=[load(graph).as_tool()])
