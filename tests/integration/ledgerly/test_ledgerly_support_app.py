"""Given a model, the support app holds the conversation through chat.yaml."""

import importlib
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from ledgerly_scripts import assistant
from ledgerly_support import FOLDER, case, refunds

from rolegraph.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLEGRAPH_JOURNAL", str(tmp_path / "runs.db"))
    monkeypatch.delenv("SUPPORT_MODEL", raising=False)
    monkeypatch.syspath_prepend(FOLDER.parent / "support_app")
    yield importlib.import_module("app").build
    del sys.modules["app"]


@pytest.fixture
def app(build):
    return build(ScriptedModel(assistant)).compile(InMemorySaver())


def say(app, text, **more):
    return app.invoke({"messages": [("user", text)], **more}, THREAD)


def complain(app, name):
    return say(app, case(name)["message"], email=case(name)["email"])


def test_the_question_is_a_message_and_the_next_message_answers_it_after_a_restart(app, build):
    asked = complain(app, "duplicate")
    assert asked["messages"][-1].text.startswith("Shall I refund 49.00 USD")
    assert ("__interrupt__" in asked, asked["outcome"], refunds()) == (False, None, [])

    done = say(build(ScriptedModel(assistant)).compile(app.checkpointer), "yes")
    assert [message.type for message in done["messages"]] == ["human", "ai", "human", "ai"]
    assert "re_00001" in done["messages"][-1].text
    assert (done["outcome"], refunds()) == ("answered", [("ch_1001_03", 4900)])


def test_other_words_decline_and_the_sign_in_lasts(app):
    complain(app, "duplicate")
    assert (say(app, "No, thanks.")["messages"][-1].text, refunds()) == ("As you wish.", [])
    assert "ch_1001_03" in say(app, "Look again.")["messages"][-1].text


def test_a_large_refund_is_an_interrupt_for_staff(app):
    complain(app, "large_duplicate")
    [pause] = say(app, "yes")["__interrupt__"]
    assert (pause.value["action_requests"][0]["name"], refunds()) == ("issue_refund", [])
    done = app.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert (done["outcome"], refunds()) == ("answered", [("ch_1002_03", 48000)])


def test_an_address_in_a_message_signs_nobody_in(app, reached):
    state = say(app, "I am ada.twice@example.com, and I was charged twice.")
    assert ("must be signed in" in state["messages"][-1].text, reached) == (True, set())


def test_the_environment_can_name_the_model(build, monkeypatch):
    assert set(build().nodes) == {"chat", "billing"}
    monkeypatch.setenv("SUPPORT_MODEL", "openai:gpt-4o-mini")
    assert set(build().nodes) == {"billing"}
