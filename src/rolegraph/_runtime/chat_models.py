"""Make one call of a LangChain chat model, and say what its reply amounts to.

Only a reply that the provider finished is a reply. One that was cut off or dropped is a failure,
however much of it looks whole.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks

from rolegraph._base.diagnostics import describe
from rolegraph._base.secrets import Vault
from rolegraph._base.values import Unstorable
from rolegraph._engine.world import Attempt, Prompt, estimate_tokens
from rolegraph._graph.spec.inputs import reasoning_of
from rolegraph._runtime.classify_errors import MAX_MESSAGE, timed_out
from rolegraph._runtime.providers.caching import cached_tokens, marked, steady
from rolegraph._runtime.providers.clients import packages_of
from rolegraph._runtime.providers.endings import CUT_OFF, failure_of, fault_in
from rolegraph._runtime.providers.messages import encodable, fitted
from rolegraph._runtime.providers.names import Names
from rolegraph._runtime.providers.settings import Settings, with_schema
from rolegraph._runtime.providers.tools import with_tools
from rolegraph._state.records import Outcome

_SIGNED = {"extras", "phase"}  # What Gemini and OpenAI put on text, and want back.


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
    seconds = min(attempt.timeout, left)
    try:  # A client can swallow a cancellation, so a second one follows.
        async with asyncio.timeout(seconds + 1), asyncio.timeout(seconds):
            outcome = await exchange.outcome()
    except TimeoutError:
        outcome = exchange.with_tokens(replace(timed_out(attempt.timeout, left), unsure=False))
    finally:
        reads = listener.close() if listener else []
    if prompt.is_rationed and outcome.message == CUT_OFF and not exchange.settings.has_lower_limit:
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
        self.settings = Settings(self.prompt.models.spec(self.prompt.model), self.prompt.max_tokens)
        self._names = Names(packages_of(self.model))
        self._received: list[BaseMessage] = []

    async def outcome(self) -> Outcome:
        try:
            model = self.settings.apply(self.model)
            self.prompt = steady(self.prompt, model)
            messages = marked(fitted(self.prompt, model, self._names), self.prompt, model)
        except Exception as error:
            return Outcome(kind="error", message=describe(error), made=False)
        if self.prompt.is_rationed and (self.prompt.max_tokens or 0) < self.settings.least:
            message = "the budget cannot cover the shortest reply that this model allows"
            return Outcome(kind="budget", message=message, made=False)
        try:
            await self._receive(model, messages)
            outcome = self._judge()
        except Exception as error:
            outcome = failure_of(error, self.model)
        return self.with_tokens(outcome)

    async def _receive(self, model: Any, messages: list[BaseMessage]) -> None:
        prompt = self.prompt
        structured = with_schema(model, encodable(prompt.schema)) if prompt.schema else None
        if structured:
            self._received.append((await structured.ainvoke(messages))["raw"])
            return
        if prompt.tools:
            model = with_tools(model, prompt.tools, self._names)
        async with contextlib.aclosing(model.astream(messages)) as stream:
            async for chunk in stream:
                self._received.append(chunk)
                if chunk.text:
                    self.listen(chunk.text)

    def _message(self) -> AIMessage:
        chunks = [part for part in self._received if isinstance(part, AIMessageChunk)]
        if chunks:
            return add_ai_message_chunks(*map(_mergeable, chunks))
        last = self._received[-1] if self._received else None
        return last if isinstance(last, AIMessage) else AIMessage("")

    def _judge(self) -> Outcome:
        message = self._message()
        fault = fault_in(message, self._received, self.model)
        if fault and fault.message != CUT_OFF:
            return fault
        # A reply that was cut off is kept for the journal alone.
        return replace(fault or Outcome(), value=_reply(message, self._names))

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
        tokens = [sent or self.prompt.input_tokens, written or guess]
        return replace(outcome, tokens=tokens, cached=cached_tokens(usage))


def _mergeable(chunk: AIMessageChunk) -> AIMessageChunk:
    """Keep only the metadata that is read from the whole. LangChain cannot add up all of it."""
    facts = chunk.response_metadata
    kept = {key: facts[key] for key in ("model_provider", "output_version") if key in facts}
    return chunk if kept == facts else chunk.model_copy(update={"response_metadata": kept})


def _reply(message: AIMessage, names: Names) -> dict[str, Any]:
    calls = [names.meant(call) for call in message.tool_calls]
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
        parts = filter(None, message.content)
        blocks = [p if isinstance(p, dict) else {"type": "text", "text": p} for p in parts]
        if any(b.get("type") not in ("text", "tool_use") or b.keys() & _SIGNED for b in blocks):
            reply["blocks"] = blocks
    return reply | reasoning_of(dict(message) | {"content": reply.get("blocks")})
