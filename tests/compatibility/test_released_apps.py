"""A LangGraph app goes on with the runs that a release left in its checkpoints."""

import pytest
from compat_support import called, noted_calls, open_app, thread
from langgraph.types import Command


@pytest.fixture
def app(recording):
    with recording.load() as agent, open_app(agent, recording.place("app")) as app:
        yield app


def embedded_run(recording, who):
    runs = recording.shown["local"]["show"].values()
    [id] = [run["id"] for run in runs if run["records"][0]["input"].get("who") == who]
    return id


@pytest.mark.parametrize("by_id", [True, False], ids=["by id", "in order"])
def test_a_paused_app_takes_its_approval_and_makes_only_that_write(recording, app, by_id):
    run, config = embedded_run(recording, "large-embedded"), thread("large-embedded")
    [pause] = app.get_state(config).interrupts
    [request] = pause.value["action_requests"]
    assert request["id"] == recording.request(run)

    reply = {request["id"]: "approve"} if by_id else {"decisions": [{"type": "approve"}]}
    state = app.invoke(Command(resume=reply), config, durability="sync")

    assert state["receipt"] == "paid 900.10 to large-embedded"
    assert called() == ["pay:large-embedded"]
    assert recording.command("show", run, "--json").data["status"] == "done"


def test_an_app_that_was_killed_in_a_write_makes_it_again_with_the_same_key(recording, app):
    who = "killed-embedded"
    state = app.invoke(None, thread(who), durability="sync")

    assert state["receipt"] == f"paid 9.10 to {who}"
    assert called() == [f"charge:{who}", f"pay:{who}"]
    assert noted_calls()[0] == recording.call("charge", who)
    run = embedded_run(recording, who)
    assert recording.command("show", run, "--json").data["status"] == "done"
