"""Report a batch: each line as it ends, and the summary."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import plural
from rolegraph._cli.batch.progress import Progress
from rolegraph._cli.batch.runner import LineResult
from rolegraph._views.terminal import output

# A batch exits with the code of the first of these that any line has.
_CODES = {"invalid": output.BAD_USAGE, "refused": output.BAD_USAGE} | {
    status: output.EXIT_CODES[status] for status in ("escalated", "cancelled", "waiting")
}
_STATUSES = ("done", "pruned", "waiting", "escalated", "cancelled")
_OUTCOMES = (*_STATUSES, "invalid", "refused", "interrupted")  # These three have no run.


class Summary:
    def __init__(self, resuming: Callable[[str], str], *, as_json: bool) -> None:
        self._resuming, self._as_json = resuming, as_json
        self.progress = Progress()
        self._began = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._skipped = self._repeated = 0
        self._spent: dict[str, Any] = {"tool_calls": 0, "model_calls": 0, "tokens": 0}
        self._spent["cost"] = Decimal(0)

    @property
    def has_lines(self) -> bool:
        return self._counts.total() > 0

    @property
    def exit_code(self) -> int:
        return next((code for status, code in _CODES.items() if self._counts[status]), 0)

    def add(self, outcome: LineResult) -> None:
        self._counts[outcome.status] += 1
        self._repeated += outcome.same_as is not None
        self._skipped += outcome.skipped and outcome.same_as is None
        if outcome.run and not outcome.skipped:
            for name in self._spent:
                self._spent[name] += getattr(outcome.run.usage, name)
        self.progress.advance(self._by_outcome)
        if outcome.error:
            why = output.one_line(outcome.error)
            output.complain(f"line {outcome.line}: {outcome.status}: {why}")
        is_routine = outcome.status in ("done", "pruned") and not outcome.same_as
        if self._as_json:
            own = {name: value for name, value in vars(outcome).items() if name != "run"}
            self.print_json(own | (vars(outcome.run) if outcome.run else {}))
        elif not outcome.error and not (is_routine and (self.progress.is_shown or outcome.skipped)):
            self.progress.print(self._told(outcome))

    def _told(self, outcome: LineResult) -> str:
        run, text = outcome.run, f"line {outcome.line}: {outcome.status}"
        if outcome.same_as:
            return f"line {outcome.line}: the same as line {outcome.same_as}, so not run again"
        if run and run.reason and run.reason != run.status:
            text += f": {run.reason}"
        if run and run.pending:
            text += f" ({self._resuming(run.id)})"
        else:
            text += f" (run {outcome.id})"
        if run and run.failures and run.status != "done":
            first = run.failures[0]
            text += f" {first.step} failed, {first.kind}: {first.message[:200]}"
        elif run and run.output is not None:
            text += f" {show(run.output, 200)}"
        return output.one_line(text)

    def _by_outcome(self) -> str:
        counts = ((s, self._counts[s]) for s in _OUTCOMES)
        return ", ".join(f"{count:,} {status}" for status, count in counts if count)

    def summarise(self, *, is_complete: bool) -> None:
        lines, seconds = self._counts.total(), time.monotonic() - self._began
        if self._as_json:
            counts = {s: self._counts[s] for s in _OUTCOMES}
            whole = {"lines": lines, "complete": is_complete, "outcomes": counts}
            not_run = {"skipped": self._skipped, "repeated": self._repeated}
            usage = self._spent | {"seconds": round(seconds, 3)}
            self.print_json({"summary": whole | not_run | {"usage": usage}})
            return
        spent = [plural(self._spent["tool_calls"], "tool call"), f"{seconds:.1f} s"]
        if calls := self._spent["model_calls"]:
            spent += [plural(calls, "model call"), plural(self._spent["tokens"], "token")]
        if cost := self._spent["cost"]:
            spent.append(f"cost {cost.normalize():f}")
        head = plural(lines, "line") + ("" if is_complete else " so far")
        self.progress.print(
            f"{head}: {self._by_outcome() or 'nothing to run'} ({', '.join(spent)})"
        )
        if self._skipped:
            self.progress.print(
                f"{self._skipped:,} had been run before. A new --run-id runs all afresh."
            )
        if self._repeated:
            self.progress.print(f"{self._repeated:,} repeated an earlier line, and shared its run.")

    def print_json(self, data: Any) -> None:
        self.progress.print(output.json_text(data))
