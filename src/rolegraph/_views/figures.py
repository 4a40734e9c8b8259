"""A journal's figures, as the series that `rolegraph stats` prints and Prometheus scrapes."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from types import EllipsisType

from rolegraph._journal import Journal
from rolegraph._state.tallies import BUCKETS

# By the first word of a tally's name: its series, what that counts, and the names of its labels.
_COUNTERS = {
    "endings": ("runs_ended", "Runs that have ended.", ("status", "reason")),
    "refusals": ("refusals", "Calls that a rule or a quota refused.", ("tool", "rule")),
    "calls": ("calls", "Attempts at calls.", ("kind",)),
    "tokens": ("tokens", "Tokens sent to models, and written by them.", ("direction",)),
    "cost": ("cost", "What models cost, in the currency of their prices.", ()),
}


@dataclass
class Series:
    name: str
    type: str
    help: str
    samples: list[tuple[str, dict[str, str], float]] = field(default_factory=list)

    def add(self, suffix: str, labels: dict[str, str], value: float) -> None:
        self.samples.append((f"rolegraph_{self.name}{suffix}", labels, value))


async def series_of(journal: Journal, tenant: str | EllipsisType | None) -> list[Series]:
    counters = {key: Series(name, "counter", help) for key, (name, help, _) in _COUNTERS.items()}
    waits = Series("wait_seconds", "histogram", "How long waits took, for people too.")
    buckets: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for tally in await journal.news.tallies(tenant, None):
        what, *values = tally.name
        if what in counters:
            labels = {"agent": tally.agent} | dict(zip(_COUNTERS[what][2], values, strict=True))
            counters[what].add("_total", labels, tally.total)
        else:
            buckets[tally.agent, values[0]][values[1] if what == "waits" else "sum"] = tally.total
    for (agent, kind), found in buckets.items():
        labels, limits = {"agent": agent, "kind": kind}, [*map(str, BUCKETS), "+Inf"]
        counts = list(itertools.accumulate(found.get(limit, 0) for limit in limits))
        for limit, count in zip(limits, counts, strict=True):
            waits.add("_bucket", labels | {"le": limit}, count)
        waits.add("_count", labels, counts[-1])
        waits.add("_sum", labels, found.get("sum", 0))
    unfinished = Series("runs", "gauge", "Runs that have not ended.")
    for agent, status, count in await journal.news.unfinished(tenant):
        unfinished.add("", {"agent": agent, "status": status}, count)
    return [unfinished, *counters.values(), waits]
