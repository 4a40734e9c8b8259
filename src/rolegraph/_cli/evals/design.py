"""Which trials an evaluation makes of each case: its repeats, and the values of one input."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import Vault
from rolegraph._cli.options import pairs
from rolegraph._graph.graph import Graph
from rolegraph._graph.inputs import accept_value
from rolegraph._graph.spec.inputs import Typed
from rolegraph.errors import RunError


@dataclass(frozen=True)
class Varied:
    name: str
    values: list[str]

    @classmethod
    def of(cls, given: list[str] | None) -> Varied | None:
        """Read `--vary NAME=A,B`. The values are a row of CSV, so quotes can hold a comma."""
        found = pairs("--vary", given)
        if len(found) > 1:
            raise RunError("--vary takes one input, so that all else is held fixed.")
        for name, text in found.items():
            try:
                [values] = csv.reader([text], skipinitialspace=True, strict=True)
            except csv.Error as error:
                raise RunError(f"The values of --vary cannot be read: {error}.") from None
            if len(set(values)) < max(len(values), 2):
                raise RunError(f"--vary takes two or more values, each once: --vary {name}=A,B")
            return cls(name, values)
        return None

    def require_fit(self, graph: Graph) -> None:
        declared = graph.spec.input
        if self.name not in declared:
            hint = suggest(self.name, declared, "inputs")
            raise RunError(f"--vary: the graph '{graph.name}' has no input '{self.name}'. {hint}")
        if declared[self.name].is_secret:
            raise RunError(f"--vary prints its values, and '{self.name}' is secret.")
        try:
            for value in self.values:
                accept_value(self.name, declared[self.name], Typed(value), Vault(""))
        except Fault as fault:
            raise RunError(f"--vary: {fault}") from None


@dataclass(frozen=True)
class Design:
    """Which trials each graph makes of each case."""

    repeat: int
    varied: Varied | None
    sets: dict[str, Any]
    name: str | None

    @property
    def values(self) -> list[str | None]:
        return [*self.varied.values] if self.varied else [None]

    def require_fit(self, graphs: Iterable[Graph]) -> None:
        if self.varied:
            if self.varied.name in self.sets:
                raise RunError(f"--vary and --set both give '{self.varied.name}'.")
            for graph in graphs:
                self.varied.require_fit(graph)
