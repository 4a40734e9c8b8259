"""A large result is stored once and comes back whole, and a call's identity has one spelling."""

import contextlib
import hashlib
import json
import random
import shutil
import sqlite3
from decimal import Decimal
from uuid import UUID

import pytest
from support import APPROVE, ROOT, plan, scripted

from rolegraph import JournalError, load, tool
from rolegraph._base.codec import decode, digest, encode

STEPS = {
    "one": "fetch(x='one')",
    "twin": "fetch(x='one')",
    "results": {"call": "fetch(x=k)", "for_each": "k in ['a', 'b']"},
    "sent": {"call": "send(x=len(one.text) + len(results[1].text))", "approve": True},
}


@tool(effect="read")
def fetch(x):
    return {"text": f"<{x}>" + "é" * 2000, "price": Decimal("0.10")}


def agent_in(journal):
    return load(plan(STEPS), tools=[fetch, scripted("send", effect="write")], journal=journal)


def stored_text(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        rows = [*db.execute("SELECT body FROM rolegraph_records")]
        rows += db.execute("SELECT frame FROM rolegraph_frames")
    return "".join(str(text) for (text,) in rows)


def test_large_results_come_back_after_a_pause_and_after_the_end(durable):
    with agent_in(durable) as agent:
        waiting = agent.run(run_id="r")
    with agent_in(durable) as agent:
        run = agent.resume("r", {waiting.pending[0].id: APPROVE})
        assert agent.replay("r").difference is None
    wanted = {"one": fetch("one"), "twin": fetch("one"), "results": [fetch("a"), fetch("b")]}
    with agent_in(durable) as agent:
        assert run.results == agent.resume("r").results == wanted | {"sent": 4008}


def test_a_committed_journal_with_results_by_reference_opens_whole(tmp_path):
    """Never change the fixture, `STEPS` or `fetch`: every later release must pass this."""
    path = shutil.copy(ROOT / "tests/compatibility/fixtures/journal-references-1.db", tmp_path)
    wanted = {"one": fetch("one"), "twin": fetch("one"), "results": [fetch("a"), fetch("b")]}
    with agent_in(path) as agent:
        assert agent.resume("cancelled").results == wanted
        [request] = agent.resume("waiting").pending
        assert agent.resume("waiting", {request.id: APPROVE}).results == wanted | {"sent": 4008}
    with load(plan({"one": "fetch(x='one')"}), tools=[fetch], journal=path) as agent:
        assert agent.resume("finished").results == {"one": fetch("one")}


def test_a_result_stands_once_in_a_waiting_run_and_in_one_that_has_ended(tmp_path):
    with agent_in(tmp_path / "a.db") as agent:
        agent.run()
    with load(plan({"one": "fetch(x='one')"}), tools=[fetch], journal=tmp_path / "b.db") as agent:
        assert agent.resume(agent.run().id).results == {"one": fetch("one")}
    assert [stored_text(tmp_path / "a.db").count(f"<{x}>") for x in ("one", "a", "b")] == [1, 1, 1]
    assert stored_text(tmp_path / "b.db").count("<one>") == 1


def test_a_result_whose_record_is_gone_is_damage_and_not_none(tmp_path):
    with agent_in(tmp_path / "a.db") as agent:
        run = agent.run()
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("DELETE FROM rolegraph_records WHERE kind = 'call'")
    with agent_in(tmp_path / "a.db") as agent, pytest.raises(JournalError, match="damaged"):
        agent.resume(run.id, {run.pending[0].id: APPROVE})


def test_a_loops_checkpoint_does_not_grow_with_the_reads_behind_its_state(tmp_path):
    def size(laps):
        again = {"continue": "plan", "max": laps, "set": {"total": "state.total + a"}}
        ask = {"ask": "decide", "for": "x", "say": "Go on?", "max": 1}
        spec = plan({"a": "f(x=1)"}, again, ask, state={"total": 0}, input={"x": "str | None"})
        path = tmp_path / f"{laps}.db"
        with load(spec, tools=[scripted("f", effect="read")], journal=path) as agent:
            assert agent.run().status == "waiting"
        with contextlib.closing(sqlite3.connect(path)) as db:
            return db.execute("SELECT length(frame) FROM rolegraph_frames").fetchone()[0]

    assert size(40) < 1.1 * size(4)


def test_identities_and_records_are_spelt_as_the_standard_library_spells_them():
    chance = random.Random(0)
    letters = [*map(chr, range(0x82)), "é", "\u2028", "😀", "\ud800"]

    def text():
        return "".join(chance.choices(letters, k=chance.randrange(4)))

    for _ in range(2000):
        value = {f"k{text()}": chance.choice([text(), 2**70, -1, None, [True]]) for _ in range(3)}
        spelt = json.dumps([value], separators=(",", ":"), sort_keys=True)
        assert digest(value) == hashlib.sha256(spelt.encode()).hexdigest()[:32]
        assert decode(encode(value)) == value
    for odd in (float("inf"), UUID(int=1), {"$decimal": "1"}, 1.0, 1e300, 2**64, b"x"):
        assert repr(decode(encode({"a": [odd]}))) == repr({"a": [odd]})
