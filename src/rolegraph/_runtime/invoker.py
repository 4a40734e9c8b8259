"""Call a user's function: secrets put back, types converted, time limited, nothing raised."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any

from rolegraph._base.concurrency import Eager, cancellations, in_thread
from rolegraph._base.diagnostics import describe
from rolegraph._base.secrets import LostSecret, Vault
from rolegraph._base.sizes import admit_sized, require_storable_size
from rolegraph._base.values import Unstorable
from rolegraph._engine.world import Attempt
from rolegraph._graph.tools.function import Function
from rolegraph._runtime import rate_limits
from rolegraph._runtime.chat_models import ask_model
from rolegraph._runtime.classify_errors import MAX_MESSAGE, outcome_of, timed_out
from rolegraph._runtime.hedging import hedged
from rolegraph._runtime.lazy_results import Endless, completed, is_lazy, left_undone
from rolegraph._runtime.resources import RunResources
from rolegraph._state.records import Outcome

_SIMPLE = (int, float, bool, type(None))  # One of these needs at most a few hashes.


def _uncancel(before: int) -> None:
    """Clear the cancellations that a function made of its own task, and dealt with.

    In Python 3.11 a TaskGroup whose child fails leaves one, which would pass for the run's.
    """
    task = asyncio.current_task()
    while task and task.cancelling() > before:
        task.uncancel()


def _came_from_a_group(error: BaseException) -> bool:
    seen: BaseException | None = error if isinstance(error, Exception) else None
    for _ in range(20):
        if seen is None or isinstance(seen, BaseExceptionGroup):
            break
        seen = seen.__cause__ or seen.__context__
    return isinstance(seen, BaseExceptionGroup)


@dataclass
class Invoker:
    """All of the live world that a scenario replaces: tools, models, functions and sleep."""

    vault: Vault
    resources: RunResources | None = None  # A replay has none.

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def attempt(self, attempt: Attempt, key: str, left: float) -> Awaitable[Outcome]:
        """Call an attempt's tool or model, with an idempotency key and the budget's time `left`."""
        tool, args, timeout = attempt.tool, attempt.call.args, attempt.timeout
        if attempt.prompt:
            listen = self.resources.watch.tokens_of(attempt) if self.resources else None
            return ask_model(attempt, left, self.vault, listen)
        if (spare := attempt.spare) and (after := tool.policy.hedge):
            return hedged(
                lambda late: self.invoke(tool.function, args, key, timeout, left - late),
                after,
                lambda: rate_limits.take_now(tool) and spare(),
            )
        return self.invoke(tool.function, args, key, timeout, left, attempt.call.effect == "write")

    async def invoke(
        self,
        function: Function,
        args: dict[str, Any],
        key: str,
        timeout: float,
        left: float,
        is_write: bool = False,
    ) -> Outcome:
        """Call `function` for at most `timeout` seconds, or the `left` of the run's budget."""
        try:
            supplied = self._supplied(function, key) if function.injected else {}
            ready = function.bind(self.vault.reveal(args), supplied)
        except LostSecret:
            message = "it needs a secret that was not stored, and that cannot be read again"
            return Outcome(kind="error", message=message, made=False)
        except Exception as error:
            return replace(self._cleaned(outcome_of(error)), unsure=False, made=False)
        before, limit = cancellations(), None
        deadline = asyncio.get_running_loop().time() + min(timeout, left)
        try:
            call = Eager(ready() if function.is_async else in_thread(ready))
            result = call.result
            # A timer is worth its cost only for a call that waits.
            if call.is_waiting or is_lazy(result):
                async with asyncio.timeout_at(deadline) as limit:
                    result = await call.rest() if call.is_waiting else result
                    if is_lazy(result):
                        result = await completed(result)
                _uncancel(before)
        except Endless as endless:
            return Outcome(kind=endless.kind, message=endless.message, unsure=True)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            is_late = bool(limit and limit.expired())
            if cancellations() > before and not (is_late or _came_from_a_group(error)):
                raise asyncio.CancelledError from None
            _uncancel(before)
            if is_late:
                return timed_out(timeout, left)
            failure = outcome_of(error, function, is_write=is_write)
            return await self.vault.gently(lambda: self._cleaned(failure))
        if type(result) in _SIMPLE:
            return self._result(function, result)
        if is_write and (undone := left_undone(function, result)):
            return undone
        return await self.vault.gently(lambda: self._result(function, result))

    def _supplied(self, function: Function, key: str) -> dict[str, Any]:
        own = {"idempotency_key": key, "call_id": key}
        assert self.resources is not None
        supply = self.resources.supply
        return {w: own[w] if w in own else supply(w) for w in function.injected.values()}

    def _result(self, function: Function, result: Any) -> Outcome:
        try:
            known = self.vault.size
            value = admit_sized(result, lambda it: function.admit_result(it, self.vault.admit))
            # A secret found late in the result may also stand, as plain text, earlier in it.
            return Outcome(self.vault.admit(value) if self.vault.size > known else value)
        except Exception as error:
            if undone := left_undone(function, result):
                return undone
            cause = error if isinstance(error, ValueError) else describe(error)
            message = (
                f"the result of {function.name} cannot be stored: {cause}. "
                "Return plain data, a pydantic model or a dataclass."
            )
            return Outcome(kind="error", message=self.vault.clean_error(message), happened=True)

    def _cleaned(self, outcome: Outcome) -> Outcome:
        try:
            require_storable_size(outcome.data)
            data = self.vault.admit(outcome.data)
        except Unstorable:
            data = None
        return replace(
            outcome, data=data, message=self.vault.clean_error(outcome.message)[:MAX_MESSAGE]
        )
