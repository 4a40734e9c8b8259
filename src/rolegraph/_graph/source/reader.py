"""Read all the files of one graph, and remember what they said, so that a journal can keep it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.source.files import locate, named, read_file
from rolegraph._graph.source.limits import Limits
from rolegraph._graph.source.positions import Source
from rolegraph._graph.source.prompts import with_prompts


@dataclass
class Reader:
    # The data of each file, with its prompts in it. None stands for a graph given as a dict.
    files: dict[Path | None, Any] = field(default_factory=dict)
    is_stored: bool = False  # These are a stored version's, and stand for what is on disk.

    def locate(self, name: str, folder: Path | None) -> Path:
        if self.is_stored and (path := named(name, folder).resolve()) in self.files:
            return path
        return locate(name, folder)

    def read(self, given: Path | Mapping[str, Any], limits: Limits) -> Source:
        if isinstance(given, Mapping):
            limits.check(source := Source("<graph>", dict(given)))
        elif self.is_stored:  # A file of today's must not slip in.
            if given not in self.files:
                raise Fault("no-file", f"it had no file {given.name} where one is now named.")
            return Source(f"{given.name} (as stored)", self.files[given], given)
        else:
            source = read_file(given, limits)
        source = with_prompts(source)
        self.files[source.path] = source.data
        return source
