"""A model and tools that take a stated time. What the model says is up to a script."""

from __future__ import annotations

import asyncio
import json
import math
import os
import random
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from rolegraph import Agent, Run
from rolegraph.events import NodeFinished, RunFinished

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
_HEADING = "#" * BYTES_PER_TOKEN * TOKENS_PER_MESSAGE

Script = Callable[[list[BaseMessage]], AIMessage]
Call = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Speeds:
    first_token: float = 0.5  # The median, in seconds, before the prompt is read.
    reading: float = 10_000  # Tokens a second.
    writing: float = 60
    tool: float = 1.0  # The median, in seconds.
    ledger: float = 0.3  # The same, for Ledgerly's billing system.
    spread: float = 0.5  # The sigma of every log-normal wait.
    cached_price: float = 0.1  # Of a cached token, in input tokens. It takes no time to read.
    cache_minimum: float = 0  # Tokens. A shorter start of a prompt is not cached.
    seed: int = 0


@dataclass(frozen=True)
class Measure:
    seconds: float
    model_calls: int
    tokens_in: int
    tokens_cached: int  # They are among `tokens_in`.
    tokens_out: int
    reused: bool


@dataclass
class Trial:
    """Runs in one way, which share a provider's cache. Each run of a task draws the same waits."""

    speeds: Speeds
    task: str = ""
    _spent: Counter[str] = field(default_factory=Counter)
    _drawn: Counter[str] = field(default_factory=Counter)
    _prompts: list[str] = field(default_factory=list)

    def charge(self, prompt: str, written: int) -> int:
        """Count a call, and give how much of its prompt begins as some earlier prompt did."""
        shared = (os.path.commonprefix([prompt, earlier]) for earlier in self._prompts)  # noqa: RUF071 (text)
        cached = max(map(tokens, shared), default=0)
        cached *= cached >= self.speeds.cache_minimum
        self._prompts.append(prompt)
        self._spent.update(calls=1, sent=tokens(prompt), cached=cached, written=written)
        return cached

    async def wait(self, what: str, median: float) -> None:
        self._drawn[what] += 1
        draw = random.Random(f"{self.speeds.seed} {self.task} {what} {self._drawn[what]}")
        await asyncio.sleep(median * draw.lognormvariate(0, self.speeds.spread))

    async def measure(self, agent: Agent, task: str, input: dict[str, Any]) -> tuple[Run, Measure]:
        """Run to the end, or to a question. An approval is granted at once."""
        self.task, self._spent, self._drawn = task, Counter(), Counter()
        clock = asyncio.get_running_loop().time
        began, events = clock(), [event async for event in agent.astream(input)]
        run = cast(RunFinished, events[-1]).run
        if approvals := {r.id: "approve" for r in run.pending if r.kind == "approval"}:
            run = await agent.aresume(run.id, approvals)
        plans = (e.value for e in events if isinstance(e, NodeFinished) and e.role == "planner")
        calls, sent, cached, out = (self._spent[n] for n in ("calls", "sent", "cached", "written"))
        reused = any(plan and plan.get("reused") for plan in plans)
        return run, Measure(clock() - began, calls, sent, cached, out, reused)


def tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)


def calling(calls: Sequence[Call], text: str = "", turn: int = 0) -> AIMessage:
    made = [{"id": f"call_{turn}_{n}", "name": c[0], "args": c[1]} for n, c in enumerate(calls)]
    return AIMessage(text, tool_calls=made)


def _json(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False)


def _written(message: BaseMessage) -> str:
    calls = getattr(message, "tool_calls", ())
    return message.text + "".join(_json({"name": c["name"], "arguments": c["args"]}) for c in calls)


class SimulatedModel(BaseChatModel):
    """Without `streams`, a reply takes just as long, and arrives whole."""

    trial: Any
    script: Any
    streams: bool = True

    @property
    def _llm_type(self) -> str:
        return "simulated"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, tools: Sequence[Any] = (), **__: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        trial, reply = self.trial, self.script(messages)
        prompt = "".join([*map(_json, tools), *(_HEADING + _written(it) for it in messages)])
        read, written, sent = tokens(prompt), tokens(_written(reply)), ""
        cached = trial.charge(prompt, written)
        await trial.wait("the model", trial.speeds.first_token)
        await asyncio.sleep((read - cached) / trial.speeds.reading)
        for line in reply.text.splitlines(keepends=True) if self.streams else ():
            await asyncio.sleep((tokens(sent + line) - tokens(sent)) / trial.speeds.writing)
            sent += line
            yield ChatGenerationChunk(message=AIMessageChunk(content=line))
        await asyncio.sleep((written - tokens(sent)) / trial.speeds.writing)
        usage = UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
        rest = reply.text.removeprefix(sent)
        yield ChatGenerationChunk(
            message=AIMessageChunk(content=rest, tool_calls=reply.tool_calls, usage_metadata=usage)
        )

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, **options))

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise NotImplementedError("the simulated model is async")
