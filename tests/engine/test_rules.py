"""A policy's rules bind every call of its tool."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, field_validator
from support import APPROVE, Bank, graph, plan, scripted, transient, write
from support.shop import CONFIRM, Shop, policies

from rolegraph import RunError, ToolFailure, load, tool
from rolegraph.testing import ScriptedModel

SIGN_IN = "me = sign_in('c1')\n"


def shop_run(steps, *edges, top=None, **cancel):
    shop = Shop()
    spec = plan(steps, *edges, policies=policies(**cancel), **(top or {}))
    agent = load(spec, tools=shop.tools)
    return shop, agent, agent.run()


def answer(agent, run, given):
    [request] = run.pending
    run = agent.resume(run.id, {request.id: given})
    assert agent.replay(run.id).difference is None
    return run


def edit(**args):
    return {"type": "edit", "edited_action": {"args": args}}


def refusals(run):
    return [(failure.kind, failure.message) for failure in run.failures]


@pytest.mark.parametrize(
    ("steps", "sentence"),
    [
        ("x = cancel_order('A1')", "the customer is signed in"),
        (SIGN_IN + "x = cancel_order('B1')", "the order is their own"),
        (SIGN_IN + "x = cancel_order('Z9')", "the order is their own"),
        (SIGN_IN + "x = cancel_order('A3')", "the order has not shipped"),
        ("x = get_profile()", "its customer_id is known"),
        ("x = get_profile()\n" + SIGN_IN, "its customer_id is known"),
    ],
)
def test_the_first_rule_that_is_false_or_has_no_value_refuses_the_call(steps, sentence):
    shop, agent, run = shop_run(steps)
    assert (run.reason, refusals(run), shop.cancelled) == ("refused", [("refused", sentence)], [])
    assert agent.replay(run.id).difference is None


def test_a_call_waits_for_the_steps_that_its_rules_look_up_and_its_reads_are_counted():
    shop, _, run = shop_run(SIGN_IN + "p = get_profile(True)\nx = cancel_order('A1')")
    assert (run.results["p"], shop.cancelled, run.usage.tool_calls) == ({"of": "c1"}, ["A1"], 4)


def test_each_item_is_judged_on_what_the_last_has_left():
    each = {"call": "cancel_order(o)", "for_each": "o in ['A1', 'A1', 'A2']"}
    shop, _, run = shop_run({"me": "sign_in('c1')", "x": each})
    assert (shop.cancelled, [failure.item for failure in run.failures]) == (["A1", "A2"], [1])


@pytest.mark.parametrize("through_agent", [False, True])
def test_parallel_calls_count_towards_a_rule_on_their_number(through_agent, tmp_path):
    bank, top = Bank(), {"policies": {"pay": {"require": {"two": "len(meta.calls.pay) < 2"}}}}
    child = plan("p = pay(input.n)", needs=["pay"], input={"n": "int"})
    top["tools"] = [{"graph": str(write(tmp_path, "payer.json", child))}]
    each = {"call": "payer(n)" if through_agent else "pay(n)", "for_each": "n in [1, 2, 3, 4]"}
    agent = load(plan({"x": each}, **top), tools=[bank.keyless()])
    run = agent.run()
    assert (bank.paid, len(run.failures), agent.replay(run.id).difference) == ([1, 2], 2, None)


def test_a_write_in_doubt_counts_against_a_rule_and_never_for_one():
    bank, ship = Bank(ToolFailure("unknown_outcome")), scripted("ship", effect="write")
    text = """
        policies:
          pay: {require: {once: not meta.calls.pay}}
          ship: {require: {paid: meta.calls.pay}}
        nodes:
          first: {role: planner, steps: {a: pay(1)}}
          act: {role: executor}
          decide: {role: controller}
          second: {role: planner, steps: {b: {call: pay(2), optional: true}, c: ship()}}
          again: {role: executor}
        edges:
          first: act
          act: decide
          decide: [{continue: second, catch: unknown_outcome}, {stop: paid}]
          second: again
          again: {stop: shipped}
    """
    run = load(graph(text), tools=[bank.keyless(), ship]).run()
    assert (refusals(run), bank.paid, ship.calls) == ([("refused", "paid")], [], [])


def test_rules_are_judged_before_anyone_is_asked_and_again_after_the_answer():
    assert shop_run(SIGN_IN + "x = cancel_order('A3')", approve=True)[2].reason == "refused"
    shop, agent, run = shop_run(SIGN_IN + "x = cancel_order('A1')", approve="order.total > 30")
    shop.orders["A1"]["status"] = "shipped"
    run = answer(agent, run, APPROVE)
    assert (refusals(run), shop.cancelled) == ([("refused", "the order has not shipped")], [])
    assert shop_run(SIGN_IN + "x = cancel_order('A2')", approve="order.total > 30")[0].cancelled


@pytest.mark.parametrize(("order", "cancelled"), [("B1", []), ("A2", ["A2"])])
def test_an_edit_is_held_to_the_rules(order, cancelled):
    shop, agent, run = shop_run(SIGN_IN + "x = cancel_order('A1')", approve=True)
    answer(agent, run, edit(order_id=order))
    assert shop.cancelled == cancelled


def test_a_further_try_is_judged_anew():
    def ship(shop):
        shop.orders["A1"]["status"] = "shipped"
        return transient()

    shop = Shop()
    shop.faults.append(ship)
    spec = plan(SIGN_IN + "x = cancel_order('A1')", policies=policies(retry=2))
    run = load(spec, tools=shop.tools).run()
    assert (run.reason, shop.cancelled) == ("refused", [])


def test_a_given_read_that_is_transient_is_so_for_the_call():
    bank, limit = Bank(), scripted("limit", transient(), 9, effect="read")
    rules = {"pay": {"given": {"most": "limit()"}, "require": {"small": "amount < most"}}}
    spec = plan("p = pay(5)", {"retry": "act", "catch": "transient", "max": 1}, policies=rules)
    assert load(spec, tools=[bank.keyless(), limit]).run().status == "done"
    assert bank.paid == [5]


def test_a_given_read_passes_its_own_rules_by_and_is_no_call_of_the_run():
    bank, look = Bank(), scripted("look", effect="read")
    rules = {
        "look": {"require": {"never": False}},
        "pay": {
            "given": {"b": "look(a + 1)", "a": "look(amount)"},
            "require": {"it is read": "b == 6 and not meta.calls.look"},
        },
    }
    load(plan("p = pay(5)", policies=rules), tools=[bank.keyless(), look]).run()
    assert (bank.paid, look.calls) == ([5], [5, 6])


def test_a_bound_argument_is_worked_out_once_and_no_edit_changes_it():
    paid, owed = [], scripted("owed", 30, 0, effect="read")

    @tool(effect="write")
    async def refund(order: str, amount: int, note: str = ""):
        paid.append((order, amount, note))

    rules = {"given": {"left": "owed(order)"}, "bind": {"amount": "left"}, "approve": True}
    again = {"retry": "act", "catch": "transient", "max": 1}
    spec = plan("r = refund('A1')\nf = flaky(r)", again, policies={"refund": rules})
    agent = load(spec, tools=[refund, owed, scripted("flaky", transient(), 1)])
    run = agent.run()
    for wrong in (edit(order="A1", amount=99), edit(order="B1")):
        with pytest.raises(RunError, match="is bound by a rule"):
            answer(agent, run, wrong)
    assert answer(agent, run, edit(order="A1", note="ok")).status == "done"
    assert paid == [("A1", 30, "ok")]


def test_a_value_of_none_is_never_bound():
    look = scripted("look", effect="read")
    spec = plan("a = look()", state={"who": None}, policies={"look": {"bind": {"x": "state.who"}}})
    assert (load(spec, tools=[look]).run().reason, look.calls) == ("refused", [])


def test_rules_read_arguments_as_the_tool_gets_them_and_never_let_one_hide_the_runs_names():
    class Line(BaseModel):
        count: int = 0

    @tool(effect="write")
    async def order(line: Line, state: str = "NY"):
        return line.count

    require = {"some": "line.count != 0", "near": "args.state == state.home"}
    top = {"state": {"home": "'NY'"}, "policies": {"order": {"require": require}}}
    endings = [
        load(plan(f"a = order({args})", **top), tools=[order]).run().reason
        for args in ("{'count': '0'}", "{}", "{'count': 1}, 'LA'", "{'count': 1}")
    ]
    assert endings == ["refused", "refused", "refused", "finished"]


def test_an_undo_is_held_to_the_rules_and_takes_its_write_out_of_the_calls():
    def ending(require):
        back = scripted("back", effect="write")
        steps = {"p": {"call": "pay(5)", "undo": "back()"}, "f": "broken(p)"}
        undo = {"stop": "undone", "catch": "any", "undo": True, "output": "meta.calls.pay"}
        rules = {"back": {"require": require, "bind": {"x": "meta.lap + 7"}}}
        tools = [Bank().keyless(), back, scripted("broken", KeyError())]
        run = load(plan(steps, undo, policies=rules), tools=tools).run()
        return run.reason, run.output, back.calls

    assert ending({"it was paid": "meta.calls.pay"}) == ("undone", [], [7])
    assert ending({"never": False}) == ("refused", None, [])


def test_a_callers_rules_and_a_subagents_both_apply_each_with_its_own_names(tmp_path):
    def policy(sentence):
        return {"pay": {"require": {sentence: "amount <= input.most"}}}

    inputs = {"n": "int", "most": "int"}
    child = plan("p = pay(input.n)", needs=["pay"], input=inputs, policies=policy("inner"))
    tools = [{"graph": str(write(tmp_path, "payer.json", child))}]
    top = plan("x = payer(n=input.n, most=5)", tools=tools, input=inputs, policies=policy("outer"))
    agent = load(top, tools=[Bank().keyless()])
    runs = [agent.run({"n": n, "most": most}) for n, most in ((4, 3), (6, 9), (4, 9))]
    assert [run.failures[0].message[-5:] for run in runs[:2]] == ["outer", "inner"]
    assert runs[2].status == "done"


THINK = """
    nodes:
      think: {role: planner, prompt: Help., native: NATIVE}
      act: {role: executor}
      decide: {role: controller}
    edges:
      think: act
      act: decide
      decide: [{repair: think, catch: any, max: 2}, {stop: finished}]
"""


def test_a_model_is_told_the_rules_and_refusals_but_no_bound_argument_or_given_read():
    shop = Shop()
    replies = ["p = get_profile(customer_id='c2')", [SIGN_IN, "x = cancel_order('B1')\n"], "No."]
    model, spec = ScriptedModel(replies), graph(THINK.replace("NATIVE", "false"))
    load(spec | {"policies": policies()}, tools=shop.tools, model=model).run()
    first, second, third = ("\n".join(m.text for m in prompt) for prompt in model.prompts)
    assert "get_profile(detail: bool = optional)" in first
    assert "refused unless: the customer is signed in; the order is their own;" in first
    assert "takes no argument 'customer_id'" in second
    assert ("rule is not met: <data>the order is their own" in third, "99" in third) == (
        True,
        False,
    )


def test_no_guarded_read_starts_early():
    look = scripted("look", effect="read")
    spec = graph(THINK.replace("NATIVE", "false")) | {"policies": {"look": {"require": {"no": 0}}}}
    load(spec, tools=[look], model=ScriptedModel([["a = look()\n", "\n"], "No."])).run()
    assert look.calls == []


@pytest.mark.parametrize(
    "reply",
    [
        "p = pay('5')",
        "p = pay(**{'amount': 2 + 3})",
        '<tool_call>{"name": "pay", "arguments": {"amount": 5}}</tool_call>',
    ],
)
def test_a_planners_calls_are_the_same_however_written_and_only_there_by_name(reply):
    text = """
        nodes: {think: {role: planner, prompt: Go.}}
        edges: {think: {stop: planned, output: [think, think.calls, meta]}}
    """
    agent = load(graph(text), tools=[Bank().keyless()], model=ScriptedModel([reply]))
    whole, [call], meta = agent.run().output
    assert (call["tool"], call["args"], [call["step"]]) == ("pay", {"amount": 5}, [*whole["steps"]])
    assert sorted(whole) == ["answer", "messages", "steps"]
    assert sorted(meta) == ["id", "lap", "results", "usage", "visits"]


def test_a_yes_allows_exactly_the_call_that_was_asked_about():
    shop, agent, run = shop_run(SIGN_IN + "x = cancel_order('A1')", approve=True, **CONFIRM)
    assert (run.pending[0].kind, run.reply) == ("confirmation", "Cancel A1, for 40?")
    with pytest.raises(RunError, match="no edit"):
        answer(agent, run, edit(order_id="A2"))
    run = answer(agent, answer(agent, run, "Yes!"), edit(order_id="A2"))
    assert (run.reply, shop.cancelled) == ("Cancel A2, for 25?", [])
    assert (answer(agent, run, "yes").status, shop.cancelled) == ("done", ["A2"])


def test_a_yes_does_not_stand_if_the_question_would_now_be_another():
    shop, agent, run = shop_run(SIGN_IN + "x = cancel_order('A1')", **CONFIRM)
    shop.orders["A1"]["total"] = 400
    assert (answer(agent, run, "yes").reason, shop.cancelled) == ("refused", [])


@pytest.mark.parametrize("words", ["no", "yes, but the other one", "yes?", "", "yesterday"])
def test_anything_but_a_plain_yes_declines(words):
    shop, agent, run = shop_run(SIGN_IN + "x = cancel_order('A1')", **CONFIRM)
    assert (answer(agent, run, words).reason, shop.cancelled) == ("rejected", [])


def test_confirmations_are_asked_one_at_a_time_in_the_graphs_own_words():
    bank, each = Bank(), {"call": "pay(n)", "for_each": "n in [1, 2, 3]"}
    top = {"policies": {"pay": {"confirm": "{amount}?"}}, "yes_words": ["ja"]}
    agent = load(plan({"x": each}, **top), tools=[bank.keyless()])
    run, asked = agent.run(), []
    for words in ("Ja.", "yes", "ja"):
        asked.append(run.reply)
        run = answer(agent, run, words)
    assert (asked, bank.paid) == (["1?", "2?", "3?"], [1, 3])


@pytest.mark.parametrize(
    ("confirm", "paid", "asked", "reason"),
    [
        ({"say": "{x}?", "when": "x > 1"}, [1], ["2?"], None),
        ({"say": "{x}?", "when": "x.odd"}, [], [], "refused"),
        ("{'' if x else 'Sure?'}", [], [], "refused"),
    ],
    ids=["only the second", "no value", "no question"],
)
def test_a_confirmation_may_have_a_condition(confirm, paid, asked, reason):
    got = scripted("pay", effect="write")
    run = load(
        plan("a = pay(1)\nb = pay(2)", policies={"pay": {"confirm": confirm}}), tools=[got]
    ).run()
    assert (got.calls, [it.question for it in run.pending], run.reason) == (paid, asked, reason)


def test_a_call_that_the_user_declined_is_asked_again_although_its_condition_has_gone():
    bank, fee = Bank(), scripted("fee", 5, 0, effect="read")
    rules = {"given": {"f": "fee()"}, "confirm": {"say": "Pay {f}?", "when": "f > 0"}}
    again = {"retry": "act", "catch": "rejected", "max": 1}
    agent = load(plan("a = pay(1)", again, policies={"pay": rules}), tools=[bank.keyless(), fee])
    assert (answer(agent, agent.run(), "no").reply, bank.paid) == ("Pay 0?", [])


@pytest.mark.parametrize(("hours", "reason"), [(25, "finished"), (1, "refused"), (-3, "refused")])
def test_a_rule_can_hold_a_deadline(hours, reason):
    rules = {"require": {"it is two hours off": "input.start - meta.now > duration('2h')"}}
    spec = plan("a = pay(1)", input={"start": "datetime"}, policies={"pay": rules})
    start = datetime.now(UTC) + timedelta(hours=hours)
    assert load(spec, tools=[Bank().keyless()]).run({"start": start}).reason == reason


def paying(bank, quota, *edges, step="pay(input.n, to=input.to)", **policy):
    inputs = {"n": "Any", "to": {"type": "str", "default": "ada"}}
    steps = {"p": step} if isinstance(step, str) or "call" in step else step
    spec = plan(steps, *edges, input=inputs, policies={"pay": {"quota": quota, **policy}})
    return load(spec, tools=[bank.keyless(), scripted("back"), scripted("broken", KeyError())])


DAILY = {"sum": "amount", "max": 10, "per": "1d"}


def test_a_quota_holds_over_runs_and_over_parallel_calls():
    bank = Bank()
    agent = paying(bank, DAILY, step={"call": "pay(input.n)", "for_each": "i in [1, 2, 3]"})
    runs = [agent.run({"n": n}) for n in (4, 2, -1)]
    assert sorted(bank.paid) == [2, 4, 4]
    assert refusals(runs[0]) == [("refused", "the sum of amount is at most 10 in 1d")]
    assert runs[0].failures[0].data == {"used": 8, "amount": 4, "max": 10}
    assert "not negative" in runs[2].failures[0].message
    assert [agent.replay(run.id).difference for run in runs] == [None] * 3


def test_quotas_count_calls_by_a_value_and_all_must_have_room():
    bank = Bank()
    agent = paying(bank, [{"max": 1, "per": "1h", "by": "to"}, DAILY])
    for n, to in ((1, "ada"), (2, "ada"), (10, "bo"), (9, "bo")):
        agent.run({"n": n, "to": to})
    assert bank.paid == [1, 9]


def test_nobody_is_asked_about_a_call_that_a_quota_has_no_room_for():
    assert paying(Bank(), DAILY, approve=True).run({"n": 11}).reason == "refused"


def test_a_certain_failure_gives_its_share_back_and_a_write_in_doubt_keeps_it():
    agent = paying(bank := Bank(ToolFailure("declined"), ToolFailure("unknown_outcome")), DAILY)
    runs = [agent.run({"n": 10}) for _ in range(3)]
    assert [run.reason for run in runs] == ["declined", "unknown_outcome", "refused"]
    bank.faults.append(ToolFailure("declined"))
    answer(agent, runs[1], "not_happened")
    assert (agent.run({"n": 10}).status, bank.paid) == ("done", [10])


def test_an_undo_gives_its_share_back():
    steps = {"p": {"call": "pay(input.n)", "undo": "back()"}, "f": "broken(p)"}
    agent = paying(Bank(), DAILY, {"stop": "undone", "catch": "error", "undo": True}, step=steps)
    assert [agent.run({"n": 10}).reason for _ in range(2)] == ["undone"] * 2


def test_a_quota_adds_exactly_and_refuses_what_is_not_finite():
    @tool(effect="write")
    async def send(amount: float):
        return amount

    rules = {"send": {"quota": DAILY | {"max": 0.3}}}
    agent = load(plan("s = send(input.n)", input={"n": "float"}, policies=rules), tools=[send])
    amounts = (float("nan"), float("inf"), 0.1, 0.2, Decimal("1e-9"))
    assert [agent.run({"n": n}).status == "done" for n in amounts] == [0, 0, 1, 1, 0]


def test_earlier_calls_are_listed_as_their_tool_got_them():
    @tool(effect="write")
    def pay(to: UUID, amount: int = 5):
        return amount

    once = "[to, 5] not in [[c.args.to, c.args.amount] for c in meta.calls.pay]"
    steps = {"p": {"call": f"pay(to='{'A' * 32}', amount=n)", "for_each": "n in [5, 6]"}}
    run = load(plan(steps, policies={"pay": {"require": {"once": once}}}), tools=[pay]).run()
    assert refusals(run) == [("refused", "once")]


@pytest.mark.parametrize("amount", ["-500", "'nan'"])
def test_rules_read_what_a_langchain_tools_validators_make_of_an_argument(amount):
    class Payment(BaseModel):
        amount: float
        _unsigned = field_validator("amount")(lambda amount: abs(amount))

    pay = StructuredTool.from_function(
        lambda amount: amount, name="pay", description="Pay.", args_schema=Payment
    )
    rules = {"pay": {"effect": "write", "require": {"small": "not amount > 100"}}}
    run = load(plan(f"p = pay({amount})", policies=rules), tools=[pay]).run()
    assert refusals(run) == [("refused", "small")]


def test_a_conflict_does_not_tell_of_a_bound_argument():
    rules = {"pay": {"bind": {"to": "'hidden'"}, "key": "{to}"}}
    run = load(plan("a = pay(1)\nb = pay(2)", policies=rules), tools=[Bank().keyless()]).run()
    assert [(f.kind, "hidden" in f.message) for f in run.failures] == [("conflict", False)]
