import pytest
from support import cli, from_the_wheel

pytestmark = pytest.mark.slow


@pytest.fixture
def site(folder):
    with from_the_wheel(folder) as site:
        yield site


def test_the_wheel_runs_the_case_study_outside_the_checkout(site):
    top = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert top == {"rolegraph"}

    study = "rolegraph:case_studies/ledgerly"
    graph, case = f"{study}/investigation.yaml", f"@{study}/cases/large_duplicate.json"
    run = cli("run", graph, "--input", case, "--json").data
    assert cli("show", run["id"], "--json").data["records"][0]["graph"] == graph
    run = cli("resume", run["id"], "--approve", run["pending"][0]["id"], "--json").data
    assert run["reason"] == "refunded"

    cli("new", "mine", "--from", "reflexion")
    assert cli("test", "mine", "--json").data["ok"]
    assert cli("show", run["id"], "--html", "run.html").returncode == 0
