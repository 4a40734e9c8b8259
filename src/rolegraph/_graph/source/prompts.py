"""Put in a graph's data the text of each prompt that it names as `{file: PATH}`."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import Expression
from rolegraph._graph.source.files import display_name, locate, read_characters
from rolegraph._graph.source.positions import Source, Trail
from rolegraph.errors import GraphError, Problem


def with_prompts(source: Source) -> Source:
    """Give the source as if its prompts were written in it, or raise `GraphError`."""
    if not isinstance(source.data, dict):
        return source
    problems: list[Problem] = []

    def filled(part: Any, trail: Trail) -> Any:
        prompt = part.get("prompt") if isinstance(part, dict) else None
        if not (isinstance(prompt, dict) and list(prompt) == ["file"] and prompt["file"]):
            return part
        try:
            path = locate(str(prompt["file"]), source.path.parent if source.path else None)
            text = re.sub(r"\r\n?", "\n", read_characters(path))
            _check(text, path)
            return part | {"prompt": text.strip()}
        except Fault as fault:
            problems.append(source.problem((*trail, "prompt", "file"), fault))
        except GraphError as error:
            problems.extend(error.problems)

    data = dict(source.data)
    if isinstance(nodes := data.get("nodes"), dict):
        data["nodes"] = {name: filled(node, ("nodes", name)) for name, node in nodes.items()}
    if isinstance(tools := data.get("tools"), list):
        data["tools"] = [filled(entry, ("tools", index)) for index, entry in enumerate(tools)]
    if problems:
        raise GraphError(problems)
    return replace(source, data=data)


def _fault(text: str) -> Fault | None:
    try:
        Expression.template(text)
    except Fault as fault:
        return fault
    return None


def _check(text: str, path: Path) -> None:
    """Place a brace that encloses no expression in the prompt's own file."""
    if fault := _fault(text):
        line = next((n for n, part in enumerate(text.split("\n"), 1) if _fault(part)), None)
        problem = Problem(display_name(path), line, None, fault.code, fault.message, fault.hint)
        raise GraphError([Source(problem.file, None, text=text).quoted(problem)])
