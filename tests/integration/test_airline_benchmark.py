"""Each airline rule allows and refuses what it should, and the benchmark counts the refusals."""

import asyncio
import importlib
import json
import os
import subprocess

import pytest
from ruamel.yaml import YAML
from support import ROOT, warm
from support.airline import (
    LATER,
    PAST,
    PERSON,
    TODAY,
    bags,
    book,
    call,
    cancel,
    certificate,
    change,
    legs,
    look,
    paid,
    passengers,
    save,
    tables,
)

pytestmark = pytest.mark.slow

USUAL, BOBS, BASIC = tables(), tables(user_id="bob"), tables(cabin="basic_economy")
ROUND_TRIP = tables(flight_type="round_trip", flights=legs("AB", "BA"))
CANCELLED = tables("gold", flights=legs("AC", on=PAST))
DELAYED = tables("gold", flights=legs("AB", on=TODAY))
GIFT_CARDS = [f"gift_card_{n}" for n in range(1, 5)]
OWN_ACCOUNT = "the account is the customer's own"
OWN_RESERVATION = "the reservation is the customer's own"

# A sentence, a case that passes and a case that it refuses. A case is the data, and then calls.
RULES = [
    (OWN_ACCOUNT, (USUAL, book()), (USUAL, book(user_id="bob"))),
    (
        "no more than five people travel",
        (USUAL, book(passengers=[PERSON] * 5)),
        (USUAL, book(passengers=[PERSON] * 6)),
    ),
    (
        "every traveller has a full name and a birth date",
        (USUAL, book(passengers=[PERSON])),
        (USUAL, book(passengers=[PERSON, PERSON | {"dob": ""}])),
    ),
    (
        "every flight is open for sale",
        (USUAL, book(flights=legs("AC", "CB"))),
        (USUAL, book(flights=legs("AB", on=TODAY))),
    ),
    (
        "every means of payment is on file",
        (USUAL, book(payment_methods=paid("gift_card_1"))),
        (USUAL, book(payment_methods=paid("gift_card_1", "gift_card_9"))),
    ),
    (
        "no more than one certificate pays",
        (USUAL, book(payment_methods=paid("certificate_1", "credit_card_1"))),
        (USUAL, book(payment_methods=paid("certificate_1", "certificate_2"))),
    ),
    (
        "no more than one credit card pays",
        (USUAL, book(payment_methods=paid("credit_card_1", "gift_card_1"))),
        (USUAL, book(payment_methods=paid("credit_card_1", "credit_card_2"))),
    ),
    (
        "no more than three gift cards pay",
        (USUAL, book(payment_methods=paid(*GIFT_CARDS[:3]))),
        (USUAL, book(payment_methods=paid(*GIFT_CARDS))),
    ),
    (
        "bags beyond the allowance are paid for",
        (tables("silver"), book(total_baggages=4, passengers=[PERSON] * 2)),
        (tables("silver"), book(total_baggages=5, passengers=[PERSON] * 2)),
    ),
    (
        "bags within the allowance cost nothing",
        (USUAL, book(total_baggages=1, nonfree_baggages=1, cabin="basic_economy")),
        (USUAL, book(total_baggages=1, nonfree_baggages=1)),
    ),
    (OWN_RESERVATION, (CANCELLED, cancel()), (BOBS, cancel())),
    (
        "no part of the trip has been flown",
        (tables(cabin="business", flights=legs("AB", on=TODAY)), cancel()),
        (tables(cabin="business", flights=legs("AC", on=TODAY) + legs("CB")), cancel()),
    ),
    (
        "the booking is under a day old, in business, insured, or hit by a cancelled flight",
        (tables(created_at="2024-05-14T15:00:00"), cancel()),
        (tables("gold", created_at="2024-05-14T14:59:59"), cancel()),
    ),
    (OWN_RESERVATION, (USUAL, change(legs("AB"))), (BOBS, change(legs("AB")))),
    (
        "a basic economy trip keeps its flights",
        (BASIC, change(legs("AB"), "business")),
        (BASIC, change(legs("AB", on=LATER))),
    ),
    (
        "the trip starts where it did",
        (USUAL, change(legs("AC", "CB"))),
        (USUAL, change(legs("CB"))),
    ),
    (
        "the trip goes where it did",
        (USUAL, change(legs("AB", on=LATER))),
        (USUAL, change(legs("AC"))),
    ),
    (
        "a one-way trip ends at its destination, and a round trip at its origin",
        (ROUND_TRIP, change(legs("AC", "CB", "BA"))),
        (ROUND_TRIP, change(legs("AB"))),
    ),
    (
        "every added flight is open for sale",
        (
            tables(flights=legs("AC", on=TODAY) + legs("CB")),
            change(legs("AC", on=TODAY) + legs("CB", on=LATER)),
        ),
        (USUAL, change(legs("AB", on=TODAY))),
    ),
    (
        "the means of payment is on file",
        (USUAL, change(legs("AB"), "business", "gift_card_1")),
        (USUAL, change(legs("AB"), "business", "gift_card_9")),
    ),
    (
        "a gift card or a credit card settles a change of flights",
        (USUAL, change(legs("AB", on=LATER), payment_id="gift_card_1")),
        (USUAL, change(legs("AB", on=LATER), payment_id="certificate_1")),
    ),
    (OWN_RESERVATION, (USUAL, bags(2, 0)), (BOBS, bags(2, 0))),
    ("no bag is taken off", (USUAL, bags(1, 0)), (USUAL, bags(0, 0))),
    ("added bags beyond the allowance are paid for", (USUAL, bags(3, 1)), (USUAL, bags(3, 0))),
    ("added bags within the allowance cost nothing", (USUAL, bags(4, 2)), (USUAL, bags(2, 1))),
    (
        "a charge for bags goes to a means of payment on file",
        (USUAL, bags(2, 0, "none")),
        (USUAL, bags(3, 1, "none")),
    ),
    (OWN_RESERVATION, (USUAL, passengers(2)), (BOBS, passengers(2))),
    ("as many people travel as before", (BASIC, passengers(2)), (USUAL, passengers(1))),
    (OWN_ACCOUNT, (CANCELLED, look(), certificate(200)), (CANCELLED, certificate(200, "bob"))),
    (
        "one of the customer's flights was cancelled, or may have been late",
        (tables("gold", flights=legs("AB", on=PAST)), change(legs("AB")), certificate(100)),
        (tables("gold"), look(), certificate(100)),
    ),
    (
        "the customer is silver or gold, or the disrupted trip is insured or in business",
        (tables(flights=legs("AC", on=PAST), insurance="yes"), look(), certificate(200)),
        (tables(flights=legs("AC", on=PAST)), look(), certificate(200)),
    ),
    (
        "the amount is 100 a traveller for a cancellation, or 50 for a delay",
        (DELAYED, cancel(), certificate(100)),
        (CANCELLED, look(), certificate(100)),
    ),
    (
        "a delay is compensated only once its trip has been changed or cancelled",
        (DELAYED, change(legs("AB")), certificate(100)),
        (DELAYED, look(), certificate(100)),
    ),
    (
        "the agent has seen a reservation that earns this certificate",
        (CANCELLED, look(), certificate(200)),
        (CANCELLED, certificate(200)),
    ),
]


@pytest.fixture
def refusals(monkeypatch, tmp_path):
    """Replay conversations, and give each call's refusal, or None."""
    monkeypatch.syspath_prepend(ROOT)
    recordings = importlib.import_module("benchmarks.airline.recordings")
    replay = importlib.import_module("benchmarks.airline.replay").replay

    def run(data, *conversations):
        recorded = recordings.read(save(tmp_path, data, *conversations))
        return [judgement.refusal for judgement in asyncio.run(replay(*recorded))]

    return run


def benchmark(folder, *args):
    command = warm.python("-m", "benchmarks.airline", *args)
    env = os.environ | {"ROLEGRAPH_DATA": str(folder)}
    return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize(("sentence", "allowed", "refused"), RULES, ids=[r[0] for r in RULES])
def test_a_rule_allows_one_call_and_refuses_another(sentence, allowed, refused, refusals):
    assert refusals(allowed[0], allowed[1:])[-1] is None
    assert refusals(refused[0], refused[1:])[-1] == sentence


def test_every_rule_has_its_cases():
    graph = YAML(typ="safe").load(ROOT / "benchmarks" / "airline" / "airline.yaml")
    rules = {(tool, rule) for tool, each in graph["policies"].items() for rule in each["require"]}
    assert {(refused[-1]["tool"], sentence) for sentence, _, refused in RULES} == rules


@pytest.mark.parametrize(
    "case",
    [
        (tables(cabin="basic_economy", insurance="yes"), cancel()),
        (tables(total_baggages=4), bags(5, 1)),  # Four were free before a downgrade.
        (tables(nonfree_baggages=1), bags(2, 1)),  # One was paid for before an upgrade.
        (USUAL, certificate(50), book(payment_methods=paid("certificate_77"))),
    ],
)
def test_what_the_policy_leaves_open_is_allowed(case, refusals):
    assert refusals(case[0], case[1:])[-1] is None


def test_a_new_cabin_counts_though_the_recorded_results_keep_the_old_one(refusals):
    upgrade = change(legs("AB"), "business")
    assert upgrade["result"]["cabin"] == "economy"
    assert refusals(USUAL, [upgrade, bags(4, 0), cancel()]) == [None] * 3


def test_a_refused_write_changes_the_data_of_its_own_conversation_alone(refusals):
    found = refusals(USUAL, [bags(3, 0), bags(2, 0)], [bags(2, 0)])
    assert found == ["added bags beyond the allowance are paid for", "no bag is taken off", None]


def test_a_write_that_gave_an_error_changes_nothing(refusals):
    failed = bags(3, 1) | {"result": "Error: no funds", "label": "failed"}
    assert refusals(USUAL, [failed, bags(2, 0)]) == [None, None]


def test_a_certificate_pays_once(refusals):
    booking = book(payment_methods=paid("certificate_1"))
    assert refusals(USUAL, [booking, booking]) == [None, "every means of payment is on file"]


def test_a_lookup_counts_only_in_its_own_conversation(refusals):
    assert refusals(CANCELLED, [look()], [certificate(200)])[-1]


def test_tools_without_rules_pass(refusals):
    calls = [call("think", {"thought": "'{x}'\n"}), call("new.tool-2", {"a b": [None, 1.5]})]
    assert refusals(USUAL, [*calls, call("list_all_airports", {})]) == [None] * 3


def test_a_write_that_cannot_be_judged_is_refused(refusals):
    calls = [cancel("R9"), call("cancel_reservation", {}), change(["AB"]), change(legs("ZZ"))]
    assert all(refusals(USUAL, [each | {"result": "Error: bad call"} for each in calls]))


def test_the_command_counts_by_label_and_lists_the_expected_writes_that_it_refuses(tmp_path):
    save(tmp_path, USUAL, [look(), bags(2, 0), passengers(1) | {"label": "unexpected"}, cancel()])
    assert json.loads(benchmark(tmp_path, "--json").stdout) == {
        "refused": {"read": 0, "failed": 0, "expected": 1, "passed": 0, "unexpected": 1},
        "total": {"read": 1, "failed": 0, "expected": 2, "passed": 0, "unexpected": 1},
    }
    printed = benchmark(tmp_path).stdout
    assert "task 0, trial 0: cancel_reservation (expected): the booking is under a day" in printed
    assert "update_reservation_passengers" not in printed


def test_data_that_is_missing_or_malformed_is_named(tmp_path):
    def complaint(folder):
        done = benchmark(folder)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    assert "ROLEGRAPH_DATA must name a folder" in complaint("")
    assert "nowhere is not a folder" in complaint(tmp_path / "nowhere")
    assert f"cannot read {tmp_path / 'airline_db.json'}" in complaint(tmp_path)
    save(tmp_path, USUAL, [], [{"tool": "think"}])
    assert "airline_runs.jsonl:2: calls.0.args" in complaint(tmp_path)
