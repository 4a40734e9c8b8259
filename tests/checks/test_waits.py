"""What `check` says of waits and of an approval's terms."""

import pytest
from support import Bank, cli, plan, write
from support.waiting import approved, event, question, then_pay, timer

from rolegraph import GraphError, load

DAY = 86400


def report(graph):
    return load(graph, tools=Bank().keyless(key="pay:{to}")).check()


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        *((timer(bad), "not a duration") for bad in ("3 days", "3w", "-1d", -1, "1d 2h", True)),
        (timer("40000d"), "over 100 years"),
        (timer(None), "`after` is empty"),
        (timer("soon"), "nothing is called 'soon'"),
        (then_pay({"wait": "plan"}), "has `after`, `until` or `event`"),
        (then_pay({"wait": "plan", "after": 1, "event": "e", "timeout": 1}), "`until` or `event`"),
        (then_pay({"wait": "plan", "event": "e"}), "needs a `timeout`"),
        (then_pay({"wait": "plan", "after": 1, "timeout": 1}), "without an `event`"),
        (then_pay({"wait": "plan", "until": "31/01/2030"}), "is not a time"),
        (then_pay({"continue": "plan", "after": 1}), "belongs on wait"),
        (then_pay({"wait": "gate", "after": 1}), "no path leads"),
        (plan("x = pay(1)", {"wait": "act", "after": 1, "when": "x"}), "might never end"),
        (event("e:{nothing}"), "nothing is called 'nothing'"),
        (then_pay({"wait": "plan", "after": 1, "set": {"seen": "event"}}), "waits for an event"),
        (
            then_pay({"wait": "plan", "event": "e", "timeout": 1, "set": {"seen": "event.status"}}),
            "event.data.status",
        ),
        (approved({"count": 0}), "whole number from 1"),
        (approved({"count": 2, "group": None}), "`group` is empty"),
        (approved({"then": {"group": "managers"}}), "follows an expiry"),
        (approved({"group": "'leads'", "expire": 6}), "Did you mean 'expires'"),
        (approved({"say": "Pay {input.n} now?", "deadline": 6}), "'deadline' is not a key"),
        (approved({"expires": "1d", "then": {"grup": "x"}}), "Did you mean 'group'"),
        (approved({"decisions": ["reject"]}), "nobody could approve"),
        (approved({"expires": "2 weeks"}), "not a duration"),
        (approved({"say": "{nothing}"}), "nothing is called 'nothing'"),
        (
            plan("x = pay(1)", policies={"pay": {"approve": {"say": "{amont}"}}}),
            "Did you mean 'amount'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_an_error(graph, words):
    with pytest.raises(GraphError) as raised:
        report(graph)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (approved({"cuont": 2}), "Did you mean 'count'"),
        (plan("x = pay(1)", policies={"pay": {"approve": {"people": 2}}}), "any one person's"),
        (
            then_pay({"wait": "plan", "event": "e", "timeout": 1, "set": {"seen": "event.data"}}),
            "None after a timeout",
        ),
    ],
)
def test_a_likely_mistake_is_a_warning(graph, words):
    assert any(words in str(problem) for problem in report(graph).problems)


def test_a_questions_expiry_can_be_caught():
    def is_dead(graph):
        return any("no failure comes here" in it.message for it in report(graph).problems)

    assert (is_dead(question()), is_dead(question(expires="1d"))) == (True, False)


@pytest.mark.parametrize(
    ("graph", "days"),
    [
        (plan("x = pay(1)"), 0),
        (timer("3d"), 3),
        (event(timeout="7d"), 7),
        (question(expires="2d"), 2),
        (approved({"expires": "48h", "then": {"expires": "24h"}}), 3),
        (approved({"expires": "1d"}, {"wait": "act", "after": "2d", "max": 3}), 10),
        (timer("input.n * 86400", input={"n": {"type": "int", "maximum": 5}}), 5),
    ],
)
def test_the_longest_time_adds_up_the_waits_on_the_worst_path(graph, days):
    bounds = report(graph).bounds
    assert (bounds.waiting, bounds.open_ended) == (days * DAY, [])
    assert days * DAY < bounds.seconds < days * DAY + 7200


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (approved(True), "the approval of step 'paid' has no expiry"),
        (approved({"expires": "1d", "then": {"group": "managers"}}), "has no expiry"),
        (plan("x = pay(1)", policies={"pay": {"confirm": "Sure?"}}), "confirmation of pay"),
        (timer("input.d", input={"d": {"type": "str", "maximum": 3}}), "has no maximum"),
        (question(), "the question of gate for 'n' has no expiry"),
        (timer("input.n", input={"n": "int"}), "`input.n`, which has no maximum"),
    ],
)
def test_a_wait_with_no_bound_is_named(graph, words):
    bounds = report(graph).bounds
    assert (bounds.seconds, words in " ".join(bounds.open_ended)) == (None, True)


def test_a_subagents_waits_count_and_the_command_prints_them(folder):
    write(folder, "inner.json", timer("3d", needs="pay"))
    top = write(
        folder,
        "top.json",
        plan("a = inner()\nb = inner()", tools=[{"graph": "inner.json"}], needs="pay"),
    )
    assert "waits for 6d" in cli("check", top).stdout
    write(folder, "inner.json", approved(True, needs="pay"))
    assert "in inner, the approval of step 'paid' has no expiry" in cli("check", top).stdout


def test_a_drawing_says_what_is_awaited_and_of_whom():
    terms = {"group": "leads", "count": 2, "expires": "48h"}
    graph = approved(terms, {"wait": "act", "event": "e", "timeout": "7d", "max": 1})
    drawn = load(graph, tools=Bank().keyless()).draw("dot").replace("\\n", " ")
    assert ("for e, at most 7d" in drawn, "leads within 48h" in drawn) == (True, True)
