"""`runs`, `show` and `replay` read every run that a release recorded, and call no tool."""

import pytest
from compat_support import CHANGED_GRAPHS, PROJECT, as_recorded, called

pytestmark = pytest.mark.parametrize("database", ["local", "temporal"])


def test_runs_lists_what_the_release_listed(recording, database):
    recorded = recording.shown[database]["runs"]
    listed = recording.command("runs", "--json", database=database).data
    assert as_recorded(listed, recorded) == recorded
    table = recording.command("runs", database=database).out
    assert all(run["id"] in table for run in recorded)


@pytest.mark.slow
def test_show_gives_the_recorded_records_whole(recording, database):
    for id, recorded in recording.shown[database]["show"].items():
        shown = recording.command("show", id, "--json", database=database).data
        assert as_recorded(shown, recorded) == recorded, id


@pytest.mark.slow
@pytest.mark.parametrize("form", [[], ["--html", "-"]], ids=["text", "html"])
def test_show_tells_of_each_call_and_request(recording, database, form):
    for id, recorded in recording.shown[database]["show"].items():
        printed = recording.command("show", id, *form, database=database)
        tools = {r["tool"] for r in recorded["records"] if r["record"] == "intent"}
        expected = {id, *tools, *(request["id"] for request in recorded["pending"])}
        assert (printed.code, {word for word in expected if word not in printed.out}) == (0, set())


@pytest.mark.slow
def test_each_run_replays_alike(recording, database):
    for run in recording.shown[database]["runs"]:
        graph = PROJECT / f"{CHANGED_GRAPHS.get(run['id'], run['agent'])}.yaml"
        printed = recording.command(
            "replay", run["id"], "--graph", graph, "--json", database=database
        )
        assert (printed.code, printed.data["difference"]) == (0, None), run["id"]
    assert called() == []
