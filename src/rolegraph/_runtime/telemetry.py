"""Show a run to whoever watches: a stream of events, LangChain's callbacks, OpenTelemetry.

Each costs next to nothing while nobody watches. Spans follow the GenAI conventions, and carry no
arguments, results or prompts.
"""

from __future__ import annotations

import contextlib
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from langchain_core.runnables.config import (
    get_async_callback_manager_for_config,
    patch_config,
    var_child_runnable_config,
)

from rolegraph import events
from rolegraph._base.diagnostics import Fault
from rolegraph._base.values import to_value
from rolegraph._engine.world import Attempt
from rolegraph._graph.models import Models
from rolegraph._runtime.recorded_calls import call_record, intent_record
from rolegraph._state.events import event_of, start_of
from rolegraph._state.records import DecisionRecord, Outcome, Record
from rolegraph.errors import ToolFailure

Make = Callable[[], Awaitable[Outcome]]

# The conventions' name for a provider, where LangChain's name for it or for its class has the word.
_PROVIDERS = {
    "azure_openai|AzureChatOpenAI": "azure.ai.openai",
    "azure_ai|AzureAI": "azure.ai.inference",
    "[Bb]edrock|Mantle": "aws.bedrock",
    "[Vv]ertex": "gcp.vertex_ai",
    "google_genai|GoogleGenerativeAI": "gcp.gemini",
    "^ibm$|Watsonx": "ibm.watsonx.ai",
    "^mistralai$|MistralAI": "mistral_ai",
    "^xai$|ChatXAI": "x_ai",
}


def _identity(models: Models, alias: str) -> tuple[str, str]:
    """Give the provider as the conventions name it, and the model."""
    (provider, name), source = models.identity(alias), models.source(alias)
    if provider == "unknown":  # LangChain has told it from the model's name.
        with contextlib.suppress(Fault):
            source = models.get(alias)
    classes = [kind for kind in type(source).__mro__ if kind.__module__.startswith("langchain_")]
    if classes and not classes[0].__module__.startswith("langchain_core"):
        provider = classes[0].__module__.partition(".")[0].removeprefix("langchain_")
    for known in (*(kind.__name__ for kind in classes), provider):
        for words, conventional in _PROVIDERS.items():
            if re.search(words, known):
                return conventional, name
    return provider, name


def _tracing() -> Any:
    """Give OpenTelemetry's API if the application has set a provider up, without importing it."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "ProxyTracerProvider"):
        return None
    idle = trace.ProxyTracerProvider, trace.NoOpTracerProvider
    return None if isinstance(trace.get_tracer_provider(), idle) else trace


class Watch:
    def __init__(self, run: str, agent: str, emit: Callable[[events.Event], None] | None) -> None:
        self.emit, self._run = emit, run
        self._trace, self._span = _tracing(), None
        if self._trace:
            self._tracer = self._trace.get_tracer("rolegraph")
            facts = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
            facts["rolegraph.run.id"] = run
            self._span = self._tracer.start_span(f"invoke_agent {agent}", attributes=facts)

    def end(self, status: str | None, reason: str | None) -> None:
        if self._span:
            facts = {"rolegraph.run.status": status, "rolegraph.run.reason": reason}
            self._span.set_attributes({name: value for name, value in facts.items() if value})
            self._span.end()
            self._span = None

    def recorded(self, record: Record) -> None:
        if self.emit and (event := event_of(self._run, record)):
            self.emit(event)
        if self._span and isinstance(record, DecisionRecord):
            said = {key: getattr(record, key) for key in ("node", "kind", "to", "reason", "when")}
            self._span.add_event("rolegraph.decision", {k: v for k, v in said.items() if v})

    def tokens_of(self, attempt: Attempt) -> Callable[[str], None] | None:
        emit = self.emit
        return emit and (lambda text: emit(events.Token(self._run, attempt.step, text)))

    def attempt(self, attempt: Attempt, make: Make) -> Awaitable[Outcome]:
        """Make an attempt in sight of every watcher."""
        is_watched = self.emit or self._span
        return self._watched(attempt, make) if is_watched else _reported(attempt, make)

    async def _watched(self, attempt: Attempt, make: Make) -> Outcome:
        began = time.monotonic()
        if self.emit:
            self.emit(start_of(self._run, intent_record(attempt)))
        with self._spanning(attempt) as span:
            outcome = await _reported(attempt, make)
            if span and outcome.tokens:
                span.set_attribute("gen_ai.usage.input_tokens", outcome.tokens[0])
                span.set_attribute("gen_ai.usage.output_tokens", outcome.tokens[1])
            if span and outcome.kind:
                span.set_attribute("error.type", outcome.kind)
                span.set_status(self._trace.StatusCode.ERROR)
        if self.emit:  # What was seen to start is seen to end, even if no tool was reached.
            ended = replace(outcome, made=True)
            self.recorded(call_record(attempt, ended, began, time.monotonic()))
        return outcome

    @contextlib.contextmanager
    def _spanning(self, attempt: Attempt) -> Iterator[Any]:
        if not self._span:
            yield None
            return
        facts: dict[str, Any] = {
            "rolegraph.step": attempt.step,
            "rolegraph.attempt": attempt.number,
        }
        if attempt.prompt:
            provider, model = _identity(attempt.prompt.models, attempt.prompt.model)
            operation, subject, kind = "chat", model, self._trace.SpanKind.CLIENT
            facts |= {"gen_ai.provider.name": provider, "gen_ai.request.model": model}
        else:
            operation, subject, kind = (
                "execute_tool",
                attempt.call.tool,
                self._trace.SpanKind.INTERNAL,
            )
            facts |= {"gen_ai.tool.name": subject, "gen_ai.tool.call.id": attempt.call.id}
        facts["gen_ai.operation.name"] = operation
        parent = self._trace.set_span_in_context(self._span)
        with self._tracer.start_as_current_span(
            f"{operation} {subject}", parent, kind, facts
        ) as span:
            yield span


def _reported(attempt: Attempt, make: Make) -> Awaitable[Outcome]:
    """Tell LangChain's callbacks of a tool's call. Its own tools and models do that themselves."""
    config = var_child_runnable_config.get()
    if not config or attempt.prompt or not getattr(config.get("callbacks"), "handlers", None):
        return make()
    if hasattr(attempt.tool.function.function, "reports_itself"):
        return make()
    return _told(attempt, make, config)


async def _told(attempt: Attempt, make: Make, config: Any) -> Outcome:
    tool, args = attempt.tool, attempt.call.args
    about = {"name": tool.name, "description": tool.description}
    manager = get_async_callback_manager_for_config(config)
    run = await manager.on_tool_start(
        about, str(args), name=tool.name, inputs=to_value(args), tool_call_id=attempt.call.id
    )
    with under(patch_config(config, callbacks=run.get_child())):
        try:
            outcome = await make()
        except BaseException as error:
            await run.on_tool_error(error)
            raise
    if outcome.kind:
        await run.on_tool_error(ToolFailure(outcome.kind, outcome.message))
    else:
        await run.on_tool_end(to_value(outcome.value), name=tool.name)
    return outcome


@contextlib.contextmanager
def under(config: Any) -> Iterator[None]:
    """Make `config` the one that LangChain's runnables inherit."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
