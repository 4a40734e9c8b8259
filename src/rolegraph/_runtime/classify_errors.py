"""Sort an exception into a kind of failure, and say whether its effect may have happened.

Of a declared write, whatever came out of a library is in doubt, unless it is a definite refusal.
Of any other call, only a timeout, a lost connection or a server's fault is.
"""

from __future__ import annotations

import asyncio
import functools
from dataclasses import replace

from pydantic import ValidationError

from rolegraph._base.diagnostics import describe
from rolegraph._graph.tools.function import Function
from rolegraph._runtime.client_errors import Fate, fate_of, retry_after
from rolegraph._runtime.error_origins import Trouble, is_vouched, leaves, troubles
from rolegraph._state.records import Outcome
from rolegraph.errors import ToolFailure

MAX_MESSAGE = 4000
_PASSING = {Fate.LOST, Fate.HELD_UP, Fate.PUT_OFF, Fate.UNSENT}
_DOUBTFUL = {Fate.LOST, Fate.HELD_UP, Fate.UNCLEAR}


def timed_out(timeout: float, left: float) -> Outcome:
    if left < timeout:
        return Outcome(kind="budget", message="the budget of seconds ran out", unsure=True)
    return Outcome(kind="transient", message=f"timed out after {timeout:g} s", unsure=True)


def outcome_of(
    error: BaseException, function: Function | None = None, *, is_write: bool = False
) -> Outcome:
    is_own = function and not isinstance(
        function.source, functools.partial
    )  # It may be a client's.
    found = troubles(error, function.home if function and is_own else "__main__")
    fates = [fate_of(trouble) for trouble in found]
    wait = max((retry_after(cause) or 0.0 for t in found for cause in t.errors), default=0.0)
    if isinstance(error, ToolFailure):
        outcome = Outcome(kind=error.kind, message=error.message, data=error.data)
    else:
        kind = "transient" if _PASSING.intersection(fates) else "error"
        outcome = Outcome(kind=kind, message=_worded(error))

    is_proof = isinstance(error, ToolFailure)
    if function and function.certain is not None:
        is_proof = all(_is_named(leaf, function.certain) for leaf in leaves(error))
        # An earlier request of the same try may have been lost.
        others = (f for t, f in zip(found, fates, strict=True) if not _has(t, function.certain))
        unsure = not is_proof or Fate.LOST in others
    elif is_write:
        unsure = any(map(_leaves_doubt, found, fates))
    else:
        unsure = Fate.LOST in fates
    unsure |= outcome.kind == "unknown_outcome" or isinstance(error, asyncio.CancelledError)
    outcome = replace(outcome, unsure=unsure, retry_after=wait)
    if is_write and not unsure and is_proof:
        outcome.proof = "given" if getattr(error, "is_proof", True) else "lacking"
    return outcome


def _is_named(error: BaseException, certain: tuple[type[BaseException], ...]) -> bool:
    cause = error.__cause__ if isinstance(error, ToolFailure) else None
    return is_vouched(error) or isinstance(error, certain) or isinstance(cause, certain)


def _has(trouble: Trouble, certain: tuple[type[BaseException], ...]) -> bool:
    return isinstance(trouble.errors[0], certain)


def _leaves_doubt(trouble: Trouble, fate: Fate | None) -> bool:
    return fate in _DOUBTFUL or (fate is None and bool(trouble.clients()))


def _worded(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_worded, error.exceptions[:5]))
    if not isinstance(error, ValidationError):
        return describe(error)
    # pydantic's own text quotes the input, which may be a secret that no vault has seen.
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
    return f"ValidationError for {error.title}: {'; '.join(faults)}"
