"""The release case study, run from a copy of its folder on real files."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, graph

from rolegraph import load

pytestmark = pytest.mark.slow

FILES = Path(".rolegraph", "release")


@pytest.fixture
def study(folder):
    return shutil.copytree(ROOT / "case_studies" / "release", folder / "elsewhere")


def release(study, given=None):
    """Approve all that is asked. Give the run, and the services asked about at each pause."""
    agent = load(study / "release.yaml")
    run, asked = agent.run(given), []
    while run.status == "waiting":
        asked.append({request.args["service"] for request in run.pending})
        assert not asked[-1] & live()
        run = agent.resume(run.id, {request.id: "approve" for request in run.pending})
    return run, asked


def live():
    return {path.stem for path in (FILES / "live").glob("*.py")}


def test_three_services_go_live_side_by_side_and_a_second_run_has_nothing_to_do(study):
    run, asked = release(study)
    assert (run.reason, asked) == ("released", [{"pricing", "mailer"}, {"checkout"}])
    assert run.output["reply"].startswith("Released in 15 steps. The longest chain had 6.")
    assert "come to 5250 cents" in run.output["reply"]  # Both patches: 4050 + 1200, shipped free.

    again, asked = release(study)
    assert (again.reason, again.usage.tool_calls, asked) == ("released", 2, [])


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (
            "review_before_tests",
            "Step 2, (request_review mailer), cannot run: it lacks (tests_pass",
        ),
        ("no_review", "Step 3, (merge mailer), cannot run: it lacks (review_approved mailer)"),
        ("checkout_first", "Step 5, (deploy checkout pricing), cannot run: it lacks (deployed pri"),
        ("late_patch", "(tests_pass mailer)"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_reason_before_any_write(study, case, reason):
    run, _ = release(study, graph((study / "cases" / f"{case}.yaml").read_text()))
    assert run.reason == "plan_refused"
    assert reason in run.output["reply"]
    assert not FILES.exists()


def test_a_bad_patch_holds_back_only_what_needs_it_and_the_next_run_goes_on(study):
    patch = study / "patches" / "pricing.toml"
    good = patch.read_text()
    patch.write_text(good.replace("* 9 //", "* 8 //"))
    run, _ = release(study)
    assert (run.reason, live()) == ("release_stopped", {"mailer"})
    assert "tests_failed" in run.output["reply"]
    assert "3600" in run.output["reply"]

    patch.write_text(good)
    run, asked = release(study)
    assert (run.reason, asked) == ("released", [{"pricing"}, {"checkout"}])
    assert run.output["reply"].startswith("Released in 6 steps.")


def test_a_service_that_does_not_start_is_not_made_live(study):
    source = study / "project" / "mailer.py"
    source.write_text(source.read_text() + "    import smtp_settings\n")
    run, _ = release(study, {"services": ["mailer"]})
    assert (run.reason, live()) == ("release_stopped", set())
    assert "smoke_test_failed" in run.output["reply"]


def test_the_command_line_pauses_and_then_prints_the_report(study):
    given = ("--set", 'services=["mailer"]', "--run-id", "r", "--json")
    [request] = cli("run", study / "release.yaml", *given).data["pending"]
    done = cli("resume", "r", "--approve", request["id"])
    assert done.returncode == 0
    assert "\nmailer    yes       yes       yes       yes       yes\n" in done.stdout
