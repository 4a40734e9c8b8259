"""Which reads a value rests on, so that a doubt about the value can reach them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True)
class Origin:
    """The nearest reads that a value rests on, by their calls' ids.

    A step that is itself a read has the shape `one`, or `each` with an id for every item. None is
    changed after the visit that made it.
    """

    reads: list[str | None] = field(default_factory=list)
    shape: Literal["one", "each"] | None = None
    reread_in: int = -1  # The last lap in which a read behind it, however far, was made again.
    parts: dict[str, Origin] = field(default_factory=dict)

    def walk(self) -> Iterator[Origin]:
        yield self
        for part in self.parts.values():
            yield from part.walk()

    def among(self, calls: Container[str]) -> Origin:
        """Give it without the reads that are not among `calls`."""
        if not (self.parts or any(self.reads)):
            return self
        reads = [read if read and read in calls else None for read in self.reads]
        reads = reads if self.shape else [read for read in reads if read]
        parts = {name: part.among(calls) for name, part in self.parts.items()}
        is_same = reads == self.reads and parts == self.parts
        return self if is_same else replace(self, reads=reads, parts=parts)


def origin_of(paths: Iterable[tuple[str, ...]], origins: Mapping[str, Origin]) -> Origin:
    """Give the origin of whatever is computed from `paths`."""
    reads: dict[str | None, None] = {}
    reread_in = -1
    for name, *fields in paths:
        origin = origins.get(name)
        if name == "meta" and fields[:1] == ["results"]:
            origin = _of_results(origins, fields := fields[1:])
        elif name == "meta" and fields[:1] == ["now"]:
            origin = origins.get("meta.now")
        while origin and fields and fields[0] in origin.parts:
            origin = origin.parts[fields.pop(0)]
        for part in origin.walk() if origin else ():
            reads.update(dict.fromkeys(part.reads))
            reread_in = max(reread_in, part.reread_in)
    return Origin([read for read in reads if read], reread_in=reread_in)


def _of_results(origins: Mapping[str, Origin], fields: list[str]) -> Origin:
    """`meta.results` has the steps of written plans, and those of other plans' executors."""
    if fields and fields[0] in origins:
        return Origin(parts={fields[0]: origins[fields[0]]})
    steps = {name: origin for name, origin in origins.items() if origin.shape}
    for origin in origins.values():
        steps |= origin.parts["results"].parts if "results" in origin.parts else {}
    return Origin(parts=steps)
