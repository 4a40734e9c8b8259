"""Check what prompts rely on: their models, those models' prices, and the tools they may plan."""

from __future__ import annotations

from collections.abc import Mapping

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec import Planner
from rolegraph._graph.spec.nodes import OTHERS
from rolegraph._graph.spec.servers import GraphTool


def check_models(graph: Graph, top: Graph) -> None:
    models, users = graph.models, list(graph.model_users())
    for trail, alias in users:
        with graph.reporting(*trail):
            models.check_alias(alias)
    for index, entry in enumerate(graph.spec.tools):
        if isinstance(entry, GraphTool) and entry.model:
            with graph.reporting("tools", index, "model"):
                models.check_alias(entry.model)
    aliases = {alias for _, alias in users}
    is_costed = any(g.spec.budget.cost is not None and graph in g.family() for g in top.family())
    for alias in sorted(aliases) if is_costed else ():
        if models.spec(alias).price is None:
            message = f"the budget limits cost, but the model '{alias}' has no price."
            hint = "Under `models`, give it `price: {input: …, output: …}`, for a million tokens."
            graph.report(("budget", "cost"), Fault("no-price", message, hint))
    if graph is top and isinstance(models.supplied, Mapping):
        known = {alias for g in top.family() for _, alias in g.model_users()}
        known.update(alias for g in top.family() for alias in g.models.declared)
        for alias in models.supplied.keys() - {"*", *known}:
            message = f"a model was supplied for '{alias}', and the graph has none of that name."
            hint = suggest(alias, known, "models")
            graph.report(("models",), Fault("unknown-model", message, hint))
    tools = [*graph.tools, *graph.needs]
    for name, node in graph.spec.nodes.items():
        for index, tool in enumerate(node.tools or () if isinstance(node, Planner) else ()):
            if tool != OTHERS and identifier(tool) not in tools and graph.has_all_tools:
                fault = Fault(
                    "unknown-tool", f"there is no tool '{tool}'.", suggest(tool, tools, "tools")
                )
                graph.report(("nodes", name, "tools", index), fault)
