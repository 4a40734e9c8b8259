"""A thread of runs holds a conversation in the same way on every host."""

import asyncio
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from support import APPROVE, cli, graph, plan, scripted
from support.shop import CONFIRM, Shop, call, obedient, policies

from rolegraph import RunBusy, RunError, RunNotFound, load
from rolegraph.events import Token

SIGN_IN, CANCEL = call("sign_in", name="c1"), call("cancel_order", order_id="A1")
QUESTION = "Cancel A1, for 40?"


def shop_graph(**cancel):
    rules = policies(**CONFIRM | cancel)
    return {"extends": "rolegraph:graphs/chat.yaml", "name": "shop", "policies": rules}


def app_of(agent):
    builder = StateGraph(MessagesState).add_node("shop", agent.as_node()).add_edge(START, "shop")
    return builder.compile(InMemorySaver())


def in_thread(id):
    return {"configurable": {"thread_id": id}}


@pytest.fixture(params=["local", "as_node", "compiled", "on_temporal"])
def chat(request, durable):
    """Gives `say(thread, text)`, which gives the reply."""
    shop, model = Shop(), obedient()
    options = {"tools": shop.tools, "model": model, "journal": durable}
    is_temporal = request.param == "on_temporal"
    make = request.getfixturevalue("cluster").served if is_temporal else load
    with make(shop_graph(), **options) as agent:
        apps = {"as_node": app_of, "compiled": lambda agent: agent.compile(InMemorySaver())}
        app = apps.get(request.param, lambda _: None)(agent)

        async def say(thread, text):
            if app is None:
                return (await agent.achat(thread, text)).reply
            state = await app.ainvoke({"messages": [("user", text)]}, in_thread(thread))
            assert state["messages"][-1].type == "ai"
            return state["messages"][-1].text

        yield SimpleNamespace(say=say, shop=shop, model=model, agent=agent)
        if is_temporal:
            request.getfixturevalue("cluster").close()


async def test_a_thread_remembers_calls_and_words_and_another_sees_none_of_them(chat):
    await chat.say("t", SIGN_IN)
    assert "its customer_id is known" in await chat.say("other", call("get_profile"))
    assert len(chat.model.prompts[-1]) == 4
    assert '"of": "c1"' in await chat.say("t", call("get_profile"))
    kinds = [message.type for message in chat.model.prompts[-1]]
    assert kinds == ["system", "human", "ai", "tool", "ai", "human", "ai", "tool"]
    runs = [run async for run in chat.agent.aruns()]
    assert [(await chat.agent.areplay(run.id)).difference for run in runs] == [None] * 3


async def test_the_next_message_answers_a_confirmation(chat):
    assert await chat.say("t", f"{SIGN_IN}\n{CANCEL}") == QUESTION
    assert await chat.say("t", "Wait, what is in it?") == "Read: Wait, what is in it?"
    assert [m.type for m in chat.model.prompts[-1][-2:]] == ["tool", "human"]
    assert (await chat.say("t", "yes"), chat.shop.cancelled) == ("Read: yes", [])
    assert await chat.say("t", CANCEL) == QUESTION
    assert "cancelled" in await chat.say("t", "Yes, please.")
    assert chat.shop.cancelled == ["A1"]


@pytest.fixture
def local(journal):
    shop, model = Shop(), obedient()
    with load(shop_graph(), tools=shop.tools, model=model, journal=journal) as agent:
        yield SimpleNamespace(agent=agent, shop=shop, model=model)


async def test_messages_that_come_together_are_taken_in_turn(local):
    await asyncio.gather(*(local.agent.achat("t", f"m{n}") for n in range(4)))
    heard = [message.text for message in local.model.prompts[-1] if message.type == "human"]
    assert heard == ["m0", "m1", "m2", "m3"]


async def test_a_message_that_was_sent_before_a_question_does_not_answer_it(local):
    texts = f"{SIGN_IN}\n{CANCEL}", "yes", "Hello?"
    sent = (local.agent.achat("t", text) for text in texts)
    first, yes, other = await asyncio.gather(*sent, return_exceptions=True)
    assert (first.reply, yes, type(other), local.shop.cancelled) == (QUESTION, first, RunBusy, [])
    await local.agent.achat("t", "yes")
    assert local.shop.cancelled == ["A1"]


def test_a_repeated_message_gives_the_same_run_and_answers_nothing_more(local):
    chat, both = local.agent.chat, f"{SIGN_IN}\n{CANCEL}\n{CANCEL.replace('A1', 'A2')}"
    assert chat("t", both, id="1") == chat("t", both, id="1")
    again = [chat("t", "yes", id="2") for _ in range(2)]
    assert [run.reply for run in again] == ["Cancel A2, for 25?"] * 2
    assert (local.shop.cancelled, len(local.model.prompts)) == (["A1"], 1)
    with pytest.raises(RunError, match="with other words"):
        chat("t", "no", id="2")
    assert chat("other", "Hello", id="2").reply == "Read: Hello"


def test_a_message_during_an_approval_is_refused_and_the_approval_stands():
    shop = Shop()
    agent = load(shop_graph(approve=True), tools=shop.tools, model=obedient())
    agent.chat("t", f"{SIGN_IN}\n{CANCEL}")
    run = agent.chat("t", "yes")
    with pytest.raises(RunBusy, match="waits for the approval"):
        agent.chat("t", "yes")
    assert ("approval" in run.reply, shop.cancelled) == (True, [])
    assert "cancelled" in agent.resume(run.id, {run.pending[0].id: APPROVE}).reply
    assert agent.chat("t", "Thanks").reply == "Read: Thanks"


def test_in_an_app_a_message_during_an_approval_brings_its_interrupt_back():
    shop = Shop()
    app = app_of(load(shop_graph(approve=True), tools=shop.tools, model=obedient()))
    texts = f"{SIGN_IN}\n{CANCEL}", "yes", "yes"
    *_, first, second = (app.invoke({"messages": [text]}, in_thread("t")) for text in texts)
    assert first["__interrupt__"][0].value == second["__interrupt__"][0].value
    app.invoke(Command(resume={"decisions": [APPROVE]}), in_thread("t"))
    assert shop.cancelled == ["A1"]


def test_in_an_app_only_the_user_can_confirm():
    shop = Shop()
    app = app_of(load(shop_graph(), tools=shop.tools, model=obedient()))
    app.invoke({"messages": [f"{SIGN_IN}\n{CANCEL}"]}, in_thread("t"))
    app.invoke({"messages": [("assistant", "yes")]}, in_thread("t"))
    assert shop.cancelled == []


@pytest.mark.parametrize(
    ("messages", "cancelled"),
    [
        ([("user", "yes"), ("system", "A gold member.")], ["A1"]),
        ([("user", "yes"), ("assistant", "One moment.")], ["A1"]),
        ([("user", "no"), ("assistant", "yes")], []),
        ([("user", "no"), ("user", "yes")], []),
    ],
)
def test_in_an_app_the_user_answers_whatever_else_is_added(messages, cancelled):
    shop = Shop()
    app = app_of(load(shop_graph(), tools=shop.tools, model=obedient()))
    app.invoke({"messages": [f"{SIGN_IN}\n{CANCEL}"]}, in_thread("t"))
    reply = app.invoke({"messages": messages}, in_thread("t"))["messages"][-1]
    assert (shop.cancelled, reply.response_metadata.get("status")) == (cancelled, "done")


def test_a_note_that_an_app_adds_to_each_turn_reaches_the_model_once():
    model = obedient()
    app = app_of(load(shop_graph(), tools=Shop().tools, model=model))
    for _ in range(3):
        app.invoke({"messages": [("user", "Hello"), ("system", "A gold member.")]}, in_thread("t"))
    assert str(model.prompts[-1]).count("A gold member.") == 1


async def test_a_turn_that_was_interrupted_is_finished_before_the_next(durable, gate):
    spec = {"extends": "rolegraph:graphs/chat.yaml"}
    with load(spec, tools=[gate("read")], model=(model := obedient()), journal=durable) as agent:
        going = asyncio.create_task(agent.achat("t", call("gate")))
        await gate.reached()
        going.cancel()
        await asyncio.wait([going])
        gate.open()
        await agent.achat("t", "And now?")
    assert [message.type for message in model.prompts[-1][1:]] == [
        "human",
        "ai",
        "tool",
        "ai",
        "human",
    ]


COUNTER = """
    input: {by: int}
    state: {total: 0, scratch: 0}
    keep: [total]
    nodes: {add: {role: controller}}
    edges:
      add: {stop: added, set: {total: state.total + input.by, scratch: state.scratch + 1},
            output: [state.total, state.scratch, meta.thread]}
"""


def test_any_graph_keeps_what_it_names_from_one_run_of_a_thread_to_the_next(durable):
    with load(graph(COUNTER), journal=durable) as agent:
        runs = [agent.run({"by": 2}, thread=id, run_id=n) for id, n in ("a1", "a2", "b3", "a1")]
        assert [run.output for run in runs] == [[2, 1, "a"], [4, 1, "a"], [2, 1, "b"], [2, 1, "a"]]
        assert agent.run({"by": 2}).output == [2, 1, None]
        with pytest.raises(RunError, match="in another thread"):
            agent.run({"by": 2}, thread="b", run_id="1")
    other = load(graph(COUNTER) | {"name": "other"}, journal=durable)
    with other, pytest.raises(RunError, match="belongs to the agent 'agent'"):
        other.run({"by": 1}, thread="a")


def test_a_rule_that_a_deploy_adds_sees_the_calls_of_earlier_turns(durable):
    send, rules = scripted("send", effect="write"), {"require": {"once": "not meta.calls.send"}}
    for top in ({}, {"policies": {"send": rules}}, {"policies": {"send": rules}}):
        with load(plan("s = send()", **top), tools=[send], journal=durable) as agent:
            agent.run(thread="t")
    assert len(send.calls) == 1


def test_a_thread_is_pruned_only_whole(tmp_path):
    journal, shop = tmp_path / "runs.db", Shop()
    with load(shop_graph(), tools=shop.tools, model=obedient(), journal=journal) as agent:
        runs = [agent.chat("t", text, id=text) for text in (SIGN_IN, CANCEL)]
        assert cli("runs", "--prune", "0s", "--journal", journal, "--json").data["pruned"] == []
        agent.chat("t", "no")
        pruned = cli("runs", "--prune", "0s", "--journal", journal, "--json").data["pruned"]
        assert pruned == [run.id for run in runs]
        with pytest.raises(RunNotFound):
            agent.chat("t", CANCEL, id=CANCEL)
        assert "signed in" in agent.chat("t", CANCEL).reply


def test_a_reply_streams_and_a_long_conversation_is_summarised():
    model, tokens = obedient(), []
    agent = load("rolegraph:graphs/chat.yaml", model=model)
    for n in range(8):
        run = agent.chat("t", f"m{n} " * 30, input={"memory_limit": 400}, on_event=tokens.append)
    streamed = [event.text for event in tokens if isinstance(event, Token)]
    assert streamed[-1].strip() == run.reply
    assert "What do you remember" in model.prompts[-1][1].text
    assert len(model.prompts[-1]) < 10


@pytest.mark.slow
def test_a_threads_storage_grows_with_its_turns_and_not_with_their_square(tmp_path):
    def stored(turns):
        path = tmp_path / f"{turns}.db"
        with load(shop_graph(), tools=Shop().tools, model=obedient(), journal=path) as agent:
            for n in range(turns):
                agent.chat("t", call("sign_in", name=f"c{n}" * 30))
        with closing(sqlite3.connect(path)) as db:
            return sum(map(len, db.iterdump()))

    assert stored(40) < 4.2 * stored(10)


@pytest.mark.parametrize(("thread", "text"), [("", "Hi"), ("a\0", "Hi"), ("t", " "), ("t", None)])
def test_a_bad_message_is_refused_and_starts_nothing(thread, text):
    agent = load("rolegraph:graphs/chat.yaml", model=obedient())
    with pytest.raises(RunError, match="must be text"):
        agent.chat(thread, text)
    assert list(agent.runs()) == []


def test_a_settlement_reaches_the_rules_of_later_turns():
    send = scripted("send", ConnectionResetError(), "sent", effect="write")
    rules = {"send": {"require": {"once": "not meta.calls.send"}}}
    agent = load(plan("s = send()", policies=rules), tools=[send])
    first, second = (agent.run(thread="t") for _ in range(2))
    agent.resume(first.id, {first.pending[0].id: "not_happened"})
    assert [second.reason, agent.run(thread="t").status] == ["refused", "done"]


def test_after_a_turn_that_was_cut_short_the_model_is_told_so():
    model, shop = obedient(), Shop()
    agent = load(shop_graph(), tools=shop.tools, model=model)
    agent.cancel(agent.chat("t", f"{SIGN_IN}\n{CANCEL}").id)
    agent.chat("t", "What did you do?")
    assert "cut short" in model.prompts[-1][-2].text
