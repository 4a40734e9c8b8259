"""How each role and each kind of edge looks. Shape and line tell them apart without colour."""

from __future__ import annotations

from typing import NamedTuple

INK = "#1b2027"
HUES = {  # Line and fill on a light page, then on a dark one.
    "blue": ("#1f5fbf", "#e3eeff", "#79b0ff", "#16294a"),
    "green": ("#1a7036", "#e2f6e6", "#62cf82", "#12301d"),
    "teal": ("#0b6b75", "#dcf5f7", "#56cfdb", "#0e2f34"),
    "purple": ("#7141c4", "#f0e8ff", "#bf9cff", "#2b1f47"),
    "amber": ("#8f5500", "#fff2d2", "#eab54e", "#382a0e"),
    "red": ("#bd2130", "#ffe7e7", "#ff8b8b", "#42191c"),
    "grey": ("#525b66", "#f1f3f5", "#a5afbb", "#222831"),
}


class Look(NamedTuple):
    hue: str
    shape: str
    dot: str  # Graphviz's attributes.
    mermaid: str  # Mermaid's brackets, round a space.


class Stroke(NamedTuple):
    hue: str
    dashes: str
    head: str
    dot: str
    mermaid: str


_ROLES = {
    "planner": Look("blue", "page", "shape=note", "[ ]"),
    "executor": Look("teal", "barred", "shape=box, peripheries=2", "[[ ]]"),
    "observer": Look("grey", "slanted", "shape=parallelogram", "[/ /]"),
    "evaluator": Look("purple", "tapered", "shape=trapezium", "[/ \\]"),
    "controller": Look("amber", "hexagon", "shape=hexagon", "{{ }}"),
    "start": Look("grey", "pill", "shape=oval", "(( ))"),
    "stop": Look("green", "pill", 'shape=box, style="filled,rounded"', "([ ])"),
    "escalate": Look("red", "octagon", "shape=octagon", "> ]"),
    "read": Look("blue", "rounded", 'shape=box, style="filled,rounded"', "( )"),
    "write": Look("red", "barred", "shape=box, peripheries=2", "[[ ]]"),
}
_KINDS = {
    "branch": Stroke("blue", "", "hollow", "arrowhead=empty", "-->"),
    "retry": Stroke("amber", "7 4", "solid", "style=dashed", "-.->"),
    "repair": Stroke("purple", "10 3 2 3", "diamond", "style=dashed, arrowhead=diamond", "==>"),
    "ask": Stroke("teal", "2 4", "ring", "style=dotted, arrowhead=odot", "-.-o"),
    "wait": Stroke("blue", "12 5", "ring", "style=dashed, arrowhead=odot", "-.-o"),
    "stop": Stroke("green", "", "square", "arrowhead=box", "--o"),
    "escalate": Stroke("red", "", "double", "arrowhead=normalnormal", "--x"),
    "on failure": Stroke("red", "7 4", "solid", "style=dashed", "-.->"),
    "after": Stroke("grey", "7 4", "hollow", "style=dashed, arrowhead=empty", "-.->"),
    "effect": Stroke("red", "2 4", "diamond", "style=dotted, arrowhead=diamond", "-.-o"),
}


def look_of(role: str) -> Look:
    return _ROLES.get(role, Look("grey", "box", "shape=box", "[ ]"))


def stroke_of(kind: str) -> Stroke:
    return _KINDS.get(kind, Stroke("grey", "", "solid", "arrowhead=normal", "-->"))
