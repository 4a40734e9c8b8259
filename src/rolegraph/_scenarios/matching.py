"""Whether a value is what a scenario or a case asks for."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable
from typing import Any

from rolegraph._base.codec import decode, digest, plain, show
from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.values import to_value

TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "$contains": lambda part, text: part.casefold() in text.casefold(),
    "$lacks": lambda part, text: part.casefold() not in text.casefold(),
    "$matches": lambda pattern, text: bool(re.search(pattern, text)),
}


def typed(data: Any) -> Any:
    """Read a file's value, in which `{$decimal: "0.10"}` and its like are the journal's tags."""
    return decode(json.dumps(plain(to_value(data))))


def matches(wanted: Any, found: Any) -> bool:
    """Whether `found` has all that `wanted` names. Text stands for a number or date so written."""
    if _is_text_test(wanted):
        text = found if isinstance(found, str) else show(found)
        tests = (TEXT_TESTS[key](part, text) for key in wanted for part in _parts(wanted[key]))
        return found is not None and all(tests)  # No answer at all is not one that lacks a word.
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(
            k in found and matches(v, found[k]) for k, v in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(found, list)
            and len(found) == len(wanted)
            and all(map(matches, wanted, found))
        )
    return digest(wanted) == digest(found) or (isinstance(wanted, str) and wanted == plain(found))


def check_text_tests(wanted: Any) -> None:
    """Raise a `Fault` for a test of text, anywhere in a value, that is wrong or cannot fail."""
    if not (_is_text_test(wanted) or (isinstance(wanted, dict) and any(map(_is_misspelt, wanted)))):
        inner = wanted.values() if isinstance(wanted, dict) else wanted
        for part in inner if isinstance(wanted, dict | list) else ():
            check_text_tests(part)
        return
    for key, given in wanted.items():
        if key not in TEXT_TESTS:
            hint = suggest(key, TEXT_TESTS, "tests of text")
            raise Fault("unknown-key", f"'{key}' is not a test of text.", hint)
        if not (given and all(isinstance(part, str) and part for part in _parts(given))):
            message = f"{key} takes text that is not empty, or a list of such."
            raise Fault("wrong-type", message, "Put a number in quotes.")
        try:
            for pattern in _parts(given) if key == "$matches" else ():
                re.compile(pattern)
        except re.error as error:
            raise Fault("syntax", f"$matches takes a regular expression: {error}.") from None


def _is_text_test(wanted: Any) -> bool:
    return isinstance(wanted, dict) and not TEXT_TESTS.keys().isdisjoint(wanted)


def _is_misspelt(key: Any) -> bool:
    """Other keys may begin with a dollar too: tags, and a user's own."""
    return str(key).startswith("$") and bool(difflib.get_close_matches(key, TEXT_TESTS, cutoff=0.8))


def _parts(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]
