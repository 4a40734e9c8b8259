"""Read a model's reply: the statements of a plan, an answer, or the fields that were asked for.

A plan is always read from the whole reply, so every way of chunking a reply gives the same plan.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from rolegraph._engine.prompts.reasoning import visible
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec.statements import end_of_statement
from rolegraph._graph.tools.registry import Tool
from rolegraph.errors import ToolFailure

_LEAD = r"[ \t]*(?:>>> )?(?:(?:[-*•]|\d+[.)]|(?i:step) \d+[:.])[ \t]+)?[`*]*"
_STATEMENT = re.compile(
    rf"{_LEAD}(?P<name>[^\s=,:>][^\s=,:]*(?:, *\w+)*)(?:: *[\w\[\]]+)?[ \t]*=[ \t]*"
    r"(?P<tool>[^\W\d][\w.\- ]*?)(?P<gap>[ \t]*)\("
)
_BARE_CALL = re.compile(rf"{_LEAD}(?:return |await )?[^\W\d][\w.\-]*\((.*\)[`*;.]*\s*(#.*)?|.*,|)$")
_ASSIGNMENT = re.compile(rf"{_LEAD}\w+(?:: *[\w\[\]]+)?[ \t]*\+?=(?!=)")
_CALLED = re.compile(r"[^\W\d][\w.\-]*(?=\()")
_BLOCK = re.compile(r"(\s*)(?:if|elif|else|for|while|try|except|with|def)\b.*:\s*(#.*)?$")
_ANSWER = re.compile(r"(?im)^[ \t]*(?:##+ )?\**(?:final )?answer\**:\**[ \t]*")


def visible_answer(text: str) -> str:
    """Give what a growing plan has after `Answer:`."""
    text = visible(text)
    found = _ANSWER.search(text)
    return text[found.end() :].lstrip("* \t\n") if found else ""


@dataclass
class Reader:
    """Finds the statements in a reply, whole or as it grows. It passes over prose and fences.

    But it passes over no write. Where one might be meant, or be meant only on a condition, the
    plan would not be what the model wrote, and `faults` says so.
    """

    tools: Mapping[str, Tool]
    position: int = 0
    answer_at: int | None = None
    faults: dict[str, str] = field(default_factory=dict)  # By the line.
    prose: list[str] = field(default_factory=list)  # The lines passed over, but for fences.
    _fence: int = 0
    _fences_of_writes: dict[str, int] = field(default_factory=dict)
    _block: tuple[int, str] | None = None  # The indentation and the text of an `if` or its like.

    def _writes(self, tool: str) -> bool:
        return tool in self.tools and self.tools[tool].effect.kind != "read"

    def statements(self, text: str, *, is_whole: bool) -> Iterator[tuple[str, str]]:
        """Yield each new statement's name and call. `text` must begin as it did before."""
        text += "\n" if is_whole else ""
        while self.answer_at is None and (line_end := text.find("\n", self.position) + 1):
            if answer := _ANSWER.match(text, self.position):
                self.answer_at = answer.end()
                return
            line = text[self.position : line_end].rstrip()
            found = _STATEMENT.match(text, self.position, min(line_end, self.position + 400))
            tool = identifier(found["tool"]) if found else ""
            if not found or (found["gap"] and tool not in self.tools):
                self._pass_over(line)
                self.position = line_end
                continue
            end = end_of_statement(text, found.end() - 1)
            if end is None and not is_whole:
                return
            self._look_around(line, tool)
            self.position = end or len(text)
            arguments = text[found.end() - 1 : self.position].rstrip("`*;,. \t\r\n")
            yield found["name"].strip("*`"), tool + arguments

    def is_only_an_answer(self, statements: list[tuple[str, str]], *, is_native: bool) -> bool:
        """Whether what looked like calls is just part of an answer, as code or formulas are."""
        if statements and not is_native:
            return False
        # A model that makes native calls may go on to tell of them, so prose counts for less.
        lines = (line for line in self.faults if not is_native or _BARE_CALL.match(line))
        called = [name for line in lines for name in _CALLED.findall(line[:400])]
        called += [call.partition("(")[0] for _, call in statements]
        return not any(identifier(name) in self.tools for name in called)

    def _pass_over(self, line: str) -> None:
        said = line.strip()
        self._fence += said.startswith("```")
        self.prose += [] if re.fullmatch(r"(```\w*)?", said) else [line]
        if block := _BLOCK.match(line[:400]):
            self._block = len(block[1]), said
        called = [identifier(name) for name in _CALLED.findall(line[:400])]
        if said.startswith("#") and self._fence % 2:
            return
        if _BARE_CALL.match(line[:400]) and not line.rstrip("`*").endswith("(s)"):
            self.faults[said] = f"`{said}` has no name. Write it as name = tool(argument=value)."
        elif _ASSIGNMENT.match(line[:400]) and any(name in self.tools for name in called):
            why = "A step is one call, as name = tool(argument=value), with nothing around it."
            self.faults[said] = f"`{said}` is not a step. {why} A plan has no loops."
        elif any(map(self._writes, called)) or (
            said.startswith(">") and any(name in self.tools for name in called)
        ):
            form = "Write each call on a line of its own, as name = tool(argument=value)."
            aside = "Put any prose, and any call that you only quote, after Answer:"
            self.faults[said] = f"`{said}` is not a step. {form} {aside}"

    def _look_around(self, line: str, tool: str) -> None:
        if self._block and len(line) - len(line.lstrip()) > self._block[0]:
            why = "A plan has no conditions or loops: write only the calls that are to be made."
            self.faults[self._block[1]] = f"`{self._block[1]}` cannot be run. {why}"
        self._block = None
        if (
            self._writes(tool)
            and self._fences_of_writes.setdefault(tool, self._fence) != self._fence
        ):
            self.faults[f"# {tool}"] = (
                f"{tool} is called in two blocks. Give one plan, in one block."
            )


def read_fields(model: type[BaseModel], text: str) -> dict[str, Any]:
    """Give the fields of the one JSON object in `text`, or raise an `invalid` failure."""
    is_exact = any("Decimal" in str(field.annotation) for field in model.model_fields.values())
    decoder = json.JSONDecoder(parse_float=Decimal if is_exact else float, strict=False)
    objects, position = list[Any](), 0
    while start := re.compile(r'\{\s*["}]').search(text, position):
        try:
            data, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError, ArithmeticError) as error:
            raise ToolFailure("invalid", f"The reply's JSON cannot be read: {error}.") from None
        objects += [data] if data not in objects[:1] else []
    if len(objects) != 1:
        raise ToolFailure("invalid", f"The reply holds {len(objects)} JSON objects, not one.")
    try:
        return model.model_validate(objects[0]).model_dump(by_alias=True)
    except ValidationError as error:
        faults = (f"'{'.'.join(map(str, e['loc']))}': {e['msg']}." for e in error.errors()[:10])
        raise ToolFailure("invalid", f"The reply's fields are wrong. {' '.join(faults)}") from None
