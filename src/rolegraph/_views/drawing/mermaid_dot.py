"""Write a diagram in Mermaid or DOT, for programs that do their own layout."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rolegraph._views.drawing.captions import Arrow, Box, Line, captioned, lines_of
from rolegraph._views.drawing.diagram import Diagram
from rolegraph._views.drawing.styles import HUES, INK, look_of, stroke_of

# Mermaid reads HTML, Markdown, maths and icons in a label, and `direction TB` anywhere on a line.
_MERMAID_ACTS = re.compile(
    r"[^\w .,()=']|(?<![^\W_])_|_(?![^\W_])|(?<=\d)[.)](?= |$)|(?<=www)\.|(?<=direction)\s"
)
# Mermaid 11 finds these even when written as entities, so an invisible word joiner splits them.
_MERMAID_FINDS = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)")


def _panels(diagram: Diagram) -> Iterator[tuple[str, Diagram, list[Box], list[Arrow]]]:
    """Yield the graph and each plan, with a prefix for its ids. Plans have no legend here."""
    yield "n", diagram, *captioned(diagram)
    for number, plan in enumerate(diagram.plans):
        boxes, arrows = captioned(plan)
        for arrow in arrows:
            if arrow.kind != "data":
                arrow.lines = arrow.lines or lines_of([arrow.kind])
        yield f"p{number}s", plan, boxes, arrows


def _title(panel: Diagram, diagram: Diagram) -> list[Line]:
    return lines_of([panel.name if panel is diagram else f"plan of {panel.name}"], width=48)


def mermaid(diagram: Diagram) -> str:
    lines = []
    boxes_of, arrows_of, count = defaultdict(list), defaultdict(list), 0
    for prefix, panel, boxes, arrows in _panels(diagram):
        title, notes = _title(panel, diagram), lines_of(panel.details)
        body = []
        if notes := title + notes if panel is diagram else notes:
            body.append(f"{prefix}_about[{_for_mermaid(notes)}]")
            boxes_of["grey"].append(f"{prefix}_about")
        for number, box in enumerate(boxes):
            left, right = look_of(box.role).mermaid.split()
            body.append(f"{prefix}{number}{left}{_for_mermaid(box.lines)}{right}")
            boxes_of[look_of(box.role).hue].append(f"{prefix}{number}")
        for arrow in arrows:
            stroke = stroke_of(arrow.kind)
            link = stroke.mermaid + (f"|{_for_mermaid(arrow.lines)}|" if arrow.lines else "")
            body.append(f"{prefix}{arrow.source} {link} {prefix}{arrow.target}")
            arrows_of[stroke.hue].append(str(count))
            count += 1
        if panel is not diagram:
            inside = [f"  {line}" for line in ["direction TB", *body]]
            body = [f"subgraph {prefix}[{_for_mermaid(title)}]", *inside, "end"]
        lines += body
    for hue, ids in boxes_of.items():
        lines.append(f"classDef {hue} stroke:{HUES[hue][0]},fill:{HUES[hue][1]},color:{INK}")
        lines.append(f"class {','.join(ids)} {hue}")
    arrows_of.pop("grey", None)  # The theme's own colour suits its page.
    lines += [f"linkStyle {','.join(ids)} stroke:{HUES[hue][0]}" for hue, ids in arrows_of.items()]
    return "\n  ".join(["flowchart TB", *lines]) + "\n"


def _for_mermaid(lines: Sequence[Line]) -> str:
    split = (_MERMAID_FINDS.sub("\u2060", line.text) for line in lines)
    safe = (_MERMAID_ACTS.sub(lambda found: f"#{ord(found[0])};", text) for text in split)
    return f'"{"<br>".join(safe) or " "}"'


def dot(diagram: Diagram) -> str:
    font = 'fontname="Helvetica"'
    lines = [
        f"graph [{font}, labelloc=t]",
        f"node [{font}, fontsize=11, style=filled]",
        f"edge [{font}, fontsize=10]",
    ]
    for prefix, panel, boxes, arrows in _panels(diagram):
        body = [f"label={_for_dot(_title(panel, diagram) + lines_of(panel.details, width=48))}"]
        for number, box in enumerate(boxes):
            look = look_of(box.role)
            colours = f'color="{HUES[look.hue][0]}", fillcolor="{HUES[look.hue][1]}"'
            body.append(f"{prefix}{number} [label={_for_dot(box.lines)}, {look.dot}, {colours}]")
        for arrow in arrows:
            stroke = stroke_of(arrow.kind)
            label = f"label={_for_dot(arrow.lines)}, " if arrow.lines else ""
            ends = f"{prefix}{arrow.source} -> {prefix}{arrow.target}"
            body.append(f'{ends} [{label}{stroke.dot}, color="{HUES[stroke.hue][0]}"]')
        if panel is not diagram:
            body = [f"subgraph cluster_{prefix} {{", *(f"  {line}" for line in body), "}"]
        lines += body
    return "\n  ".join(["digraph rolegraph {", *lines]) + "\n}\n"


def _for_dot(lines: Sequence[Line]) -> str:
    """Quote lines. Graphviz reads escapes such as `\\N`, and HTML's entities, in a label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.text.translate(escapes) for line in lines) + '"'
