import json
import subprocess

import pytest
from support import ROOT, cli, sample, warm
from typer.testing import CliRunner

from rolegraph._cli import app

pytestmark = pytest.mark.slow

GRAPHS = sorted(p.stem for p in (ROOT / "graphs").glob("*.yaml") if ".test" not in p.name)
STUDIES = ["bias", "gridworld", "ledgerly", "perturbation", "release", "support_app"]


def here(*args):
    result = CliRunner().invoke(app, [*args, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_with_no_folder_it_lists_everything_with_a_description(folder):
    listed = cli("new", "--json").data["templates"]
    assert [row["name"] for row in listed] == GRAPHS + STUDIES
    assert len(GRAPHS) == 25
    assert {file.parent.name for file in (ROOT / "case_studies").glob("*/*.py")} == set(STUDIES)
    assert all(row["description"] for row in listed)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("name", sample(GRAPHS, every=5) + sample(STUDIES[::-1], every=2))
def test_a_copy_stands_alone_and_passes_check_and_test(folder, name):
    graphs = here("new", "my agent", "--from", name)["graphs"]
    here("check", *graphs)
    assert here("test", "my agent")["files"][0]["scenarios"]
    for file in (folder / graphs[0]).parent.glob("*.yaml"):
        lines = [line.partition("#")[0] for line in file.read_text(encoding="utf-8").splitlines()]
        assert not [line for line in lines if "../" in line or "rolegraph:" in line]


def test_a_copied_app_runs_its_own_copy_of_the_agent(folder):
    [graph, *_] = here("new", "shop", "--from", "support_app")["graphs"]
    text = (folder / graph).read_text(encoding="utf-8")
    (folder / graph).write_text(text.replace("stop: refunded", "stop: edited"), encoding="utf-8")
    case = json.loads((folder / "shop/ledgerly/cases/duplicate.json").read_text())
    turn = {"messages": [["user", case["message"]]], "email": case["email"]}
    script = f"from app import graph; print(graph.invoke({turn!r})['outcome'])"
    said = subprocess.check_output(warm.python("-c", script), cwd=folder / "shop", text=True)
    assert said == "edited\n"


def test_no_file_is_replaced(folder):
    (folder / "react.yaml").write_text("mine")
    result = cli("new", ".", "--from", "react")
    assert (result.returncode, "already has react.yaml" in result.stderr) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_a_wrong_name_or_folder_says_what_is_wrong(folder):
    assert "Did you mean 'react'?" in cli("new", "mine", "--from", "raect").stderr
    (folder / "file").touch()
    assert "cannot be written" in cli("new", "file", "--from", "react").stderr
