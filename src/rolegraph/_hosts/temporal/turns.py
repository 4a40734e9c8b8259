"""The activities that take a run's frame from the journal, put it back, and store answers.

Each may be delivered twice, or late, and then changes nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from temporalio import activity

from rolegraph._base.codec import digest
from rolegraph._engine.answers import apply_settlements, store_answers
from rolegraph._hosts import stored
from rolegraph._hosts.temporal.client import TemporalRunner
from rolegraph._hosts.temporal.leases import WorkerLease
from rolegraph._hosts.temporal.payloads import borrow, read_records, write_records
from rolegraph._journal import Record
from rolegraph._journal import frames as shelf
from rolegraph._journal.journal import ENDED
from rolegraph._state.frame import Frame

Job = dict[str, Any]


@dataclass(frozen=True)
class TurnActivities:
    runner: TemporalRunner

    async def load(self, job: Job) -> Job | None:
        """Begin a turn, and give all that the workflow needs for it. None: the run has ended."""
        journal, graph, run = self.runner.journal, self.runner.graph, job["run"]
        lease = WorkerLease(journal, run)

        def begin() -> Job | None:
            turn = shelf.take_turn(journal.db, run, job["turn"])
            if journal.find(run).status in ENDED:
                return None
            frame, answers = stored.load_frame(journal, run), self._answers(run)
            apply_settlements(frame, answers)
            if journal.graph_of(run)["files"] != graph.all_files():  # The client has allowed it.
                for member in frame.family():
                    member.round += 1  # A changed plan must find what the old one has done.
                lease.add([Record("graph", frame.visit, stored.describe_graph(graph))])
                shelf.keep_frame(journal.db, run, frame.dumps())
            visits = range(frame.visit + (not frame.mid_visit), frame.visit + 2)
            return {
                "turn": turn,
                "frame": frame,
                "answers": {r.id: answers[r.id] for r in frame.pending if r.id in answers},
                "records": write_records([r for n in visits for r in journal.read(run, visit=n)]),
                "is_cancelled": journal.cancel_asked(run),
            }

        return await lease.commit(begin)

    def _answers(self, run: str) -> dict[str, Any]:
        return {r.body["id"]: r.body["answer"] for r in self.runner.journal.read(run, "answer")}

    async def checkpoint(self, job: Job) -> Job | None:
        """Store the frame between two visits. None: the run must not go on."""
        journal, run = self.runner.journal, job["run"]
        lease, frame = WorkerLease(journal, run), borrow(job["frame"])

        def store() -> Job | None:
            if frame is None or shelf.turn_of(journal.db, run) > job["turn"]:
                return None
            lease.add(read_records(job["notes"]))
            shelf.keep_frame(journal.db, run, frame.dumps())
            return None if journal.cancel_asked(run) else {}

        return await lease.commit(store)

    async def stash(self, job: Job) -> Job | None:
        """Put a frame where any worker can find it."""
        db, frame = self.runner.journal.db, borrow(job["frame"])
        if frame is None:
            return None
        kept = frame.remains() if frame.status in ("done", "escalated") else frame
        return {"frame": await db.do(lambda: shelf.put(db, job["run"], kept.dumps()))}

    async def rest(self, job: Job) -> Job | None:
        """Store the frame, and end the turn. None: it had ended, so the journal knows better."""
        journal, run = self.runner.journal, job["run"]
        lease = WorkerLease(journal, run)

        def store() -> Job | None:
            if shelf.turn_of(journal.db, run) > job["turn"]:
                return None
            lease.add(read_records(job["notes"]))
            frame = Frame.of(shelf.pop(journal.db, run, job["frame"]) or "")
            if frame.status == "cancelled" or (not frame.status and journal.cancel_asked(run)):
                stored.mark_cancelled(journal, frame)
            lease.rest(frame, job["turn"])
            return {"has_ended": frame.status is not None}

        return await lease.commit(store)

    async def answer(self, job: Job) -> Job | None:
        """Store answers, all or none, or raise `RunError`."""
        journal, run, given = self.runner.journal, job["run"], job["answers"]
        if activity.info().attempt > 1 and isinstance(given, dict):
            known = await journal.db.do(self._answers, run)
            if digest({id: known.get(id) for id in given}) == digest(given):
                return {}
        frame, answers = await self.runner.checked(run, given, allow_changed=True)
        if answers:
            await store_answers(WorkerLease(journal, run), frame, answers, job["by"])
        return {}
