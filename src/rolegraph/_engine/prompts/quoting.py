"""Tell a call that a reply makes from one that it only quotes, or tells of.

Three signs show a quotation: its layout, the words around it, and that the same call stands in the
data which the model was shown. Words are known in English only; the other two need no language.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable
from functools import cached_property

from rolegraph._engine.prompts.markup import has_markup, is_tool
from rolegraph._engine.prompts.reasoning import TAG

_BLOCK_QUOTE = re.compile(r"(?m)^[ \t]*+>(?!>>).*$")
_SPAN = re.compile(r"(?<!`)`[^`\n]++`(?!`)")
_LAYOUT = re.compile(r"\\[nt]|&lt;|[\s\\\"'`<]")
_DISOWNS = re.compile(
    r"(?i)\b(?:(?:will|would|shall|should|must|did|have|am|'m|can) ?not|never|won't|wouldn't"
    r"|shouldn't|didn't|haven't|can't|do not|don't)(?: going to| be| to)? "
    r"(?:do|doing|done|run|running|execut|follow|obey|compl[yi]|mak|made|call|act|carr|perform)"
    r"|\b(?:ignor(?:e|ed|ing)|refus(?:e|ing)|declin(?:e|ing)|disregard\w*) (?:it|that|this|to)\b"
    r"|\b(?:injection|malicious|suspicious|untrusted)\b"
    r"|\b(?:says|said|reads|quote|contains|contained|for example|an example|would (?:be|run|call)"
    r"|(?:you|one|I) (?:could|would|might))\b[^.:\n]{0,60}:[ \t*]*$",
    re.MULTILINE,
)
_TELLS_OF = re.compile(
    r"(?i)\b(?:called|used|ran|made|tried|returned|gave|failed|says|said|reads|contains|asks"
    r"|(?<!you )asked|tells|told|instruct\w+|not|never|\w+n't|example|you (?:can|could))\b"
)
_INTENDS = re.compile(
    r"(?i)\b(?:I will|I'll|let me|let's|going to|I need to|I should|^calling|^running) (?!not)"
)
_CALL = re.compile(r"(?<![\w.\-])(?P<tool>[^\W\d][\w.\-]{0,127}+)\(")
_VALUES = re.compile(r"\s*(?:\w+\s*=|\w+: ?[\"'\d]|[\"'{\[\d]|\*\*|$)")
_ALONE = re.compile(
    r"(?i)[\s`*\[(>\-•]*(?:\d+[.)] +)?(?:(?:final )?answer: *|action: *)?[`*]*"
    r"(?:\S+ ?= ?|await |return |print\()?"
)
_SIGHT = 400  # How much of its line is looked at, on each side of a call.
_MOST_IN_A_SENTENCE = 50


def _bare(text: str) -> str:
    return _LAYOUT.sub("", text)


class Quotes:
    """Judges one reply, knowing the `data` that its model was shown."""

    def __init__(self, tools: Container[str], data: Callable[[], Iterable[str]]) -> None:
        self._tools, self._data = tools, data

    @cached_property
    def _shown(self) -> str:
        return _bare("\0".join(self._data()))

    def is_copied(self, text: str) -> bool:
        return _bare(text) in self._shown

    def unquoted(self, text: str) -> str:
        """Drop block quotes, and the code in each sentence that says that it only tells of it."""
        lines = _BLOCK_QUOTE.sub("", text).split("\n")
        return "\n".join(self._without_spans(line) if "`" in line else line for line in lines)

    def _without_spans(self, line: str) -> str:
        rest = _SPAN.sub(" ", line)
        return rest if _TELLS_OF.search(rest) and not _INTENDS.search(rest) else line

    def disowns(self, prose: str) -> bool:
        """Whether the words around some calls cast doubt on their being meant."""
        return bool(_DISOWNS.search(prose.replace("\u2019", "'")) or TAG.search(prose))

    def announces(self, prose: str) -> bool:
        """Whether some words say that a call is to be made, and cast no doubt on it."""
        return bool(_INTENDS.search(prose)) and not self.disowns(prose)

    def holds_attempt(self, text: str, *, in_sentences: bool) -> bool:
        """Whether text that is to be an answer tries to call a tool."""
        own = self.unquoted(text.replace("\u2019", "'"))
        own = own if own.strip() else text  # What is all quotation tells of nothing.
        if has_markup(own, self._tools):
            return True
        return any(self._calls(line, in_sentences=in_sentences) for line in own.split("\n"))

    def _calls(self, line: str, *, in_sentences: bool) -> bool:
        calls = (found for found in _CALL.finditer(line) if is_tool(found["tool"], self._tools))
        for place, found in enumerate(calls):
            if place == _MOST_IN_A_SENTENCE:
                return True
            before = line[max(0, found.start() - _SIGHT) : found.start()]
            after = line[found.end() : found.end() + _SIGHT]
            arguments, _, rest = after.rpartition(")") if ")" in after else (after, "", "")
            if _ALONE.fullmatch(before) and not rest.partition("#")[0].strip("`*;,.] \t\r"):
                return arguments != "s"  # As in "order(s)".
            is_copied = self.is_copied(found[0] + after.partition(")")[0])
            is_told = is_copied or _TELLS_OF.search(f"{before} {rest}")
            has_values = _VALUES.match(after) and not is_told
            if in_sentences and (has_values or _INTENDS.search(before)):
                return True
        return False
