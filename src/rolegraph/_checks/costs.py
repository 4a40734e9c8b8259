"""The most that one visit of each node can spend."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rolegraph._checks.expression_sites import sites
from rolegraph._checks.routes import Routes
from rolegraph._checks.sizes import longest
from rolegraph._graph.graph import Graph
from rolegraph._graph.plans import Step
from rolegraph._graph.spec import Executor, Planner, Policy
from rolegraph._graph.spec.approvals import MOST_EDITS
from rolegraph._graph.spec.nodes import OTHERS, Thinker

_MOST_WAYS = 100


class Cost(NamedTuple):
    visits: float = 0
    tool_calls: float = 0
    model_calls: float = 0
    writes: float = 0

    def times(self, count: float) -> Cost:
        return Cost(*(part * count if part and count else 0 for part in self))


def total(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(sum, zip(Cost(), *costs, strict=True)))


def worst(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(max, zip(Cost(), Cost(), *costs, strict=True)))


class Costs:
    def __init__(self, routes: Routes, of_subagent: Callable[[Graph, str], Cost]) -> None:
        self._routes, self._graph, self._of_subagent = routes, routes.graph, of_subagent

    def of_visit(self, name: str) -> Cost:
        node, graph = self._graph.spec.nodes[name], self._graph
        costs = [Cost(visits=1)]
        if isinstance(node, Executor):
            costs.append(worst(map(self._of_plan, self._routes.planners[name])))
        elif isinstance(node, Thinker) and node.prompt:
            is_structured = node.returns or node.role == "evaluator"
            tries = (1 + graph.models.retries(graph.models.alias(node.model))) * (
                2 if is_structured else 1
            )
            costs.append(Cost(model_calls=tries))
            if isinstance(node, Planner) and self._may_read_early(name, node):
                costs.append(Cost(tool_calls=tries * node.max_steps))  # For plans that then fail.
        return total(costs)

    def _allowed(self, node: Planner) -> list[str]:
        may_grow = self._graph.is_open and node.takes_other_tools
        return [*self._graph.offered(node), *[OTHERS] * may_grow]

    def _may_read_early(self, name: str, node: Planner) -> bool:
        graph, [edge] = self._graph, self._graph.spec.edges[name]
        runs_at_once = edge.target and graph.spec.nodes[edge.target].role == "executor"
        tools = [graph.tools.get(tool) for tool in self._allowed(node)]
        reads = any(not t or (t.effect.kind == "read" and not t.prompt) for t in tools)
        return bool(runs_at_once) and reads

    def _of_plan(self, planner: str) -> Cost:
        node = self._graph.spec.planners[planner]
        if planner in self._graph.plans:
            plan = self._graph.plans[planner]
            return total(self._of_step(step) for step in plan.steps.values())
        each = worst(self._of_call(tool) for tool in self._allowed(node))
        return each.times(node.most_steps)

    def _of_call(self, name: str, step: Step | None = None) -> Cost:
        return total(
            [self._of_tries(name, step.retry if step else None), self._of_rules(name, step)]
        )

    def _of_rules(self, name: str, step: Step | None) -> Cost:
        """Count the `given` reads. They are made again after each pause, and for each retry."""
        rules = self._graph.rules_on(name)
        asks = 2 * any(policy.confirm for _, policy in rules)
        tool = self._graph.tools.get(name)
        may_ask = self._graph.effect_of(name).kind != "read" or (tool and tool.approve)
        times = 1 + asks + bool(may_ask or (step and step.approve))
        approvals = [*(tool.approve if tool else ()), step and step.approve]
        termed = sum(bool(approve and approve.terms) for approve in approvals)
        times += termed and termed + MOST_EDITS * (1 + asks)
        times *= 2 if self._graph.may_recheck else 1
        times += self._retries(name, step.retry if step else None)
        reads = 0
        for ruler, policy in rules:
            for given, call in policy.given.items():
                tool = ruler.tools.get(call.tool)
                own = (tool.policy if tool else ruler.spec.policies.get(call.tool)) or Policy()
                tries = (1 + (own.retry or 0)) * (2 if own.hedge else 1)
                reads += tries * (times + (given in policy.givens_of_bind))
        return Cost(tool_calls=reads)

    def _of_tries(self, name: str, retry: int | None) -> Cost:
        tool = self._graph.tools.get(name)
        if tool and tool.is_graph:
            return self._of_subagent(self._graph, name)
        policy = self._policy(name)
        tries = 1 + self._retries(name, retry)
        if tool and tool.prompt:
            return Cost(model_calls=tries * (2 if tool.reply else 1))
        tries *= 2 if policy and policy.hedge else 1
        return Cost(tool_calls=tries, writes=tries * (self._graph.effect_of(name).kind != "read"))

    def _policy(self, name: str) -> Policy | None:
        tool = self._graph.tools.get(name)
        return tool.policy if tool else self._graph.spec.policies.get(name)

    def _retries(self, name: str, own: int | None) -> int:
        policy = self._policy(name)
        return (policy and policy.retry) or 0 if own is None else own

    def _items(self, step: Step) -> float:
        if step.for_each is None:
            return 1
        return min(step.limit, longest(step.for_each.source, self._graph.spec))

    def _of_step(self, step: Step) -> Cost:
        calls = [self._of_call(step.call.tool, step)]
        calls += [self._of_call(step.undo.tool)] if step.undo else []
        retries = self._retries(step.call.tool, step.retry)
        rechecks = 1 + self._items(step) * retries if retries else 1
        return total(
            [total(calls).times(self._items(step)), self._of_recheck(step).times(rechecks)]
        )

    def _of_recheck(self, step: Step) -> Cost:
        """Count the reads that it names. Through a node's value it may rest on any read at all."""
        if not step.recheck:
            return Cost()
        graph, nodes = self._graph, self._graph.spec.nodes
        steps = [pair for plan in graph.plans.values() for pair in plan.steps.items()]
        reads = [(name, s) for name, s in steps if graph.effect_of(s.call.tool).kind == "read"]
        unclear = {key for node in nodes.values() for key in getattr(node, "bindings", ())}
        unclear |= {name for name, s in steps if graph.effect_of(s.call.tool).kind != "read"}
        plain = {name for name, _ in reads} - unclear
        observers = {name for name, node in nodes.items() if node.role == "observer"}
        named = [set(part.names) for part in step.recheck]
        if all(names & plain and not names & observers for names in named):
            reads = [(name, s) for name, s in reads if any(name in names for names in named)]
        elif graph.spec.state or any(
            n.role == "planner" and k not in graph.plans for k, n in nodes.items()
        ):
            return Cost(tool_calls=math.inf)  # Values may gather reads from lap to lap.
        elif any(route.is_bounded for route in self._routes.all):
            ways = self._ways(set().union(*named))
            if ways is None:
                return Cost(tool_calls=math.inf)
            reads = [read for read in reads for _ in range(max(1, ways[read[0]]))]
        return total(self._of_call(read.call.tool).times(self._items(read)) for _, read in reads)

    def _ways(self, names: set[str]) -> Counter[str] | None:
        """Count the ways from `names` to each value behind them, as each may hold another lap's.

        None: a value rests on its own earlier one, or there are too many to count.
        """
        behind = _sources(self._graph)
        ways, waiting = Counter[str](), [(name, 0) for name in names]
        while waiting:
            name, depth = waiting.pop()
            ways[name] += 1
            if depth > len(behind) or ways[name] > _MOST_WAYS:
                return None
            waiting += [(source, depth + 1) for source in behind.get(name, ())]
        return ways


def _sources(graph: Graph) -> dict[str, set[str]]:
    """Give the names whose reads a node's value, or a planner's `with`, passes on."""
    behind: dict[str, set[str]] = defaultdict(set)
    for site in sites(graph):
        if site.step is None and site.edge is None:
            names = set(site.expression.names) - site.own
            behind[site.node] |= names
            if site.trail[2] == "with" and site.node in graph.spec.planners:
                behind[str(site.trail[3])] |= names - {site.trail[3]}
    for name, node in graph.spec.nodes.items():
        if isinstance(node, Executor):
            behind[name] |= {step for plan in graph.plans.values() for step in plan.steps}
        elif isinstance(node, Thinker) and name in graph.functions:
            behind[name] |= graph.functions[name].parameters.keys() - node.bindings.keys()
    return behind
