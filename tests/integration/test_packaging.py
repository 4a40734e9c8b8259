from support import cli, unpacked_wheel


def test_the_wheel_runs_the_case_study_outside_the_checkout(folder, monkeypatch):
    unpacked_wheel(folder)
    top = {path.name for path in (folder / "site").iterdir() if path.suffix != ".dist-info"}
    assert top == {"rolegraph"}

    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    study = "rolegraph:case_studies/ledgerly"
    graph, case = f"{study}/investigation.yaml", f"@{study}/cases/large_duplicate.json"
    run = cli("run", graph, "--input", case, "--json").data
    assert cli("show", run["id"], "--json").data["records"][0]["graph"] == graph
    run = cli("resume", run["id"], "--approve", run["pending"][0]["id"], "--json").data
    assert run["reason"] == "refunded"

    cli("new", "mine", "--from", "reflexion")
    assert cli("test", "mine", "--json").data["ok"]
    assert cli("show", run["id"], "--html", "run.html").returncode == 0
