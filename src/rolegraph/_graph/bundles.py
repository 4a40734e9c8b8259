"""A graph's files as text for the journal, and back. This is part of the journal's format.

Each file is named from the graph's folder, so that a deploy may move that. What may be a credential
is left out, and is taken from today's files when the version is loaded.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from rolegraph._base.codec import decode, digest, encode
from rolegraph._base.diagnostics import Fault
from rolegraph._base.secrets import mask_urls
from rolegraph._base.values import Written, to_value
from rolegraph._graph.graph import Graph
from rolegraph._graph.source.files import LIBRARY_PREFIX, library, named
from rolegraph._graph.source.reader import Reader

_SETTINGS = {"models": ["options"], "tools": ["env", "headers", "args", "url"]}


def bundle_of(graph: Graph) -> str:
    secret = {
        name for it in graph.family() for name, spec in it.spec.input.items() if spec.is_secret
    }
    files = {
        _name(path, graph.folder): _packed(data, (), {}, secret)
        for path, data in graph.making.reader.files.items()
    }
    top = _name(graph.source.path, graph.folder)
    return encode({"top": top, "files": files, "digests": graph.all_files()})


def unbundle(text: str, folder: Path | None, today: Reader) -> tuple[Any, Reader, dict[str, str]]:
    """Give a version's top file or dict, a reader of its files, and its digests; or a `Fault`."""
    withheld = dict[str, Any]()
    for data in today.files.values():
        _packed(data, (), withheld, None)

    def path(name: str) -> Path | None:
        return named(name, folder).resolve() if name else None

    try:
        bundle = decode(text)
        files = {path(name): _unpacked(data, withheld) for name, data in bundle["files"].items()}
        return path(bundle["top"]) or files[None], Reader(files, is_stored=True), bundle["digests"]
    except Fault:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
        raise Fault("no-file", "the journal's copy of it is damaged.") from None


def _name(path: Path | None, folder: Path | None) -> str:
    if path is None:
        return ""
    if path.is_relative_to(library()) and not (folder and folder.is_relative_to(library())):
        return LIBRARY_PREFIX + path.relative_to(library()).as_posix()
    return os.path.relpath(path, folder)


def _packed(
    data: Any, trail: tuple[Any, ...], withheld: dict[str, Any], secret: set[str] | None
) -> Any:
    """`secret` names the inputs whose defaults are left out. None: all."""
    if isinstance(data, Mapping):
        if not trail:  # These hold anchors, and so may hold anything.
            data = {key: value for key, value in data.items() if not str(key).startswith("x-")}
        is_entry = len(trail) == 2 or trail[2:] == ("mcp",)
        private = _SETTINGS.get(trail[0], []) if is_entry else []
        if len(trail) == 2 and trail[0] == "input" and (secret is None or trail[1] in secret):
            private = ["default"]
        rest = {
            k: _packed(v, (*trail, k), withheld, secret)
            for k, v in data.items()
            if k not in private
        }
        # A name says whose settings these are, so that none goes to another server or model.
        owner = [data.get(key) for key in ("name", "command", "cwd")] + [_host(data.get("url"))]
        for key in (key for key in private if key in data):
            withheld[name := digest(to_value([trail[:2], owner]), key)] = data[key]
            rest[key] = {"withheld": name, "what": f"the `{key}` at {'.'.join(map(str, trail))}"}
        return {"pairs": [[to_value(key), rest[key]] for key in data]}
    if isinstance(data, list | tuple):
        return [_packed(part, (*trail, place), withheld, secret) for place, part in enumerate(data)]
    if isinstance(data, str) and (masked := mask_urls(data)) != data:
        withheld[digest(masked)] = data
        return {"withheld": digest(masked), "what": f"the password in {masked!r}"}
    return {"number": str(data.exact)} if isinstance(data, Written) else {"is": to_value(data)}


def _host(url: Any) -> str:
    return re.sub(r"^(\w+://)(?:[^/]*@)?([^/?#]*).*", r"\1\2", str(url))


def _unpacked(packed: Any, withheld: dict[str, Any]) -> Any:
    match packed:
        case {"pairs": pairs}:
            return {key: _unpacked(value, withheld) for key, value in pairs}
        case {"number": digits}:
            return Written(digits, Decimal(digits))
        case {"withheld": name, "what": what} if name not in withheld:
            raise Fault("no-file", f"{what} was not stored, and today's files no longer have it.")
        case {"withheld": name}:
            return withheld[name]
        case {"is": value}:
            return value
    return [_unpacked(part, withheld) for part in packed]
