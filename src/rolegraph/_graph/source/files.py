"""Find and read files as people save them, and refuse with a reason what cannot be read."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.values import Written
from rolegraph._graph.source.positions import Position, Source, Trail
from rolegraph._graph.source.yaml import read_yaml, skim_yaml
from rolegraph.errors import GraphError, Problem

if TYPE_CHECKING:
    from rolegraph._graph.source.limits import Limits

LIBRARY_PREFIX = "rolegraph:"
MAX_BYTES = 64 * 2**20
_SMALL = 2**20
_QUICK = 2**16  # Characters that the exact parser reads in a moment.


def library() -> Path:
    """Give the folder of the shipped graphs: inside the package, or the root of a checkout."""
    package = Path(__file__).resolve().parents[2]
    return package / "library" if (package / "library").is_dir() else package.parents[1]


def named(text: str, folder: Path | None) -> Path:
    if text.startswith(LIBRARY_PREFIX):
        return library() / text.removeprefix(LIBRARY_PREFIX).lstrip("/")
    return (folder or Path()) / os.path.expanduser(text)  # noqa: PTH111 (it never raises)


def locate(name: str | os.PathLike[str], folder: Path | None = None) -> Path:
    """Resolve the path of a file that must exist, or raise a `Fault`."""
    path = named(text := os.fspath(name), folder)
    if "\n" in text.strip() or re.match(r"\w+ *= *\w+\(", text):
        hint = "Save it in a file, and name that. Steps that are written in place go under `steps`."
        if not os.path.lexists(path):
            raise Fault("no-file", "this is a file's text, where its name is needed.", hint)
    try:
        if path.is_dir():
            raise Fault("no-file", f"'{text}' is a folder.", "Name a file in it.")
        if path.exists():
            return path.resolve()
        hint = f"There is no folder {path.parent}."
        if path.parent.is_dir():
            beside = [file.name for file in path.parent.iterdir() if file.suffix == path.suffix]
            plural = f"{path.suffix} files in {path.parent.absolute()}".strip()
            if not path.suffix:
                beside = [file.name for file in path.parent.iterdir() if file.is_file()]
            hint = suggest(path.name, beside, plural)
        hint = shipped_hint(text) or hint
    except Fault:
        raise
    except (OSError, ValueError) as error:
        hint = f"{error}."
    raise Fault("no-file", f"there is no file '{text}'.", hint)


def locate_given(name: str | os.PathLike[str]) -> Path:
    """Resolve a path that the caller gave, and no file names, or raise `GraphError`."""
    try:
        return locate(name)
    except Fault as fault:
        shown = "<text>" if "\n" in os.fspath(name) else os.fspath(name)
        raise GraphError([Source(shown, None).problem((), fault)]) from None


def shipped_hint(text: str) -> str:
    """Say how to name a shipped graph, if that is what `text` may mean."""
    name = f"graphs/{Path(text.removeprefix(LIBRARY_PREFIX)).stem}.yaml"
    return f"The shipped graph is {LIBRARY_PREFIX}{name}." if (library() / name).is_file() else ""


def portable(path: Path) -> str:
    """Name a file so that it is found from any folder, and after Rolegraph is installed anew."""
    if path.is_relative_to(library()) and library().name == "library":
        return LIBRARY_PREFIX + path.relative_to(library()).as_posix()
    return str(path)


def display_name(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_file(path: Path, limits: Limits | None = None) -> Source:
    """Read a YAML or JSON file, or raise `GraphError`."""
    is_json = path.suffix.lower() == ".json"
    name = display_name(path)
    try:
        source = read_text(read_characters(path), name, is_json=is_json, limits=limits)
    except GraphError:
        if path.suffix != ".py":
            raise
        hint = "Name a graph file. It lists its Python files under `tools`."
        problem = Problem(name, None, None, "syntax", "this is Python, not YAML or JSON.", hint)
        raise GraphError([problem]) from None
    source.path = path
    return source


def read_characters(path: Path) -> str:
    """Read a file of text, or raise `GraphError`."""
    name = display_name(path)
    try:
        with path.open("rb") as file:
            raw = file.read(_SMALL)  # Asking for the limit at once would allocate all of it.
            raw += file.read(MAX_BYTES) if len(raw) == _SMALL else b""
    except OSError as error:
        problem = Problem(name, None, None, "no-file", f"it cannot be read: {error.strerror}.")
        raise GraphError([problem]) from None
    if len(raw) > MAX_BYTES:
        raise GraphError([Problem(name, None, None, "limit", "it is larger than 64 MiB.")])
    return _decode(raw, name)


def encoding_of(start: bytes) -> str:
    """Name the encoding that a file's byte order mark declares. With no mark, it is UTF-8."""
    found = json.detect_encoding(start)
    return "utf-8" if found.endswith(("-le", "-be")) else found  # Those are guesses from zeros.


def _decode(raw: bytes, name: str) -> str:
    encoding = encoding_of(raw)
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        message = (
            f"the byte {raw[error.start]:#04x} is not {encoding.removesuffix('-sig').upper()}."
        )
        problem = Problem(name, line, None, "encoding", message, "Save the file as UTF-8.")
        raise GraphError([problem]) from None


def read_text(text: str, name: str, *, is_json: bool, limits: Limits | None = None) -> Source:
    """Parse YAML or JSON, or raise `GraphError`."""
    try:
        return replace((_json if is_json else _yaml)(text, name, limits), text=text)
    except GraphError as error:
        raise GraphError(map(Source(name, None, text=text).quoted, error.problems)) from None


def _yaml(text: str, name: str, limits: Limits | None) -> Source:
    def source(data: Any, positions: dict[Trail, Position]) -> Source:
        return Source(name, data, find_positions=lambda: positions)

    count = limits.count if limits else None
    if len(text) > _QUICK and (skimmed := skim_yaml(text, name, count)) and limits:
        limits.check(source(*skimmed))
    return source(*read_yaml(text, name, count))


def _json(text: str, name: str, limits: Limits | None) -> Source:
    def find_positions() -> dict[Trail, Position]:
        try:  # JSON is YAML, tabs apart. It is read that slower way only to place a problem.
            return read_yaml(text.replace("\t", " "), name)[1]
        except GraphError:
            return {}

    try:
        data = json.loads(text, parse_float=Written, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        hint = "JSON needs straight double quotes, and allows no comments or trailing commas."
        problem = Problem(name, error.lineno, error.colno, "syntax", f"{error.msg}.", hint)
    except Fault as fault:
        read_yaml(text.replace("\t", " "), name)  # It finds the repeated key too, with its line.
        problem = Problem(name, None, None, fault.code, fault.message)
    except (RecursionError, ValueError, ArithmeticError):
        problem = Problem(name, None, None, "limit", "it is nested too deep, or a number too long.")
    else:
        if limits:  # In a large file, finding the line would take longer than all the rest.
            places = find_positions if len(text) <= _QUICK else dict
            limits.check(Source(name, data, find_positions=places))
        return Source(name, data, find_positions=find_positions)
    raise GraphError([problem])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise Fault("repeated-key", "an object has the same key twice.")
    return mapping
