"""Make any text safe to show, measure it in the cells of a fixed-width font, and wrap it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

_HIDDEN = {"Cc", "Cf", "Cs", "Cn", "Co", "Zl", "Zp"}
_MOST_LINES = 12


def visible(text: str) -> str:
    """Put text on one line, and spell out the characters that would act or hide, not show."""
    text = re.sub(r"[ \t\r\n]+", " ", text).strip(" ")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN else c for c in text)


def cells(text: str) -> int:
    """Measure text for a drawing, in the cells of a fixed-width font.

    Rich's measure is a terminal's. It gives no room to the vowel signs of Indic scripts, which a
    font does draw.
    """
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) == "Mn" for c in text)


def wrap(text: str, width: int) -> list[str]:
    """Give visible lines of at most `width` cells. Text that would fill the page ends in dots."""
    lines = [""]
    for number, word in enumerate(visible(text).split(" ")):
        for part, piece in enumerate(_pieces(word, width)):
            longer = lines[-1] + (" " if number and not part else "") + piece
            if cells(longer) <= width:
                lines[-1] = longer
            elif len(lines) == _MOST_LINES:
                return [*lines[:-1], lines[-1][:-1] + "…"]
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: int) -> Iterator[str]:
    """Split a word that is too long for a line: after punctuation if it can, else anywhere."""
    if cells(word) <= width:
        yield word
        return
    for piece in re.split(r"(?<=[._(\[,/])", word):
        yield from [piece] if cells(piece) <= width else piece
