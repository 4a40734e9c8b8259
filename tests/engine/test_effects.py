"""No write is made twice: within a run, across its edges, and across runs."""

import asyncio
from decimal import Decimal

import pytest
from support import APPROVE, Bank, graph, plan, scripted, transient, write

from rolegraph import RunError, ToolFailure, load, tool

RETRY = {"retry": "act", "catch": "any", "max": 2}


class ServerError(Exception):
    status_code = 503


@pytest.mark.parametrize("fault", [TimeoutError(), ConnectionResetError(), ServerError()])
def test_a_write_that_may_have_happened_is_made_again_under_the_same_key(fault, journal):
    bank = Bank(fault)
    run = load(plan("a = pay(5)", RETRY), tools=[bank.keyed()], journal=journal).run()
    assert (run.status, bank.paid, len(bank.keys), run.pending) == ("done", [5], 2, [])


def test_twin_writes_and_other_runs_get_keys_of_their_own():
    bank = Bank()
    agent = load(plan("a = pay(5)\nb = pay(5)"), tools=[bank.keyed()])
    agent.run()
    agent.run()
    assert bank.paid == [5] * 4


@pytest.mark.parametrize("kind", ["retry", "repair", "continue"])
def test_a_call_of_unknown_outcome_is_not_made_again_across_any_edge(kind, journal):
    bank = Bank(TimeoutError())
    step = {"call": "pay(5)", "retry": 3, "optional": True}
    back = {kind: "plan", "catch": "unknown_outcome", "max": 2}
    run = load(plan({"a": step}, back), tools=[bank.keyless()], journal=journal).run()
    assert (run.status, run.reason, bank.paid) == ("escalated", "unknown_outcome", [5])
    assert [(r.kind, r.tool, r.args) for r in run.pending] == [
        ("unknown_outcome", "pay", {"amount": 5})
    ]


def test_a_timeout_that_a_tool_words_as_transient_is_still_unknown():
    @tool(effect="write", retry=2)
    def pay():
        raise transient() from TimeoutError()

    run = load(plan("a = pay()"), tools=[pay]).run()
    assert (run.reason, run.usage.tool_calls) == ("unknown_outcome", 1)


def test_a_refused_connection_is_certain_so_any_write_is_tried_again():
    pay = scripted("pay", ConnectionRefusedError(), "paid", effect="write", retry=1)
    assert load(plan("a = pay()"), tools=[pay]).run().results == {"a": "paid"}


def test_a_tool_of_undeclared_effect_is_treated_as_one_that_may_write():
    run = load(plan("a = send()", RETRY), tools=[send := scripted("send", TimeoutError())]).run()
    assert (run.reason, len(send.calls)) == ("unknown_outcome", 1)


@pytest.mark.parametrize(
    ("answer", "paid", "result"),
    [
        ("happened", [5], None),
        ({"type": "happened", "result": "receipt"}, [5], "receipt"),
        ("not_happened", [5, 5], {"paid": 5}),
    ],
)
def test_a_run_goes_on_once_a_person_settles_the_outcome(answer, paid, result, journal):
    bank = Bank(TimeoutError())
    agent = load(
        plan("a = pay(5)\nb = echo([a])"), tools=[bank.keyless(), scripted("echo")], journal=journal
    )
    run = agent.run()
    assert agent.resume(run.id).status == "escalated"
    run = agent.resume(run.id, {run.pending[0].id: answer})
    assert (run.status, run.results["b"], bank.paid) == ("done", [result], paid)
    assert (run.pending, run.failures, agent.replay(run.id).difference) == ([], [], None)


def test_a_write_whose_result_cannot_be_stored_is_not_made_again():
    pay = scripted("pay", object(), effect="write")
    run = load(plan("a = pay()", RETRY), tools=[pay]).run()
    assert (run.reason, len(pay.calls)) == ("error", 1)


def keyed_agent(pay, journal=None, **step):
    step = {"call": "pay(input.amount)", **step}
    return load(plan({"a": step}, input={"amount": "int"}), tools=[pay], journal=journal)


def test_a_business_key_holds_across_runs_and_other_arguments_conflict(journal):
    bank = Bank()
    agent = keyed_agent(bank.keyless(key="pay:{to}"), journal)
    first, second, other = (agent.run({"amount": amount}) for amount in (5, 5, 9))
    assert (bank.paid, second.results, second.usage.tool_calls) == ([5], first.results, 0)
    assert (other.reason, first.id in other.failures[0].message) == ("conflict", True)


def test_nobody_is_asked_to_approve_what_its_key_says_is_done():
    agent = keyed_agent(Bank().keyless(key="pay:{to}"), approve=True)
    run = agent.run({"amount": 5})
    agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert agent.run({"amount": 5}).status == "done"


def test_a_write_that_failed_for_certain_frees_its_key(journal):
    bank = Bank(ToolFailure("declined"))
    agent = keyed_agent(bank.keyed(key="pay:{to}"), journal)
    assert [agent.run({"amount": amount}).reason for amount in (5, 9)] == ["declined", "finished"]
    assert bank.paid == [9]


def test_a_certain_failure_does_not_free_a_key_that_an_earlier_try_may_have_used():
    bank = Bank(TimeoutError(), transient())
    agent = keyed_agent(bank.keyed(key="pay:{to}"), retry=1)
    assert [agent.run({"amount": n}).reason for n in (5, 9, 5)] == [
        "transient",
        "conflict",
        "finished",
    ]
    assert bank.paid == [5]


def test_an_unknown_outcome_blocks_its_key_in_other_runs_until_it_is_settled(journal):
    bank = Bank(TimeoutError())
    agent = keyed_agent(bank.keyless(key="pay:{to}"), journal)
    first, second = agent.run({"amount": 5}), agent.run({"amount": 5})
    assert second.reason == "unknown_outcome"
    assert agent.resume(second.id, {second.pending[0].id: "happened"}).status == "done"
    with pytest.raises(RunError, match="knows that this call happened"):
        agent.resume(first.id, {first.pending[0].id: "not_happened"})
    assert bank.paid == [5]


async def test_runs_that_race_for_one_key_make_one_write_and_share_its_result(journal):
    arrived, paid = asyncio.Barrier(8), []

    @tool(effect="read")
    async def meet():
        await arrived.wait()

    @tool(effect="write", key="only")
    async def pay():
        paid.append(1)
        await asyncio.sleep(0)
        return "receipt"

    agent = load(plan("a = meet()\nb = pay()"), tools=[meet, pay], journal=journal)
    runs = await asyncio.gather(*(agent.arun() for _ in range(8)))
    assert (paid, {run.results["b"] for run in runs}) == ([1], {"receipt"})


def replanning(folder, plans, tools):
    write(
        folder,
        "planner.py",
        "def steps(input, meta): return input['plans'][meta['visits']['plan'] - 1]",
    )
    text = """
        input: {plans: "list[str]"}
        nodes:
          plan: {role: planner, uses: "planner.py:steps"}
          act: {role: executor}
          decide: {role: controller}
        edges:
          plan: act
          act: decide
          decide: [{repair: plan, max: len(input.plans) - 1}, {stop: finished}]
    """
    agent = load(write(folder, "graph.yaml", text), tools=tools)
    return agent, agent.run({"plans": plans})


def test_a_repaired_plan_keeps_a_write_whatever_its_name_or_spelling(folder):
    paid = []

    @tool(effect="write")
    def pay(amount: Decimal, note: str = ""):
        paid.append(amount)

    plans = ["a = pay(5)", "b = pay(amount='5.00', note='')", "c = pay(5.0)\nd = pay(5)"]
    assert replanning(folder, plans, [pay])[1].status == "done"
    assert paid == [5, 5]


def test_a_repair_reads_again_only_what_a_later_write_touched(folder):
    near, far = (
        scripted("near", effect="read", touches="a"),
        scripted("far", effect="read", touches="b"),
    )
    put = scripted("put", effect="write", touches="a")
    replanning(
        folder, ["a = near()\nb = far()\nc = put()", "x = near()\ny = far()"], [near, far, put]
    )
    assert (len(near.calls), len(far.calls)) == (2, 1)


@pytest.mark.parametrize(
    "second", ["b = balance()\np = pay(b // 2)", "x = balance()\ny = echo(x)\nz = pay(y // 2)"]
)
def test_a_write_whose_arguments_changed_through_a_reread_needs_approval(folder, second):
    bank = Bank()
    tools = [scripted("balance", 100, 50, effect="read"), scripted("echo"), bank.keyless()]
    _, run = replanning(folder, ["b = balance()\np = pay(b // 2)", second], tools)
    assert (run.status, bank.paid, run.pending[0].args) == (
        "waiting",
        [50],
        {"amount": 25, "to": "ada"},
    )
    assert "made again" in run.pending[0].why


def test_the_guard_follows_a_reread_through_facts_and_state():
    text = """
        input: {go: str | None}
        state: {half: 0}
        nodes:
          look: {role: planner, steps: {b: balance()}}
          fetch: {role: executor}
          see: {role: observer, facts: {half: b // 2}}
          change: {role: planner, steps: {p: pay(state.half)}}
          act: {role: executor}
        edges:
          look: fetch
          fetch: see
          see: {continue: change, set: {half: see.half}}
          change: act
          act: {ask: look, for: go, say: More, max: 1}
    """
    bank = Bank()
    agent = load(graph(text), tools=[scripted("balance", 100, 50, effect="read"), bank.keyless()])
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: "yes"})
    assert (run.pending[0].kind, bank.paid) == ("approval", [50])


def saga(*edges, book=None, cancel=None, **top):
    book = book or scripted("book", effect="write")
    cancel = cancel or scripted("cancel", effect="write")
    steps = {
        "flight": {"call": "book('flight')", "undo": "cancel(flight)"},
        "rooms": {"call": "book(n)", "for_each": "n in [1, 2]", "undo": "cancel([n, rooms])"},
        "card": "charge()",
    }
    tools = [book, cancel, scripted("charge", ToolFailure("declined"), "ok", effect="write")]
    edges = edges or [{"escalate": "undone", "catch": "any", "undo": True}]
    return load(plan(steps, *edges, **top), tools=tools), book, cancel


def test_undo_runs_for_the_finished_writes_the_last_first():
    agent, _, cancel = saga()
    run = agent.run()
    assert (run.reason, cancel.calls, run.results) == ("undone", [[2, 2], [1, 1], "flight"], {})


def test_an_undo_that_fails_escalates_and_stops_undoing():
    agent, _, cancel = saga(cancel=scripted("cancel", ToolFailure("too_late"), effect="write"))
    run = agent.run()
    assert (run.status, run.reason, len(cancel.calls)) == ("escalated", "too_late", 1)
    assert "the undo of book failed" in run.failures[0].message


def test_an_undo_obeys_the_policy_of_its_tool():
    agent, _, cancel = saga(policies={"cancel": {"approve": "x == [1, 1]"}})
    run = agent.run()
    assert (run.status, cancel.calls) == ("waiting", [[2, 2]])
    run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert (run.reason, cancel.calls) == ("undone", [[2, 2], [1, 1], "flight"])


def test_a_write_that_was_undone_is_made_again_under_a_new_idempotency_key():
    keys = []

    @tool(effect="write", key="book:{x}")
    def book(x, idempotency_key):
        keys.append(idempotency_key)
        return x

    agent, _, _ = saga({"retry": "act", "catch": "any", "undo": True, "max": 1}, book=book)
    assert (agent.run().status, len(keys), len(set(keys))) == ("done", 6, 6)


@pytest.mark.parametrize(
    "first", [ConnectionRefusedError(), type("Busy", (Exception,), {"status": 429})()]
)
def test_a_timeout_at_a_standby_is_unknown_although_the_first_try_was_refused(first):
    @tool(effect="write", retry=2)
    def pay():
        try:
            raise first
        except type(first):
            raise TimeoutError from None

    run = load(plan("a = pay()"), tools=[pay]).run()
    assert (run.reason, run.usage.tool_calls) == ("unknown_outcome", 1)


@pytest.mark.parametrize(("vouches", "reason"), [(False, "unknown_outcome"), (True, "down")])
def test_a_failure_raised_over_a_timeout_is_unknown_unless_the_tool_vouches_for_it(vouches, reason):
    @tool(effect="write")
    def pay():
        try:
            raise TimeoutError
        except TimeoutError as error:
            raise ToolFailure("down") from (None if vouches else error)

    assert load(plan("a = pay()"), tools=[pay]).run().reason == reason


def test_an_undo_that_its_key_would_skip_escalates_and_claims_no_rollback():
    cancel = scripted("cancel", effect="write", key="cancel:{x}")
    steps = {"a": {"call": "book(1)", "undo": "cancel(1)"}, "b": "fail()"}
    edges = {"retry": "act", "max": 1}, {"escalate": "rolled_back"}
    graph = plan(steps, *(edge | {"catch": "any", "undo": True} for edge in edges))
    tools = [
        scripted("book", effect="write"),
        cancel,
        scripted("fail", ToolFailure("no"), effect="write"),
    ]
    assert (load(graph, tools=tools).run().reason, cancel.calls) == ("conflict", [1])


@pytest.mark.parametrize(
    ("undo", "status", "calls"), [("a.paid", "escalated", [50]), ("bill", "waiting", [])]
)
def test_the_undo_of_an_edited_write_needs_approval_unless_it_reads_the_result(undo, status, calls):
    steps = {
        "bill": "echo(240)",
        "a": {"call": "pay(bill)", "undo": f"unpay({undo})"},
        "b": "fail()",
    }
    unpay, fail = (
        scripted("unpay", effect="write"),
        scripted("fail", ToolFailure("no"), effect="write"),
    )
    graph = plan(steps, {"escalate": "undone", "catch": "any", "undo": True})
    agent = load(graph, tools=[scripted("echo"), Bank().keyless(approve=True), unpay, fail])
    run = agent.run()
    run = agent.resume(
        run.id, {run.pending[0].id: {"type": "edit", "edited_action": {"args": {"amount": 50}}}}
    )
    assert (run.status, unpay.calls) == (status, calls)


def test_a_plan_that_is_taken_in_laps_keeps_its_calls_for_a_repair_and_an_undo():
    bank, unpay = Bank(), scripted("unpay", effect="write")
    edges = [
        {"repair": "plan", "catch": "any", "max": 1},
        {"escalate": "undone", "catch": "any", "undo": True},
        {"continue": "act", "when": "act.remaining", "max": 9},
    ]
    steps = {"a": {"call": "pay(100)", "undo": "unpay(100)"}, "b": "fail()"}
    tools = [bank.keyless(), unpay, scripted("fail", ToolFailure("no"), effect="write")]
    run = load(plan(steps, *edges, executor={"take": 1}), tools=tools).run()
    assert (run.reason, bank.paid, unpay.calls) == ("undone", [100], [100])


def test_an_answer_that_changes_a_finished_write_needs_approval():
    bank = Bank()
    ask = {"ask": "plan", "catch": "any", "for": "name", "say": "Who?", "max": 1}
    tools = [bank.keyless(), scripted("fail", ToolFailure("no"), 1, effect="write")]
    agent = load(
        plan("a = pay(5, input.name)\nb = fail()", ask, input={"name": "str"}), tools=tools
    )
    run = agent.run({"name": "ann"})
    run = agent.resume(run.id, {run.pending[0].id: "Ann"})
    assert (run.pending[0].kind, bank.paid) == ("approval", [5])


def test_a_settled_run_goes_on_though_an_earlier_edge_undid_its_writes():
    hold, drop = scripted("hold", effect="write"), scripted("drop", effect="write")
    steps = {"held": {"call": "hold()", "undo": "drop()"}, "paid": "pay(5)"}
    bank = Bank(ToolFailure("declined"), TimeoutError())
    graph = plan(steps, {"retry": "act", "catch": "declined", "max": 1, "undo": True})
    agent = load(graph, tools=[hold, drop, bank.keyless()])
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: "happened"})
    assert (run.status, len(hold.calls), len(drop.calls), bank.paid) == ("done", 2, 1, [5])
