"""Word messages: a fault that has no place in a file yet, a hint, an exception or a count."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class Fault(ValueError):
    """A problem that does not know its place yet. Whoever holds the source adds that."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


def suggest(word: str, choices: Iterable[str], nouns: str, most: int = 20) -> str:
    """Word a hint for a name that was not found: the nearest choice, then the choices."""
    names = sorted(set(choices))
    if not names:
        return f"There are no {nouns}."
    folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(word.casefold(), list(folded)[:2000], n=1)
    guess = f"Did you mean '{folded[near[0]]}'? " if near else ""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{guess}The {nouns} are: {', '.join(names[:most])}{more}."


def describe(error: BaseException) -> str:
    """Name an exception and give its text, if it has any."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in `1 step` or `1,200 steps`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def python_object(given: object) -> str:
    """Name a class or a function, which only a graph given as a dict can hold. Else give ''."""
    if not callable(given):
        return ""
    name = getattr(given, "__name__", type(given).__name__)
    return f"the Python {'class' if isinstance(given, type) else 'function'} {name}"
