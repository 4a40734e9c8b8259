"""What an evaluator gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict


class Verdict(BaseModel):
    """A judgement. Any further keyword becomes a field that expressions can read."""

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
