"""A schema's patterns. The standard says that they are JavaScript's, and many are Python's."""

from __future__ import annotations

import contextlib
import functools
import re
import warnings
from collections.abc import Callable


def matches(pattern: str, text: str) -> bool:
    """Whether it matches in either language. Raises `re.error` if it is a pattern of neither."""
    if not (searches := _searches(pattern)):
        raise re.error("it is no pattern")
    return any(search(text) for search in searches)


@functools.lru_cache(maxsize=1024)
def _searches(pattern: str) -> list[Callable[[str], object]]:
    found: list[Callable[[str], object]] = []
    with contextlib.suppress(re.error, OverflowError), warnings.catch_warnings(action="ignore"):
        found.append(re.compile(pattern).search)
    # Without the flag, JavaScript takes an escape that only Python knows for a plain letter.
    if search := _javascripts(pattern, "u") or (not found and _javascripts(pattern, "")):
        found.append(search)
    return found


def _javascripts(pattern: str, flags: str) -> Callable[[str], object] | None:
    import regress

    try:
        compiled = regress.Regex(pattern, flags)
    except (regress.RegressError, UnicodeError):
        return None
    return lambda text: compiled.find(text.encode(errors="replace").decode())
