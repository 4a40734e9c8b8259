"""Solve a task with Fast Downward, through unified-planning.

That library keeps global state, and the planner writes into the working directory. So both run
in a process group and a folder of their own, and neither outlasts the call.
"""

from __future__ import annotations

import importlib.util
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from rolegraph._strips import verifier, writing
from rolegraph._strips.limits import Allowance, LimitReached
from rolegraph._strips.strips import EQUALS, ROOT_TYPE, Action, Atom, Condition, Task, written
from rolegraph.errors import GraphError, Problem, ToolFailure

MAX_COST = 10**6  # Fast Downward sums costs in 30 bits.

_WORKER = Path(__file__).with_name("downward_worker.py")


def solve(task: Task, is_optimal: bool, allowance: Allowance) -> list[Action] | None:
    """Give a verified plan, or None if there is proved to be none."""
    if not all(map(importlib.util.find_spec, ("unified_planning", "up_fast_downward"))):
        message = "planner='downward' needs packages that are missing."
        hint = "Install the `downward` extra: pip install 'rolegraph[downward]'"
        raise GraphError([Problem(task.domain, None, None, "missing-extra", message, hint)])
    plain = _Plain(task)
    reply = _run(plain.task(), "fast-downward-opt" if is_optimal else "fast-downward", allowance)
    allowance.expanded = reply["expanded"]
    if reply["status"] == "UNSOLVABLE_PROVEN":
        return None
    if reply["status"] in ("MEMOUT", "TIMEOUT", "UNSOLVABLE_INCOMPLETELY"):
        raise LimitReached(f"Fast Downward gave up, with the status {reply['status']}")
    if reply["plan"] is None:
        raise ToolFailure("error", f"Fast Downward ended with {reply['status']}: {reply['log']}")
    verdict, steps = verifier.verify(task, [plain.restored(step) for step in reply["plan"]])
    if not verdict.ok:
        raise ToolFailure("error", f"Fast Downward's plan is not valid. {verdict.feedback}")
    return steps


def _run(task: Task, engine: str, allowance: Allowance) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="rolegraph-") as name:
        folder = Path(name)
        (folder / "domain.pddl").write_text(writing.domain_pddl(task))
        (folder / "problem.pddl").write_text(writing.problem_pddl(task))
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                [sys.executable, "-P", _WORKER, engine],
                cwd=folder,
                env=os.environ | {"TMPDIR": name},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as worker,
        ):
            try:
                worker.wait(allowance.seconds)
            except subprocess.TimeoutExpired:
                raise allowance.out_of_time() from None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(worker.pid, signal.SIGKILL)
        if worker.returncode:
            output = (folder / "log").read_text(errors="replace")
            raise ToolFailure("error", f"unified-planning failed: {output[-500:]}")
        reply: dict[str, Any] = json.loads((folder / "reply.json").read_text())
        return reply


class _Plain:
    """A task with whole costs, and names that are ASCII and unique across all kinds of thing."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._names: dict[tuple[str, str], str] = {}
        costs = [action.cost for action in task.actions.values()]
        numbers = [*task.values.values(), *(c for c in costs if isinstance(c, Fraction))]
        self._scale = math.lcm(*(number.denominator for number in numbers))
        if max(numbers, default=0) * self._scale > MAX_COST:
            raise LimitReached(f"Fast Downward takes costs that scale to at most {MAX_COST:,}")

    def task(self) -> Task:
        task = self._task
        types = {self._name("t", kind): self._name("t", up) for kind, up in task.types.items()}
        return Task(
            domain="d",
            problem="p",
            types={self._name("t", ROOT_TYPE): ROOT_TYPE, **types},
            objects=self._typed(task.objects),
            constants=frozenset(map(self._term, task.constants)),
            predicates={self._name("f", n): self._typed(p) for n, p in task.predicates.items()},
            functions={self._name("f", n): self._typed(p) for n, p in task.functions.items()},
            actions={self._name("a", n): self._action(a) for n, a in task.actions.items()},
            init=tuple(map(self._atom, task.init)),
            values={self._atom(atom): value * self._scale for atom, value in task.values.items()},
            goal=tuple(map(self._condition, task.goal)),
            spelling={},
        )

    def restored(self, step: list[str]) -> str:
        originals = {new: old for (_, old), new in self._names.items()}
        return written(originals[name] for name in step)

    def _action(self, action: Action) -> Action:
        cost = action.cost
        return Action(
            self._name("a", action.name),
            self._typed(action.parameters),
            tuple(map(self._condition, action.needs)),
            tuple(map(self._atom, action.adds)),
            tuple(map(self._atom, action.deletes)),
            self._atom(cost) if isinstance(cost, tuple) else cost * self._scale,
        )

    def _condition(self, condition: Condition) -> Condition:
        return Condition(self._atom(condition.atom), condition.wanted)

    def _atom(self, atom: Atom) -> Atom:
        head = EQUALS if atom[0] == EQUALS else self._name("f", atom[0])
        return (head, *map(self._term, atom[1:]))

    def _typed(self, names: Mapping[str, str]) -> dict[str, str]:
        return {self._term(name): self._name("t", kind) for name, kind in names.items()}

    def _term(self, name: str) -> str:
        return self._name("?v" if name.startswith("?") else "o", name)

    def _name(self, prefix: str, name: str) -> str:
        return self._names.setdefault((prefix, name), f"{prefix}{len(self._names)}")
