"""Edges, as a graph file writes them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import Expression
from rolegraph._graph.spec.base import (
    Expr,
    Flag,
    Model,
    Names,
    Pause,
    Template,
    Text,
    one_or_more,
    without_blanks,
)
from rolegraph._graph.spec.times import Duration, Time

KINDS = ("continue", "branch", "retry", "repair", "ask", "wait", "stop", "escalate")
NAMED_ONLY = ("rejected", "unknown_outcome")  # Kinds that neither `any` nor `optional` covers.

_ONLY_ON = {
    "backoff": ("retry",),
    "say": ("ask",),
    "for": ("ask",),
    "expires": ("ask",),
    **dict.fromkeys(("after", "until", "event", "timeout"), ("wait",)),
    "to": ("escalate",),
    "output": ("stop", "escalate"),
}
_Events = Annotated[list[Template], one_or_more]
_Most = Annotated[Expr, WithJsonSchema({"type": ["integer", "string"]})]


def is_named_only(kind: str, data: Any) -> bool:
    """A request's expiry is too. A tool's own failure of that name is not."""
    is_expiry = kind == "expired" and isinstance(data, dict) and "unanswered" in data
    return is_expiry or kind in NAMED_ONLY


class Edge(Model):
    """One way out of a node. The short form is the name of the next node."""

    short_form = "continue"

    continue_: Annotated[str | None, "Go on to this node. With max, it starts a new lap."] = Field(
        None, alias="continue"
    )
    branch: Annotated[str | None, "The same as continue."] = None
    retry: Annotated[str | None, "Go back to this node, and make again only what failed."] = None
    repair: Annotated[str | None, "Have this planner plan again."] = None
    ask: Annotated[str | None, "Pause with a question, then go to this node."] = None
    wait: Annotated[str | None, "Wait for a time or an event, then go to this node."] = None
    stop: Annotated[Text | None, "End as done, with this reason."] = None
    escalate: Annotated[Text | None, "End as escalated, with this reason."] = None

    when: Annotated[Expr | None, "The condition for taking it."] = None
    catch: Annotated[Names, "The kinds of failure that it handles, or any."] = []
    max: Annotated[_Most | None, "How often it may be taken."] = None
    assignments: Annotated[dict[str, Expr], "State variables to assign."] = Field({}, alias="set")
    undo: Annotated[Flag, "First undo this lap's writes."] = False
    release: Annotated[Template | None, "First free this business key, as its write failed."] = None
    backoff: Annotated[Pause | None, "Seconds before the first retry. It doubles."] = None
    say: Annotated[Template | None, "The question."] = None
    for_: Annotated[str | None, "The input that the answer fills."] = Field(None, alias="for")
    expires: Annotated[Duration | None, "How long the question stands, such as 48h."] = None
    after: Annotated[Duration | None, "How long to wait, such as 3d."] = None
    until: Annotated[Time | None, "The time to wait for."] = None
    event: Annotated[_Events | None, "The event to wait for, or several for the first."] = None
    timeout: Annotated[Duration | None, "How long to wait for the event at most."] = None
    to: Annotated[str | None, "Escalate to this node, and go on."] = None
    output: Annotated[Expr | None, "The run's output."] = None

    def _get(self, key: str) -> Any:
        return getattr(self, f"{key}_" if key in ("continue", "for") else key)

    @model_validator(mode="before")
    @classmethod
    def _refuse_blanks(cls, data: Any) -> Any:
        return without_blanks(data, ("release", "expires", "after", "until", "event", "timeout"))

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        kinds = [kind for kind in KINDS if self._get(kind) is not None]
        if len(kinds) != 1:
            found = f"is both `{kinds[0]}` and `{kinds[1]}`" if kinds else "has no kind or target"
            hint = f"Give it one of {', '.join(KINDS)}, as in {{stop: done}}."
            raise Fault("edge-kind", f"this edge {found}.", hint)
        for key, allowed in _ONLY_ON.items():
            if self._get(key) is not None and self.kind not in allowed:
                hint = f"It belongs on {' or '.join(allowed)}."
                raise Fault("edge-kind", f"`{key}` means nothing on a {self.kind} edge.", hint)
        if self.kind == "ask" and not (self.say and self.for_):
            hint = "Give the question as `say`, and the input that it fills as `for`."
            raise Fault("missing-key", "an ask edge needs `say` and `for`.", hint)
        if self.wait and sum(map(bool, (self.after, self.until, self.event))) != 1:
            hint = "Give it one of them. With `event`, its `timeout` is the time."
            raise Fault("edge-kind", "a wait edge has `after`, `until` or `event`.", hint)
        if self.event and not self.timeout:
            message = "a wait for an event needs a `timeout`, so that the run ends."
            raise Fault("missing-key", message, "Give it one, such as 7d.")
        if self.timeout and not self.event:
            raise Fault("edge-kind", "`timeout` means nothing without an `event`.", "Remove it.")
        if self.to and self.output:
            message = "an edge that escalates `to` a node does not end the run."
            raise Fault("edge-kind", message, "Move `output` to the edge that does.")
        return self

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in KINDS if self._get(kind) is not None)

    @property
    def reason(self) -> str | None:
        return self.stop or self.escalate

    @property
    def target(self) -> str | None:
        """The next node, or None where the edge ends the run."""
        return self.to if self.kind in ("stop", "escalate") else str(self._get(self.kind))

    @property
    def goes_on(self) -> bool:
        return self.kind in ("continue", "branch")

    @property
    def goes_back(self) -> bool:
        """Whether an executor that it returns to means the plan that it ran."""
        return self.kind in ("retry", "ask", "wait")

    @property
    def awaited(self) -> str:
        """Say what a wait edge waits for."""
        if self.event and self.timeout:
            return f"for {' or '.join(it.text for it in self.event)}, at most {self.timeout.text}"
        return f"until {self.until.text}" if self.until else self.after.text if self.after else ""

    def expressions(self) -> Iterator[tuple[str, Expression]]:
        """Yield all but those of `max` and `set`, each with its key."""
        for key in ("when", "say", "output", "release", "expires", "after", "until", "timeout"):
            yield from [(key, part)] if (part := getattr(self, key)) else ()
        yield from (("event", name) for name in self.event or ())

    def catches(self, kind: str, data: Any = None) -> bool:
        return kind in self.catch or ("any" in self.catch and not is_named_only(kind, data))
