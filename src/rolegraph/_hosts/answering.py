"""Make the records that end a run's waits: of people's answers, of events, and of the time.

All of them are stored under the run's lease, each under its wait's key. So of an answer and its
expiry, or of an event and its timeout, exactly one counts.
"""

from __future__ import annotations

import contextlib
import getpass
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from rolegraph._base.durations import moment
from rolegraph._base.secrets import Vault
from rolegraph._graph.spec.approvals import MOST_EDITS
from rolegraph._hosts.host import Options
from rolegraph._journal.schedule import Schedule
from rolegraph._state.demands import Vote
from rolegraph._state.frame import Frame
from rolegraph._state.records import AnswerRecord, VisitId
from rolegraph._state.waits import Approval, Question, Sleep, UnknownOutcome, Wait, due_of
from rolegraph.errors import Malformed, NotAllowed, RunBusy, RunError

Answers = dict[str, AnswerRecord]  # By key.


def who_answers(by: str | None) -> str | None:
    """Unless someone is named, it is this process's user."""
    with contextlib.suppress(OSError, KeyError):
        return getpass.getuser() if by is None else by
    return None


def _when(seconds: float | None) -> str:
    return moment(seconds or 0).isoformat(" ", "seconds")


def refuse_repeats(frame: Frame, known: Answers, given: Collection[str]) -> None:
    waits = {wait.id: wait for wait in frame.all_waits()}
    for id, last in {record.id: record for record in known.values()}.items():
        wait = waits.get(id)
        if id not in given or (wait and wait.key not in known):
            continue
        if last.has_expired:
            raise RunError(f"Request {id} has expired, so the answer came too late.")
        if isinstance(wait, Approval) and wait.demands and last.answer["type"] != "reject":
            raise RunBusy(
                f"Request {id} has had an answer that the run has yet to count. Resume the run "
                "without answers, and then answer if it still asks."
            )
        what = "" if last.kind == "question" else f" ({last.answer['type']})"
        raise RunError(
            f"Request {id} was answered already{what}, by {last.by} at {_when(last.at)}. "
            "That answer stands. If the run was interrupted, resume it without that answer."
        )


class Answering:
    """All is judged at one moment, whether or not a tick has yet seen what was due before it."""

    def __init__(self, frame: Frame, schedule: Schedule) -> None:
        self._frame, self._schedule, self._now = frame, schedule, schedule.now()

    def _record(self, wait: Wait, answer: Any, by: str | None = None, **more: Any) -> AnswerRecord:
        return AnswerRecord(
            visit=VisitId(self._frame.visit),
            at=self._now,
            ref=f"answer:{wait.key}",
            id=wait.id,
            kind=wait.kind,
            answer=answer,
            by=by,
            pause=self._frame.pauses,
            turn=wait.turn if isinstance(wait, Approval) else 0,
            **more,
        )

    def of_people(self, answers: Mapping[str, Any], options: Options) -> Answers:
        """Raise `RunError` for an answer that is late, or is not this person's to give."""
        groups = [options.groups] if isinstance(options.groups, str) else options.groups or []
        if not isinstance(groups, Collection) or not all(isinstance(it, str) for it in groups):
            raise RunError(f"Groups are a list of names, not {groups!r}.")
        vote, made = Vote(who_answers(options.by), sorted(groups)), {}
        for wait in (wait for wait in self._frame.all_waits() if wait.id in answers):
            answer, stages = answers[wait.id], self._stages(wait)
            if stages is None:
                raise RunError(f"Request {wait.id} has expired, so the answer came too late.")
            if isinstance(wait, Approval):
                # An app replays a reply after a crash, perhaps with nobody's name beside it.
                named = replace(vote, by=options.by) if options.frame else vote
                _require_standing(wait.moved(stages), answer["type"], named, self._now)
            elif isinstance(wait, UnknownOutcome) and wait.group not in (None, *vote.groups):
                raise _outsider(wait, [wait.group], vote)
            more = {"groups": vote.groups or None, "stages": stages or None}
            made[wait.key] = self._record(wait, answer, vote.by, **more)
        return made

    def _stages(self, wait: Wait) -> list[int] | None:
        """None: the request has expired."""
        if isinstance(wait, Approval):
            return wait.stages_at(self._now)
        return None if self._is_due(wait) else []

    def _is_due(self, wait: Wait) -> bool:
        return (due := due_of(wait)) is not None and due <= self._now

    async def of_the_world(self, known: Answers, vault: Vault) -> Answers:
        """Give those of the waits that no answer has ended, where an event or their time has."""
        made: Answers = {}
        taken = {it.answer.get("number") for it in known.values() if it.kind == "event"} - {None}
        for wait in (wait for wait in self._frame.waits if wait.key not in known):
            if isinstance(wait, Sleep) and (heard := await self._event(wait, taken, vault)):
                made[wait.key] = self._record(wait, heard)
                taken.add(heard["number"])
            elif isinstance(wait, Sleep) and self._is_due(wait):
                made[wait.key] = self._record(wait, {"type": "timeout" if wait.events else "due"})
            elif isinstance(wait, Approval | Question) and self._is_due(wait):
                stages = self._stages(wait)
                word = {"type": "expired" if stages is None else "passed_on"}
                made[wait.key] = self._record(wait, word, stages=stages, has_expired=stages is None)
        return made

    async def _event(self, wait: Sleep, taken: set[int], vault: Vault) -> dict[str, Any] | None:
        """It counts if it came in time, however long ago the timeout has passed since."""
        if not wait.events:
            return None
        event = await self._schedule.first_event(wait.events, self._frame.tenant, taken)
        if event is None or (event.at > wait.due and self._is_due(wait)):
            return None
        shown = vault.admit({"name": event.name, "data": event.data})
        return {"type": "event", "event": shown, "number": event.number, "came": event.at}


def _outsider(wait: Wait, groups: list[Any], vote: Vote) -> NotAllowed:
    who, names = vote.by or "the caller", " or ".join(groups)
    demands = wait.demands if isinstance(wait, Approval) else ()
    earlier = (stage.group for it in demands for stage in it.stages[: it.at])
    late = next((f" The time for {it} has run out." for it in earlier if it in vote.groups), "")
    return NotAllowed(f"Request {wait.id} is for the group {names}, which {who} is not in.{late}")


def _require_standing(request: Approval, decision: str, vote: Vote, now: float) -> None:
    """Raise `RunError` unless this person may take this decision now."""
    if not request.demands:
        return
    its, name = f"Request {request.id}", vote.by or ""
    if not isinstance(name, str):
        raise Malformed(f"`by` is a person's name, as text, not {name!r}.")
    among = request.unmet if decision == "approve" else request.demands
    groups = list(dict.fromkeys(it.stage.group for it in among if it.stage.group is not None))
    mine = [it for it in among if it.stage.admits(vote)]
    # A step's bare terms must not let an outsider decide what a policy gives to a group.
    needs_anyone = decision == "approve" and any(it.stage.count > 1 for it in mine)
    if groups and not set(groups) & set(vote.groups) and not needs_anyone:
        raise _outsider(request, groups, vote)
    if decision not in request.decisions:
        raise RunError(f"{its} takes only {' or '.join(request.decisions)}, not {decision}.")
    if not name.strip() and any(it.stage.count > 1 for it in request.demands):
        raise RunError(
            f"{its} must know who answers. Say so with --by (by=, or in an app answered_by)."
        )
    if decision == "approve" and all(it.has(vote) for it in mine):
        raise RunError(f"{its} has the approval of {name} already, and needs another person's.")
    if decision == "edit" and request.edited({}).stages_at(now) is None:
        raise RunError(
            f"{its} can no longer be edited: those who approved could not be asked again."
        )
    if decision == "edit" and request.edits >= MOST_EDITS:
        raise RunError(f"{its} has been edited {MOST_EDITS} times. Approve it, or reject it.")
