"""An operator's commands for runs that wait, and scenarios in which days pass."""

import signal
import subprocess

import pytest
from support import cli, command, write
from support.temporal import until

from rolegraph import load

TOOLS = """
    from rolegraph import tool

    @tool(effect="write", key="refund:{charge}")
    def refund(charge: str) -> dict:
        return {"id": "re_" + charge}
"""
GRAPH = """
    tools: [tools.py]
    input: {charge: str}
    state: {outcome: "None", at: "None"}
    nodes:
      plan:
        role: planner
        steps:
          paid:
            call: refund(input.charge)
            approve:
              say: Refund <b>{input.charge}</b>?
              group: leads
              count: 2
              expires: 48h
              then: {group: managers, expires: 24h}
      act: {role: executor}
      decide: {role: controller}
      landed: {role: controller}
    edges:
      plan: act
      act: decide
      decide:
        - wait: landed
          event: "refund:{paid.id}"
          timeout: 7d
          set: {outcome: "event.data.status if event else 'late'", at: meta.now}
      landed: {stop: ended, output: {outcome: state.outcome, day: state.at.day}}
"""


@pytest.fixture(autouse=True)
def project(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "g.yaml", GRAPH)


def approve(by):
    [request] = cli("show", "t", "--json").data["pending"]
    return cli("resume", "t", "--approve", request["id"], "--by", by, "--group", "leads")


def test_a_run_from_its_submission_to_its_erasure(folder):
    whose = "--tenant", "acme", "--label", "customer=ada"
    assert (
        cli("submit", "g.yaml", "--set", "charge=c1", "--run-id", "t", *whose).stdout
        == "queued (run t)\n"
    )
    assert "It has not started" in cli("show", "t", "--html", "-").stdout
    assert [run["status"] for run in cli("tick", "g.yaml", "--json").data] == ["waiting"]
    told = approve("ann")
    assert (told.returncode, "--tenant acme --approve" in told.stdout) == (4, True)
    assert (
        "for leads, 1 of 2 approvals (ann), asked 2"
        in cli("runs", "--label", "customer=ada").stdout
    )
    assert "needs another person's" in approve("ann").stderr
    assert "It waits for the event refund:re_c1, from 2" in approve("bob").stdout
    for view in (cli("runs"), cli("show", "t"), cli("show", "t", "--html", "-")):
        assert "for the event refund:re_c1, from 2" in view.stdout
    sending = (
        "signal",
        "refund:re_c1",
        "--data",
        '{"status": "failed"}',
        "--id",
        "e",
        "--tenant",
        "acme",
    )
    assert [cli(*sending, "--json").data["stored"] for _ in range(2)] == [True, False]
    assert "done" in cli("tick", "g.yaml").stdout
    assert cli("tick", "g.yaml").stdout == "Nothing was due.\n"
    assert cli("release", "refund:c1").returncode == 2
    assert cli("release", "refund:c1", "--tenant", "acme", "--by", "meg").returncode == 0
    page = cli("show", "t", "--html", "-").stdout
    for words in ("Refund &lt;b&gt;c1", "Approved by ann", "refund:re_c1 came", "released by meg"):
        assert words in page
    (folder / "g.test.yaml").write_text(cli("show", "t", "--scenario").stdout)
    assert (cli("test", "g.yaml").returncode, cli("replay", "t").returncode) == (0, 0)
    assert cli("forget", "--label", "customer=ada").stdout == "Forgot 1 run.\n"
    assert cli("runs").stdout == "No runs.\n"


def test_pruning_takes_old_events_but_not_their_ids():
    cli("submit", "g.yaml", "--set", "charge=c1", "--run-id", "t")
    sending = "signal", "refund:re_c1", "--data", '{"status": "ok"}', "--id", "e", "--json"
    cli(*sending)
    assert cli("runs", "--prune", "0s").stdout == "Deleted 0 runs and 1 event.\n"
    cli("tick", "g.yaml")
    assert (approve("ann").returncode, approve("bob").returncode) == (4, 4)
    assert cli(*sending).data == {"stored": False}


@pytest.mark.slow
def test_tick_forever_takes_what_comes_until_it_is_stopped():
    with subprocess.Popen(
        command("tick", "g.yaml", "--forever"), stderr=subprocess.PIPE, text=True
    ) as worker:
        assert worker.stderr.readline().startswith("Ticking for g")
        cli("submit", "g.yaml", "--set", "charge=c1", "--run-id", "t")
        until(lambda: cli("show", "t", "--json").data["status"] == "waiting")
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(30) == 0


SCENARIOS = """
    scenarios:
      it lands:
        <<: &usual {input: {charge: c1}, now: 2031-05-01, tools: {refund: {returns: {id: r}}}}
        answers: [approve, approve]
        events: [{name: "refund:r", data: {status: succeeded}, after: 2d}]
        expect: {output: {outcome: succeeded, day: 3}}
      it lands early:
        <<: *usual
        answers: [approve, approve]
        events: {"refund:r": {status: failed}}
        expect: {output: {outcome: failed, day: 1}}
      it comes too late:
        <<: *usual
        answers: [{type: approve, by: meg, groups: [managers], after: 60h}]
        events: [{name: "refund:r", data: {status: succeeded}, after: 30d}]
        expect: {output: {outcome: late, day: 10}}
      one lead is not enough:
        <<: *usual
        answers: [approve]
        expect: {reason: expired, not_called: refund}
      it is left waiting:
        <<: *usual
        answers: [approve, approve]
        expect: {status: waiting, calls: {refund: 1}}
      an outsider:
        <<: *usual
        answers: [{type: approve, by: eve, groups: []}]
        expect: {reason: ended}
"""


def test_scenarios_pass_days_and_bring_events_and_people(folder):
    write(folder, "g.test.yaml", SCENARIOS)
    told = cli("test", "g.yaml").stdout
    assert ("5 passed, 1 failed" in told, "which eve is not in" in told) == (True, True)


def test_a_run_that_ticks_came_late_to_is_recorded_as_a_scenario_that_passes(folder, clock):
    write(folder, "g.yaml", GRAPH.replace("day: state.at.day", "tenant: meta.tenant"))
    agent = load("g.yaml", journal=".rolegraph/journal.db")
    agent.submit({"charge": "c1"}, run_id="t", tenant="acme")
    clock(days=20)
    [request] = agent.tick()[0].pending
    clock(hours=60)
    agent.resume("t", {request.id: "approve"}, by="meg", groups=["managers"])
    clock(days=6)
    agent.signal("refund:re_c1", {"status": "succeeded"}, tenant="acme")
    clock(days=30)
    assert agent.tick()[0].output == {"outcome": "succeeded", "tenant": "acme"}
    (folder / "g.test.yaml").write_text(cli("show", "t", "--scenario").stdout)
    assert cli("test", "g.yaml").returncode == 0
