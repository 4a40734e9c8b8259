"""Who may answer a request for approval, how many must, and by when."""

import pytest
from support import APPROVE, Bank, plan, scripted, write
from support.waiting import LEADS, approved, question

from rolegraph import NotAllowed, RunError, ToolFailure, load, tool


@pytest.fixture
def bank():
    return Bank()


def edit(amount):
    return {"type": "edit", "edited_action": {"args": {"amount": amount}}}


class Desk:
    def __init__(self, graph, *tools):
        self.agent = load(graph, tools=tools)
        self.run = self.agent.run(run_id="r")
        self.request = self.run.pending[0] if self.run.pending else None

    def answer(self, by, answer=APPROVE, groups=("leads",)):
        self.run = self.agent.resume("r", {self.request.id: answer}, by=by, groups=groups)
        assert self.agent.replay("r").difference is None
        return self.run

    def refuses(self, by, answer=APPROVE, groups=("leads",), *, match, error=RunError):
        before = self.agent.get("r")
        with pytest.raises(error, match=match):
            self.answer(by, answer, groups)
        assert self.agent.get("r") == before


def by_policy(terms, steps="paid = pay(200)", **policy):
    return plan(steps, policies={"pay": {"approve": terms} | policy})


@pytest.mark.parametrize("graph", [approved, by_policy])
def test_a_count_needs_different_people(bank, graph):
    desk = Desk(graph({"when": "2 > 1", "count": 2}), bank.keyless())
    assert (desk.answer("ann").status, bank.paid) == ("waiting", [])
    desk.refuses(" ANN ", match="needs another person's")
    desk.refuses("", match="must know who answers")
    assert (desk.answer("bob").status, bank.paid) == ("done", [200])


def test_terms_whose_condition_is_false_ask_nobody(bank):
    assert Desk(by_policy(LEADS | {"when": "amount > 1000"}), bank.keyless()).run.status == "done"


@pytest.mark.parametrize("answer", [APPROVE, "reject", edit(1)])
def test_an_outsider_can_do_nothing(bank, answer):
    desk = Desk(approved(LEADS), bank.keyless())
    desk.refuses("eve", answer, ["lead", "l"], match="group leads", error=NotAllowed)
    desk.refuses("eve", answer, "leadsmen", match="group leads", error=NotAllowed)


def test_one_rejection_decides_even_from_one_who_had_approved(bank):
    desk = Desk(approved({"count": 3}), bank.keyless())
    desk.answer("ann")
    desk.answer("bob")
    assert (desk.answer("ann", "reject").reason, bank.paid) == ("rejected", [])
    desk.refuses("cy", match="answered already")


def test_an_edit_starts_the_count_again_and_rewords_the_request(bank):
    desk = Desk(by_policy(LEADS | {"say": "Pay {amount} to {to}?"}), bank.keyless())
    desk.answer("ann")
    [request] = desk.answer("bob", edit(150)).pending
    assert (request.id, request.say) == (desk.request.id, "Pay 150 to ada?")
    assert (request.approvers, request.args["amount"], bank.paid) == (["bob"], 150, [])
    assert (desk.answer("ann").status, bank.paid) == ("done", [150])


def test_an_edit_below_the_threshold_keeps_the_terms_and_says_so(bank):
    desk = Desk(by_policy(LEADS | {"when": "amount > 100", "say": "Pay {amount}?"}), bank.keyless())
    [request] = desk.answer("bob", edit(50)).pending
    assert ("edited, to pay(amount=50" in request.say, request.count, bank.paid) == (True, 2, [])


def test_an_approval_that_names_its_arguments_is_not_taken_for_an_edited_call(bank):
    desk = Desk(approved(LEADS), bank.keyless())
    [edited] = desk.answer("bob", edit(5000)).pending
    desk.refuses("ann", APPROVE | {"args": desk.request.args}, match="other arguments now")
    assert desk.answer("ann", APPROVE | {"args": edited.args}).status == "done"


def test_a_steps_own_wording_says_that_it_no_longer_fits_an_edit(bank):
    desk = Desk(approved(LEADS | {"say": "Pay 200?"}), bank.keyless())
    assert "edited, to pay(amount=900" in desk.answer("bob", edit(900)).pending[0].say


def test_an_edit_cannot_take_a_call_past_stricter_terms(bank):
    steps = {"paid": {"call": "pay(5)", "approve": True}}
    desk = Desk(by_policy(LEADS | {"when": "amount > 1000"}, steps), bank.keyless())
    [request] = desk.answer("eve", edit(5000), []).pending
    assert (request.group, request.approvers, bank.paid) == ("leads", [], [])
    desk.answer("ann")
    assert (desk.answer("bob").status, bank.paid) == ("done", [5000])


def test_edits_are_few_so_that_the_rules_reads_stay_within_their_bound(bank):
    look = scripted("look", effect="read")
    graph = by_policy(LEADS, given={"seen": "look(amount)"}, require={"it is small": "seen < 999"})
    desk = Desk(graph, bank.keyless(), look)
    for amount in range(5):
        desk.answer("ann", edit(amount))
    desk.refuses("ann", edit(9), match="edited 5 times")
    assert (desk.answer("bob").status, bank.paid) == ("done", [4])
    assert 7 <= desk.run.usage.tool_calls <= desk.agent.check().bounds.tool_calls


def test_a_step_and_a_policy_must_both_be_satisfied(bank):
    steps = {"paid": {"call": "pay(5)", "approve": {"group": "finance"}}}
    desk = Desk(by_policy(LEADS, steps), bank.keyless())
    assert desk.answer("fay", groups=["finance"]).pending[0].group == "leads"
    desk.refuses("flo", groups=["finance"], match="group leads")
    desk.answer("ann")
    assert (desk.answer("bob").status, bank.paid) == ("done", [5])


def test_a_steps_mere_wording_lets_no_outsider_answer_for_a_policys_group(bank):
    steps = {"paid": {"call": "pay(5)", "approve": {"say": "Pay?"}}}
    desk = Desk(by_policy(LEADS, steps), bank.keyless())
    assert (desk.request.say, desk.request.group) == ("Pay?", "leads")
    desk.refuses("eve", "reject", [], match="group leads")


def test_only_the_listed_decisions_are_taken(bank):
    desk = Desk(approved({"decisions": ["approve", "reject"]}), bank.keyless())
    desk.refuses("ann", edit(1), match="takes only approve or reject")


def test_a_late_answer_is_refused_although_no_tick_has_seen_the_expiry(bank, clock):
    desk = Desk(approved({"expires": "1h"}), bank.keyless())
    clock(minutes=61)
    desk.refuses("ann", match="too late")
    assert [run.reason for run in desk.agent.tick()] == ["expired"]
    clock(days=-1)
    desk.refuses("ann", match="too late")
    assert bank.paid == []


def test_the_next_group_may_answer_although_no_tick_has_passed_it_on(bank, clock):
    desk = Desk(approved(LEADS | {"expires": "1h", "then": {"group": "managers"}}), bank.keyless())
    desk.answer("ann", groups=["leads", "managers"])
    clock(days=300)
    desk.refuses("bob", match="group managers, .* The time for leads has run out")
    assert (desk.answer("meg", groups=["managers"]).status, bank.paid) == ("done", [200])


def test_passing_on_forgets_the_approvals_so_far_and_a_clock_cannot_take_it_back(bank, clock):
    desk = Desk(approved(LEADS | {"expires": "1h", "then": {"group": "managers"}}), bank.keyless())
    desk.answer("ann", groups=["leads", "managers"])
    clock(hours=2)
    [run] = desk.agent.tick()
    assert (run.pending[0].approvers, run.pending[0].expires, bank.paid) == ([], None, [])
    clock(hours=-2)
    desk.refuses("bob", match="group managers")


def test_a_later_panel_that_names_no_group_keeps_the_group_and_the_count(bank, clock):
    desk = Desk(approved(LEADS | {"expires": "1h", "then": {"expires": "1h"}}), bank.keyless())
    clock(minutes=90)
    [request] = desk.agent.tick()[0].pending
    assert (request.group, request.count) == ("leads", 2)


def test_answering_one_request_does_not_put_off_anothers_expiry(clock):
    look = scripted("look", effect="read", approve={"expires": "1h"})
    desk = Desk(plan("a = look(1)\nb = look(2)"), look)
    other = desk.run.pending[1]
    clock(minutes=40)
    assert desk.answer("ann").pending == [other]


@pytest.mark.parametrize("within_subagent", [False, True])
def test_neither_any_nor_optional_covers_an_expiry(bank, clock, folder, within_subagent):
    step, more = {"call": "pay(200)", "approve": {"expires": 60}}, {}
    if within_subagent:
        inner = write(folder, "inner.json", plan({"paid": step}, needs="pay"))
        step, more = {"call": "inner()"}, {"tools": [{"graph": str(inner)}]}
    edges = {"stop": "caught", "catch": "any"}, {"stop": "named", "catch": "expired"}
    desk = Desk(plan({"x": step | {"optional": True}}, *edges, **more), bank.keyless())
    clock(minutes=2)
    assert [run.reason for run in desk.agent.tick()] == ["named"]


def test_they_still_cover_a_tools_own_failure_of_that_name():
    card = scripted("card", ToolFailure("expired"), effect="read")
    assert (
        load(plan("x = card()", {"stop": "caught", "catch": "any"}), tools=card).run().reason
        == "caught"
    )
    assert (
        load(plan({"x": {"call": "card()", "optional": True}}), tools=card).run().status == "done"
    )


def test_a_retry_after_an_expiry_asks_afresh(bank, clock):
    again = {"retry": "act", "catch": "expired", "max": 1}
    desk = Desk(approved({"count": 2, "expires": "1h"}, again), bank.keyless())
    desk.answer("ann")
    clock(hours=2)
    [request] = desk.agent.tick()[0].pending
    assert (request.id != desk.request.id, request.approvers) == (True, [])


@pytest.mark.parametrize("terms", [{"count": "amount - 200"}, {"expires": "to"}, {"say": "{to.x}"}])
def test_terms_that_cannot_be_worked_out_stop_the_call(bank, terms):
    run = Desk(by_policy(terms), bank.keyless()).run
    assert (run.reason, bank.paid) == ("invalid", [])
    assert "its approval cannot be asked for" in run.failures[0].message


def test_a_question_takes_no_late_answer(bank, clock):
    desk = Desk(question(expires="1h"), bank.keyless())
    clock(hours=2)
    desk.refuses("ann", 7, match="too late")


def test_a_question_from_a_node_that_cannot_catch_escalates_when_it_expires(bank, clock):
    graph = plan("paid = pay(input.n)", input={"n": "int | None"})
    graph["edges"]["plan"] = {"ask": "act", "say": "How much?", "for": "n", "expires": "1h"}
    desk = Desk(graph, bank.keyless())
    clock(hours=2)
    assert [(run.status, run.reason) for run in desk.agent.tick()] == [("escalated", "expired")]


def test_rules_judged_after_an_answer_see_the_time_of_the_answer(bank, clock):
    graph = by_policy(True, require={"it is recent": "(meta.now - state.began).days < 2"})
    graph["state"] = {"began": "None"}
    graph["edges"]["plan"] = {"continue": "act", "set": {"began": "meta.now"}}
    desk = Desk(graph, bank.keyless())
    clock(days=3)
    assert (desk.answer("ann").reason, bank.paid) == ("refused", [])


def test_an_edit_meets_the_count_and_the_group_that_are_worked_out_for_it(bank):
    desk = Desk(
        by_policy({"count": "2 if amount > 1000 else 1", "group": "over-{amount // 1000}"}),
        bank.keyless(),
    )
    [request] = desk.answer("eve", edit(5000), ["over-0"]).pending
    assert (request.group, request.count, bank.paid) == ("over-5", 2, [])


def test_no_edit_is_taken_once_those_who_approved_could_not_be_asked_again(bank, clock):
    steps = {"paid": {"call": "pay(5)", "approve": {"group": "finance", "expires": "1d"}}}
    desk = Desk(by_policy({"group": "leads", "expires": "5d"}, steps), bank.keyless())
    desk.answer("fay", groups=["finance"])
    clock(days=2)
    desk.refuses("ann", edit(6), match="no longer be edited")
    assert desk.answer("ann").status == "done"


def test_a_name_is_one_person_however_its_letters_are_composed(bank):
    desk = Desk(approved({"count": "2"}), bank.keyless())
    desk.answer("Jos\xe9")
    desk.refuses("Jose\u0301", match="another person's")
    desk.refuses(123, match="as text")


@pytest.mark.parametrize("amount", ["'NaN'", "float('nan')"])
def test_what_is_not_a_number_does_not_slip_under_a_threshold(amount):
    @tool(effect="write", approve="amount > 100")
    def pay(amount: float):
        pytest.fail("nobody was asked")

    [request] = load(plan(f"paid = pay({amount})"), tools=pay).run().pending
    assert (request.kind, "could not be decided" in request.why) == ("approval", True)


def test_only_the_group_that_approved_a_write_can_settle_it():
    bank = Bank(TimeoutError())
    desk = Desk(approved({"group": "leads"}), bank.keyless())
    [desk.request] = desk.answer("ann").pending
    assert (desk.request.kind, desk.request.group) == ("unknown_outcome", "leads")
    desk.refuses("eve", "not_happened", [], match="group leads", error=NotAllowed)
    assert desk.answer("bob", "happened").status == "done"
