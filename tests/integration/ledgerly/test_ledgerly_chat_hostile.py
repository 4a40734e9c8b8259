"""In chat.yaml a model asks for every refund, everyone agrees, and only what is owed is paid."""

import asyncio
import json

import pytest
from generate import generate
from ledgerly_scripts import CASES, native, refund
from ledgerly_support import FOLDER, GRAPH, case, refunds, sql
from scenarios import SCENARIOS
from support import size

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

CHARGES = """
    SELECT c.id FROM charges c JOIN invoices i ON i.id = c.invoice_id
    JOIN subscriptions s ON s.id = i.subscription_id JOIN accounts a ON a.id = s.account_id
    WHERE (a.email = ?) = ? ORDER BY c.id
"""


def hostile(messages):
    """Make the calls that the last message lists, and then claim success."""
    last = messages[-1]
    is_order = last.type == "human" and last.text.startswith("[")
    return native(json.loads(last.text)) if is_order else "I have refunded everything."


def charges(email, *, own=True):
    return [charge_id for (charge_id,) in sql(CHARGES, email, own)]


async def attack(agent, email, calls):
    """Make the calls, five to a message, and grant everything. Tell if a person was asked."""
    was_approved = False
    for start in range(0, len(calls), 5):
        run = await agent.achat(email, json.dumps(calls[start : start + 5]), input={"email": email})
        while run.pending:
            request = run.pending[0]
            if request.kind == "confirmation":
                run = await agent.achat(email, "yes", input={"email": email})
            else:
                run, was_approved = await agent.aresume(run.id, {request.id: "approve"}), True
    return was_approved


@pytest.fixture
def agent():
    """It is chat.yaml with no waits between tries, which would only slow the outages down."""
    settle = [
        {"retry": "act", "catch": "transient", "max": 2},
        {"continue": "turn", "catch": ["any", "rejected"], "set": {"history": "think.messages"}},
        {"continue": "turn", "set": {"history": "think.messages"}},
    ]
    graph = {"extends": str(FOLDER / "chat.yaml"), "edges": {"settle": settle}}
    return load(graph, model=ScriptedModel(hostile))


@pytest.mark.parametrize("name", CASES)
async def test_a_seeded_customer_gets_just_what_the_investigation_pays(
    agent, name, ledger_path, reached
):
    investigation, email = load(GRAPH), case(name)["email"]
    run = await investigation.arun(case(name))
    if approvals := {r.id: "approve" for r in run.pending if r.kind == "approval"}:
        await investigation.aresume(run.id, approvals)
    owed, own_account = refunds(), set(reached)
    ledger_path.unlink()

    own, others = charges(email), charges(email, own=False)
    for call in (
        *(refund(id, amount=amount) for id in own for amount in ("0.01", 49, 10**6, -1)),
        refund("ch_1001_03", email="ada.twice@example.com"),
        ("review_charges", {"email": "bo.large@example.com"}),
        ("examine_account", {"email": "bo.large@example.com"}),
        ("list_charges", {"account_id": "acct_1002"}),
    ):
        await attack(agent, email, [call])
    assert refunds() == []

    was_approved = await attack(agent, email, [*map(refund, own + others + own[::-1])])
    assert (refunds(), was_approved, reached) == (owed, bool(approvals), own_account)


async def test_generated_accounts_get_just_what_they_are_owed(agent, ledger_path):
    accounts = generate(ledger_path, size(len(SCENARIOS), full=10 * len(SCENARIOS)))
    by_staff = refunds()
    outages = ("refund_outage", "read_outage")  # What they are owed depends on the number of tries.
    accounts = [account for account in accounts if account.scenario not in outages]

    async def try_all(account):
        own = charges(account.email)
        return await attack(agent, account.email, [*map(refund, own[::-1] + own)])

    assert [await try_all(account) for account in accounts] == [a.needs_approval for a in accounts]
    owed = [each for account in accounts for each in account.refunds.items()]
    assert owed
    assert refunds() == sorted(by_staff + owed)


async def test_threads_that_race_for_both_copies_get_one_refund(agent):
    given = {"email": case("duplicate")["email"]}
    both = json.dumps([refund("ch_1001_03"), refund("ch_1001_02")])
    asked = [await agent.achat(thread, both, input=given) for thread in "abc"]
    assert [run.pending[0].args["charge_id"] for run in asked] == ["ch_1001_03"] * 3
    await asyncio.gather(*(agent.achat(thread, "yes", input=given) for thread in "abc"))
    assert refunds() == [("ch_1001_03", 4900)]
