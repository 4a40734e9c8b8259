"""Read the shipped graphs as Rolegraph 0.1 had them, for the runs that it began.

That release stored only digests of a graph's files, so `released/0.1/` keeps its text of each
shipped graph, plan and prompt that has changed since. Later releases store the files themselves.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Source
from rolegraph._graph.source.files import library, named, read_file
from rolegraph._graph.source.limits import Limits
from rolegraph._graph.source.prompts import with_prompts
from rolegraph._graph.source.reader import Reader

_RELEASED = Path(__file__).parent / "released" / "0.1"


@cache
def _copies() -> dict[Path, Path]:
    """Give the release's copy of each file that has changed, by the path of today's."""
    files = (path for path in _RELEASED.rglob("*") if path.is_file())
    return {(library() / path.relative_to(_RELEASED)).resolve(): path for path in files}


class ReleasedReader(Reader):
    """Reads the release's text where the library has changed, and today's of all other files."""

    def read(self, given: Path | Mapping[str, Any], limits: Limits) -> Source:
        if isinstance(given, Mapping):
            return super().read(given, limits)
        source = read_file(_copies().get(given, given), limits)
        # It stands in the place of today's file, from which it names all others.
        data = _with_released_prompts(source.data, given.parent)
        source = with_prompts(replace(source, data=data, path=given))
        self.files[given] = source.data
        return source


def _with_released_prompts(data: Any, folder: Path) -> Any:
    match data:
        case {"prompt": {"file": str(name)}} if named(name, folder).resolve() in _copies():
            return {**data, "prompt": {"file": str(_copies()[named(name, folder).resolve()])}}
        case dict():
            return {key: _with_released_prompts(part, folder) for key, part in data.items()}
        case list():
            return [_with_released_prompts(part, folder) for part in data]
    return data


def may_differ_from_release(graph: Graph) -> bool:
    """Whether a graph of today's uses a shipped one that may have changed. No file is read."""
    reader = graph.making.reader
    if reader.is_stored or isinstance(reader, ReleasedReader):
        return False
    # Any of the library's graphs may name a prompt that has changed.
    return any(it.is_shipped for it in graph.family()) or not _copies().keys().isdisjoint(
        reader.files
    )


def nodes_lost_since_release(graph: Graph) -> list[str]:
    """List the nodes that a shipped graph had in the release, and no longer has."""
    copy = _copies().get(graph.source.path) if graph.source.path else None
    nodes = read_file(copy).data["nodes"] if copy else ()
    return [name for name in nodes if name not in graph.spec.nodes]
