"""Each run that a release left in a journal can be finished, and repeats no write."""

import datetime as dt
from decimal import Decimal

import pytest
from compat_support import BATCHES, PROJECT, batch_arguments, called, noted_calls

from rolegraph import RunError
from rolegraph.testing import ScriptedModel

STATEMENT = "Zoë paid twice. " * 50  # Long enough to be stored by reference.


def test_a_finished_run_gives_its_large_result_whole(recording):
    with recording.load() as agent:
        run = agent.run({"who": "done", "lines": 50}, run_id="done")
    assert (run.status, run.output, called()) == ("done", "paid 9.10 to done", [])
    bill = {"due": Decimal("9.10"), "on": dt.date(2024, 2, 29), "statement": STATEMENT}
    assert run.results["bill"] == bill


@pytest.mark.parametrize("who", ["done", "pruned"])
def test_a_business_key_still_gives_the_earlier_result(recording, who):
    with recording.load() as agent:
        assert agent.run({"who": who}).output == f"paid 9.10 to {who}"
    assert called() == [f"look:{who}", f"stamp:{who}", f"charge:{who}"]


def test_a_pruned_id_is_still_refused(recording):
    with recording.load() as agent, pytest.raises(RunError, match="pruned"):
        agent.run({"who": "pruned"}, run_id="pruned")
    assert called() == []


def test_pruning_deletes_only_what_has_ended_and_keeps_its_business_keys(recording):
    runs = recording.shown["local"]["runs"]
    ended = {r["id"] for r in runs if r["status"] in ("done", "cancelled") and not r["pending"]}
    assert set(recording.command("runs", "--prune", "0s", "--json").data["pruned"]) == ended
    with recording.load() as agent:
        assert agent.run({"who": "done"}).output == "paid 9.10 to done"
    assert "pay:done" not in called()


def test_a_run_on_temporal_is_still_refused_anywhere_else(recording):
    answer = ("--approve", recording.request("short", "temporal"))
    graph = ("--graph", PROJECT / "pay.yaml")
    printed = recording.command("resume", "short", *answer, *graph, database="temporal")
    assert (printed.code, "--temporal" in printed.err, called()) == (2, True, [])


def test_a_note_is_still_recalled(recording):
    with recording.load("diary") as agent:
        run = agent.run({"news": "I moved to Oslo.", "question": "Which tea?"})
    assert run.output == "I drink green tea."


def test_a_cancelled_run_stays_cancelled(recording):
    records = recording.shown["local"]["show"]["cancelled"]["records"]
    [pause] = [record for record in records if record["record"] == "pause"]
    with recording.load() as agent:
        with pytest.raises(RunError):
            agent.resume("cancelled", {pause["requests"][0]["id"]: "approve"})
        assert (agent.resume("cancelled").status, called()) == ("cancelled", [])


def test_an_approval_is_given_by_its_recorded_id_and_only_that_write_is_made(recording):
    request = recording.request("approval")
    with recording.load() as agent:
        assert [pending.id for pending in agent.resume("approval").pending] == [request]
        run = agent.resume("approval", {request: "approve"})
        assert agent.replay("approval").difference is None
    assert (run.output, called()) == ("paid 900.10 to large", ["pay:large"])
    assert run.results["bill"]["statement"] == STATEMENT
    assert run.usage.tool_calls == 4


def test_an_approval_can_be_rejected(recording):
    with recording.load() as agent:
        run = agent.resume("approval", {recording.request("approval"): "reject"})
    assert (run.status, run.reason, called()) == ("escalated", "rejected", [])


def test_a_waiting_run_can_be_cancelled(recording):
    printed = recording.command("cancel", "approval", "--json")
    assert (printed.data["status"], called()) == ("cancelled", [])


def test_a_question_is_answered_by_its_recorded_id_and_the_journal_knows_the_graph(recording):
    recording.move_project()
    answer = f"{recording.request('question')}=ada"
    printed = recording.command("resume", "question", "--answer", answer)
    assert printed.code == 0, printed
    assert called() == ["look:ada", "stamp:ada", "charge:ada", "pay:ada"]


def test_a_write_in_doubt_that_happened_is_not_made_again(recording):
    with recording.load() as agent:
        run = agent.resume("unsure", {recording.request("unsure"): "happened"})
    assert (run.status, called()) == ("done", ["charge:unsure", "pay:unsure"])


@pytest.mark.parametrize(("answer", "again"), [("happened", []), ("not_happened", ["stamp"])])
def test_a_kill_in_a_write_without_a_key_is_left_to_a_person(recording, answer, again):
    id = "killed-in-stamp"
    with recording.load() as agent:
        [request] = agent.resume(id).pending
        assert (request.kind, request.tool, called()) == ("unknown_outcome", "stamp", [])
        assert agent.resume(id, {request.id: answer}).status == "done"
    assert called() == [f"{tool}:{id}" for tool in (*again, "charge", "pay")]


@pytest.mark.parametrize("tools", [["charge", "pay"], ["pay"]], ids=["own key", "business key"])
def test_a_kill_in_a_write_with_a_key_makes_it_again_with_the_same_key(recording, tools):
    id = f"killed-in-{tools[0]}"
    with recording.load() as agent:
        assert agent.resume(id).output == f"paid 9.10 to {id}"
    assert called() == [f"{tool}:{id}" for tool in tools]
    assert noted_calls()[0] == recording.call(tools[0], id)


def test_a_business_key_that_a_killed_run_holds_keeps_its_idempotency_key_for_others(recording):
    with recording.load() as agent:
        assert agent.run({"who": "killed-in-pay"}).status == "done"
    assert noted_calls()[-1] == recording.call("pay", "killed-in-pay")


def test_a_subagent_goes_on_from_its_approval(recording):
    with recording.load("delegate") as agent:
        run = agent.resume("subagent", {recording.request("subagent"): "approve"})
    assert run.output == ["paid 9.10 to child", "paid 900.10 to large-child"]
    assert called() == ["pay:large-child"]


def test_a_models_plan_goes_on_without_the_model_being_asked_again(recording):
    model = ScriptedModel([])
    with recording.load("improvise", model=model) as agent:
        run = agent.resume("planned", {recording.request("planned"): "approve"})
    assert (run.status, called(), model.prompts) == ("done", ["pay:large-planned"], [])


def test_a_run_that_was_allowed_a_changed_graph_belongs_to_that_graph(recording):
    answers = {recording.request("changed"): "approve"}
    with recording.load("pay") as agent, pytest.raises(RunError, match="changed"):
        agent.resume("changed", answers)
    with recording.load("pay_and_tip") as agent:
        assert agent.resume("changed", answers).status == "done"
    assert called() == ["pay:friend of large-changed"]


def test_a_waiting_run_can_move_to_a_changed_graph_and_keeps_its_writes(recording):
    answers = {recording.request("approval"): "approve"}
    with recording.load("pay_and_tip") as agent:
        run = agent.resume("approval", answers, allow_changed=True)
    assert [request.step for request in run.pending] == ["tip"]
    assert [call for call in called() if call != "look:large"] == ["pay:large"]


def test_a_secret_input_is_asked_for_again_and_its_approval_still_fits(recording):
    answers = {recording.request("secret"): "approve"}
    with recording.load("unlock") as agent:
        with pytest.raises(RunError, match="password"):
            agent.resume("secret", answers)
        run = agent.resume("secret", answers, secrets={"password": "guarded-sesame"})
    assert (run.output, called()) == ("unlocked", ["log_in:guarded", "unlock:guarded"])
    assert noted_calls()[-1]["matches"]


@pytest.mark.parametrize(
    ("batch", "left"),
    [
        ("pay", ["charge:bob", "pay:bob", "look:cy", "stamp:cy", "charge:cy", "pay:cy"]),
        ("unlock", ["log_in:bob", "unlock:bob", "log_in:cy", "unlock:cy"]),  # Its ids are salted.
    ],
    ids=BATCHES,
)
def test_a_batch_skips_what_is_finished_and_goes_on_with_what_was_killed(recording, batch, left):
    *lines, _ = recording.command(*batch_arguments(batch, PROJECT), "--json").lines
    listed = recording.shown["local"]["runs"]
    recorded = [run["id"] for run in listed if run["id"].startswith(f"{batch}-")]
    assert [line["id"] for line in lines[:2]] == recorded
    assert [line["status"] for line in lines] == ["done"] * 3
    assert [line["skipped"] for line in lines] == [True, False, False]
    assert called() == left
    assert recording.call(*BATCHES[batch][1].split(":")) in noted_calls()


def test_a_tick_takes_up_a_killed_run_if_the_graph_is_its_own_and_else_says_why_not(recording):
    with recording.load("pay_and_tip") as other:
        other.tick()
        stuck = other.get("killed-in-pay")
    assert (stuck.status, "kept no copy" in stuck.reason) == ("stuck", True)
    with recording.load() as agent:
        assert {run.id: run.status for run in agent.tick()}["killed-in-pay"] == "done"
