"""investigation.yaml with stripe_tools.py, through the real SDK against a fake on loopback."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import ledger
import pytest
import stripe
import stripe_client
import stripe_tools
import tools
from ledgerly_support import FOLDER, GRAPH, case, refunds
from stripe_webhook import webhook
from support import APPROVE, cli, sample, size
from support.fake_stripe import FakeStripe, copy_ledger, populate

from rolegraph import ToolFailure, load

TOOLS = FOLDER / "stripe_tools.py"
COPY = "ch_1001_03"  # The duplicate in the case of that name.
ONCE = {COPY: 4900}


@pytest.fixture(autouse=True)  # So that no test can reach the SDK's default address.
def empty(monkeypatch):
    with FakeStripe() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture
def fake(empty, ledger_path):
    with ledger.connect():
        copy_ledger(empty, ledger_path)
    return empty


@pytest.fixture
def agent():
    return load(GRAPH, tools=[TOOLS])


def posts(fake):
    return [request for request in fake.requests if request.route == "POST /v1/refunds"]


def keys(fake):
    return {request.key for request in posts(fake)}


def approve(agent, run):
    return agent.resume(run.id, {request.id: APPROVE for request in run.pending})


def copy_on_stripe():
    return next(c for c in stripe_tools.list_charges("cus_1001").items if c.id == COPY)


@pytest.mark.parametrize(
    ("name", "reason", "paid"),
    [
        ("duplicate", "refunded", ONCE),
        ("triple_charge", "refunded", {"ch_1003_03": 4800, "ch_1003_04": 4800}),  # Yen.
        ("proration", "explained", {}),
        ("renewal", "explained", {}),
        ("two_subscriptions", "explained", {}),
        ("pending_charge", "charge_pending", {}),
        ("outside_window", "outside_window", {}),
        ("conflict", "records_conflict", {}),
        ("disputed", "disputed", {}),
    ],
)
def test_a_case_ends_as_it_does_on_the_ledger(fake, agent, name, reason, paid):
    run = agent.run(case(name))
    assert (run.reason, fake.paid(), refunds()) == (reason, paid, [])
    assert run.results["account"]["id"].startswith("cus_")
    before_references = load(GRAPH).run(case(name)).output["reply"].split("(reference")[0]
    assert run.output["reply"].startswith(before_references)


@pytest.mark.slow
def test_generated_customers_end_as_they_should(empty, ledger_path, agent):
    customers = populate(empty, ledger_path, size(42, full=420))
    owed = {}
    for customer in customers:
        run = agent.run({"message": customer["message"], "email": customer["email"]})
        assert (run.status == "waiting") == customer["needs_approval"], customer
        run = approve(agent, run) if run.pending else run
        assert run.reason == customer["reason"], customer
        owed |= customer["refunds"]
    assert (empty.paid(), len(empty.refunds())) == (owed, len(owed))
    assert {"usd", "jpy", "kwd"} <= {refund["currency"] for refund in empty.refunds()}


@pytest.mark.slow
def test_the_command_line_takes_the_tools_and_resumes_with_them(fake, folder):
    given = json.dumps(case("large_duplicate"))
    run = cli("run", GRAPH, "--tools", TOOLS, "--input", given, "--json").data
    assert (run["status"], fake.paid()) == ("waiting", {})
    cli("resume", run["id"], "--approve", run["pending"][0]["id"])
    assert (fake.paid(), refunds()) == ({"ch_1002_03": 48000}, [])


@pytest.mark.slow
def test_the_ledger_needs_no_sdk():
    script = (
        "import sys; sys.modules['stripe'] = None; import rolegraph;"
        f"print(rolegraph.load({str(GRAPH)!r}).run({case('duplicate')!r}).reason)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "refunded\n"


def test_every_list_is_read_to_its_end(fake):
    for _ in range(3):
        fake.refund_by_staff(COPY, 100)

    def read():
        reads = stripe_tools.list_charges, stripe_tools.plan_history, stripe_tools.support_history
        return [each(f"cus_{n}") for n in (1001, 1003, 1008, 1009) for each in reads]

    whole = read()
    assert not any("starting_after" in request.params for request in fake.requests)
    fake.page_size = 1
    assert read() == whole
    assert copy_on_stripe().refunded == 3
    paged = {r.route.split("/")[-1] for r in fake.requests if "starting_after" in r.params}
    assert paged == {"charges", "invoices", "subscriptions", "lines", "invoice_payments", "refunds"}


def test_an_unknown_address_is_asked_about_and_capitals_do_not_matter(fake, agent):
    run = agent.run(case("unknown_account"))
    run = agent.resume(run.id, {run.pending[0].id: " Ada.Twice@Example.com"})
    assert (run.reason, fake.paid()) == ("refunded", ONCE)


@pytest.mark.parametrize(
    ("currency", "reason"), [("usd", "records_unavailable"), (None, "refunded")]
)
def test_two_billed_customers_with_one_address_go_to_a_person(fake, agent, currency, reason):
    fake.add("customer", "cus_2", name="Ada", email="ada.twice@example.com", currency=currency)
    assert agent.run(case("duplicate")).reason == reason


def _recurring(objects):
    return objects["sub_1001_01"]["items"]["data"][0]["price"]["recurring"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda o: o[COPY].update(payment_intent="pi_of_no_invoice"), "records_conflict"),
        (lambda o: o[COPY].update(disputed=True), "records_conflict"),
        (lambda o: o[COPY].update(metadata={"support_refunded": "By cheque"}), "records_conflict"),
        (lambda o: o[COPY].update(captured=False), "charge_pending"),
        (lambda o: o[COPY].update(captured=False, refunded=True), "explained"),
        (lambda o: o[COPY].update(currency="chf"), "records_unavailable"),
        (lambda o: o["inv_1001_02"].update(billing_reason="manual"), "records_conflict"),
        (lambda o: o["sub_1001_01"].update(metadata={}), "records_conflict"),
        (lambda o: o["sub_1001_01"].update(metadata={"plan_1": "Team"}), "records_unavailable"),
        (lambda o: _recurring(o).update(interval="week"), "records_conflict"),
    ],
)
def test_records_that_do_not_bear_a_duplicate_out_earn_no_refund(fake, agent, change, reason):
    change(fake.objects)
    assert (agent.run(case("duplicate")).reason, posts(fake)) == (reason, [])


def test_a_cancelled_subscription_is_still_refunded(fake, agent):
    fake.objects["sub_1001_01"]["status"] = "canceled"
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("refunded", ONCE)


def test_the_policy_is_that_of_the_real_date_unless_one_is_set(fake, monkeypatch):
    assert stripe_tools.refund_policy("USD").window_days == 30
    monkeypatch.delenv("LEDGERLY_TODAY")
    before = datetime.now(UTC).date()
    assert before <= stripe_tools.billing_period("cus_1001").end <= datetime.now(UTC).date()
    assert stripe_tools.refund_policy("USD").window_days == 14


@pytest.mark.parametrize("fault", [429, 500, "drop_after"])
@pytest.mark.parametrize(("times", "reason"), [(2, "refunded"), (3, "records_unavailable")])
def test_a_read_is_tried_three_times_by_the_graph_and_never_by_the_sdk(
    fake, agent, fault, times, reason
):
    fake.inject(*[fault] * times, on="GET /v1/invoices")
    assert agent.run(case("duplicate")).reason == reason


@pytest.mark.slow
@pytest.mark.parametrize("fault", [429, 503, "drop_after"])
@pytest.mark.parametrize("place", sample(range(15), every=4))
def test_one_passing_fault_at_any_request_changes_nothing(fake, agent, fault, place):
    fake.inject(*[lambda: None] * place, fault, on="")
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("refunded", ONCE)
    assert len(fake.requests) > 15  # An undisturbed run makes 15.


def test_no_telemetry_is_sent(fake, agent):
    agent.run(case("duplicate"))
    assert len(fake.requests) > 5
    assert [r for r in fake.requests if "telemetry" in json.dumps(r.headers)] == []


@pytest.mark.parametrize(("key", "requests"), [("", 0), ("sk_test_other", 1)])
def test_a_missing_or_wrong_api_key_is_not_tried_again(fake, agent, monkeypatch, key, requests):
    monkeypatch.setenv("STRIPE_API_KEY", key)
    assert agent.run(case("duplicate")).reason == "records_unavailable"
    assert [request.status for request in fake.requests] == [401] * requests


@pytest.mark.parametrize("fault", ["drop_after", "drop_before", 503])
def test_a_refund_in_doubt_is_sent_again_under_its_key_and_made_once(fake, agent, fault):
    fake.inject(fault)
    run = agent.run(case("duplicate"))
    [refund] = fake.refunds()
    assert (run.reason, fake.paid()) == ("refunded", ONCE)
    assert refund["id"] in run.output["reply"]
    assert [request.replayed for request in posts(fake)] == [False, fault == "drop_after"]
    assert len(keys(fake)) == 1


@pytest.mark.parametrize(
    ("faults", "paid"),
    [
        (["drop_after", "drop_after"], ONCE),
        (["drop_after", 429], ONCE),
        (["drop_after", 403], ONCE),
        (["garble"], ONCE),
        (["500_after"], ONCE),
        ([500], {}),
    ],
)
def test_doubt_that_stays_goes_to_a_person_and_keeps_the_key(fake, agent, faults, paid):
    fake.inject(*faults)
    run = agent.run(case("duplicate"))
    assert (run.reason, len(run.pending)) == ("refund_failed", 1)
    agent.run(case("duplicate"))
    assert (fake.paid(), len(keys(fake))) == (paid, 1)


@pytest.mark.parametrize("faults", [[403], [429, 429]])
def test_a_refusal_is_certain_and_frees_the_charge_for_the_next_ticket(fake, agent, faults):
    fake.inject(*faults)
    run = agent.run(case("duplicate"))
    assert (run.reason, run.pending, len(posts(fake))) == ("refund_failed", [], len(faults))
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("refunded", ONCE)
    assert len(keys(fake)) == len(faults) + 1


def test_a_charge_that_cannot_be_read_leaves_no_doubt(fake, agent):
    fake.inject("drop_before", 500, on=f"GET /v1/charges/{COPY}")
    run = agent.run(case("duplicate"))
    assert (run.reason, run.pending, posts(fake)) == ("refund_failed", [], [])


def test_a_retry_that_overtakes_its_first_try_stays_in_doubt(fake, agent, monkeypatch):
    in_flight, send = threading.Barrier(2, timeout=20), stripe.RequestsClient.request
    fake.inject(lambda: [in_flight.wait(), in_flight.wait()])

    def send_apart(*args):
        with closing(stripe.RequestsClient()) as http:
            send(http, *args)

    def give_up_on_the_first_post(http, method, *args):
        if method != "post" or posts(fake):
            return send(http, method, *args)
        pool.submit(send_apart, method, *args)
        in_flight.wait()
        raise stripe.APIConnectionError("Read timed out.") from TimeoutError()

    monkeypatch.setattr(stripe.RequestsClient, "request", give_up_on_the_first_post)
    with ThreadPoolExecutor(1) as pool:
        run = agent.run(case("duplicate"))
        statuses = [request.status for request in posts(fake)]
        in_flight.wait()
    assert (statuses, run.reason, len(run.pending)) == ([None, 409], "refund_failed", 1)
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("already_refunded", ONCE)


def test_a_key_gives_its_first_answer_and_refuses_another_amount(fake):
    first = stripe_tools.issue_refund(COPY, Decimal(10), "key")
    assert stripe_tools.issue_refund(COPY, Decimal("10.00"), "key") == first
    with pytest.raises(stripe.IdempotencyError) as raised:
        stripe_tools.issue_refund(COPY, Decimal(11), "key")
    assert not isinstance(raised.value, tuple(stripe_tools.REFUSALS))
    assert fake.paid() == {COPY: 1000}


@pytest.mark.parametrize(
    ("charge", "amount", "kind"),
    [
        (COPY, "49.01", "over_refund"),
        (COPY, "0", "invalid"),
        ("ch_1003_03", "0.5", "invalid"),
        ("ch_1005_03", "19", "not_settled"),
        ("ch_none", "1", "not_found"),
    ],
)
def test_a_bad_refund_fails_as_it_does_on_the_ledger(fake, charge, amount, kind):
    for module in stripe_tools, tools:
        with pytest.raises(ToolFailure) as raised:
            module.issue_refund(charge, Decimal(amount), "key")
        assert raised.value.kind == kind
    assert fake.refunds() == []


def test_tickets_that_come_together_or_again_make_one_refund(fake, agent):
    together = threading.Barrier(4, timeout=20)
    fake.inject(*[together.wait] * 4, on="GET /v1/invoices")  # Each has seen the copy unrefunded.
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(agent.run, [case("duplicate")] * 4))
    assert [run.reason for run in runs] == ["refunded"] * 4
    assert agent.run(case("duplicate")).reason == "already_refunded"
    assert (fake.paid(), len(posts(fake))) == (ONCE, 1)


def test_a_refund_by_staff_at_the_last_moment_is_not_paid_again(fake, agent):
    fake.inject(lambda: fake.refund_by_staff(COPY))
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("already_refunded", {})


def test_a_chargeback_during_the_wait_for_approval_stops_the_refund(fake, agent):
    run = agent.run(case("large_duplicate"))
    fake.objects["ch_1002_02"]["disputed"] = True
    assert (approve(agent, run).reason, posts(fake)) == ("records_conflict", [])


@pytest.mark.parametrize("status", ["pending", "requires_action"])
def test_a_pending_refund_is_not_made_again_and_may_succeed(fake, agent, status):
    fake.new_refund_status = status
    [refund] = agent.run(case("duplicate")).results["refunds"]
    assert refund["status"] == stripe_tools.get_refund(refund["id"]).status == "pending"
    assert (agent.run(case("duplicate")).reason, len(posts(fake))) == ("already_refunded", 1)
    fake.settle(refund["id"])
    assert stripe_tools.get_refund(refund["id"]).status == "succeeded"


def test_a_refund_that_fails_later_is_neither_counted_nor_announced(fake, agent):
    fake.new_refund_status = "pending"
    [refund] = agent.run(case("duplicate")).results["refunds"]
    assert copy_on_stripe().refunded == 49
    fake.fail(refund["id"])
    assert stripe_tools.get_refund(refund["id"]).status == "failed"
    assert (copy_on_stripe().refunded, copy_on_stripe().refunded_on) == (0, None)

    again = agent.run(case("duplicate"))
    assert (again.status, again.reason, len(posts(fake))) == ("escalated", "reply_failed", 1)
    assert "refunded" not in again.output["reply"]


def test_a_refund_that_fails_at_once_frees_the_charge(fake, agent):
    fake.new_refund_status = "failed"
    run = agent.run(case("duplicate"))
    assert (run.reason, run.pending, fake.paid()) == ("refund_failed", [], {})
    fake.new_refund_status = "succeeded"
    assert (agent.run(case("duplicate")).reason, fake.paid()) == ("refunded", ONCE)


def test_a_blip_after_the_refund_does_not_cost_the_customer_their_receipt(fake, agent):
    fake.inject(503, 429, on="GET /v1/refunds/")
    assert "I have refunded 49.00 USD" in agent.run(case("duplicate")).output["reply"]


@pytest.mark.parametrize("module", [tools, stripe_tools])
def test_both_sets_of_tools_find_a_refund_by_its_id(fake, module):
    made = module.issue_refund("ch_1003_03", Decimal(4800), "key")
    assert (module.get_refund(made.id), made.status, made.amount) == (made, "succeeded", 4800)
    with pytest.raises(ToolFailure) as raised:
        module.get_refund("re_none")
    assert raised.value.kind == "not_found"


def test_a_bad_date_is_named(monkeypatch):
    monkeypatch.setenv("LEDGERLY_TODAY", "March")
    with pytest.raises(ToolFailure, match="LEDGERLY_TODAY is 'March'"):
        stripe_client.today()


@pytest.fixture
def pending(fake):
    fake.new_refund_status = "pending"
    return stripe_tools.issue_refund(COPY, Decimal(49), "key").id


def test_a_webhook_tells_how_a_refund_ended(fake, pending):
    def told(event, status, reason):
        data = {"status": status, "charge_id": COPY, "failure_reason": reason}
        return {"name": f"refund:{pending}", "data": data, "id": event["id"]}

    settled, failed = fake.settle(pending), fake.fail(pending, "lost_or_stolen_card")
    assert webhook(*fake.delivery(failed)) == told(failed, "failed", "lost_or_stolen_card")
    for age in 0, 200:
        assert webhook(*fake.delivery(settled, age)) == told(settled, "succeeded", None)


def test_a_refund_that_succeeds_at_once_has_its_event_before_its_answer(fake):
    told = []
    fake.on_event = lambda event: told.append(webhook(*fake.delivery(event)))
    refund = stripe_tools.issue_refund(COPY, Decimal(49), "key")
    assert [(each["name"], each["data"]["status"]) for each in told if each] == [
        (f"refund:{refund.id}", "succeeded")
    ]


def test_other_news_is_no_event(fake, pending):
    told = {event["type"]: webhook(*fake.delivery(event)) for event in fake.events(pending)}
    assert told == {"refund.created": None, "charge.refunded": None}


def test_a_webhook_that_stripe_did_not_just_sign_is_refused(fake, pending):
    event = fake.fail(pending)
    body, headers = fake.delivery(event)
    moment = headers["stripe-signature"].split(",")[0]
    for delivery in [
        fake.delivery(event, secret="whsec_other"),
        fake.delivery(event, age=400),
        (body.replace(b'"failed"', b'"succeeded"'), headers),
        (body, {}),
        (body, {"stripe-signature": "nonsense"}),
        (body, {"stripe-signature": f"{moment},v1=\xe9"}),
        (b"\xff", headers),
    ]:
        with pytest.raises(ValueError, match="signature is missing, wrong or too old"):
            webhook(*delivery)


def test_no_webhook_passes_without_a_secret(fake, pending, monkeypatch):
    monkeypatch.delenv("STRIPE_WEBHOOK_SECRET")
    with pytest.raises(ValueError, match="Set STRIPE_WEBHOOK_SECRET"):
        webhook(*fake.delivery(fake.settle(pending)))
