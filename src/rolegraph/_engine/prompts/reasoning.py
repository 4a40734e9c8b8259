"""Part a model's reasoning from its reply, where a server leaves both in the text."""

from __future__ import annotations

import re

_WORDS = "(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad|analysis|reflection)"
_OPENS = (
    rf"<{_WORDS}>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|>analysis<\|message\|>"
)
_CLOSES = (
    rf"</{_WORDS}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|end\|><\|start\|>assistant(?:<\|channel\|>final<\|message\|>)?"
)
TAG = re.compile(f"(?P<opens>{_OPENS})|{_CLOSES}", re.IGNORECASE)
_WHOLE = re.compile(rf"(?ims)^[ \t]*(?:{_OPENS}).*?(?:{_CLOSES}|\Z)")
_FIRST_TAGS = ("<think>", "<thinking>", "<thought>", "<reasoning>", "[THINK]", "◁think▷")
_SIGHT = 400  # How much of its line is looked at, before a tag.


def without_thinking(text: str) -> str:
    """Drop the reasoning, also where the prompt opened it and only its closing tag arrives."""
    if not TAG.search(text):
        return text
    text = _WHOLE.sub("", text)
    ends = [tag.end() for tag in TAG.finditer(text) if not tag["opens"] and _is_meant(tag)]
    return text[ends[-1] :] if ends else text


def _is_meant(tag: re.Match[str]) -> bool:
    """A tag that ends its line is. Others may be spoken of, or be part of an argument."""
    text = tag.string
    if not text[tag.end() : tag.end() + _SIGHT].partition("\n")[0].strip():
        return True
    before = text[max(0, tag.start() - _SIGHT) : tag.start()].rpartition("\n")[2]
    in_quotes = before.count('"') % 2 or before.count("`") % 2 or re.search(r"[=(]'[^']*$", before)
    return not (in_quotes or TAG.search(before))


def visible(text: str) -> str:
    """Give the part of a growing reply that cannot turn out to be reasoning."""
    may_open = any(tag.startswith(text.lstrip()) for tag in _FIRST_TAGS)
    return "" if may_open else without_thinking(text).lstrip()
