"""Make one call of a LangChain chat model, and say what its reply amounts to.

Only a reply that the provider finished is a reply. One that was cut off or dropped is a failure,
however much of it looks whole.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.messages.ai import add_ai_message_chunks

from rolegraph._base.secrets import Vault
from rolegraph._base.values import Unstorable
from rolegraph._engine.world import Attempt, Prompt, estimate_tokens
from rolegraph._runtime.classify_errors import MAX_MESSAGE, outcome_of, timed_out
from rolegraph._state.records import Outcome

CUT_OFF = "the reply was cut off by its limit of tokens; it must be shorter"

_REASONS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
_CUT_OFF = {"length", "max_tokens", "model_context_window_exceeded", "incomplete"}
_FINISHED = re.compile(r"stop|end|tool|function|complete|eos|success|finish|normal")
_ABORTED = re.compile(r"error|abort|insufficient|cancel|fail|timeout|pause|malformed")
_EFFORTS = ("reasoning_effort", "reasoning", "thinking", "output_config")  # The user's own win.
_REFUSED = {"refusal", "content_filter", "safety", "guardrail_intervened"}


async def ask_model(
    attempt: Attempt, left: float, vault: Vault, show: Callable[[str], None] | None
) -> Outcome:
    """Call a model for at most the attempt's timeout, or the `left` of the run's budget.

    `show` is given the pieces of the reply's answer, where the prompt says which part that is.
    """
    prompt = attempt.prompt
    assert prompt is not None
    if prompt.models.is_absent(prompt.model):
        message = f"no model is given for '{prompt.model}'; pass --model provider:name (model=)"
        return Outcome(kind="no_model", message=message, made=False)
    listener = prompt.listener() if prompt.listener else None
    heard, shown = "", 0

    def hear(piece: str) -> None:
        nonlocal heard, shown
        if listener:
            listener.hear(piece)
        if show and prompt.answer:
            heard += piece
            if fresh := prompt.answer(heard)[shown:]:
                shown += len(fresh)
                show(fresh)

    exchange = _Exchange(prompt.models.get(prompt.model), prompt, hear)
    try:
        async with asyncio.timeout(min(attempt.timeout, left)):
            outcome = await exchange.outcome()
    except TimeoutError:
        outcome = exchange.with_tokens(replace(timed_out(attempt.timeout, left), unsure=False))
    finally:
        reads = listener.close() if listener else []
    if prompt.is_rationed and outcome.message == CUT_OFF:
        outcome = replace(outcome, kind="budget", message="the budget ran out during a reply")
    try:
        value = vault.admit(outcome.value)
    except Unstorable as error:
        value, outcome = None, replace(outcome, kind="invalid", message=f"in the reply, {error}")
    message = vault.clean_error(outcome.message)[:MAX_MESSAGE]
    return replace(outcome, value=value, message=message, reads=reads or None)


@dataclass
class _Exchange:
    """One request and what has arrived of its reply, which is paid for even if it breaks off."""

    model: Any
    prompt: Prompt
    listen: Callable[[str], None]

    def __post_init__(self) -> None:
        self._received: list[BaseMessage] = []

    async def outcome(self) -> Outcome:
        try:
            await self._receive()
        except Exception as error:
            outcome = _failure(error)
        else:
            outcome = self._judge()
        return self.with_tokens(outcome)

    async def _receive(self) -> None:
        prompt = self.prompt
        model = _configured(self.model, prompt.max_tokens, prompt.models.spec(prompt.model).effort)
        messages = convert_to_messages(prompt.messages)
        structured = None
        if prompt.schema:
            # Without structured output, the prompt alone asks for JSON.
            with contextlib.suppress(NotImplementedError, AttributeError):
                how = {"method": "json_schema"} if _refuses_forced_calls(model) else {}
                structured = model.with_structured_output(prompt.schema, include_raw=True, **how)
        if structured:
            self._received.append((await structured.ainvoke(messages))["raw"])
            return
        if prompt.tools:
            try:
                model = model.bind_tools(prompt.tools)
            except (NotImplementedError, AttributeError):
                raise TypeError("this model makes no tool calls; set `native: false`") from None
        async with contextlib.aclosing(model.astream(messages)) as stream:
            async for chunk in stream:
                self._received.append(chunk)
                if chunk.text:
                    self.listen(chunk.text)

    def _message(self) -> AIMessage:
        chunks = [part for part in self._received if isinstance(part, AIMessageChunk)]
        if chunks:
            return add_ai_message_chunks(*chunks)
        last = self._received[-1] if self._received else None
        return last if isinstance(last, AIMessage) else AIMessage("")

    def _judge(self) -> Outcome:
        message = self._message()
        facts = message.response_metadata
        reasons = {str(facts[key]).lower() for key in (*_REASONS, "status") if facts.get(key)}
        refusals = [b.get("refusal") for b in message.content_blocks if b["type"] == "refusal"]
        refusals += filter(None, [message.additional_kwargs.get("refusal")])
        if refusals or reasons & _REFUSED:
            why = next(filter(None, refusals), message.text)
            return Outcome(kind="invalid", message=f"the model refused: {why}".removesuffix(": "))
        if reasons & _CUT_OFF:
            return replace(_cut_off(), value=_reply(message))  # For the journal alone.
        told = " ".join(sorted(reasons - {"in_progress"}))
        if told and (_ABORTED.search(told) or not _FINISHED.search(told)):
            return Outcome(kind="transient", message=f"the provider broke the reply off: {told}")
        is_streamed = isinstance(message, AIMessageChunk)
        if is_streamed and "model_provider" in facts and not told:
            return Outcome(
                kind="transient", message="the reply's stream ended before the reply did"
            )
        return Outcome(_reply(message))

    def with_tokens(self, outcome: Outcome) -> Outcome:
        """Add what the provider says that it used; where it does not say, an estimate."""
        if not self._received and outcome.message != CUT_OFF:
            return outcome
        message = self._message()
        usage = message.usage_metadata
        sent = usage["input_tokens"] if usage else 0
        written = usage["output_tokens"] if usage else 0
        guess = estimate_tokens([message.content, message.tool_calls])
        if not self._received:  # The client raised at the limit, and kept the reply to itself.
            guess = self.prompt.max_tokens or 0
        return replace(outcome, tokens=[sent or self.prompt.input_tokens, written or guess])


def _configured(model: Any, limit: int | None, effort: str | None) -> Any:
    """Copy a model with a limit on its reply, an effort, and usage reported when it streams."""
    fields = getattr(type(model), "model_fields", {})
    changes: dict[str, Any] = {}
    for name in fields.keys() & {"bound", "runnable"}:  # As bind(), with_retry() and the like wrap.
        changes[name] = _configured(getattr(model, name), limit, effort)
    if "fallbacks" in fields:
        changes["fallbacks"] = [_configured(other, limit, effort) for other in model.fallbacks]
    for name in fields.keys() & {"max_tokens", "max_output_tokens", "num_predict"} if limit else ():
        changes[name] = min(limit or 0, getattr(model, name) or limit or 0)
    levels = (getattr(model, "profile", None) or {}).get("reasoning_effort_levels") or ()
    if (
        "reasoning_effort" in fields
        and effort in levels
        and not any(getattr(model, own, None) for own in _EFFORTS)
    ):
        changes["reasoning_effort"] = effort
    if "stream_usage" in fields and model.stream_usage is None:
        changes["stream_usage"] = True
    return model.model_copy(update=changes) if changes else model


def _refuses_forced_calls(model: Any) -> bool:
    """Anthropic's models do while they think, and an effort makes some of them think."""
    return hasattr(model, "thinking") and bool(getattr(model, "reasoning_effort", None))


def _cut_off() -> Outcome:
    return Outcome(kind="invalid", message=CUT_OFF)


def _failure(error: Exception) -> Outcome:
    name = type(error).__name__
    if isinstance(error, ModelRefusalError) or name == "ContentFilterFinishReasonError":
        return Outcome(kind="invalid", message=f"the model refused: {error}")
    if name == "LengthFinishReasonError":
        return _cut_off()
    outcome = replace(outcome_of(error), unsure=False)
    passing = getattr(error, "is_retryable", False) or "No generation chunks" in str(error)
    return replace(outcome, kind="transient") if passing else outcome


def _reply(message: AIMessage) -> dict[str, Any]:
    calls = [{"id": c["id"], "name": c["name"], "args": c["args"]} for c in message.tool_calls]
    broken = [f"{call['name']}({call['args']})" for call in message.invalid_tool_calls]
    # LangChain closes unfinished JSON by itself, which would turn `{"amount": 1` into a call.
    for chunk in getattr(message, "tool_call_chunks", ()):
        try:
            json.loads(chunk["args"] or "{}", strict=False)
        except ValueError:
            broken.append(f"{chunk['name']}({chunk['args']})")
    reply: dict[str, Any] = {"text": str(message.text), "tool_calls": calls}
    if broken:
        reply["broken"] = list(dict.fromkeys(broken))
    if isinstance(message.content, list):
        blocks = [block for block in message.content if isinstance(block, dict)]
        if any(block.get("type") not in ("text", "tool_use") for block in blocks):
            reply["blocks"] = blocks
    return reply
