"""What must hold before a run starts or goes on, checked while it is still untouched."""

from __future__ import annotations

import weakref

from rolegraph._base.concurrency import in_thread
from rolegraph._base.diagnostics import Fault
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec.nodes import OTHERS
from rolegraph._hosts.changed_graphs import edge_of
from rolegraph._hosts.host import Options
from rolegraph._state.frame import Frame
from rolegraph._state.records import StartRecord
from rolegraph._state.waits import Question, Sleep
from rolegraph.errors import GraphError, RunError

_set_up = weakref.WeakSet[Graph]()


def require_tools(top: Graph) -> None:
    hint = "Pass it with tools= or --tools FILE, or list it under the calling graph's `tools`."
    problems = [
        graph.source.problem(
            ("needs", index), Fault("missing-tool", f"the tool '{name}' was not supplied.", hint)
        )
        for graph in top.family()
        for index, name in enumerate(graph.spec.needs)
        if name != OTHERS and identifier(name) not in graph.tools
    ]
    if problems:
        raise GraphError(problems)


def has_context(top: Graph, options: Options) -> bool:
    """Whether a caller has given what tools may need, and no journal keeps."""
    if options.context is not None or not (options.config or {}).get("configurable"):
        return options.context is not None
    tools = (tool.function for graph in top.family() for tool in graph.tools.values())
    nodes = (function for graph in top.family() for function in graph.functions.values())
    return any("config" in function.injected.values() for function in (*tools, *nodes))


def require_as_begun(graph: Graph, start: StartRecord, options: Options) -> None:
    """With nobody there to say otherwise, a run must have what its caller gave it."""
    if start.has_context and not has_context(graph, options):
        raise RunError(
            "It was started with a `context`, which is not stored. Give one to resume or to tick."
        )
    if start.replaced is not None and (others := set(start.replaced) ^ set(graph.replaced)):
        raise RunError(
            f"It was started with other tools in the place of {', '.join(sorted(others))}. "
            "Give this process the same --tools (tools=), or resume it by hand."
        )


async def set_up_models(top: Graph) -> None:
    """Set up every model now, so that none is found wanting after tools have run."""
    if top not in _set_up:
        sources = (g.models.source(alias) for g in top.family() for _, alias in g.model_users())
        if any(isinstance(source, str) for source in sources):
            await in_thread(lambda: _require_models(top))  # It imports a client, and reads files.
        else:
            _require_models(top)
        _set_up.add(top)


def _require_models(top: Graph) -> None:
    problems = []
    for graph in top.family():
        for alias, trail in {alias: trail for trail, alias in graph.model_users()}.items():
            try:
                if not graph.models.is_absent(alias):
                    graph.models.get(alias)
            except Fault as fault:
                owner = next((g for g in (top, graph) if alias in g.spec.models), None)
                place = ("models", alias) if owner else trail
                problems.append((owner or graph).source.problem(place, fault))
    if problems:
        raise GraphError(dict.fromkeys(problems))


def has_changed(graph: Graph, frame: Frame, *, allowed: bool) -> bool:
    """Say whether the graph's files differ from the frame's, refusing if the run may not go on."""
    before, files = frame.files, graph.all_files()
    changed = [name for name in before | files if before.get(name) != files.get(name)]
    if changed and not allowed:
        names = ", ".join(graph.source.name if name == "the graph" else name for name in changed)
        raise RunError(
            f"Run {frame.id} was not resumed, because this has changed since it began: {names}. "
            "Go on with its own version by --pinned (on_change='pin'), or with this one by "
            "--allow-changed (allow_changed=True, which an app gives in its config)."
        )
    if lacking := lacking_for(graph, frame):
        raise RunError(f"Run {frame.id} cannot go on without {', '.join(lacking)}.")
    return bool(changed)


def lacking_for(graph: Graph, frame: Frame) -> list[str]:
    calls, spec = frame.calls.values(), graph.spec
    tools = {c.tool for c in calls if not c.model and (not c.has_happened or c.effect == "read")}
    lacking = [f"the tool '{name}'" for name in sorted(tools - graph.tools.keys())]
    sleeps = [wait for wait in frame.own_waits() if isinstance(wait, Sleep) and wait.to]
    taking = 0 if sleeps else frame.taking or 0
    if frame.at not in spec.nodes or taking >= len(spec.edges[frame.at]):
        lacking.append(f"the node '{frame.at}' as it was")
    elif sleeps and edge_of(graph, frame, sleeps[0]) is None:
        lacking.append(f"the one edge of '{frame.at}' that waits and goes to '{sleeps[0].to}'")
    asked = [wait for wait in frame.own_waits() if isinstance(wait, Question)]
    lacking += [f"the input '{it.input}'" for it in asked if it.input not in spec.input]
    lacking += [f"the node '{it.asker}'" for it in asked if it.due and it.asker not in spec.nodes]
    written = (name for name, plan in frame.plans.items() if plan.steps is None)
    lacking += [f"the steps of '{name}'" for name in written if name not in graph.plans]
    for name, plan in frame.plans.items():  # Only a planner's plan is ever the latest.
        role = "executor" if plan.own else "planner"
        if name in spec.planners and spec.nodes[name].role != role:
            lacking.append(f"the {role} '{name}'")
    for call in calls:
        if call.child:
            child = graph.children.get(call.tool)
            lacking += lacking_for(child, call.child) if child else [f"the graph '{call.tool}'"]
    return lacking
