"""`ActionModel`: read actions and a goal, then verify, find and parallelise plans for them."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from rolegraph._base.diagnostics import plural
from rolegraph._base.verdict import Verdict
from rolegraph._graph.source import Source, read_file, read_text
from rolegraph._graph.source.files import display_name, locate_given, read_characters
from rolegraph._strips import downward, ordering, verifier, writing
from rolegraph._strips.grounding import ground
from rolegraph._strips.limits import Allowance, LimitReached
from rolegraph._strips.pddl_reader import read_pddl
from rolegraph._strips.search import Search
from rolegraph._strips.strips import Task, plain
from rolegraph._strips.yaml_reader import read_mapping
from rolegraph.errors import GraphError, Problem, ToolFailure


class ActionModel:
    """Actions with preconditions and effects, a starting state and a goal.

    Make one with `load`, `from_yaml` or `from_pddl`. It can then `verify` a plan, `solve` for
    one, and `relax` one into steps that run in parallel. It never changes, so threads may share it.
    """

    def __init__(self, task: Task) -> None:
        self._task = task

    @classmethod
    def from_pddl(cls, domain_text: str, problem_text: str) -> ActionModel:
        """Make a model from the texts of a PDDL domain and of its problem.

        Raises `GraphError` if either is wrong, or uses more of PDDL than STRIPS with types,
        negative preconditions, equality and action costs.
        """
        return cls(read_pddl(domain_text, problem_text))

    @classmethod
    def from_yaml(cls, text: str) -> ActionModel:
        """Make a model from YAML text, or raise `GraphError` with the problems in it."""
        return cls(read_mapping(read_text(text, "model", is_json=False)))

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | Mapping[str, Any],
        problem: str | os.PathLike[str] | None = None,
    ) -> ActionModel:
        """Make a model from a mapping, a YAML or JSON file, or a PDDL domain and `problem` file.

        Raises `GraphError` if a file cannot be read or the model is wrong, and `TypeError` if
        `problem` is given with a mapping.
        """
        if isinstance(source, Mapping):
            if problem is not None:
                raise TypeError("`problem` goes with a PDDL domain file, not with a mapping.")
            return cls(read_mapping(Source("model", source)))
        path = locate_given(source)
        if problem is not None:
            other = locate_given(problem)
            names = display_name(path), display_name(other)
            return cls(read_pddl(read_characters(path), read_characters(other), names))
        if path.suffix.lower() == ".pddl":
            message, hint = "PDDL comes as two files.", "Give the domain's, then the problem's."
            raise GraphError([Problem(display_name(path), None, None, "no-file", message, hint)])
        return cls(read_mapping(read_file(path)))

    def verify(self, plan: str | Sequence[str]) -> Verdict:
        """Try a plan on the model, and give a `Verdict`. A bad plan raises nothing.

        The plan is text, or a list of texts, with actions such as `(drive van home mill)`.
        The verdict's `feedback` gives the reason in words, and its `label` is one of these:

        - `valid`: every step can run, and the goal holds at the end. Only this one is `ok`.
        - `malformed`: a step is no action of the model, or its arguments do not fit.
        - `inapplicable`: a step cannot run. `lacking` lists what it needs.
        - `goal_unmet`: every step can run, but the parts of the goal in `unmet` do not hold.

        `plan` lists the steps that were read, and `cost` is their cost if all can run. `step` is
        the number of the step at fault, from 1, and `action` is its text. A field that does not
        apply is None or an empty list.
        """
        return verifier.verify(self._task, plan)[0]

    def solve(
        self,
        *,
        search: Literal["optimal", "greedy"] = "optimal",
        planner: Literal["builtin", "downward"] = "builtin",
        seconds: float = 30,
        states: int = 1_000_000,
    ) -> Verdict:
        """Search for a plan, and give a `Verdict`. It blocks until the search ends.

        The `optimal` search finds a cheapest plan, and the `greedy` one finds any, usually
        sooner. `seconds` limits the time, and `states` the states that the built-in planner holds.
        The planner `downward` is Fast Downward. The verdict's `label` is one of these:

        - `solved`: `plan` lists the steps, and `cost` is their cost. Only this one is `ok`.
        - `unsolvable`: it is proved that there is no plan.
        - `limit`: the search gave up, so there may still be a plan.

        `expanded` counts the states that were searched.

        Raises `ValueError` for a wrong option. With `downward`, it raises `GraphError` if the
        extra of that name is not installed, and `ToolFailure` if the planner itself fails.
        """
        if search not in ("optimal", "greedy"):
            raise ValueError(f"`search` is 'optimal' or 'greedy', not {search!r}.")
        if planner not in ("builtin", "downward"):
            raise ValueError(f"`planner` is 'builtin' or 'downward', not {planner!r}.")
        if not (0 < seconds < math.inf and states > 0):
            raise ValueError("`seconds` and `states` must be more than 0, and `seconds` finite.")
        allowance = Allowance(float(seconds), states)
        steps, reason = None, "no sequence of actions reaches the goal"
        try:
            if planner == "downward":
                steps = downward.solve(self._task, search == "optimal", allowance)
            elif (grounded := ground(self._task, allowance)).impossible:
                reason = f"nothing can bring about {', '.join(map(str, grounded.impossible))}"
            else:
                searcher = Search(grounded, allowance)
                steps = searcher.optimal() if search == "optimal" else searcher.greedy()
        except LimitReached as limit:
            label, feedback = "limit", f"No plan was found, though there may be one: {limit}."
        else:
            label, feedback = "unsolvable", f"There is no plan: {reason}."
            if steps is not None:
                what = "A cheapest plan" if search == "optimal" else "A plan"
                label, feedback = "solved", f"{what} has {plural(len(steps), 'step')}."
        return Verdict(
            ok=steps is not None,
            label=label,
            feedback=feedback,
            plan=list(map(str, steps or [])),
            cost=None if steps is None else plain(self._task.cost(*steps)),
            expanded=allowance.expanded,
        )

    def relax(
        self, plan: str | Sequence[str], *, tool: str | None = None
    ) -> dict[str, dict[str, Any]]:
        """Turn a valid plan into steps that wait only where they must, for a planner to return.

        Gives a mapping from each step's name to its `call` and the steps that it comes `after`.
        A step calls the tool that has its action's name. With `tool`, every step calls that one
        tool instead, as `tool(action=…, args=[…])`.

        Raises a `ToolFailure` of the kind `invalid` if the plan is not valid.
        """
        verdict, steps = verifier.verify(self._task, plan)
        if not verdict.ok:
            raise ToolFailure("invalid", verdict.feedback)
        return ordering.relax(self._task, steps, tool)

    def to_pddl(self) -> tuple[str, str]:
        """Give the model as two PDDL texts: the domain, then the problem."""
        return writing.domain_pddl(self._task), writing.problem_pddl(self._task)

    def describe(self) -> str:
        """Give the actions, the objects, the start and the goal in words, for a prompt."""
        return writing.in_words(self._task)

    def __repr__(self) -> str:
        return f"<ActionModel {self._task.domain}: {plural(len(self._task.actions), 'action')}>"
