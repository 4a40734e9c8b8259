"""Extract a plan's dependency graph from the names that its steps read and from their effects.

Steps are sorted by data, ties by written order. In that order a write waits for the steps before
it and holds back those after it, among steps that share a resource. The compiler runs nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import networkx as nx

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._graph.spec.steps import Step


@dataclass(frozen=True)
class Effect:
    """What a tool does to the world. `touches` is None where it may touch anything."""

    kind: Literal["read", "write"] | None = None
    touches: frozenset[str] | None = None
    # Where rules apply. For a graph, these take in the tools beneath it.
    tools: frozenset[str] = frozenset()  # Those that a call of it adds to `meta.calls`,
    consults: frozenset[str] = frozenset()  # those that its rules look up there,
    given: Effect | None = None  # and their `given` reads, as one.

    @property
    def is_serial(self) -> bool:
        """Whether one call of it can change what its rules say of the next."""
        changes_facts = self.given is not None and self.kind != "read" and self.shares(self.given)
        return changes_facts or bool(self.tools & self.consults)

    def shares(self, other: Effect) -> bool:
        if self.touches is None or other.touches is None:
            return frozenset() not in (self.touches, other.touches)
        return bool(self.touches & other.touches)


class PlanError(ValueError):
    """A plan has no order. `faults` gives each cause, with the step at which to show it."""

    def __init__(self, faults: list[tuple[str, Fault]]) -> None:
        super().__init__(" ".join(str(fault) for _, fault in faults))
        self.faults = faults


@dataclass(frozen=True)
class Plan:
    """Steps in an order in which they could run one by one, and what each must wait for."""

    steps: dict[str, Step]
    needs: dict[
        str, dict[str, str]
    ]  # Step -> the step it waits for -> data, after, effect or rule.
    fences: dict[str, str]  # Step -> the last step before it that may have changed something.

    @cached_property
    def id(self) -> str:
        return digest([[name, step.call.text] for name, step in self.steps.items()])[:12]

    @cached_property
    def tools(self) -> dict[str, str]:
        return {name: step.call.tool for name, step in self.steps.items()}

    @cached_property
    def has_loops(self) -> bool:
        return any(step.for_each for step in self.steps.values())

    def stages(self) -> list[list[str]]:
        """Group the steps by depth. No step in a group needs another in it."""
        place = {name: index for index, name in enumerate(self.steps)}
        groups = nx.topological_generations(_graph(self.needs))
        return [sorted(group, key=place.__getitem__) for group in groups]

    def longest_chain(self) -> list[str]:
        return list(nx.dag_longest_path(_graph(self.needs), topo_order=list(self.steps)))


def compile_plan(steps: Mapping[str, Step], effect_of: Callable[[str], Effect]) -> Plan:
    """Order `steps`, or raise `PlanError`. A name that is no step is left for the run to give."""
    needs = _written_needs(steps)
    order = _sort(needs)
    effects = {name: effect_of(steps[name].call.tool) for name in order}
    for earlier, later in _effect_order(effects):
        if earlier != later:
            needs[later].setdefault(earlier, "effect")
    for earlier, later in _rule_order(effects):
        needs[later].setdefault(earlier, "rule")
    place = {name: index for index, name in enumerate(order)} | {"": -1}
    fences: dict[str, str] = {}
    for name in order:
        before = (fences[n] if effects[n].kind == "read" else n for n in needs[name])
        fences[name] = max(before, key=place.__getitem__, default="")
    return Plan({name: steps[name] for name in order}, {n: needs[n] for n in order}, fences)


def _written_needs(steps: Mapping[str, Step]) -> dict[str, dict[str, str]]:
    needs: dict[str, dict[str, str]] = {}
    faults = []
    for name, step in steps.items():
        needs[name] = {path[0]: "data" for _, path in step.reads(name) if path[0] in steps}
        for other in step.after:
            if other in steps:
                needs[name].setdefault(other, "after")
            else:
                message = f"step '{name}' comes after '{other}', which is no step of this plan."
                faults.append(
                    (name, Fault("unknown-step", message, suggest(other, steps, "steps")))
                )
    if faults:
        raise PlanError(faults)
    return needs


def _graph(needs: Mapping[str, Iterable[str]]) -> nx.DiGraph[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(needs)
    graph.add_edges_from((earlier, name) for name in needs for earlier in needs[name])
    return graph


def _sort(needs: dict[str, dict[str, str]]) -> list[str]:
    graph = _graph(needs)
    written = {name: index for index, name in enumerate(needs)}
    try:
        return list(nx.lexicographical_topological_sort(graph, key=written.__getitem__))
    except nx.NetworkXUnfeasible:
        cycles = [[name] for name in needs if name in needs[name]]
        graph.remove_edges_from((name, name) for [name] in cycles)
        for group in nx.strongly_connected_components(graph):
            if len(group) > 1:
                first = min(group, key=written.__getitem__)
                cycles.append([e[0] for e in nx.find_cycle(graph.subgraph(group).reverse(), first)])
        raise PlanError([(cycle[0], _cycle_fault(cycle)) for cycle in cycles]) from None


def _cycle_fault(cycle: list[str]) -> Fault:
    message = f"steps need each other: {' needs '.join([*cycle, cycle[0]])}."
    hint = "Break the cycle. To carry a value from one lap to the next, use `state`."
    return Fault("dependency-cycle", message, hint)


def _effect_order(effects: dict[str, Effect]) -> Iterable[tuple[str, str]]:
    """Yield the pairs that must keep their order, with each resource as a read-write lock."""
    parts = [(step, it) for step, own in effects.items() for it in (own.given, own) if it]
    named = sorted({name for _, effect in parts for name in effect.touches or ()})
    last_write: dict[str, str] = {}
    reads_since: dict[str, list[str]] = {}
    for step, effect in parts:
        if effect.kind is None:
            continue
        for resource in (named or [""]) if effect.touches is None else sorted(effect.touches):
            reads = reads_since.setdefault(resource, [])
            if resource in last_write and (effect.kind == "read" or not reads):
                yield last_write[resource], step
            if effect.kind == "read":
                reads.append(step)
            else:
                yield from ((read, step) for read in reads)
                last_write[resource] = step
                reads.clear()


def _rule_order(effects: dict[str, Effect]) -> Iterable[tuple[str, str]]:
    """A step waits for the calls that its rules look up, and a write for the steps that look it up.

    A later read need not wait: it is hidden from the rules of the steps before it.
    """
    callers: dict[str, list[str]] = {}
    lookers: dict[str, list[str]] = {}
    for step, effect in effects.items():
        for tool in sorted(effect.consults):
            yield from ((earlier, step) for earlier in callers.get(tool, ()))
            if tool in effect.tools:
                callers[tool] = []  # To wait for this step is to wait for them.
        for tool in sorted(effect.tools):
            if effect.kind != "read":
                yield from ((earlier, step) for earlier in lookers.get(tool, ()))
                lookers[tool] = [] if tool in effect.consults else lookers.get(tool, [])
            callers.setdefault(tool, []).append(step)
        for tool in effect.consults:
            lookers.setdefault(tool, []).append(step)
