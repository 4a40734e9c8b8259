"""What an evaluator gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict


class Verdict(BaseModel):
    """A judgement, as an evaluator's function or an `ActionModel` gives it.

    - `ok`: whether the thing that was judged passes.
    - `label`: a short name for the outcome, for edges to test.
    - `score`: a number for how good it is, on a scale of the evaluator's choosing.
    - `feedback`: the reason in words, for a person or for a planner that must try again.

    Any further keyword becomes a field that expressions can read. A verdict cannot be changed.
    One that is not ok is no failure: a controller's edges decide what follows from it.

    Raises pydantic's `ValidationError` if `ok` is missing or a field has the wrong type.
    """

    model_config = ConfigDict(extra="allow", frozen=True)

    ok: bool
    label: str | None = None
    score: float | None = None
    feedback: str = ""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            ok: bool,
            label: str | None = None,
            score: float | None = None,
            feedback: str = "",
            **extra: Any,
        ) -> None: ...

        def __getattr__(self, name: str) -> Any: ...
