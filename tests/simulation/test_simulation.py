"""Generated graphs keep the promises through mishaps, and a broken promise would be found."""

from collections import Counter

import pytest
from support import size
from support.simulation.cases import shrink, try_seed

from rolegraph._base import secrets
from rolegraph._engine.calls import guards, identity, steps
from rolegraph._engine.roles import executor
from rolegraph._engine.world import Attempt
from rolegraph._journal import claims

pytestmark = pytest.mark.slow


def test_simulated_runs_keep_every_promise():
    seen = Counter()
    for seed in range(size(20, full=40)):
        counts, failed = try_seed(seed)
        assert failed is None, f"make simulate ARGS='--first {seed} --runs 1' shrinks {failed[1]!r}"
        seen += counts
    mishaps = ["kill", "stop", "lost", "hang", "cancel", "restart", "change", "weekend"]
    requests, endings = ["approval", "question", "unknown_outcome"], ["done", "escalated"]
    assert [what for what in (*mishaps, *requests, *endings, "compared") if not seen[what]] == []


def test_a_seed_always_goes_the_same_way():
    assert try_seed(855, runs=6) == try_seed(855, runs=6)


@pytest.mark.parametrize(
    "seed", [119, 169, 290, 480, 774, 1096, 1200, 1298, 1304, 1556, 2293, 2973, 4461, 7064]
)
def test_rare_cases(seed):
    assert try_seed(seed)[1] is None


def forget_what_a_visit_saw(patch):
    enter = executor._enter
    patch(executor, "_enter", lambda frame: setattr(frame, "entry", None) or enter(frame))
    patch(steps.StepRunner, "_decided", lambda *_: None)


def forget_that_text_may_be_masked(patch):
    patch(steps.StepRunner, "_decided", lambda *_: None)
    patch(identity.CallIndex, "_index_remasked", lambda *_: None)


def resend_old_doubt(patch):
    patch(claims, "abs", lambda age: 0, raising=False)


def keep_old_rechecks(patch):
    patch(Attempt, "afresh", property(lambda _: False, lambda *_: None))


def ask_nobody(patch):
    patch(guards, "_why_ask", lambda *_: "")


def miss_secret_numbers(patch):
    patch(secrets.Vault, "clean_atom", lambda _, atom: atom)


@pytest.mark.parametrize(
    ("revert", "promise", "seed"),
    [
        (forget_what_a_visit_saw, "once", 3),
        (forget_that_text_may_be_masked, "once", 169),
        (resend_old_doubt, "once", 63),
        (keep_old_rechecks, "fresh", 15),
        (ask_nobody, "approval", 169),
        (miss_secret_numbers, "secret", 4),
    ],
)
def test_a_fault_that_is_put_back_is_found(monkeypatch, revert, promise, seed):
    revert(monkeypatch.setattr)
    _, (_, fault) = try_seed(seed)
    assert fault.args[0] == promise


def test_a_failure_shrinks(monkeypatch):
    ask_nobody(monkeypatch.setattr)
    case, fault = try_seed(169)[1]
    small, same = shrink(case, fault, patience=60)
    assert (same.args[0], len(str(small)) < len(str(case))) == ("approval", True)
