"""Which failures prove that a write did not happen, and how long doubt may be sent again."""

import contextlib
import datetime as dt
import functools
import importlib
import json
import os
import sqlite3
import sys
import time

import pytest
from support import Bank, plan, scripted, write

from rolegraph import ToolFailure, load, tool


class Declined(Exception):
    pass


class BankConnectionNotLinked(Exception):
    pass


class GatewayTimeout(Exception):
    pass


def raising(error, cause=...):
    def fail():
        if cause is ...:
            raise error
        raise error from cause

    return fail


def in_a_driver():
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute("SELECT * FROM nowhere")


def behind_a_failure():
    try:
        in_a_driver()
    except Exception as error:
        raise ToolFailure("down") from error


def over_a_timeout():
    try:
        raise TimeoutError
    except TimeoutError:
        raise Declined from None


def twice(fail, **options):
    """Give the reason that a first run ends with, and whether a second makes the write again."""
    calls = []

    @tool(**{"key": "pay"} | options)
    def pay():
        calls.append(1)
        fail()

    agent = load(plan("a = pay()"), tools=[pay])
    first, _ = agent.run(), agent.run()
    return first.reason, len(calls) == 2


CERTAIN, IN_DOUBT = ("error", True), ("unknown_outcome", False)


@pytest.mark.parametrize(
    ("fail", "expected"),
    [
        (raising(Declined()), CERTAIN),
        (raising(BankConnectionNotLinked()), CERTAIN),
        (raising(ToolFailure("declined")), ("declined", True)),
        (lambda: {}["card"], CERTAIN),
        (lambda: json.loads("{"), CERTAIN),
        (lambda: os.environ["NO_SUCH_SETTING"], CERTAIN),
        (lambda: os.rmdir("/no/such/folder"), CERTAIN),  # noqa: PTH106 (compiled code is the point)
        (raising(GatewayTimeout()), IN_DOUBT),
        (in_a_driver, IN_DOUBT),
        (behind_a_failure, IN_DOUBT),
        (raising(ExceptionGroup("both", [Declined(), TimeoutError()])), IN_DOUBT),
    ],
)
def test_an_exception_counts_by_where_it_came_from(fail, expected):
    assert twice(fail) == expected


def test_an_async_tools_own_search_that_finds_nothing_is_certain():
    @tool(effect="write")
    async def pay():
        next(iter(()))

    assert load(plan("a = pay()"), tools=[pay]).run().reason == "error"


def test_an_undeclared_tool_is_in_doubt_only_for_a_fault_of_the_network():
    assert twice(in_a_driver, key=None) == CERTAIN


@pytest.mark.parametrize(
    ("fail", "expected"),
    [
        (raising(Declined()), CERTAIN),
        (raising(ToolFailure("declined"), None), ("declined", True)),
        (raising(ToolFailure("declined"), Declined()), ("declined", True)),
        (raising(ToolFailure("declined")), IN_DOUBT),
        (raising(ConnectionRefusedError()), IN_DOUBT),
        (over_a_timeout, IN_DOUBT),
        (raising(ExceptionGroup("both", [Declined(), KeyError()])), IN_DOUBT),
        (lambda: {}["receipt"], IN_DOUBT),
    ],
)
def test_with_certain_only_what_it_names_is_proof(fail, expected):
    assert twice(fail, certain=[Declined]) == expected


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Import a package from a folder as `pip install --target` leaves it."""

    def install(source):
        write(tmp_path, "acme/__init__.py", source)
        write(tmp_path, "acme-1.dist-info/RECORD", "acme/__init__.py,,\n")
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("acme")

    yield install
    del sys.modules["acme"]


def test_any_error_of_an_unknown_library_is_in_doubt(installed):
    acme = installed("def pay(amount=0): raise ValueError('odd reply')")
    assert twice(acme.pay) == IN_DOUBT
    pay = tool(name="pay", effect="write")(functools.partial(acme.pay, 5))
    assert load(plan("a = pay()"), tools=[pay]).run().reason == "unknown_outcome"


def test_a_tools_own_package_is_no_library_even_where_it_is_installed(installed):
    acme = installed("from rolegraph import tool\n@tool(effect='write')\ndef pay(): raise OSError")
    assert load(plan("a = pay()"), tools=[acme.pay]).run().reason == "error"


@pytest.mark.parametrize(
    ("faults", "keys"),
    [
        ([ToolFailure("declined")], 2),
        ([ConnectionRefusedError()], 1),
        ([TimeoutError(), ToolFailure("conflict")], 1),
    ],
)
def test_only_proof_that_no_try_happened_gives_a_new_idempotency_key(faults, keys, journal):
    bank = Bank(*faults)
    agent = load(plan("a = pay(5)"), tools=[bank.keyed(key="pay")], journal=journal)
    assert [agent.run() for _ in range(len(faults) + 1)][-1].status == "done"
    assert (len(set(bank.keys)), bank.paid) == (keys, [5])


@pytest.mark.parametrize(
    ("lifetime", "hours", "reason"),
    [
        ("23h", 22, "finished"),
        ("23h", 24, "unknown_outcome"),
        (dt.timedelta(hours=3), 4, "unknown_outcome"),
        ("forever", 9000, "finished"),
        (None, 9000, "finished"),
    ],
)
def test_doubt_is_sent_again_only_while_its_key_is_kept(
    lifetime, hours, reason, journal, monkeypatch
):
    bank, clock = Bank(TimeoutError(), TimeoutError()), time.time
    pay = bank.keyed(key="pay", idempotent_for=lifetime)
    agent = load(plan("a = pay(5)"), tools=[pay], journal=journal)
    for passed in (0, hours / 2, hours):  # The time counts from the first try, not the latest.
        monkeypatch.setattr(time, "time", lambda passed=passed: clock() + passed * 3600)
        run = agent.run()
    assert (run.reason, len(bank.keys)) == (reason, 3 if reason == "finished" else 2)


def test_a_person_settles_doubt_that_is_too_old_to_send(journal):
    bank = Bank(TimeoutError())
    policies = {"pay": {"idempotent_for": 0.000001, "retry": 3, "backoff": 0}}
    agent = load(plan("a = pay(5)", policies=policies), tools=[bank.keyed()], journal=journal)
    run = agent.run()
    assert (run.reason, len(bank.keys)) == ("unknown_outcome", 1)
    assert "may be forgotten" in run.failures[0].message
    run = agent.resume(run.id, {run.pending[0].id: "happened"})
    assert (run.status, len(bank.keys), agent.replay(run.id).difference) == ("done", 1, None)


def test_a_read_that_has_certain_is_never_in_doubt():
    look = scripted("look", KeyError(), effect="read", certain=Declined)
    run = load(plan("a = look()"), tools=[look]).run()
    assert (run.reason, run.pending) == ("error", [])
