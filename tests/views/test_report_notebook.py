"""A `Run` displays itself, and is as plain a value as ever."""

import base64
import copy
import dataclasses
import gc
import pickle
import re
import subprocess
import sys
import types
import weakref

import pytest
from support import Bank, plan
from support.reports import nap, sections

from rolegraph import load

PAYING = plan({"a": "nap(seconds=0)", "payment": {"call": "pay(amount=5)", "approve": True}})


@pytest.fixture
def agent():
    with load(PAYING, tools=[nap, Bank().keyless()]) as agent:
        yield agent


def pictures(run):
    found = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', run._repr_html_())
    return [base64.b64decode(picture).decode() for picture in found]


def test_a_run_shows_itself_as_it_stood_though_it_has_gone_on(agent):
    waiting = agent.run()
    done = agent.resume(waiting.id, {waiting.pending[0].id: "approve"})
    words = sections(waiting._repr_html_())[""]
    assert f"Waiting for a person: approval {waiting.pending[0].id} pay(amount=5" in words
    assert sections(done._repr_html_())[""].startswith("done finished")
    (before, graph), (after, _) = pictures(waiting), pictures(done)
    assert 'data-node="decide"' in graph
    assert "payment" not in before
    assert "payment" in after


def test_streamed_and_cancelled_runs_have_their_pictures(agent):
    *_, last = agent.stream()
    assert len(pictures(last.run)) == len(pictures(agent.cancel(last.run.id))) == 2


def test_a_run_is_still_a_plain_value_and_a_copy_shows_itself_without_the_journal(agent):
    run = agent.run()
    assert list(vars(run)) == [field.name for field in dataclasses.fields(run)]
    for twin in (copy.copy(run), copy.deepcopy(run), pickle.loads(pickle.dumps(run))):
        assert twin == run
        assert pictures(twin) == []
        assert "Waiting for a person" in twin._repr_html_()


def test_displaying_does_not_open_a_closed_journal(folder):
    with load(PAYING, tools=[nap, Bank().keyless()], journal="j.db") as agent:
        run = agent.run()
    (folder / "j.db").unlink()
    assert pictures(run) == []
    assert not (folder / "j.db").exists()


@pytest.mark.parametrize("in_notebook", [False, True])
def test_a_run_keeps_its_agent_alive_only_in_a_notebook(monkeypatch, in_notebook):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    agent = load(PAYING, tools=[nap, Bank().keyless()])
    run, alive = agent.run(), weakref.ref(agent)
    del agent
    gc.collect()
    assert (alive() is not None) == bool(pictures(run)) == in_notebook


@pytest.mark.slow
def test_a_run_that_is_never_displayed_loads_nothing_for_it():
    code = f"""
import sys, rolegraph
rolegraph.load({plan({"a": "look()"})}, tools=[rolegraph.tool(name="look")(lambda: 1)]).run()
print([name for name in sys.modules if name.startswith("rolegraph._views")])
"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert result.stdout == "[]\n"
