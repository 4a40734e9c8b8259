"""Draw a diagram as one SVG: the graph, its plans and a legend, with a run's path if given."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from rolegraph._views.drawing import shapes
from rolegraph._views.drawing.captions import Arrow, Box, Line, captioned, lines_of
from rolegraph._views.drawing.diagram import Diagram
from rolegraph._views.drawing.layout import Link, Point, Rect, Size, lay_out
from rolegraph._views.drawing.text import visible

_MARGIN = 16
_NARROWEST = 560
_TRUNK, _TWIG, _STEM = 8, 14, 26  # Of a list of endings: before its line, a label, and a box.
_MEANINGS = {"data": "needs its result", "after": "comes after", "effect": "ordered by a write"}


class _Part(NamedTuple):
    size: Size
    markup: str


@dataclass(frozen=True)
class _Path:
    """Where a run went. With no run, nothing stands out and nothing is dimmed."""

    visits: Mapping[str, int] | None = None
    taken: Mapping[tuple[str, int], int] | None = None
    failed: Collection[str] = ()

    def state(self, is_on_it: object) -> str:
        if self.visits is None and self.taken is None:
            return ""
        return " rg-taken" if is_on_it else " rg-dim"


def svg(
    diagram: Diagram,
    *,
    visits: Mapping[str, int] | None = None,
    taken: Mapping[tuple[str, int], int] | None = None,
    failed: Collection[str] = (),
) -> str:
    """Give an `<svg>` element. `taken` counts the uses of each (node, index of its edge)."""
    path = _Path(visits, taken, failed)
    graph = _Panel(diagram, path, "node").drawn()
    plans = [_framed(plan) for plan in diagram.plans]
    width = max(_NARROWEST, *(part.size.width for part in [graph, *plans]))
    parts = [_heading(diagram.name, diagram, width), _centred(graph, width)]
    parts += [_flowed(plans, width, _MARGIN)] if plans else []
    parts += [_Part(Size(width, 4), shapes.rectangle("frame", Rect(0, 4, width, 0.1)))]
    parts += [_flowed(keys, width, 8) for keys in _legend(diagram, path) if keys]
    whole = _stacked(parts)
    w, h = (length + 2 * _MARGIN for length in whole.size)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="rg-drawing" role="img" width="{w}" '
        f'height="{h}" viewBox="0 0 {w} {h}"><title>{escape(visible(diagram.name))}</title>'
        f"{shapes.styles()}\n{shapes.rectangle('paper', Rect(0, 0, w, h), 8)}\n"
        f"{_moved(whole, _MARGIN, _MARGIN)}</svg>\n"
    )


class _Panel:
    """One graph or plan. A node's endings are listed one under another, to keep it narrow."""

    def __init__(self, diagram: Diagram, path: _Path, noun: str) -> None:
        self._boxes, self._arrows = captioned(diagram)
        self._path, self._noun = path, noun
        self._reached: set[int] = set()
        for number, box in enumerate(self._boxes):
            self._mark(number, box)
        endings = defaultdict(list)
        for arrow in self._arrows:
            if (count := self._count(arrow)) > 1:
                arrow.lines.append(Line(f"taken {count:,} times", "kind"))
            if count:
                self._reached |= {arrow.source, arrow.target}
            if self._boxes[arrow.target].name is None:
                endings[arrow.source].append(arrow)
        self._lists = {found[0].target: found for found in endings.values() if len(found) > 1}

    def _mark(self, number: int, box: Box) -> None:
        if box.name is None:
            return
        if count := (self._path.visits or {}).get(box.name, 0):
            box.lines.append(Line("ran once" if count == 1 else f"ran {count:,} times", "kind"))
        if box.name in self._path.failed:
            box.lines.append(Line("FAILED", "alarm"))
        if count or box.name in self._path.failed:
            self._reached.add(number)

    def _count(self, arrow: Arrow) -> int:
        if arrow.edge is None:
            return bool(self._path.visits or self._path.taken)
        return (self._path.taken or {}).get(arrow.edge, 0)

    def drawn(self) -> _Part:
        listed = {arrow.target for arrows in self._lists.values() for arrow in arrows}
        kept = [n for n in range(len(self._boxes)) if n not in listed or n in self._lists]
        place = {number: index for index, number in enumerate(kept)}
        sizes = [self._list_size(n) if n in listed else _box_size(self._boxes[n]) for n in kept]
        arrows = [arrow for arrow in self._arrows if arrow.target in place]
        links = []
        for arrow in arrows:
            ends = place[arrow.source], place[arrow.target]
            if arrow.target in listed:
                links.append(Link(*ends, inset=_TRUNK))
            else:
                label = _label_size(arrow) if arrow.lines else None
                links.append(Link(*ends, label, arrow.kind in ("retry", "ask", "wait", "repair")))
        first = next((place[arrow.source] for arrow in arrows if arrow.edge is None), None)
        layout = lay_out(sizes, links, first)
        parts = []
        for arrow, path, room in zip(arrows, layout.paths, layout.labels, strict=True):
            if arrow.target in listed:
                parts += self._list(arrow.target, path, layout.boxes[place[arrow.target]])
            else:
                parts.append(self._arrow(arrow, path, room))
        parts += [self._box(n, layout.boxes[place[n]]) for n in kept if n not in listed]
        return _Part(layout.size, "\n".join(parts))

    def _columns(self, first: int) -> tuple[int, int, list[int]]:
        """Give the widths of a list's labels and boxes, and the height of each of its rows."""
        rows = [(_label_size(a), _box_size(self._boxes[a.target])) for a in self._lists[first]]
        labels, boxes = (max(size.width for size in column) for column in zip(*rows, strict=True))
        return labels, boxes, [max(label.height, box.height) + 8 for label, box in rows]

    def _list_size(self, first: int) -> Size:
        labels, boxes, heights = self._columns(first)
        return Size(_TRUNK + _TWIG + labels + _STEM + boxes, sum(heights))

    def _list(self, first: int, way: list[Point], at: Rect) -> list[str]:
        labels, boxes, heights = self._columns(first)
        trunk, top = way[-1][0], at.y
        if trunk < at.x + at.width / 2:
            label_x, box_x = trunk + _TWIG, at.x + at.width - boxes
            tip = box_x
        else:  # The list stands to the left of its node, so it reads from the right.
            label_x, box_x, tip = trunk - _TWIG - labels, at.x, at.x + boxes
        lines, parts = [], []
        for arrow, height in zip(self._lists[first], heights, strict=True):
            y, label, box = top + height / 2, _label_size(arrow), self._boxes[arrow.target]
            room = Rect(label_x, y - label.height / 2, labels, label.height)
            drawn = self._arrow(arrow, [(trunk, y), (tip, y)], room if arrow.lines else None)
            tall = _box_size(box).height
            parts += [drawn, self._box(arrow.target, Rect(box_x, y - tall / 2, boxes, tall))]
            if self._count(arrow) or arrow is self._lists[first][-1]:
                state = self._path.state(self._count(arrow))
                lines.append(shapes.line([*way[:-1], (trunk, y)], state))
            top += height
        return [*reversed(lines), *parts]

    def _arrow(self, arrow: Arrow, path: list[Point], label: Rect | None) -> str:
        data = ""
        if arrow.edge and self._noun == "node":
            data = f' data-from="{escape(visible(arrow.edge[0]))}" data-edge="{arrow.edge[1]:d}"'
        state = self._path.state(self._count(arrow))
        return shapes.arrow(arrow.kind, path, arrow.lines, label, state, data)

    def _box(self, number: int, at: Rect) -> str:
        box = self._boxes[number]
        data = "" if box.name is None else f' data-{self._noun}="{escape(visible(box.name))}"'
        return shapes.box(box.role, box.lines, at, self._path.state(number in self._reached), data)


def _box_size(box: Box) -> Size:
    return shapes.size_of(box.lines, 18, 6)


def _label_size(arrow: Arrow) -> Size:
    return shapes.size_of(arrow.lines, 6, 3)


def _heading(title: str, diagram: Diagram, width: int) -> _Part:
    lines = lines_of([title], "title", width // 10) + lines_of(diagram.details, "note", width // 7)
    return _Part(shapes.size_of(lines), shapes.text(lines, 0, 0))


def _framed(plan: Diagram) -> _Part:
    steps = _Panel(plan, _Path(), "step").drawn()
    heading = _heading(f"plan of {plan.name}", plan, max(steps.size.width, 300))
    inner = _stacked([heading, _centred(steps, max(steps.size.width, heading.size.width))])
    size = Size(inner.size.width + 2 * _MARGIN, inner.size.height + _MARGIN)
    return _Part(size, shapes.rectangle("frame", Rect(0, 0, *size), 8) + _moved(inner, _MARGIN, 12))


def _legend(diagram: Diagram, path: _Path) -> list[list[_Part]]:
    """Give keys to what the drawing uses: its roles, its edges, its plans and its run."""

    def key(sample: str, meaning: str) -> _Part:
        lines = lines_of([meaning], "note", 60)
        size = shapes.size_of(lines)
        return _Part(Size(size.width + 56, size.height + 2), sample + shapes.text(lines, 42, 1))

    def boxes(*diagrams: Diagram) -> list[_Part]:
        roles = dict.fromkeys(node.role for one in diagrams for node in one.nodes)
        return [key(shapes.box(role, [], Rect(0, 0, 36, 17)), role) for role in roles]

    def arrows(*diagrams: Diagram) -> list[_Part]:
        kinds = dict.fromkeys(edge.kind for one in diagrams for edge in one.edges)
        return [key(shapes.arrow(k, [(0, 8), (36, 8)]), _MEANINGS.get(k, k)) for k in kinds]

    states = {" rg-taken": "the path taken", " rg-dim": "not taken"} if path.state(True) else {}
    run = [key(shapes.line([(0, 8), (36, 8)], state), word) for state, word in states.items()]
    return [boxes(diagram), arrows(diagram), boxes(*diagram.plans) + arrows(*diagram.plans), run]


def _moved(part: _Part, x: int, y: int) -> str:
    return f'<g transform="translate({x} {y})">{part.markup}</g>\n'


def _centred(part: _Part, width: int) -> _Part:
    return _Part(Size(width, part.size.height), _moved(part, (width - part.size.width) // 2, 0))


def _stacked(parts: list[_Part]) -> _Part:
    y, markup = 0, []
    for part in parts:
        markup.append(_moved(part, 0, y))
        y += part.size.height + 12
    return _Part(Size(max(part.size.width for part in parts), y - 12), "".join(markup))


def _flowed(parts: list[_Part], width: int, gap: int) -> _Part:
    """Set parts side by side, going on beneath where the width is used up."""
    x = y = bottom = 0
    markup = []
    for part in parts:
        if x and x + part.size.width > width:
            x, y = 0, bottom + gap
        markup.append(_moved(part, x, y))
        x, bottom = x + part.size.width + gap, max(bottom, y + part.size.height)
    return _Part(Size(width, bottom), "".join(markup))
