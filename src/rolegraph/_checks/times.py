"""The longest that one visit or one edge can wait, and that a run's work can take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from rolegraph._base.durations import LONGEST_WAIT, wait_of
from rolegraph._base.expressions import Expression
from rolegraph._checks.costs import Cost
from rolegraph._checks.routes import Route, Routes
from rolegraph._checks.sizes import largest, longest
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step, identifier
from rolegraph._graph.spec import Executor
from rolegraph._graph.spec.approvals import Approve
from rolegraph._graph.spec.base import DEFAULT_TIMEOUT, MOST_DOUBLINGS

Waiting: TypeAlias = tuple[float, list[str]]  # Seconds and, if they have no bound, why not.


class Waits:
    """Requests that are open side by side are counted one after another."""

    def __init__(self, routes: Routes, of_subagent: Callable[[str], Waiting]) -> None:
        self._routes, self._graph, self._of_subagent = routes, routes.graph, of_subagent
        self.open_ended: list[str] = []

    @staticmethod
    def are_in(graph: Graph) -> bool:
        edges = (edge for some in graph.spec.edges.values() for edge in some)
        steps = (step for plan in graph.written.values() for step in plan.steps.values())
        asks = (it.approve or any(rule.confirm for rule in it.rules) for it in graph.tools.values())
        return (
            any(it.ask or it.wait for it in edges) or any(it.approve for it in steps) or any(asks)
        )

    def _endless(self, cause: str) -> float:
        self.open_ended.append(cause)
        return math.inf

    def _length(self, given: Expression | None, what: str) -> float:
        if given is None:
            return self._endless(f"{what} has no expiry")
        seconds = largest(given, self._graph.spec) if given.names else wait_of(given({}))
        inputs = self._graph.spec.input
        types = [
            inputs[path[1]].type.text for path in given.paths if path[1:] and path[1] in inputs
        ]
        # The `maximum` of text is of its length.
        if math.isinf(seconds) or any("str" in it or "Any" in it for it in types):
            return self._endless(f"{what} lasts for `{given.text}`, which has no maximum")
        return min(math.ceil(seconds), LONGEST_WAIT)

    def of_route(self, route: Route) -> float:
        edge, node = route.edge, route.source.node
        if edge and edge.ask:
            return self._length(edge.expires, f"the question of {node} for '{edge.for_}'")
        if edge and edge.until:
            return self._endless(f"{node} waits until `{edge.until.text}`, however far off")
        if edge and edge.wait:
            return self._length(edge.after or edge.timeout, f"the wait of {node}")
        return 0

    def of_visit(self, name: str) -> float:
        is_executor = isinstance(self._graph.spec.nodes[name], Executor)
        planners = sorted(self._routes.planners[name]) if is_executor else []
        return max(map(self._of_plan, planners), default=0)

    def _of_plan(self, planner: str) -> float:
        graph, node = self._graph, self._graph.spec.planners[planner]
        if planner in graph.plans:
            return sum(self._of_step(*step) for step in graph.plans[planner].steps.items())
        each = max(map(self._of_tool, graph.offered(node)), default=0)
        if 0 < each < math.inf == node.most_steps:
            return self._endless(f"the plans of {planner} may have any number of steps that wait")
        return each and each * node.most_steps

    def _of_step(self, name: str, step: Step) -> float:
        tool = self._graph.tools.get(step.call.tool)
        always = [it for it in (tool.approve if tool else ()) if it.text.lower() == "true"]
        is_covered = always and step.approve and not step.approve.terms
        own = (
            self._of_approval(step.approve, f"step '{name}'")
            if step.approve and not is_covered
            else 0
        )
        items = 1.0
        if step.for_each:
            items = max(1, min(step.limit, longest(step.for_each.source, self._graph.spec)))
        in_turn = items if self._graph.effect_of(step.call.tool).is_serial else 1
        undos = self._of_tool(step.undo.tool) * items if step.undo else 0
        return (own + self._of_tool(step.call.tool)) * in_turn + undos

    def _of_tool(self, name: str) -> float:
        graph, tool = self._graph, self._graph.tools.get(name)
        policies = (it for key, it in graph.spec.policies.items() if identifier(key) == name)
        approvals = tool.approve if tool else [it.approve for it in policies if it.approve]
        seconds = sum(self._of_approval(approve, name) for approve in approvals)
        if any(policy.confirm for _, policy in graph.rules_on(name)):
            seconds += self._endless(f"the confirmation of {name} has no expiry")
        inner, causes = self._of_subagent(name) if name in graph.children else (0, [])
        self.open_ended += [it if it.startswith("in ") else f"in {name}, {it}" for it in causes]
        return seconds + inner

    def _of_approval(self, approve: Approve, whose: str) -> float:
        if approve.text.strip().lower() == "false":
            return 0
        expiries = [it.expires for it in approve.terms.chain()] if approve.terms else [None]
        return sum(self._length(expires, f"the approval of {whose}") for expires in expiries)


def longest_running(top: Graph, most: Cost) -> float:
    """Take each call and function to use up its timeout, and each back-off to be the longest."""
    family = top.family()
    policies = [tool.policy for graph in family for tool in graph.tools.values()]
    models = [graph.models.spec(alias) for graph in family for _, alias in graph.model_users()]
    steps = [step for it in family for plan in it.plans.values() for step in plan.steps.values()]
    nodes = [node for graph in family for node in graph.spec.nodes.values()]
    own = [largest(step.timeout, top.spec) + 1 for step in steps if step.timeout]
    own += [getattr(it, "timeout", None) or 0 for it in (*nodes, *policies, *models)]
    timeout = max([DEFAULT_TIMEOUT, *own])
    if top.spec.budget.seconds:  # A write that is in flight is let finish.
        return top.spec.budget.seconds + timeout
    if any(policy.rate for policy in policies):
        return math.inf
    retrying: list[Any] = [*policies, *models, *steps]
    tries = max((it.retry or 0 for it in retrying), default=0)
    first = max((it.backoff or 0 for it in retrying), default=0)
    retries = [(it, e) for it in family for some in it.spec.edges.values() for e in some if e.retry]
    per_visit = timeout * any(graph.functions for graph in family) + max(
        (_backoff(e.backoff or 0, largest(e.max, it.spec) if e.max else 1) for it, e in retries),
        default=0,
    )
    per_call = timeout + (_backoff(first, tries) if tries or models else 0)
    return (most.tool_calls + most.model_calls) * per_call + (per_visit and most.visits * per_visit)


def _backoff(first: float, tries: float) -> float:
    """With its jitter, or else the longest that a server may ask for."""
    return max(1.25 * first * math.pow(2, min(tries, MOST_DOUBLINGS)), DEFAULT_TIMEOUT)
