"""The command that runs scenario files."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from rolegraph._cli.options import Json, switch
from rolegraph._views.terminal.output import FAILED, print_json, print_table, quiet, say
from rolegraph.errors import RunError


def run_scenarios(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Graphs, scenario files or folders."),
    ] = None,
    faults: bool = switch("--faults", "Also fail each call in turn, by each kind."),
    as_json: Json = False,
) -> None:
    """Run the scenarios in NAME.test.yaml beside each graph, and list what none of them tried."""
    from rolegraph._scenarios.runner import Suite
    from rolegraph._scenarios.spec import scenario_files

    files = []
    for given in paths or ["."]:
        if not (found := scenario_files(given)):
            raise RunError(f"There are no scenarios for '{given}'. Put them in NAME.test.yaml.")
        files += found
    reports: list[dict[str, Any]] = []
    with quiet():
        suites = [Suite(file) for file in dict.fromkeys(files)]
    for suite in suites:
        with quiet():
            results = [suite.run(name) for name in suite.file.scenarios]
            table = [
                row for r in results if faults and not r.mistakes for row in suite.under_faults(r)
            ]
        rows = [
            {"name": r.name, "line": r.line, "ending": r.ending, "mistakes": r.mistakes}
            for r in results
        ]
        file, untaken = suite.source.name, suite.untaken(results)
        reports.append({"file": file, "scenarios": rows, "untaken": untaken, "faults": table})
        reports[-1]["untripped"] = suite.untripped(results)
        if not as_json:
            _print(reports[-1])
    verdicts = [bool(row["mistakes"]) for report in reports for row in report["scenarios"]]
    if as_json:
        print_json({"ok": not any(verdicts), "files": reports})
    else:
        say(f"{verdicts.count(False)} passed, {verdicts.count(True)} failed", "bold")
    raise typer.Exit(FAILED if any(verdicts) else 0)


def _print(report: dict[str, Any]) -> None:
    say(report["file"], "bold")
    for row in report["scenarios"]:
        say(f"  {'FAIL' if row['mistakes'] else 'ok  '}  {row['name']} ({row['ending']})")
        for mistake in row["mistakes"]:
            say(f"        {report['file']}:{row['line']}: {mistake}", "red")
    say("  Edges that no scenario took:" if report["untaken"] else "  Every edge was taken.")
    for edge in report["untaken"]:
        say(f"    {edge}")
    if report["untripped"]:
        say("  Rules that no scenario tripped:")
    for rule in report["untripped"]:
        say(f"    {rule}")
    rows = [["scenario", "failed call", "by", "the run ends as"]]
    for row in report["faults"]:
        for ending in dict.fromkeys(row["endings"].values()):
            kinds = ", ".join(kind for kind, end in row["endings"].items() if end == ending)
            rows.append([row["scenario"], f"{row['tool']} #{row['call']}", kinds, ending])
    if report["faults"]:
        print_table(rows, "  ")
