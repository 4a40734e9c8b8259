"""The SVG of one box, arrow or block of text, and the styles that they share.

Nothing has an id, and every drawing has the same styles under one class, so any number of them can
stand in one page. Text is set in a fixed-width font, whose size is known without measuring it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from rolegraph._views.drawing.captions import Line
from rolegraph._views.drawing.layout import Point, Rect, Size
from rolegraph._views.drawing.styles import HUES, INK, look_of, stroke_of
from rolegraph._views.drawing.text import cells

LEADING = 15
_CELL = {"name": 7.9, "title": 9.1}  # 0.605 of the font's size.
_SMALL_CELL = 6.7
_HEADS = {  # Each points along x, with its tip at the origin.
    "solid": "M0 0l-9 -4.5v9z",
    "hollow": "M-1 0l-9 -4.5v9z",
    "diamond": "M0 0l-6 -4l-6 4l6 4z",
    "ring": "M-1 0a4 4 0 0 0 -8 0a4 4 0 0 0 8 0z",
    "square": "M-1 -3.5h-7v7h7z",
    "double": "M0 0l-6 -4.5v9zM-6 0l-6 -4.5v9z",
}
_RULES = {
    "text": "font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace;"
    "stroke:none;white-space:pre;direction:ltr;letter-spacing:0;font-variant-ligatures:none",
    ".rg-name": "font-size:13px;font-weight:700",
    ".rg-title": "font-size:15px;font-weight:700",
    ".rg-kind,.rg-alarm": "font-weight:700",
    ".rg-shape,.rg-line,.rg-head": "stroke-width:1.4;stroke-linejoin:round",
    ".rg-line": "fill:none",
    ".rg-taken>.rg-shape,.rg-taken>.rg-line": "stroke-width:3.2",
    ".rg-dim": "stroke-opacity:.35;filter:grayscale(1)",  # Its words stay as easy to read.
}


def _colours(is_dark: bool) -> dict[str, str]:
    paper, ink = ("#0f1319", "#e8edf3") if is_dark else ("#fff", INK)
    hues = {hue: colours[2:] if is_dark else colours[:2] for hue, colours in HUES.items()}
    rules = {"text": f"fill:{ink}", ".rg-note": f"fill:{hues['grey'][0]}"}
    rules[".rg-paper"] = f"fill:{paper}"
    rules[".rg-frame"] = f"fill:none;stroke:{hues['grey'][0]};stroke-opacity:.4"
    for hue, (line, fill) in hues.items():
        rules[f".rg-{hue}"] = f"stroke:{line};fill:{line}"
        rules[f".rg-{hue}>.rg-shape,.rg-{hue}>.rg-label"] = f"fill:{fill}"
        rules[f".rg-{hue}>.rg-kind"] = f"fill:{line}"
    rules[".rg-alarm"] = f"fill:{hues['red'][0]}"
    return rules


def styles() -> str:
    def scoped(rules: dict[str, str]) -> str:
        return "".join(
            ",".join(f".rg-drawing {part}" for part in selector.split(",")) + f"{{{rule}}}"
            for selector, rule in rules.items()
        )

    dark = f"@media(prefers-color-scheme:dark){{{scoped(_colours(True))}}}"
    return f"<style>{scoped(_RULES)}{scoped(_colours(False))}{dark}</style>"


def _width(line: Line) -> float:
    return cells(line.text) * _CELL.get(line.style, _SMALL_CELL)


def size_of(lines: Sequence[Line], across: int = 0, down: int = 0) -> Size:
    """Give the room that lines need, with a margin on each side."""
    width = math.ceil(max(map(_width, lines), default=0))
    return Size(width + 2 * across, LEADING * len(lines) + 2 * down)


def text(lines: Sequence[Line], x: float, top: float, anchor: str = "start") -> str:
    parts = []
    for number, line in enumerate(lines):
        # Other scripts may come from a font of any width, so they are held to their room.
        fit = f' textLength="{_width(line):g}" lengthAdjust="spacingAndGlyphs"'
        parts.append(
            f'<text class="rg-{line.style}" x="{x:g}" y="{top + LEADING * number + 11.5:g}" '
            f'text-anchor="{anchor}"{"" if line.text.isascii() else fit}>{escape(line.text)}</text>'
        )
    return "".join(parts)


def rectangle(style: str, at: Rect, radius: int = 0) -> str:
    size = f'width="{at.width:g}" height="{at.height:g}"'
    return f'<rect class="rg-{style}" x="{at.x:g}" y="{at.y:g}" {size} rx="{radius}"/>'


def _centred(lines: Sequence[Line], at: Rect) -> str:
    return text(lines, at.x + at.width / 2, at.y + (at.height - LEADING * len(lines)) / 2, "middle")


def box(role: str, lines: Sequence[Line], at: Rect, state: str = "", data: str = "") -> str:
    look = look_of(role)
    outline = _outline(look.shape, at.width, at.height)
    shape = f'<path class="rg-shape" transform="translate({at.x:g} {at.y:g})" d="{outline}"/>'
    return f'<g class="rg-{look.hue}{state}"{data}>{shape}{_centred(lines, at)}</g>'


def _outline(shape: str, w: float, h: float) -> str:
    c = min(12, h / 3)
    if shape in ("pill", "rounded"):
        r = min(20, h / 2) if shape == "pill" else c / 1.5
        arc = f"A{r:g} {r:g} 0 0 1"
        right = f"H{w - r:g}{arc} {w:g} {r:g}V{h - r:g}{arc} {w - r:g} {h:g}"
        return f"M{r:g} 0{right}H{r:g}{arc} 0 {h - r:g}V{r:g}{arc} {r:g} 0z"
    square = [(0, 0), (w, 0), (w, h), (0, h)]
    upper = [(0, c), (c, 0), (w - c, 0), (w, c)]
    figures: dict[str, list[list[Point]]] = {
        "page": [[(0, 0), (w - c, 0), (w, c), (w, h), (0, h)], [(w - c, 0), (w, c), (w - c, c)]],
        "barred": [square, [(c / 2, 0), (w - c / 2, 0), (w - c / 2, h), (c / 2, h)]],
        "slanted": [[(c, 0), (w, 0), (w - c, h), (0, h)]],
        "tapered": [[(c, 0), (w - c, 0), (w, h), (0, h)]],
        "hexagon": [[(c, 0), (w - c, 0), (w, h / 2), (w - c, h), (c, h), (0, h / 2)]],
        "octagon": [upper + [(w - x, h - y) for x, y in upper]],
    }
    return "".join(
        "M" + "L".join(f"{x:g} {y:g}" for x, y in figure) + "z"
        for figure in figures.get(shape, [square])
    )


def line(path: Sequence[Point], state: str = "") -> str:
    return f'<g class="rg-grey{state}"><path class="rg-line" d="{_rounded(path)}"/></g>'


def arrow(
    kind: str,
    path: Sequence[Point],
    lines: Sequence[Line] = (),
    label: Rect | None = None,
    state: str = "",
    data: str = "",
) -> str:
    stroke = stroke_of(kind)
    (x0, y0), (x, y) = path[-2:]
    angle = math.degrees(math.atan2(y - y0, x - x0))
    dashes = f' stroke-dasharray="{stroke.dashes}"' if stroke.dashes else ""
    way = _rounded([*path[:-1], _towards(path[-1], path[-2], 7)])
    fill = " rg-paper" if stroke.head in ("hollow", "ring") else ""
    parts = [
        f'<path class="rg-line" d="{way}"{dashes}/>',
        f'<path class="rg-head{fill}" transform="translate({x:g} {y:g}) rotate({angle:g})" '
        f'd="{_HEADS[stroke.head]}"/>',
    ]
    if label:
        plate = rectangle("label", label, 4).replace("/>", ' stroke="none"/>')
        parts += [plate, _centred(lines, label)]
    return f'<g class="rg-{stroke.hue}{state}"{data}>{"".join(parts)}</g>'


def _towards(start: Point, end: Point, distance: float) -> Point:
    share = distance / math.dist(start, end)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _rounded(path: Sequence[Point]) -> str:
    parts = ["M{:g} {:g}".format(*path[0])]
    for before, corner, after in zip(path, path[1:], path[2:], strict=False):
        radius = min(7, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        points = *_towards(corner, before, radius), *corner, *_towards(corner, after, radius)
        parts.append("L{:g} {:g}Q{:g} {:g} {:g} {:g}".format(*points))
    return "".join(parts) + "L{:g} {:g}".format(*path[-1])
