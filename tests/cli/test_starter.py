"""`rolegraph new DIR` writes an agent that works as it stands."""

import shlex

import pytest
from support import cli, from_the_wheel

import rolegraph


@pytest.mark.slow
def test_the_commands_that_it_suggests_work_from_the_wheel(tmp_path_factory, folder):
    with from_the_wheel(tmp_path_factory.mktemp("wheel")):
        said = cli("new", "my agent").stdout.splitlines()
        [cd, *commands] = [shlex.split(line, comments=True) for line in said if line[0] == " "]
        assert cd == ["cd", "my agent"]
        results = [cli(*words[1:], cwd=cd[1]) for words in commands]
        assert [result.returncode for result in results] == [0, 0, 0, 4]
        assert "Every edge was taken." in results[1].stdout
        assert cli("check", "--strict", "my agent/agent.yaml").returncode == 0


def test_a_second_run_gives_the_same_refund_and_does_not_pay_again(folder):
    [graph] = cli("new", "mine", "--json").data["graphs"]
    first, second = (cli("run", graph, "--set", "order_id=A1", "--json").data for _ in range(2))
    assert first["output"] == second["output"] == {"refund_id": "refund-A1", "amount": "40.00"}
    assert [run["usage"]["tool_calls"] for run in (first, second)] == [2, 1]


def test_it_replaces_no_file(folder):
    (folder / "tools.py").write_text("mine")
    result = cli("new", ".")
    assert (result.returncode, "already has tools.py" in result.stderr) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_with_no_folder_it_lists_and_writes_nothing(folder):
    assert "react" in [row["name"] for row in cli("new", "--json").data["templates"]]
    assert not list(folder.iterdir())


def test_version_prints_the_packages():
    assert cli("--version").stdout == f"rolegraph {rolegraph.__version__}\n"
