"""Each job that people do on the pages, done in Chromium."""

import contextlib
import datetime as dt
import threading
from decimal import Decimal
from typing import Literal

import pytest
from langchain_core.messages import AIMessage
from playwright.sync_api import expect
from support import Bank, plan
from support.temporal import until
from support.waiting import LEADS, approved, event, question

from rolegraph import tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow
HOSTILE = "<img src=x onerror=alert(1)></textarea><script>alert(1)</script>\"'"
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(chromium):
    """Signs someone in. No page may break its content policy, or load from another host."""
    faults = []
    with contextlib.ExitStack() as stack:

        def sign_in(site, name="ann", groups=("leads",), **options):
            page = stack.enter_context(chromium.new_context(**options)).new_page()
            page.on(
                "console", lambda said: "Content Security" in said.text and faults.append(said.text)
            )
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on(
                "request",
                lambda it: it.url.startswith((site.url, "data:")) or faults.append(it.url),
            )
            page.goto(site.link(name, groups))
            return page

        yield sign_in
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_inbox_has_what_waits_for_me_oldest_first_with_its_evidence(serve, visit):
    terms = {"say": "Pay {input.who}?", "group": "{input.team}", "expires": "2d"}
    steps = {"known": "look()", "paid": {"call": "pay(5)", "approve": terms}}
    look = tool(name="look", effect="read")(lambda: {"balance": 4711})
    site = serve(plan(steps, input={"who": "str", "team": "str"}), look, Bank().keyless())
    page = visit(site)
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    for who, team in (("Zoë", "leads"), ("Bo", "managers"), ("Al", "leads")):
        site.agent.run({"who": who, "team": team})
    page.reload()
    expect(page.locator("article h2 .prose")).to_have_text(["Pay Zoë?", "Pay Al?"])
    expect(page.locator("article").first).to_contain_text("Expires in 2d")
    page.get_by_role("link", name="What was looked up").first.click()
    page.get_by_text("Known").click()
    expect(page.get_by_text("4711")).to_be_visible()


def test_two_leads_approve_by_keyboard_and_a_third_is_told_that_it_is_done(serve, visit, bank):
    site = serve(approved(LEADS))
    site.agent.run(run_id="r")
    ann, bob, cy = (visit(site, name) for name in ("ann", "bob", "cy"))
    for _ in range(10):
        if ann.evaluate("document.activeElement.value") != "approve":
            ann.keyboard.press("Tab")
    ann.keyboard.press("Enter")
    expect(ann.get_by_role("status")).to_contain_text("needs 1 more approval")
    expect(ann.get_by_text("1 of 2 approvals: ann")).to_be_visible()
    expect(ann.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    press(bob, "Approve")
    expect(bob.get_by_role("status")).to_contain_text("Run r is done")
    press(cy, "Approve")
    expect(cy.get_by_role("alert")).to_contain_text("bob has already approved this")
    assert bank.paid == [200]


def test_a_rejection_has_a_reason_and_its_escalation_stays_until_it_is_handled(serve, visit, bank):
    site = serve(approved(True))
    site.agent.run(run_id="r")
    page = visit(site)
    page.get_by_text("Reject…").click()
    page.get_by_label("Reason").fill("Not ours")
    press(page, "Reject")
    expect(page.locator("article")).to_contain_text("Not ours")
    page.get_by_label("What was done about it").fill("Phoned them")
    press(page, "Mark as handled")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    page.goto(f"{site.url}/runs/r")
    expect(page.locator("main")).to_contain_text("Handled by ann")
    assert (bank.paid, site.agent.replay("r").difference) == ([], None)


def test_an_edit_has_a_form_of_the_tools_types_and_nobody_approves_what_they_did_not_see(
    serve, visit
):
    sent = []

    @tool(effect="write", approve={"count": 2})
    def send(
        amount: Decimal,
        way: Literal["card", "bank"],
        on: dt.date,
        loud: bool,
        tags: list[str],
        ref: str,
    ):
        sent.append((amount, way, on, loud, tags, ref))

    site = serve(plan("x = send(Decimal('9.50'), 'card', '2030-01-31', False, ['a'], '007')"), send)
    site.agent.run(run_id="r")
    ann, bob = visit(site), visit(site, "bob")
    ann.get_by_text("Edit…").click()
    ann.get_by_label("Amount").fill("lots")
    ann.get_by_label("Way").select_option("bank")
    ann.get_by_label("Loud").select_option("yes")
    ann.get_by_label("Tags").fill('["a", "b"]')
    ann.locator("input[type=date]").fill("2030-02-01")
    press(ann, "Approve as edited")
    expect(ann.get_by_role("alert")).to_contain_text("amount")
    ann.get_by_label("Amount").fill("7.10")
    press(ann, "Approve as edited")
    expect(ann.get_by_role("status")).to_contain_text("1 more approval")
    press(bob, "Approve")
    expect(bob.get_by_role("alert")).to_contain_text("edited this request since you saw it")
    expect(bob.locator(".terms")).to_contain_text("Edited by ann")
    press(bob, "Approve")
    expect(bob.get_by_role("status")).to_contain_text("done")
    assert sent == [(Decimal("7.10"), "bank", dt.date(2030, 2, 1), True, ["a", "b"], "007")]


def test_a_question_is_answered_and_an_unknown_outcome_settled(serve, visit):
    bank = Bank(TimeoutError())
    site = serve(question(), bank.keyless())
    site.agent.run(run_id="r")
    page = visit(site)
    page.locator("article").get_by_label("N", exact=True).fill("7")
    press(page, "Answer")
    press(page, "It happened")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert (site.agent.get("r").status, bank.paid) == ("done", [7])


def test_a_stuck_run_says_why_and_can_be_cancelled(serve, visit):
    site = serve(event())
    site.agent.run(run_id="r", context={"user": 1})
    site.agent.signal("landed")
    until(lambda: site.agent.get("r").status == "stuck")
    page = visit(site)
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("started with a `context`")
    page.get_by_role("link", name="cancel it").click()
    page.get_by_text("Cancel this run…").click()
    press(page, "Cancel the run")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_a_run_is_started_from_a_form_watched_live_and_found_again(serve, visit):
    opened = threading.Event()
    inputs = {
        "who": {"type": "str", "description": "Their name"},
        "n": {"type": "int", "default": 3, "maximum": 9},
    }
    site = serve(plan("x = slow(input.n)", input=inputs), {"slow": lambda n: opened.wait(60) and n})
    page = visit(site)
    page.get_by_role("link", name="Agents").click()
    page.get_by_role("link", name="desk").click()
    expect(page.get_by_role("img", name="The nodes and edges")).to_be_visible()
    page.get_by_label("Who").fill("Zebedee")
    page.locator("[name='field.n']").fill("10")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("its maximum is 9")
    page.locator("[name='field.n']").fill("4")
    press(page, "Start")
    expect(page.locator("h1")).to_contain_text("Running")
    opened.set()
    expect(page.locator("h1")).to_contain_text("Done")
    expect(page.get_by_text("Cancel this run…")).to_have_count(0)
    site.agent.run({"who": "Other"})
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_label("Search").fill("zebed")
    page.get_by_label("Status").select_option("done")
    press(page, "Find")
    expect(page.locator(".rows > li")).to_have_count(1)
    page.goto(f"{site.url}/agents/desk")
    expect(page.get_by_role("img", name="done 2")).to_be_visible()


def test_the_chat_box_holds_a_conversation_with_a_confirmation(serve, visit, bank):
    call = {"name": "pay", "args": {"amount": 5}, "id": "1"}
    model = ScriptedModel([AIMessage("", tool_calls=[call]), HOSTILE])
    site = serve(
        {
            "extends": "rolegraph:graphs/chat.yaml",
            "policies": {"pay": {"confirm": "Pay {amount}?"}},
        },
        model=model,
    )
    page = visit(site)
    page.goto(f"{site.url}/agents/desk")
    for count, text in ((2, "Pay Ada"), (4, "yes")):
        page.get_by_label("Message", exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".message")).to_have_count(count)
    expect(page.locator(".message .prose")).to_have_text(["Pay Ada", "Pay 5?", "yes", HOSTILE])
    assert bank.paid == [5]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_no_page_overflows_and_users_text_stays_text(serve, visit, scheme):
    send = tool(name="send", effect="write", approve={"say": "Send {text}?"})(lambda text: text)
    site = serve(plan("x = send(input.text)", input={"text": "str"}, description=HOSTILE), send)
    site.agent.run({"text": HOSTILE + "w" * 300}, run_id=HOSTILE, labels={"from": HOSTILE})
    page = visit(site, HOSTILE, viewport={"width": 360, "height": 740}, color_scheme=scheme)
    links = [
        page.get_by_role("link", name="run <img").get_attribute("href"),
        "/",
        "/runs",
        "/agents/desk",
    ]
    for path in [*links, links[0].replace("/runs/", "/inbox/", 1)]:
        page.goto(site.url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("img[src=x]").count() == 0
    is_dark = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 17, 23)"
    assert is_dark == (scheme == "dark")


def test_a_token_can_be_typed_and_signing_out_ends_the_session(serve, visit):
    site = serve(approved(True))
    page = visit(site)
    press(page, "Sign out")
    page.get_by_label("Token").fill(site.token("meg"))
    press(page, "Sign in")
    expect(page.locator(".bar")).to_contain_text("meg")


def test_signing_in_goes_on_to_the_page_that_was_asked_for(serve, visit):
    site = serve(approved(True))
    site.agent.run(run_id="a/b")
    page = visit(site)
    press(page, "Sign out")
    page.goto(f"{site.url}/inbox/a%2Fb")
    page.get_by_label("Token").fill(site.token("meg"))
    press(page, "Sign in")
    expect(page).to_have_url(f"{site.url}/inbox/a%2Fb")
