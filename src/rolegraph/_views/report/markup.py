"""The templates, and the one way in which any value gets into them.

Each value is escaped, after its secrets' markers and the characters that could hide or reorder
text have been replaced. No template marks a value as safe.
"""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from rolegraph._base.codec import show, show_call
from rolegraph._base.diagnostics import plural
from rolegraph._base.secrets import mask_urls
from rolegraph._views.wording import flags_for, outcome_line, terms_line, wait_line, when
from rolegraph.run import Failure

_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A marker is a hash of its secret. A page gets passed around, so it holds not even that.
_MARKER = re.compile(r"<secret:[0-9a-f]*>?")
_LONGEST = 20_000
_LINE = 72


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def stylesheet(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))


def style_hash(css: str) -> str:
    """Name a stylesheet as a page's Content-Security-Policy does, to allow it and no other."""
    return base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()


def clean(value: Any) -> Any:
    """Copy a value, or a dataclass of values, with all its text fit to be shown."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, str):
        text = _MARKER.sub("<secret>", mask_urls(value)).replace("\r\n", "\n")
        return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)
    if isinstance(value, dict):
        return {clean(key): clean(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(clean, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: clean(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init}
        return dataclasses.replace(value, **parts)
    return value


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.00995 else 1}f} ms"


def message_of(failure: Failure) -> str:
    """Drop the backticks that the engine puts round a budget. A tool's own words stay whole."""
    return failure.message.replace("`", "") if failure.kind == "budget" else failure.message


def _coded(text: str) -> Markup:
    """Set as code what the engine quotes in backticks, which may itself hold some."""
    found = re.fullmatch(r"([^`]*)`(.*)`([^`]*)", text := clean(text), re.DOTALL)
    return Markup("{}<code>{}</code>{}").format(*found.groups()) if found else Markup.escape(text)


def _text(value: Any, limit: int = _LONGEST) -> str:
    """Give text as it is, and lay any other value out over lines. Say so where it is cut."""
    text = value if isinstance(value, str) else _laid_out(value, "")
    if len(text) <= limit:
        return text
    rest = plural(len(text) - limit, "more character")
    return f"{text[:limit]}\n… and {rest}, which “rolegraph show --json” gives"


def _laid_out(value: Any, indent: str) -> str:
    line, inner = show(value), indent + "  "
    if len(line) + len(indent) <= _LINE or len(indent) > _LINE / 2:
        return line
    if isinstance(value, dict):
        parts = [f"{inner}{key!r}: {_laid_out(part, inner)}" for key, part in value.items()]
    elif isinstance(value, list) and any(isinstance(part, dict | list | str) for part in value):
        parts = [inner + _laid_out(part, inner) for part in value]
    else:
        return line
    return f"{line[0]}\n" + ",\n".join(parts) + f"\n{indent}{line[-1]}"


@cache
def _environment() -> jinja2.Environment:
    return environment(jinja2.PackageLoader(__package__))


def environment(loader: jinja2.BaseLoader) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: clean(value if isinstance(value, str) else str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "coded": _coded,
        "duration": duration,
        "flags": flags_for,
        "outcome": outcome_line,
        "terms": terms_line,
        "awaited": wait_line,
        "message": message_of,
        "moment": when,
        "plural": plural,
        "show": show,
        "show_call": show_call,
        "text": _text,
        "number": lambda number: f"{number:,}",
    }
    return made
