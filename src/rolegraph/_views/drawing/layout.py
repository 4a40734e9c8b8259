"""Lay out boxes and the links between them in rows, so that nothing overlaps.

Boxes stand in even rows, and the rows between are for labels. A link has a slot of its own in each
row that it passes, as wide as its label if that is there, and it moves sideways only in the empty
channels between rows. Every link leaves at the bottom and arrives at the top, so one that goes
back is led round both its ends.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from rolegraph._views.drawing.ordering import Slot, Tie, order, place

Point = tuple[float, float]

_PORT, _LEAST_PORT = 18, 12  # Between two links at one box.
_CORNER = 22  # At each end of a box's side, where no link is attached.
_TRACK = 10  # Between two links in a channel.
_BRINK = 10  # Between a row and a channel's first track.
_HEAD = 10  # More room above a row of boxes, for arrowheads.


class Size(NamedTuple):
    width: int
    height: int


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Link(NamedTuple):
    source: int
    target: int
    label: Size | None = None
    goes_back: bool = False  # A wish, which is followed where the link closes a cycle.
    inset: int | None = None  # It arrives this far from the target's nearer corner, if given.


@dataclass
class Layout:
    size: Size
    boxes: list[Rect]
    paths: list[list[Point]]
    labels: list[Rect | None]


@dataclass(eq=False)
class _Hop:
    """A link's way through one channel. An end is a slot, and whether it is above the channel."""

    channel: int  # The row above it.
    ends: tuple[tuple[Slot, bool], tuple[Slot, bool]]
    offsets: list[int]
    track: int = 0

    @property
    def xs(self) -> list[int]:
        return [slot.x + offset for (slot, _), offset in zip(self.ends, self.offsets, strict=True)]

    @property
    def is_turn(self) -> bool:
        return self.ends[0][1] == self.ends[1][1]


def lay_out(sizes: Sequence[Size], links: Sequence[Link], first: int | None = None) -> Layout:
    if not sizes:
        return Layout(Size(0, 0), [], [], [])
    ranks = _ranks(len(sizes), links, first)
    boxes = [
        Slot(2 * rank + 1, *size, is_box=True) for rank, size in zip(ranks, sizes, strict=True)
    ]
    crowding = Counter[int]()
    chains = [_chain(boxes[link.source], boxes[link.target], link, crowding) for link in links]
    rows: list[list[Slot]] = [[] for _ in range(2 * max(ranks) + 3)]
    for slot in [*boxes, *(slot for chain in chains for slot in chain[1:-1])]:
        rows[slot.row].append(slot)
    routes = [_hops(chain) for chain in chains]
    hops = [hop for route in routes for hop in route]
    order(rows, [(hop.channel, hop.ends[0][0], hop.ends[1][0], hop.ends[0][1]) for hop in hops])
    _spread_ports(hops, {r[0] for link, r in zip(links, routes, strict=True) if link.inset})
    for link, route in zip(links, routes, strict=True):
        if link.inset:
            reach = boxes[link.target].width // 2 - link.inset
            route[-1].offsets[1] = reach if route[0].offsets[0] < 0 else -reach
    width = place(rows, [_tie(hop) for hop in hops])
    channels, height = _stack(rows, hops)
    labels = [next((_rect(s) for s in chain[1:-1] if s.height), None) for chain in chains]
    paths = [_path(route, channels) for route in routes]
    return Layout(Size(width, height), [_rect(box) for box in boxes], paths, labels)


def _ranks(count: int, links: Sequence[Link], first: int | None) -> list[int]:
    """Rank boxes by their longest way from the top, leaving out the links that close cycles."""
    whole: nx.DiGraph[int] = nx.DiGraph()
    whole.add_nodes_from([*([] if first is None else [first]), *range(count)])
    whole.add_edges_from(link[:2] for link in sorted(links, key=lambda link: link.goes_back))
    finished = {box: when for when, box in enumerate(nx.dfs_postorder_nodes(whole))}
    ranks = [0] * count
    downwards = sorted(whole, key=finished.__getitem__, reverse=True)
    below = {box: [n for n in whole[box] if finished[n] < finished[box]] for box in whole}
    for box in downwards:
        for later in below[box]:
            ranks[later] = max(ranks[later], ranks[box] + 1)
    for box in downwards:  # What waits for nothing stands just above what waits for it.
        if not whole.in_degree(box) and below[box]:
            ranks[box] = min(ranks[later] for later in below[box]) - 1
    return ranks


def _chain(source: Slot, target: Slot, link: Link, crowding: Counter[int]) -> list[Slot]:
    """Give a link's slots from end to end. Labels of links that go back take different rows."""
    if target.row > source.row:
        slots = [Slot(row) for row in range(source.row + 1, target.row)]
        labelled = slots[0]
    else:
        slots = [Slot(row) for row in range(source.row, target.row - 1, -1)]
        labelled = min(slots[::2], key=lambda slot: crowding[slot.row])
        crowding[labelled.row] += bool(link.label)
    if link.label:
        labelled.width, labelled.height = link.label
    return [source, *slots, target]


def _hops(chain: list[Slot]) -> list[_Hop]:
    hops = []
    for number, (one, other) in enumerate(pairwise(chain)):
        if one.row != other.row:
            ends = (one, one.row < other.row), (other, other.row < one.row)
            hops.append(_Hop(min(one.row, other.row), ends, [0, 0]))
        else:  # It turns beneath its source, or above its target.
            is_under = number == 0
            ends = (one, is_under), (other, is_under)
            hops.append(_Hop(one.row if is_under else one.row - 1, ends, [0, 0]))
    return hops


def _spread_ports(hops: list[_Hop], asides: set[_Hop]) -> None:
    """Give each link its own place on a box's side, in an order in which they do not cross."""
    sides: dict[tuple[Slot, bool], list[tuple[tuple[int, int], _Hop, int]]] = defaultdict(list)
    for hop in hops:
        for end in (0, 1):
            slot, other = hop.ends[end][0], hop.ends[1 - end][0]
            if slot.is_box:
                side = 0 if not hop.is_turn else 1 if other.place > slot.place else -1
                key = side, -other.place if side else other.place
                sides[hop.ends[end]].append((key, hop, end))
    for (slot, _), ports in sides.items():
        ports.sort(key=lambda port: port[0])
        claims = [(not hop.is_turn, hop not in asides) for _, hop, _ in ports]
        best = max(claims)
        central = [number for number, claim in enumerate(claims) if claim == best]
        middle = central[(len(central) - 1) // 2]
        reach = max(middle, len(ports) - 1 - middle, 1)
        slot.width = max(slot.width, 2 * (_CORNER + _LEAST_PORT * reach) * (len(ports) > 1))
        step = min(_PORT, (slot.width // 2 - _CORNER) // reach)
        for number, (_, hop, end) in enumerate(ports):
            hop.offsets[end] = (number - middle) * step


def _tie(hop: _Hop) -> Tie:
    (one, _), (other, _) = hop.ends
    is_central = hop.offsets == [0, 0]
    weight = 1 if hop.is_turn else 12 if not (one.is_box or other.is_box) else 4 + 5 * is_central
    weight += other.is_box  # A link that must step aside does so once, near its source.
    return Tie(one, other, hop.offsets[0] - hop.offsets[1], weight)


def _stack(rows: list[list[Slot]], hops: list[_Hop]) -> tuple[list[int], int]:
    """Set the rows one under another. Give the top track of each channel, and the whole height."""
    sideways = defaultdict(list)
    for hop in hops:
        if hop.xs[0] != hop.xs[1]:
            sideways[hop.channel].append(hop)
    y, channels = 0, []
    for number, row in enumerate(rows):
        height = max((slot.height for slot in row), default=0)
        for slot in row:
            slot.y = y + (height - slot.height) // 2
        y += height + (_BRINK if row or sideways[number] else 0)
        channels.append(y)
        y += _TRACK * _assign_tracks(sideways[number])
        y += _HEAD if number % 2 == 0 and (row or sideways[number]) else 0
    return channels, y


def _assign_tracks(hops: list[_Hop]) -> int:
    """Give hops that share a stretch different tracks, with few crossings. Count the tracks."""
    spans = {hop: sorted(hop.xs) for hop in hops}
    legs = {hop: [(x, end[1]) for x, end in zip(hop.xs, hop.ends, strict=True)] for hop in hops}

    def meet(one: _Hop, other: _Hop) -> bool:
        return spans[one][0] - _TRACK < spans[other][1] and spans[other][0] - _TRACK < spans[one][1]

    def cost(upper: _Hop, lower: _Hop) -> int:
        down = [x for x, is_above in legs[upper] if not is_above]
        up = [x for x, is_above in legs[lower] if is_above]
        crossings = sum(spans[lower][0] <= x <= spans[lower][1] for x in down)
        crossings += sum(spans[upper][0] <= x <= spans[upper][1] for x in up)
        return crossings + 10 * sum(abs(a - b) < 5 for a in down for b in up)  # Lines that merge.

    regret = {a: {b: max(0, cost(a, b) - cost(b, a)) for b in hops if meet(a, b)} for a in hops}
    waiting = {hop: sum(regret[hop].values()) for hop in hops}
    while waiting:
        hop = min(waiting, key=waiting.__getitem__)
        hop.track = max(
            (other.track + 1 for other in regret[hop] if other not in waiting), default=0
        )
        del waiting[hop]
        for other in regret[hop].keys() & waiting.keys():
            waiting[other] -= regret[other][hop]
    return max((hop.track + 1 for hop in hops), default=0)


def _path(route: list[_Hop], channels: list[int]) -> list[Point]:
    source, target = route[0].ends[0][0], route[-1].ends[1][0]
    points: list[Point] = [(route[0].xs[0], source.y + source.height)]
    for hop in route:
        if hop.xs[0] != hop.xs[1]:
            points += [(x, channels[hop.channel] + hop.track * _TRACK) for x in hop.xs]
    return [*points, (route[-1].xs[1], target.y)]


def _rect(slot: Slot) -> Rect:
    return Rect(slot.x - slot.width / 2, slot.y, slot.width, slot.height)
