"""The activities that take a run's frame from the journal, put it back, and store answers.

Each may be delivered twice, or late. It then changes nothing or, by taking the run over, ends the
turn that is under way, which to the run is a crash.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from temporalio import activity

from rolegraph._base.codec import digest
from rolegraph._engine.answers import apply_answers
from rolegraph._hosts.cancelling import end_as_cancelled
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._hosts.temporal.payloads import borrow, read_records, write_records
from rolegraph._journal import Journal, SharedLease
from rolegraph._state.frame import Frame
from rolegraph._state.records import (
    AnswerRecord,
    ClockRecord,
    FunctionRecord,
    NodeRecord,
    PlanRecord,
    StepRecord,
)

Job = dict[str, Any]


def lease_for(journal: Journal, job: Job) -> SharedLease:
    """Give the lease of a job's turn, with the records that came with the job noted."""
    lease = journal.share(job["run"], job["token"])
    for record in read_records(job["notes"]):
        lease.note(record)
    return lease


@dataclass(frozen=True)
class TurnActivities:
    lifecycle: Lifecycle

    async def load(self, job: Job) -> Job | None:
        """Begin a turn, and give all that the workflow needs for it. None: the run has ended."""
        journal, run = self.lifecycle.journal, job["run"]
        lease = await journal.take_over(run)
        # A run comes to the queue of a changed graph only if its caller has allowed that.
        resumption = await self.lifecycle.check(run, {}, Options(allow_changed=True))
        await resumption.commit(lease)
        if (frame := resumption.frame).status:
            return None
        apply_answers(self.lifecycle.graph, frame, resumption.answers)
        records = await journal.records_since(run, frame.visit + (frame.stage != "paused"))
        kinds = StepRecord, NodeRecord, FunctionRecord, ClockRecord, PlanRecord
        needed = write_records(record for record in records if isinstance(record, kinds))
        return {"token": lease.token, "frame": frame, "records": needed, "now": lease.now()}

    async def checkpoint(self, job: Job) -> Job | None:
        """Store the frame between two visits. None: the run must not go on."""
        lease, frame = lease_for(self.lifecycle.journal, job), borrow(job["frame"])
        if frame is None:
            return None
        await lease.save(frame)
        return None if lease.cancel_asked else {}

    async def stash(self, job: Job) -> Job | None:
        """Put a frame where any worker can find it."""
        if (frame := borrow(job["frame"])) is None:
            return None
        kept = frame.remains() if frame.status in ("done", "escalated") else frame
        return {"frame": await self.lifecycle.journal.put_blob(job["run"], kept.dumps())}

    async def rest(self, job: Job) -> Job | None:
        """Store the frame, and end the turn. None: it had ended, so the journal knows better."""
        journal, run = self.lifecycle.journal, job["run"]
        if (stashed := await journal.blob(run, job["frame"])) is None:
            return None
        lease, frame = lease_for(journal, job), Frame.of(stashed)
        if frame.status == "cancelled":
            await end_as_cancelled(journal, lease, frame)
        else:
            await lease.save(frame, is_last=True)
        await journal.drop_blob(run, job["frame"])
        due = lease.now() if await self.lifecycle.is_due(frame) else frame.due()
        return {"has_ended": frame.status is not None, "sleep": due and due - lease.now()}

    async def answer(self, job: Job) -> Job | None:
        """Store answers, all or none, or raise `RunError`."""
        journal, run, given = self.lifecycle.journal, job["run"], job["answers"]
        if activity.info().attempt > 1 and isinstance(given, dict):
            known = {
                r.id: r.answer
                for r in await journal.records(run, AnswerRecord)
                if r.by == job["by"]
            }
            if digest({id: known.get(id) for id in given}) == digest(given):
                return {}
        lease = await journal.take_over(run)
        options = Options(by=job["by"], groups=job["groups"], allow_changed=True)
        await (await self.lifecycle.check(run, given, options)).commit(lease)
        return {}
