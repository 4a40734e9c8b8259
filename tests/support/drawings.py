"""Read the geometry of an SVG drawing back, and list what overlaps or is cut off."""

import re
import unicodedata
import xml.etree.ElementTree as ET
from itertools import combinations, pairwise
from typing import NamedTuple

FONT_SIZES = {"rg-name": 13, "rg-title": 15}


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    owner: ET.Element

    def meets(self, other, gap=0):
        across = self.left < other.right + gap and other.left < self.right + gap
        return across and self.top < other.bottom + gap and other.top < self.bottom + gap

    def holds(self, other):
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom


def texts(element):
    return [part.text for part in element.findall(".//{*}text")]


def group(drawing, **data):
    wanted = "".join(f"[@data-{key.rstrip('_')}='{value}']" for key, value in data.items())
    [found] = ET.fromstring(drawing).findall(f".//*{wanted}")
    return found


def _placed(parent, x=0.0, y=0.0):
    for element in parent:
        moved = re.match(r"translate\((\S+) (\S+?)\)", element.get("transform", ""))
        at = (x + float(moved[1]), y + float(moved[2])) if moved else (x, y)
        yield element, parent, *at
        yield from _placed(element, *at)


def _points(path, x, y):
    points, at = [], (0, 0)
    for command, given in re.findall(r"([MLQHVA])([^A-Zz]*)", path):
        numbers = [float(number) for number in given.split()]
        at = {"H": (numbers[0], at[1]), "V": (at[0], numbers[0])}.get(command, numbers[-2:])
        points.append((x + at[0], y + at[1]))
    return points


def _round(points, owner):
    xs, ys = zip(*points, strict=True)
    return Area(min(xs), min(ys), max(xs), max(ys), owner)


def _text_area(element, owner, x, y):
    size = FONT_SIZES.get(element.get("class"), 11)
    ems = sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.602 for c in element.text)
    width = float(element.get("textLength", ems * size))
    left = (
        x + float(element.get("x")) - (width / 2 if element.get("text-anchor") == "middle" else 0)
    )
    base = y + float(element.get("y"))
    return Area(left, base - 0.75 * size, left + width, base + 0.2 * size, owner)


def faults(drawing):
    root = ET.fromstring(drawing)
    solids, words, lines = [], [], []
    for element, owner, x, y in _placed(root):
        if element.get("class") == "rg-shape":
            solids.append(_round(_points(element.get("d"), x, y), owner))
        elif element.get("class") == "rg-label":
            left, top, w, h = (float(element.get(key)) for key in ("x", "y", "width", "height"))
            solids.append(Area(x + left, y + top, x + left + w, y + top + h, owner))
        elif element.get("class") == "rg-line":
            lines += [_round(pair, owner) for pair in pairwise(_points(element.get("d"), x, y))]
        elif element.tag.endswith("text"):
            words.append(_text_area(element, owner, x, y))
    assert solids
    assert words
    page = Area(0, 0, float(root.get("width")), float(root.get("height")), root)
    homes = {solid.owner: solid for solid in solids}
    loose = [word for word in words if word.owner not in homes]
    found = [("cut off", area) for area in solids + words + lines if not page.holds(area)]
    found += [("spills", w) for w in words if w.owner in homes and not homes[w.owner].holds(w)]
    found += [("overlap", a, b) for a, b in combinations(solids + loose, 2) if a.meets(b)]
    found += [
        ("runs through", line, solid)
        for line in lines
        for solid in solids + loose
        if line.owner is not solid.owner and line.meets(solid, -0.01)
    ]
    return [(what, *(texts(area.owner)[:3] for area in areas)) for what, *areas in found]
