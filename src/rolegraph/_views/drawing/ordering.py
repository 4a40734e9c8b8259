"""Order the slots of each row so that few links cross, and place them so that many run straight.

The work is bounded by the size of the drawing and not by a clock, so a graph always looks the same.
"""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import networkx as nx

_EFFORT = 2500  # Links times attempts at an order.
_MOST_TIES = 3000  # With more, rows are only centred.


@dataclass(eq=False)
class Slot:
    """Room in a row: for a box, for a label, or for a link that passes."""

    row: int
    width: int = 0
    height: int = 0
    is_box: bool = False
    place: int = 0  # In its row, from the left.
    x: int = 0  # Of its middle.
    y: int = 0  # Of its top.


class Tie(NamedTuple):
    """A wish that `other` stand `distance` to the right of `one`."""

    one: Slot
    other: Slot
    distance: int
    weight: int


Neighbours = dict[Slot, list[Slot]]


def order(rows: list[list[Slot]], hops: list[tuple[int, Slot, Slot, bool]]) -> None:
    """Sort each row. A hop is a channel, two slots, and whether the first is above the channel."""
    above: Neighbours = defaultdict(list)
    below: Neighbours = defaultdict(list)
    trial = [list(row) for row in rows]
    for channel, one, other, is_above in hops:
        pairs = [(one, other)]
        if one.row == other.row:  # A turn counts as two links to a point across the channel.
            bend = Slot(channel + is_above)
            trial[bend.row].append(bend)
            pairs = [(one, bend), (other, bend)]
        for pair in pairs:
            upper, lower = sorted(pair, key=lambda slot: slot.row)
            below[upper].append(lower)
            above[lower].append(upper)
    best = _best_order(trial, above, below, min(12, _EFFORT // (len(hops) + 1)))
    for row, found in zip(rows, best, strict=True):
        row.sort(key={slot: n for n, slot in enumerate(found)}.__getitem__)
        _number(row)


def _best_order(
    rows: list[list[Slot]], above: Neighbours, below: Neighbours, attempts: int
) -> list[list[Slot]]:
    chance = random.Random(0)
    best, fewest = rows, None
    for _ in range(max(1, attempts)):
        for row in rows:
            _number(row)
        for sweep in range(5):
            for row in reversed(rows) if sweep % 2 else rows:
                _follow(row, below if sweep % 2 else above)
            if not attempts:  # Too large to count its crossings.
                continue
            for row in rows:
                _swap(row, above, below)
            count = sum(_crossings(a, b, below) for row in rows for a, b in combinations(row, 2))
            if fewest is None or count < fewest:
                best, fewest = [list(row) for row in rows], count
            if count == 0:
                return best
        rows = [chance.sample(row, len(row)) for row in rows]
    return best


def _number(row: list[Slot]) -> None:
    for number, slot in enumerate(row):
        slot.place = number


def _follow(row: list[Slot], near: Neighbours) -> None:
    """Sort a row by the mean place of each slot's neighbours. A slot with none stays put."""
    mean = {s: sum(n.place for n in near[s]) / len(near[s]) for s in row if near[s]}
    moved = iter(sorted(mean, key=mean.__getitem__))
    row[:] = [next(moved) if slot in mean else slot for slot in row]
    _number(row)


def _swap(row: list[Slot], above: Neighbours, below: Neighbours) -> None:
    for n in [*range(len(row) - 1), *range(len(row) - 3, -1, -1)]:
        left, right = row[n : n + 2]
        kept = _crossings(left, right, above) + _crossings(left, right, below)
        if kept > _crossings(right, left, above) + _crossings(right, left, below):
            row[n : n + 2] = right, left
    _number(row)


def _crossings(left: Slot, right: Slot, near: Neighbours) -> int:
    return sum(a.place > b.place for a in near[left] for b in near[right])


def place(rows: list[list[Slot]], ties: list[Tie]) -> int:
    """Set each slot's `x`, keeping its row's order and room. Give the width of the whole."""
    slots = [slot for row in rows for slot in row]
    if len(ties) <= _MOST_TIES:
        _straighten(slots, [pair for row in rows for pair in pairwise(row)], ties)
    else:
        for row in filter(None, rows):
            row[0].x = -sum(_apart(*pair) for pair in pairwise(row)) // 2
            for left, right in pairwise(row):
                right.x = left.x + _apart(left, right)
    edge = min(slot.x - (slot.width + 1) // 2 for slot in slots)
    for slot in slots:
        slot.x -= edge
    return max(slot.x + (slot.width + 1) // 2 for slot in slots)


def _apart(left: Slot, right: Slot) -> int:
    return (left.width + right.width + 1) // 2 + (22 if left.is_box or right.is_box else 14)


def _straighten(slots: list[Slot], beside: list[tuple[Slot, Slot]], ties: list[Tie]) -> None:
    """Minimise the weighted distance by which ties are missed.

    That is the dual of a cheapest circulation: an arc of cost c from a to b says that b stands at
    most c to the right of a, and its capacity is the price of breaking that rule. The positions are
    the shortest distances along the arcs that the circulation leaves room in.
    """
    unbreakable = 2 * sum(tie.weight for tie in ties) + 1
    arcs = [(right, left, -_apart(left, right), unbreakable) for left, right in beside]
    for one, other, distance, weight in ties:
        arcs += [(one, other, distance, weight), (other, one, -distance, weight)]
    network: nx.MultiDiGraph[Slot] = nx.MultiDiGraph()
    network.add_nodes_from(slots)
    for key, (a, b, cost, capacity) in enumerate(arcs):
        network.add_edge(a, b, key, weight=cost, capacity=capacity)
    _, flow = nx.network_simplex(network)
    rules: nx.MultiDiGraph[Slot | str] = nx.MultiDiGraph()
    rules.add_edges_from((("origin", slot) for slot in slots), weight=0)
    for key, (a, b, cost, capacity) in enumerate(arcs):
        if flow[a][b][key] < capacity:
            rules.add_edge(a, b, weight=cost)
        if flow[a][b][key] > 0:
            rules.add_edge(b, a, weight=-cost)
    distances = nx.single_source_bellman_ford_path_length(rules, "origin")
    for slot in slots:
        slot.x = int(distances[slot])
