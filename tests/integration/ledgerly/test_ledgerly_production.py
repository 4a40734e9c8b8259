"""production.yaml over days, through the real Stripe SDK against a fake on loopback."""

import ledger
import pytest
from ledgerly_support import FOLDER, case
from stripe_webhook import webhook
from support.fake_stripe import FakeStripe, copy_ledger

from rolegraph import load

GRAPH = FOLDER / "production.yaml"
TOOLS = FOLDER / "stripe_tools.py"
ONCE = {"ch_1001_03": 4900}
LARGE = {"ch_1002_03": 48000}
DAY = 24 * 60 * 60


@pytest.fixture(autouse=True)  # So that no test can reach the SDK's default address.
def fake(monkeypatch, ledger_path):
    with FakeStripe() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        with ledger.connect():
            copy_ledger(fake, ledger_path)
        fake.new_refund_status = "pending"
        yield fake


@pytest.fixture
def agent(tmp_path):
    return load(GRAPH, tools=[TOOLS], journal=tmp_path / "runs.db")


def ticket(agent, name):
    agent.submit(case(name))
    [run] = agent.tick()
    return run


def deliver(agent, fake, event):
    told = webhook(*fake.delivery(event))
    return told and agent.signal(told["name"], told["data"], id=told["id"])


def approve(agent, run, by, group):
    return agent.resume(run.id, {run.pending[0].id: "approve"}, by=by, groups=[group])


def refund_ids(fake):
    return [refund["id"] for refund in fake.refunds()]


def test_a_run_has_a_longest_time(agent):
    assert agent.check().bounds.seconds < 60 * DAY


def test_the_customer_is_told_once_the_refund_has_landed(fake, agent):
    run = ticket(agent, "duplicate")
    [refund] = refund_ids(fake)
    assert (run.status, run.output, run.waits[0].events) == ("waiting", None, [f"refund:{refund}"])
    event = fake.settle(refund)
    assert [deliver(agent, fake, event), deliver(agent, fake, event)] == [True, False]
    [run] = agent.tick()
    assert (run.reason, fake.paid()) == ("refunded", ONCE)
    assert refund in run.output["reply"]


def test_a_refund_that_lands_at_once_needs_no_event(fake, agent):
    fake.new_refund_status = "succeeded"
    assert ticket(agent, "duplicate").reason == "refunded"


def test_a_lost_event_costs_a_day(fake, agent, clock):
    ticket(agent, "duplicate")
    fake.settle(*refund_ids(fake))
    assert agent.tick() == []
    clock(days=1)
    assert [run.reason for run in agent.tick()] == ["refunded"]


def test_an_early_event_that_stripe_does_not_bear_out_ends_nothing(fake, agent):
    fake.on_event = lambda _: agent.signal(f"refund:{refund_ids(fake)[0]}", {"status": "succeeded"})
    assert (ticket(agent, "duplicate").status, fake.paid()) == ("waiting", ONCE)


def test_a_failed_refund_is_paid_by_the_next_ticket(fake, agent):
    ticket(agent, "duplicate")
    [refund] = refund_ids(fake)
    stale, _ = fake.settle(refund), fake.fail(refund)
    deliver(agent, fake, stale)
    [run] = agent.tick()
    assert (run.status, run.reason, fake.paid()) == ("escalated", "refund_bounced", {})
    fake.new_refund_status = "succeeded"
    assert (ticket(agent, "duplicate").reason, fake.paid()) == ("refunded", ONCE)


def test_a_refund_that_fails_after_its_run_is_freed_by_the_next_ticket(fake, agent):
    fake.new_refund_status = "succeeded"
    ticket(agent, "duplicate")
    fake.fail(*refund_ids(fake))
    reasons = [ticket(agent, "duplicate").reason for _ in range(2)]
    assert (reasons, fake.paid()) == (["refund_bounced", "refunded"], ONCE)


@pytest.mark.parametrize("failing", [[0], [1], [0, 1]])
def test_each_of_several_refunds_is_followed(fake, agent, failing):
    ticket(agent, "triple_charge")
    for place, refund in enumerate(refund_ids(fake)):
        deliver(agent, fake, (fake.fail if place in failing else fake.settle)(refund))
    assert [run.reason for run in agent.tick()] == ["refund_bounced"]
    fake.new_refund_status = "succeeded"
    assert ticket(agent, "triple_charge").reason == "refunded"
    assert fake.paid() == {"ch_1003_03": 4800, "ch_1003_04": 4800}
    assert len(fake.refunds()) == 2 + len(failing)


def test_a_refund_that_never_lands_escalates_and_keeps_its_key(fake, agent, clock):
    run = ticket(agent, "duplicate")
    for _ in range(14):
        assert run.status == "waiting"
        clock(days=1)
        [run] = agent.tick()
    assert (run.status, run.reason) == ("escalated", "refund_unconfirmed")
    assert "cannot confirm" in run.output["reply"]
    deliver(agent, fake, fake.settle(*refund_ids(fake)))
    assert (agent.tick(), len(fake.refunds())) == ([], 1)


def test_a_second_ticket_does_not_announce_a_pending_refund(fake, agent):
    ticket(agent, "duplicate")
    run = ticket(agent, "duplicate")
    assert (run.reason, len(fake.refunds())) == ("already_refunded", 1)
    assert "refunded" not in run.output["reply"]


def test_a_pending_charge_that_settles_is_refunded(fake, agent, clock):
    fake.new_refund_status = "succeeded"
    assert ticket(agent, "pending_charge").waits[0].kind == "timer"
    fake.objects["ch_1005_03"].update(status="succeeded", captured=True, paid=True)
    clock(days=2)
    assert agent.tick() == []
    clock(days=1)
    assert [run.reason for run in agent.tick()] == ["refunded"]
    assert list(fake.paid()) == ["ch_1005_03"]


def test_a_large_refund_needs_two_leads(fake, agent):
    run = ticket(agent, "large_duplicate")
    assert run.pending[0].say.startswith("Refund 480.00 USD to Bo")
    run = approve(agent, run, "ann", "leads")
    assert fake.paid() == {}
    approve(agent, run, "bob", "leads")
    deliver(agent, fake, fake.settle(*refund_ids(fake)))
    assert ([run.reason for run in agent.tick()], fake.paid()) == (["refunded"], LARGE)


def test_a_manager_decides_after_48_hours(fake, agent, clock):
    ticket(agent, "large_duplicate")
    clock(hours=48)
    [run] = agent.tick()
    assert run.pending[0].group == "managers"
    approve(agent, run, "meg", "managers")
    assert fake.paid() == LARGE


def test_a_chargeback_during_the_approval_stops_the_refund(fake, agent):
    run = approve(agent, ticket(agent, "large_duplicate"), "ann", "leads")
    fake.objects["ch_1002_02"]["disputed"] = True
    assert (approve(agent, run, "bob", "leads").reason, fake.paid()) == ("records_conflict", {})


def test_an_approval_that_nobody_gives_expires(fake, agent, clock):
    ticket(agent, "large_duplicate")
    clock(days=5)
    [run] = agent.tick()
    assert (run.status, run.reason, fake.paid()) == ("escalated", "approval_expired", {})
    assert "not approved" in run.output["reply"]


def test_the_cap_holds_for_a_day_and_a_refund_under_it_is_still_followed(fake, tmp_path, clock):
    quota = {"quota": {"max": 1, "per": "1d"}}
    graph = {"extends": str(GRAPH), "name": "capped", "policies": {"issue_refund": quota}}
    agent = load(graph, tools=[TOOLS], journal=tmp_path / "runs.db")
    assert ticket(agent, "triple_charge").status == "waiting"
    deliver(agent, fake, fake.settle(*refund_ids(fake)))
    assert [run.reason for run in agent.tick()] == ["daily_cap"]
    assert (ticket(agent, "duplicate").reason, len(fake.refunds())) == ("daily_cap", 1)
    clock(hours=25)
    fake.new_refund_status = "succeeded"
    assert ticket(agent, "duplicate").reason == "refunded"
