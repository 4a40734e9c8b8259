"""Edges, as a graph file writes them."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._graph.spec.base import Expr, Flag, Model, Pause, Template, Text, listed

KINDS = ("continue", "branch", "retry", "repair", "ask", "stop", "escalate")
NAMED_ONLY = ("rejected", "unknown_outcome")  # Kinds that neither `any` nor `optional` covers.

_ONLY_ON = {
    "backoff": ("retry",),
    "say": ("ask",),
    "for": ("ask",),
    "to": ("escalate",),
    "output": ("stop", "escalate"),
}


class Edge(Model):
    """One way out of a node. The short form is the name of the next node."""

    short_form = "continue"

    continue_: str | None = Field(None, alias="continue")
    branch: str | None = None
    retry: str | None = None
    repair: str | None = None
    ask: str | None = None
    stop: Text | None = None
    escalate: Text | None = None

    when: Expr | None = None
    catch: Annotated[list[str], listed] = []
    max: Expr | None = None
    assignments: dict[str, Expr] = Field({}, alias="set")
    undo: Flag = False
    backoff: Pause | None = None
    say: Template | None = None
    for_: str | None = Field(None, alias="for")
    to: str | None = None
    output: Expr | None = None

    def _get(self, key: str) -> Any:
        return getattr(self, f"{key}_" if key in ("continue", "for") else key)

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

    def catches(self, kind: str) -> bool:
        return kind in self.catch or ("any" in self.catch and kind not in NAMED_ONLY)
