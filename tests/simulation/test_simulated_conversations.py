"""Whatever models call and approvers edit, no call passes a rule, and no thread sees another."""

from collections import Counter

import pytest
from support import size
from support.simulation.conversations import try_conversations
from support.simulation.desk import POLICIES
from support.simulation.outside import Broken

from rolegraph._engine.calls import guards, rules
from rolegraph._hosts import threads
from rolegraph._journal import quotas

pytestmark = pytest.mark.slow


def test_no_call_passes_a_rule():
    seen = sum(map(try_conversations, range(size(6, full=20))), Counter())
    wanted = [*POLICIES["refund"]["require"], "paid", "edit", "kill", "its customer is known"]
    assert [what for what in wanted if not seen[what]] == []


def judge_nothing(patch):
    patch(rules, "_require", lambda *_: None)


def confirm_everything(patch):
    patch(guards._is_confirmed, "__code__", guards._has_a_key.__code__)


def count_nothing(patch):
    patch(quotas, "_used", lambda *_: 0)


def mix_threads(patch):
    after, last = threads.Thread._after, {}

    async def of_another(thread, stored):
        last[thread.id] = turn = await after(thread, stored)
        return threads.replace(turn, kept=next(iter(last.values())).kept)

    patch(threads.Thread, "_after", of_another)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (judge_nothing, "another's|not due|twice|facts of {'rules"),
        (confirm_everything, "not confirmed"),
        (count_nothing, "over the quota"),
        (mix_threads, "shown the facts"),
    ],
)
def test_a_fault_that_is_put_in_is_found(monkeypatch, fault, words):
    fault(monkeypatch.setattr)
    with pytest.raises(Broken, match=words):
        list(map(try_conversations, range(1, 10)))
