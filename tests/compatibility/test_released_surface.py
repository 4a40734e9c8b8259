"""Today's public surface holds all of each release's. It may hold more."""

import asyncio
import dataclasses
from dataclasses import make_dataclass

import compat_surface
import pytest
from compat_support import PROJECT, rolegraph
from compat_surface import RESUMING, SETTINGS, facts_of, field_facts, help_facts
from support import plan

from rolegraph import RolegraphError, RunError, load

pytestmark = pytest.mark.usefixtures("folder")


def lost(recorded, facts):
    return sorted(set(recorded) - set(facts))


def pinned(release, part):
    lines = (release / "surface" / f"{part}.txt").read_text().splitlines()
    assert lines
    return lines


def test_names_signatures_fields_and_bases_are_kept(release):
    assert lost(pinned(release, "python"), compat_surface.python_facts()) == []


@pytest.mark.parametrize("option", ["certain", "idempotent_for"])
def test_options_that_no_release_has_pinned_yet_are_kept(option):
    fact = f"rolegraph.tool takes {option} by name, with the default None"
    assert fact in compat_surface.python_facts()


def test_commands_keep_their_arguments_and_flags(release):
    assert lost(pinned(release, "commands"), compat_surface.command_facts()) == []


@pytest.mark.slow
def test_commands_keep_their_json_fields_and_exit_codes(release):
    assert lost(pinned(release, "json"), compat_surface.json_facts()) == []


def test_a_worker_keeps_its_json_fields(release, temporal):
    assert lost(pinned(release, "worker"), compat_surface.worker_facts(temporal)) == []


async def test_the_keywords_behind_options_are_taken():
    # A signature with `**options` cannot show that they are.
    with load(plan({"bill": "look('ada')"}), tools=[PROJECT / "payments.py"]) as agent:
        id = (await agent.arun(**SETTINGS)).id
        runs = [
            await asyncio.to_thread(agent.run, **SETTINGS),
            await asyncio.to_thread(agent.resume, id, **RESUMING),
            await agent.aresume(id, **RESUMING),
        ]
        again = {"run_id": id, "answers": {}, **RESUMING}
        *_, last = await asyncio.to_thread(lambda: list(agent.stream(**again)))
        *_, async_last = [event async for event in agent.astream(**again)]
    assert {run.status for run in (*runs, last.run, async_last.run)} == {"done"}


# The rest shows that the comparison tells a change from an addition.


@pytest.mark.parametrize(
    ("function", "is_kept"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, d=0, *, e=0, c=2: 0, True),
        (lambda a, b=1: 0, False),
        (lambda x, b=1, *, c=2: 0, False),
        (lambda a, b=5, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
    ],
)
def test_a_function_may_only_gain_optional_parameters(function, is_kept):
    before = facts_of("f", lambda a, b=1, *, c=2: 0)
    assert (not lost(before, facts_of("f", function))) == is_kept


@pytest.mark.parametrize(
    ("fields", "is_kept"),
    [("a b", True), ("a b c", True), ("a", False), ("b a", False), ("a c b", False)],
)
def test_a_dataclass_may_only_gain_fields_at_its_end(fields, is_kept):
    def facts(names):
        optional = [(name, int, dataclasses.field(default=0)) for name in names.split()]
        return facts_of("D", make_dataclass("D", optional))

    assert (not lost(facts("a b"), facts(fields))) == is_kept


@pytest.mark.parametrize(("base", "is_kept"), [(RunError, True), (Exception, False)])
def test_an_exception_may_only_gain_bases(base, is_kept):
    before = facts_of("E", type("E", (RolegraphError,), {}))
    assert (not lost(before, facts_of("E", type("E", (base,), {})))) == is_kept


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("  --json ", "  --new N  New.\n  --json ", True),
        ("  --json ", "  --new N  New.  [required]\n  --json ", False),
        ("  --json ", "  --as-json ", False),
        ("  --json ", "  --json FILE ", False),
        ("[OPTIONS]", "[OPTIONS] NEW", False),
    ],
)
def test_a_command_may_only_gain_optional_flags(old, new, is_kept):
    text = rolegraph("runs", "--help").out
    changed = help_facts("runs", text.replace(old, new))
    assert (not lost(help_facts("runs", text), changed)) == is_kept


@pytest.mark.parametrize(
    ("data", "is_kept"),
    [({"a": [{"b": 2, "c": 3}], "d": 4}, True), ({"a": [{}]}, False), ({"a": [{"b": ""}]}, False)],
)
def test_json_may_only_gain_fields(data, is_kept):
    before = field_facts("c", {"a": [{"b": 1}]})
    assert (not lost(before, field_facts("c", data))) == is_kept
