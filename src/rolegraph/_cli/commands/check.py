"""The commands that look at a graph without running it."""

from __future__ import annotations

import re
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rolegraph._base.diagnostics import plural, suggest
from rolegraph._base.durations import span
from rolegraph._cli.options import GraphFile, Json, ToolFiles, load_graph, option, switch
from rolegraph._views.terminal.output import BAD_USAGE, FAILED, print_json, print_table, quiet, say
from rolegraph.errors import GraphError, Problem, RunError

if TYPE_CHECKING:
    from rolegraph._checks.report import Report
    from rolegraph._checks.writes import Guards
    from rolegraph._graph.graph import Graph
    from rolegraph._hosts.moves import Move


def check(
    graphs: Annotated[list[str], typer.Argument(metavar="GRAPH...", help="Graph files.")],
    tools: ToolFiles = None,
    strict: bool = switch("--strict", "Fail on warnings too."),
    against: str | None = option("JOURNAL", "Say whether its unfinished runs could move to it."),
    as_json: Json = False,
) -> None:
    """Report a graph's problems, prove that it ends, and bound its cost. No tool is called."""
    from rolegraph._checks.report import report_on

    problems: list[Problem] = []
    reports: dict[str, Report | None] = {}
    moves: list[Move] = []
    for graph in graphs:
        try:
            with quiet():
                report = report_on(loaded := load_graph(graph, tools))
            found, reports[graph] = report.problems, report
        except GraphError as error:
            found, reports[graph] = error.problems, None
        problems += found
        if not as_json:
            _print_report(graph, found, reports[graph])
        if against is not None and reports[graph]:
            moves += _moves(loaded, against, as_json)
    is_stranding = any(not move.can_move and not move.can_stay for move in moves)
    errors = [problem for problem in problems if strict or problem.severity == "error"]
    if as_json:
        bounds = {graph: it and it.bounds for graph, it in reports.items()}
        writes = {graph: it and it.writes for graph, it in reports.items()}
        facts = {"problems": problems, "bounds": bounds, "writes": writes}
        print_json(
            {"ok": not (errors or is_stranding)} | facts | ({"runs": moves} if against else {})
        )
    if any(error.code == "no-file" and error.line is None for error in errors):
        raise typer.Exit(BAD_USAGE)  # There was nothing to check.
    raise typer.Exit(FAILED if errors or is_stranding else 0)


def _moves(graph: Graph, where: str, as_json: bool) -> list[Move]:
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts.moves import moves_to
    from rolegraph._journal import Journal

    with quiet():
        moves = block_on(moves_to(graph, Journal(where, create=False)))
    if not as_json:
        say(f"  {plural(len(moves), 'unfinished run')} of {graph.name}" + ":" * bool(moves))
        print_table([[move.id, move.status, move.worded] for move in moves], "    ")
    return moves


def _print_report(graph: str, problems: list[Problem], report: Report | None) -> None:
    for problem in problems:
        say(str(problem))
    if report is None:
        return
    bounds = report.bounds
    say(f"{graph}: {plural(len(problems), 'warning') if problems else 'ok'}", "bold")
    say(
        "  It ends, since each cycle takes one of these:"
        if bounds.proof
        else "  It ends, since it has no cycle."
    )
    for line in bounds.proof:
        say(f"    {line}")
    rows = []
    for unit in ("visits", "tool_calls", "model_calls", "writes"):
        most, edge = getattr(bounds, unit), bounds.heaviest.get(unit)
        amount = "no bound" if most is None else f"at most {most:,}"
        rows.append([unit.replace("_", " "), amount, f"most from {edge}" if edge else ""])
    amount = "no bound" if bounds.seconds is None else f"at most {span(bounds.seconds)}"
    rows.append(["time", amount, f"waits for {span(bounds.waiting)}" if bounds.waiting else ""])
    print_table(rows, "  ")
    for cause in bounds.open_ended:
        say(f"    {cause}")
    for tool, guards in report.writes.items():
        _print_guards(tool, guards)


_MAKERS = {"file": "written steps", "function": "a function", "model": "a model"}


def _print_guards(tool: str, guards: Guards) -> None:
    planners = ", ".join(f"{name} ({_MAKERS[maker]})" for name, maker in guards.planners.items())
    say(f"  {tool} is planned by {planners}. Before it, on every path:")
    lines = [f"rule: {sentence}" for sentence in guards.rules]
    asks = (re.sub(r"(?i)^when true\b(?= \(|$)", "always", f"when {it}") for it in guards.approvals)
    lines += [f"approval, {' or '.join(asks)}"] * bool(guards.approvals)
    lines += [f"the verdict of {', '.join(guards.verdicts)}"] * bool(guards.verdicts)
    otherwise = "nothing" if guards.unguarded else "a rule, an approval or a verdict"
    for line in lines or [otherwise]:
        say(f"    {' '.join(line.split())}")


def schema(
    kind: Annotated[
        str, typer.Argument(metavar="[KIND]", help="graph, plan or scenario.")
    ] = "graph",
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of graph, plan or scenario files, for editors."""
    from rolegraph._cli.json_schema import FILES, file_schema

    if kind not in FILES:
        raise RunError(f"'{kind}' is not a kind of file. {suggest(kind, FILES, 'kinds')}")
    print_json(file_schema(kind))


def plan(
    graph: GraphFile,
    planner: Annotated[str | None, typer.Argument(help="Show only this planner.")] = None,
    tools: ToolFiles = None,
    as_json: Json = False,
) -> None:
    """Print each plan's goal, constraints and dependencies, and when it stops or escalates."""
    from rolegraph._views.terminal.plan_summary import anatomy

    with quiet():
        loaded = load_graph(graph, tools)
    planners = list(loaded.spec.planners)
    if planner and planner not in planners:
        raise RunError(f"There is no planner '{planner}'. {suggest(planner, planners, 'planners')}")
    plans = {name: anatomy(loaded, name) for name in ([planner] if planner else planners)}
    if as_json:
        print_json({"description": loaded.spec.description, "plans": plans})
        return
    for name, parts in plans.items():
        _print_plan(name, parts, loaded.spec.description)
    if not plans:
        say("This graph has no planner.")


def _print_plan(name: str, anatomy: dict[str, Any], purpose: str) -> None:
    maker = anatomy["made_by"]
    say(
        name if maker == "file" else f"{name}: its plan is made during the run, by a {maker}",
        "bold",
    )
    budget = ", ".join(f"{unit} {most}" for unit, most in anatomy["budget"].items())
    escalation = [_worded(edge) for edge in anatomy["escalation"]]
    escalation += ["any failure that no edge catches"]
    escalation += [f"a spent budget: {budget}"] if budget else []
    checks = [": ".join(filter(None, check.values())) for check in anatomy["success"]]
    _print_part(
        "Goal", [anatomy["goal"]], f"the graph's: {purpose}" if purpose else "none is given"
    )
    _print_part("Known", [", ".join(anatomy["known"])], "nothing")
    _print_part("Constraints", anatomy["constraints"], "none")
    if maker == "file":
        _print_part("To fetch", [", ".join(anatomy["fetch"])], "nothing by a declared read")
        _print_steps(anatomy)
    else:
        more = ["any tool that the caller brings"] if anatomy["more_tools"] else []
        _print_part("To fetch, with any of", [", ".join(anatomy["fetch"])], "no declared read")
        _print_part("Actions, with any of", [", ".join(anatomy["actions"]), *more], "no other tool")
    _print_part("Success criteria", checks, "no step fails; no observer or evaluator checks more")
    if anatomy["onward"]:
        _print_part("Loops and next plans", [_worded(edge) for edge in anatomy["onward"]], "")
    _print_part("Stop conditions", [_worded(edge) for edge in anatomy["stop"]], "none")
    _print_part("Escalation criteria", escalation, "none")
    say()


def _print_part(heading: str, lines: list[str], otherwise: str) -> None:
    say(f"  {heading}", "bold")
    width = max(40, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sys.maxsize
    for line in [line for line in lines if line.strip()] or [otherwise]:
        say(
            textwrap.fill(
                " ".join(line.split()), width, initial_indent=" " * 4, subsequent_indent=" " * 6
            )
        )


def _worded(edge: dict[str, Any]) -> str:
    words = [f"{edge['node']}: {'otherwise ' * edge['otherwise']}{edge['kind']}"]
    words += [f"as {edge['reason']}"] if edge["reason"] else []
    words += [f"-> {edge['to']}"] if edge["to"] else []
    words += [f"({edge['awaits']})"] if "awaits" in edge else []
    kinds = ["any failure" if kind == "any" else kind for kind in edge["catch"]]
    words += [f"on {' or '.join(kinds)}"] if kinds else []
    words += [f"when {edge['when']}"] if edge["when"] else []
    words += [f"(max {edge['max']})"] if edge["max"] else []
    return " ".join(words)


def _print_steps(anatomy: dict[str, Any]) -> None:
    if not anatomy["steps"]:
        _print_part("Actions and dependencies", [], "none")
        return
    say("  Actions and dependencies", "bold")
    rows = [["step", "tool", "effect", "waits for"]]
    for step, facts in anatomy["steps"].items():
        needs = [n if why == "data" else f"{n} ({why})" for n, why in facts["needs"].items()]
        tool = facts["call"].partition("(")[0] + (" for each" if facts["for_each"] else "")
        rows.append([step, tool, facts["effect"], ", ".join(needs) or "nothing"])
    print_table(rows, "    ")
    for depth, stage in enumerate(anatomy["together"], 1):
        say(f"    {depth}. {'together' if len(stage) > 1 else 'alone'}: {', '.join(stage)}")
    chain = anatomy["longest_chain"]
    say(f"    longest chain, {len(chain)} of {plural(len(rows) - 1, 'step')}: {' -> '.join(chain)}")
