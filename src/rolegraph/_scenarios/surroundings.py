"""What befalls a scenario's run while it waits: people answer, events come, and days pass."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rolegraph._base.durations import wait_of
from rolegraph._hosts import operating
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._scenarios.matching import typed
from rolegraph._scenarios.spec import Scenario, Turn
from rolegraph._state.frame import Frame
from rolegraph.run import Request


@dataclass(frozen=True)
class Reply:
    """A scripted answer, with who gives it and when. Unless it says, it is the right person."""

    answer: Any
    by: str
    groups: list[str]
    after: float = 0

    @classmethod
    def of(cls, written: Any, request: Request, usual: str) -> Reply:
        answer, own = written, {}
        if request.kind == "approval" and isinstance(written, Mapping):
            own = {key: written[key] for key in ("by", "groups", "after") if key in written}
            answer = {key: value for key, value in written.items() if key not in own}
        elif isinstance(written, Mapping) and written.keys() == {"answer", "after"}:
            answer, own = written["answer"], dict(written)
        by = f"person {len(request.approvers) + 1}" if request.count > 1 else usual
        groups = own.get("groups", [request.group] if request.group else [])
        return cls(answer, str(own.get("by", by)), groups, wait_of(own.get("after", 0)))


def next_batch(pending: list[Request], answers: list[Any], usual: str) -> list[Reply]:
    """Give the answers that one person gives together. A counted request takes each in turn."""
    replies = [Reply.of(it, request, usual) for request, it in zip(pending, answers, strict=False)]
    are_plain = all((it.by, it.groups, it.after) == (usual, [], 0) for it in replies)
    return replies if are_plain else replies[:1]


class Surroundings:
    def __init__(self, lifecycle: Lifecycle, script: Scenario | Turn, tenant: str | None) -> None:
        self._tenant = tenant
        self._lifecycle, self._schedule = lifecycle, lifecycle.journal.schedule
        self._began, self._script = self._schedule.now(), script
        self.answers = [typed(answer) for answer in script.answers]
        self.events = sorted(script.events, key=lambda event: event.after)

    async def deliver(self) -> None:
        while self.events and self._began + self.events[0].after <= self._schedule.now():
            it = self.events.pop(0)
            await operating.signal(
                self._lifecycle.journal, it.name, typed(it.data), it.id, self._tenant
            )

    async def play(self, frame: Frame) -> Frame:
        """Go on until the run ends, or nothing more is to befall it."""
        while True:
            pending, now = frame.requests(), self._schedule.now()
            batch = next_batch(pending, self.answers, "the scenario")
            times = [self._began + it.after for it in batch[:1]]
            times += [self._began + it.after for it in self.events[:1]]
            if batch and times[0] <= now:
                del self.answers[: len(batch)]
                given = {it.id: reply.answer for it, reply in zip(pending, batch, strict=False)}
                options = Options(by=batch[0].by, groups=batch[0].groups)
                frame = await self._lifecycle.resume(frame.id, given, options)
                continue
            soonest = min([*times, frame.due() or math.inf])
            if frame.status or soonest == math.inf or soonest > self._end():
                return frame
            self._schedule.skip(max(0, soonest - now) + 1e-6)
            await self.deliver()
            frame = await self._lifecycle.resume(frame.id, {})

    def _end(self) -> float:
        """One that expects to be left waiting lets time pass only while it has more to bring."""
        script = self._script
        if script.lasts is not None:
            return self._began + script.lasts
        stays = script.expect and script.expect.status == "waiting"
        return -math.inf if stays and not (self.answers or self.events) else math.inf
