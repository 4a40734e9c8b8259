"""Trials: one run of one case by one graph, under an id that stands for all that decides it.

So an evaluation keeps no state but its runs. Whatever has changed has a new id, and runs afresh.
What a case expects is no part of it: a stored run is judged again each time.
The id is also the trial's tenant, and holds the journal's own random text, so no key of a trial is
that of any other run in any journal.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from rolegraph._base.codec import digest
from rolegraph._base.diagnostics import plural
from rolegraph._cli.batch.runner import Naming, secrets_of, start_once
from rolegraph._cli.evals.cases import Case, problems_at
from rolegraph._cli.evals.design import Design
from rolegraph._cli.evals.fingerprint import fingerprint
from rolegraph._graph.source import Source
from rolegraph._graph.spec.inputs import Typed
from rolegraph._hosts.host import Options
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._scenarios.surroundings import next_batch
from rolegraph._state.history import RunHistory
from rolegraph._state.records import AnswerRecord
from rolegraph._state.run_keys import run_key
from rolegraph.errors import InputError, Problem, RunBusy, RunError
from rolegraph.run import Run

DIGITS = 20  # Of the digest that ends an id.


@dataclass(eq=False)
class Trial:
    number: int
    id: str
    graph: str  # Its label.
    case: Case
    value: str | None  # Of the input that is varied.
    repeat: int
    group: str  # Trials of one group are not independent of each other.
    lifecycle: Lifecycle
    input: Source

    run: Run | None = None  # Once it has been judged.
    checks: dict[str, str] = field(default_factory=dict)  # How each fails, or empty text.
    outage: str | None = None  # The error of a model's provider, where that may be why it failed.
    is_reused: bool = False

    @property
    def has_passed(self) -> bool:
        return not self.mistakes

    @property
    def mistakes(self) -> list[str]:
        return [mistake for mistake in self.checks.values() if mistake]

    @property
    def title(self) -> str:
        name = f" ({self.case.name})" if self.case.name else ""
        return f"line {self.case.line}{name}" + ("" if self.value is None else f", {self.value}")

    @property
    def key(self) -> str:
        return run_key(self.id, self.id)

    @property
    def ending(self) -> str:
        assert self.run
        status, reason = self.run.status, self.run.reason
        return f"{status}: {reason}" if reason and reason != status else status

    async def go(self) -> tuple[Run | None, bool]:
        """Take the run as far as it goes, unless that has been done, and judge it.

        One that was pruned, or that an outage spoilt last time, is followed by another.
        """
        while True:
            run, self.is_reused = await start_once(
                self.lifecycle, self.input, self.id, Options(tenant=self.id)
            )
            if run:
                await self._judge(*await self._answer(run))
                if not (self.is_reused and self.outage):
                    return self.run, self.is_reused
            self.id = f"{self.id[:-DIGITS]}{digest(self.id)[:DIGITS]}"

    async def _judge(self, run: Run, about_answers: str) -> None:
        history = await self.lifecycle.journal.history(self.key)
        self.run, self.checks = run, self.case.judge(run, history)
        if self.case.answers:
            self.checks["answers"] = about_answers
        self.outage = None if self.has_passed else _outage(history)

    async def _answer(self, run: Run) -> tuple[Run, str]:
        """Give the case's answers in order. Give the run, and why any answer was not taken."""
        journal = self.lifecycle.journal
        while self.case.answers:
            stored = await journal.load(self.key)
            # The stored run has only the answers of its latest visit.
            given = {it.key: it for it in await journal.records(self.key, AnswerRecord)}
            left = self.case.answers[sum(it.by is not None for it in given.values()) :]
            if not (left and run.pending):
                return run, f"{len(left)} of `answers` were never asked for" * bool(left)
            batch, again = next_batch(run.pending, left, "the case"), secrets_of(self.input, stored)
            answers = {
                request.id: it.answer for request, it in zip(run.pending, batch, strict=False)
            }
            options = Options(by=batch[0].by, groups=batch[0].groups, secrets=again)
            try:
                run = (await self.lifecycle.resume(self.key, answers, options)).to_run()
            except RunBusy:
                raise
            except RunError as error:  # The run asked something other than the case foresaw.
                return run, str(error)
            self.is_reused = False
        return run, ""


def _outage(history: RunHistory) -> str | None:
    """Give the provider's error, if that is all that came of the run's last call of a model."""
    last = [call.outcome for call in history.calls if call.record.model][-1:]
    return next((it.message for it in last if it.kind in ("transient", "error")), None)


def plan_trials(
    lifecycles: dict[str, Lifecycle], cases: list[Case], design: Design, salt: str, file: str
) -> tuple[list[Trial], list[Problem]]:
    """List the trials, and the inputs that do not fit.

    The graphs take turns at each case, so that a provider's bad minute hits them all alike.
    """
    graphs = {label: lifecycle.graph for label, lifecycle in lifecycles.items()}
    design.require_fit(graphs.values())
    namings = {label: Naming(g, design.name, design.sets, salt) for label, g in graphs.items()}
    prints = {label: digest(g.name, fingerprint(g)) for label, g in graphs.items()}
    trials, problems, seen = list[Trial](), list[Problem](), Counter[str]()
    for case in cases:
        group = case.group
        for value, label in ((value, label) for value in design.values for label in graphs):
            varied = {design.varied.name: Typed(value)} if design.varied else {}
            source = Source(file, case.input | varied)
            try:
                stem, _, given = namings[label](source).rpartition("-")
            except InputError as error:
                problems += problems_at(file, case.line, error)
                continue
            group = group or given  # Lines with one input are repeats by another name.
            kind = digest(salt, prints[label], given, case.answers)
            for repeat in range(1, design.repeat + 1):
                seen[kind] += 1
                id = f"{stem}-{digest(kind, seen[kind])[:DIGITS]}"
                place = label, case, value, repeat, group
                trials.append(Trial(len(trials) + 1, id, *place, lifecycles[label], source))
    return trials, list(dict.fromkeys(problems))


def refusal(problems: list[Problem], most: int = 20) -> InputError:
    """Give the error for a file's problems: the first of them, in the file's order."""
    shown = sorted(problems, key=lambda problem: problem.line or 0)[:most]
    if rest := len(problems) - len(shown):
        message = f"and {plural(rest, 'more problem')}."
        shown.append(Problem(shown[0].file, None, None, "limit", message))
    return InputError(shown)
