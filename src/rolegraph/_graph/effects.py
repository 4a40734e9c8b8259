"""Work out the effects that no tool declares: those of graphs, and those that rules add."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rolegraph._base.expressions import Path
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Effect
from rolegraph._graph.spec import Policy


def settle_effects(top: Graph) -> None:
    family = top.family()
    for graph in family:
        _of_graphs(graph)
    for graph in family if any(member.rules for member in family) else ():
        graph.ruled_effects = {name: _under_rules(graph, name) for name in graph.tools}


def _touched(effects: Iterable[Effect]) -> frozenset[str] | None:
    resources = [effect.touches for effect in effects]
    return None if None in resources else frozenset(r for some in resources for r in some or ())


def _of_graphs(graph: Graph) -> None:
    """Give each graph tool the strongest effect of the tools beneath it."""
    for name, child in graph.children.items():
        tool = graph.tools[name]
        beneath = [t.effect for g in child.family() for t in g.tools.values() if not t.is_graph]
        kinds, touches = {effect.kind for effect in beneath}, _touched(beneath)
        effect = "write" if "write" in kinds else None if None in kinds else "read"
        found = {"effect": effect, "touches": None if touches is None else sorted(touches)}
        unset = {key: value for key, value in found.items() if getattr(tool.policy, key) is None}
        graph.tools[name] = tool.under(Policy.model_validate(unset))


def _under_rules(graph: Graph, name: str) -> Effect:
    beneath = graph.children[name].family() if name in graph.children else []
    calls = [(graph, name), *((member, tool) for member in beneath for tool in member.tools)]
    consults, reads = set[str](), []
    for ruler, policy in (rules for member, tool in calls for rules in member.rules_on(tool)):
        if ruler in (graph, *graph.callers):  # A sub-agent's own `meta.calls` has its calls alone.
            parts = [part for _, part in policy.expressions()] + [*filter(None, [policy.approve])]
            consults.update(looked_up(ruler, (path for part in parts for path in part.paths)))
        given = (ruler.tools.get(call.tool) for call in policy.given.values())
        reads += [tool.effect for tool in given if tool]
    return replace(
        graph.tools[name].effect,
        tools=frozenset(tool for _, tool in calls),
        consults=frozenset(consults),
        given=Effect("read", _touched(reads)) if reads else None,
    )


def looked_up(graph: Graph, paths: Iterable[Path]) -> Iterator[str]:
    """Yield the tools that these paths read in `meta.calls`. Read whole, it has them all."""
    for path in (path for path in paths if path[:2] == ("meta", "calls")):
        known = (name for member in graph.family() for name in (*member.tools, *member.needs))
        yield from (name for name in known if path[2:3] in ((), (name,)))
