"""Say who can plan each write, and what stands before it on every path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rolegraph._base.diagnostics import Fault
from rolegraph._checks.routes import Routes
from rolegraph._checks.verdicts import Verdicts
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.spec import Planner
from rolegraph._graph.tools.registry import Tool
from rolegraph.errors import Problem

_HINT = (
    "Give it `require` or `approve` under `policies`, or have a controller act on an evaluator "
    "with `require` or `uses` before its executor. If it needs no check, write `approve: false`."
)


@dataclass(frozen=True)
class Guards:
    """What `check` knows of one tool that is not a declared read.

    - `planners`: each planner that can call it, as `file`, `function` or `model`.
    - `rules`: the sentences of the rules that hold wherever it is called.
    - `approvals`: the conditions on which a person is asked, if every path has one.
    - `verdicts`: the evaluators that a controller acts on before it, if every path has one.
    - `unguarded`: the planners from which some path reaches it with none of the three.
    """

    planners: dict[str, str]
    rules: list[str]
    approvals: list[str]
    verdicts: list[str]
    unguarded: list[str]


@dataclass(frozen=True)
class Write:
    """One place at which a write is planned, and one executor that may make it."""

    graph: Graph
    tool: Tool
    planner: str
    maker: str
    place: tuple[Source, Trail] | None  # None: it is not warned of.
    approvals: list[str]
    verdicts: list[str]

    @property
    def is_guarded(self) -> bool:
        return bool(self.approvals or self.verdicts or _sentences(self.tool))


def writes_in(routes: Routes) -> Iterator[Write]:
    graph = routes.graph
    stopping, heeded = Verdicts(routes, must_stop=True), Verdicts(routes, must_stop=False)
    for executor, planners in routes.planners.items():
        for planner in sorted(planners):
            node = graph.spec.planners[planner]
            maker = "model" if node.prompt else "function" if node.uses else "file"
            calls = [c for c in _calls(graph, planner, node) if _writes(graph.tools.get(c[0]))]
            judged = stopping.before(planner, executor) if calls else []
            is_heeded = calls and not judged and heeded.before(planner, executor)
            for name, step, place in calls:
                tool = graph.tools[name]
                approve = [*tool.approve, *([step.approve] if step and step.approve else [])]
                asks = [it.worded for it in approve if it.text.strip().lower() != "false"]
                # `approve: false` says that it is meant.
                is_meant = (
                    approve or is_heeded or (step and heeded.of_step(planner, executor, step))
                )
                warn_at = None if is_meant else place
                own = stopping.of_step(planner, executor, step) if step else []
                yield Write(graph, tool, planner, maker, warn_at, asks, sorted({*judged, *own}))


def _writes(tool: Tool | None) -> bool:
    return bool(tool and tool.effect.kind != "read" and not tool.is_graph)


def _calls(
    graph: Graph, planner: str, node: Planner
) -> Iterator[tuple[str, Step | None, tuple[Source, Trail] | None]]:
    if not (plan := graph.written.get(planner)):
        place = (graph.source, ("nodes", planner)) if node.prompt else None
        yield from ((tool, None, place) for tool in graph.offered(node))
        return
    for name, step in plan.steps.items():
        yield step.call.tool, step, (plan.source, (*plan.trail, name))
        yield from [(step.undo.tool, None, None)] if step.undo else ()


def _sentences(tool: Tool) -> list[str]:
    return [sentence for policy in tool.rules for sentence in policy.sentences]


def unchecked_warnings(writes: list[Write]) -> Iterator[Problem]:
    for write in writes:
        if write.place and write.tool.effect.kind == "write" and not write.is_guarded:
            source, trail = write.place
            message = f"nothing is checked before {write.tool.name} writes."
            if write.maker == "model":
                message = f"a model can plan {write.tool.name}, and nothing checks its plan "
                message += "before it writes."
            yield source.problem(trail, Fault("unchecked-write", message, _HINT), "warning")


def guards_by_tool(writes: list[Write], top: Graph) -> dict[str, Guards]:
    def named(write: Write, node: str) -> str:
        return node if write.graph is top else f"{write.graph.name}.{node}"

    def if_all(lists: list[list[str]]) -> list[str]:
        return list(dict.fromkeys(item for one in lists for item in one)) if all(lists) else []

    by_tool = defaultdict(list)
    for write in writes:
        by_tool[write.tool.name].append(write)
    return {
        name: Guards(
            planners={named(write, write.planner): write.maker for write in found},
            rules=[
                sentence
                for sentence in dict.fromkeys(_sentences(found[0].tool))
                if all(sentence in _sentences(write.tool) for write in found)
            ],
            approvals=if_all([write.approvals for write in found]),
            verdicts=if_all([[named(write, v) for v in write.verdicts] for write in found]),
            unguarded=sorted({named(w, w.planner) for w in found if not w.is_guarded}),
        )
        for name, found in by_tool.items()
    }
