"""Fit a run that began under one graph to another."""

from __future__ import annotations

from typing import Any

from rolegraph._base.codec import digest
from rolegraph._base.secrets import Vault
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._state.frame import Frame
from rolegraph._state.waits import Sleep


def move_to(graph: Graph, frame: Frame, vault: Vault) -> None:
    """New state variables are set by the next visit, since their first values are expressions."""
    frame.round += 1  # A changed plan must find what the old one has done.
    frame.input = _with_defaults(graph, frame.input, vault)
    for wait in frame.own_waits():
        if (
            isinstance(wait, Sleep)
            and wait.to
            and (edge := edge_of(graph, frame, wait)) is not None
        ):
            count = frame.taken.pop(f"wait/{frame.at}/{frame.taking}", 0)
            frame.taking, frame.taken[f"wait/{frame.at}/{edge}"] = edge, count
    for call in frame.calls.values():
        inner = [it for f in (call.child.family() if call.child else ()) for it in f.calls.values()]
        asked = (it for it in (call, *inner) if it.leave != "unasked" or it.question is not None)
        if call.lap == frame.lap and any(not it.has_happened for it in asked):
            planner = call.plan.partition("/")[0]
            written = graph.plans.get(planner)
            is_there = call.step in written.steps if written else planner in graph.spec.nodes
            frame.asked_before[call.id] = call.step if is_there else None
        if call.child and call.tool in graph.children:
            move_to(graph.children[call.tool], call.child, vault)


def edge_of(graph: Graph, frame: Frame, sleep: Sleep) -> int | None:
    """Find the edge on which a run waits, although others may have been put before it."""
    edges = enumerate(graph.spec.edges[frame.at])
    alike = [n for n, it in edges if it.wait == sleep.to and bool(it.event) == bool(sleep.events)]
    return frame.taking if frame.taking in alike else alike[0] if len(alike) == 1 else None


def is_same_input(
    graph: Graph, stored: dict[str, Any], given: dict[str, Any], vault: Vault
) -> bool:
    """Whether an input is a run's own, although the graph may have gained optional inputs."""
    completed = _with_defaults(graph, stored, vault)
    in_order = {name: completed[name] for name in given if name in completed} | completed
    return digest(in_order) == digest(given)


def _with_defaults(graph: Graph, input: dict[str, Any], vault: Vault) -> dict[str, Any]:
    return input | {
        name: accept_value(name, spec, spec.default, vault)
        for name, spec in graph.spec.input.items()
        if name not in input and not spec.required
    }
