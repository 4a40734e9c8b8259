"""Write to the terminal. Text from users and tools stays text: it can carry no escape code."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import sys
import textwrap
from typing import Any, TextIO

FAILED, BAD_USAGE = 1, 2
EXIT_CODES = {"done": 0, "escalated": 3, "cancelled": 3, "waiting": 4}

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str, encoding: str | None = None) -> str:
    """Spell out control characters, but for newlines and tabs, and what cannot be encoded."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def one_line(text: str) -> str:
    return safe(text).replace("\n", " ").replace("\t", " ")


def takes_codes(stream: TextIO) -> bool:
    """Say whether a stream is a terminal on which escape codes are welcome."""
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    return stream.isatty() and not is_dumb and not os.environ.get("NO_COLOR")


def is_attended() -> bool:
    """Say whether a person can watch a live view here, and answer prompts."""
    if os.name != "posix" or not os.isatty(0) or not takes_codes(sys.stdout):
        return False
    try:
        in_background = os.tcgetpgrp(0) != os.getpgrp()
    except OSError:  # Not the controlling terminal, so there is no job control.
        in_background = False
    return not in_background and sys.stdout.encoding.lower().replace("-", "") == "utf8"


def _wrapped(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    indent = " " * (len(line) - len(line.lstrip(" -")))
    hang = indent[: width // 2] + ("  " if line.startswith(" ") else "")
    return textwrap.fill(
        line, width, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False
    )


def say(text: str = "", style: str = "", width: int | None = None) -> None:
    """Print text. With a `width`, longer lines are broken between words."""
    text = safe(text, sys.stdout.encoding)
    if width:
        text = "\n".join(_wrapped(line, width) for line in text.split("\n"))
    if style and takes_codes(sys.stdout):
        from rich.console import Console

        Console(soft_wrap=True).print(text, style=style, markup=False, emoji=False, highlight=False)
    else:
        print(text)


def complain(text: str) -> None:
    print(safe(text, sys.stderr.encoding), file=sys.stderr)


def quiet(is_wanted: bool = True) -> contextlib.AbstractContextManager[Any]:
    """Send what the user's Python prints to standard error, out of the command's own output."""
    return contextlib.redirect_stdout(sys.stderr if is_wanted else sys.stdout)


def json_text(data: Any, indent: int | None = None) -> str:
    from rolegraph._base.codec import plain

    def opened(part: Any) -> Any:
        if dataclasses.is_dataclass(part):
            part = vars(part)
        if isinstance(part, dict):
            return {key: opened(value) for key, value in part.items()}
        return [opened(item) for item in part] if isinstance(part, list) else plain(part)

    return json.dumps(opened(data), indent=indent)


def print_json(data: Any) -> None:
    print(json_text(data, 2))


def _cells(text: str) -> int:
    """Measure text as a terminal does. Most tables are ASCII, and Rich is slow to import."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def print_table(rows: list[list[str]], indent: str = "") -> None:
    rows = [[safe(text, sys.stdout.encoding) for text in row] for row in rows]
    widths = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (text + " " * (n - _cells(text)) for text, n in zip(row, widths, strict=True))
        say(indent + "  ".join(padded).rstrip())
