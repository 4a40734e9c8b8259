"""Tools, models and sleep as a scenario scripts them: stubs, replies and faults."""

from __future__ import annotations

import asyncio
import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from rolegraph._base.codec import plain, show_call
from rolegraph._base.secrets import Vault
from rolegraph._base.values import to_value
from rolegraph._engine.world import Attempt, estimate_tokens
from rolegraph._graph.tools.function import Function
from rolegraph._runtime.classify_errors import timed_out
from rolegraph._runtime.invoker import Invoker
from rolegraph._runtime.resources import RunResources
from rolegraph._scenarios.clock import VirtualLoop
from rolegraph._scenarios.matching import matches, typed
from rolegraph._scenarios.spec import Injection, Rule
from rolegraph._state.records import Outcome
from rolegraph.errors import ToolFailure


@dataclass
class Script:
    """What is to happen, and what has."""

    stubs: dict[str, list[Rule]]
    real: bool | list[str]
    replies: list[Any] | dict[str, list[Any]]
    faults: list[Injection]
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # What the run wanted and the script lacks.
    counts: Counter[Any] = field(default_factory=Counter)
    struck: Counter[int] = field(default_factory=Counter)  # By the identity of the fault.

    def fault(self, name: str) -> str | None:
        self.counts[name] += 1
        for fault in self.faults:
            if fault.tool == name and (not fault.call or self.counts[name] in fault.call):
                self.struck[id(fault)] += 1
                return fault.kind
        return None

    def go_on_with(self, replies: list[Any]) -> None:
        self.replies, self.counts["reply", None] = replies, 0

    @property
    def unused_replies(self) -> int:
        lists = self.replies if isinstance(self.replies, dict) else {None: self.replies}
        return sum(max(0, len(some) - self.counts["reply", key]) for key, some in lists.items())

    def rule(self, tool: str, args: dict[str, Any]) -> Rule | None:
        for place, rule in enumerate(self.stubs.get(tool, ())):
            is_left = rule.times is None or self.counts[tool, place] < rule.times
            if is_left and matches(typed(rule.args), args):
                self.counts[tool, place] += 1
                return rule
        return None

    def reply(self, step: str) -> list[Any]:
        """Give the next reply for a node or a prompt tool, in a list; or an empty list."""
        key = step if isinstance(self.replies, dict) else None
        replies = self.replies.get(step, []) if isinstance(self.replies, dict) else self.replies
        self.counts["reply", key] += 1
        return replies[self.counts["reply", key] - 1 :][:1]


def _name(attempt: Attempt) -> str:
    """Name what is called: a tool, or the node that prompts a model."""
    return attempt.step if attempt.prompt and not attempt.tool.prompt else attempt.call.tool


def _is_call(given: Any) -> bool:
    has_name = isinstance(given, dict) and isinstance(given.get("name"), str)
    return has_name and isinstance(given.get("args", {}), dict)


class ScriptedInvoker(Invoker):
    def __init__(
        self, script: Script, loop: VirtualLoop, vault: Vault, resources: RunResources
    ) -> None:
        super().__init__(vault, resources)
        self._script, self._loop = script, loop

    async def sleep(self, seconds: float) -> None:
        with self._loop.doing("waiting"):
            await asyncio.sleep(seconds)

    async def invoke(
        self,
        function: Function,
        args: dict[str, Any],
        key: str,
        timeout: float,
        left: float,
        is_write: bool = False,
    ) -> Outcome:
        with self._loop.doing("working"):
            return await super().invoke(function, args, key, timeout, left, is_write)

    async def attempt(self, attempt: Attempt, key: str, left: float) -> Outcome:
        script, name = self._script, _name(attempt)
        script.calls.append((name, attempt.call.args))
        kind = script.fault(name)
        if kind and kind not in ("lost", "timeout"):
            return await self._injected(attempt, kind, "an injected fault", left)
        if kind and attempt.call.effect == "read":
            return await self._injected(attempt, kind, "", left)
        outcome = await self._make(attempt, key, left)  # At worst a write happens, unheard of.
        return await self._injected(attempt, kind, "", left) if kind else outcome

    async def _injected(self, attempt: Attempt, kind: str, message: str, left: float) -> Outcome:
        if kind == "timeout":
            await self.sleep(min(attempt.timeout, left))
            return timed_out(attempt.timeout, left)
        if kind == "lost":
            return Outcome(kind="transient", message="the connection was lost", unsure=True)
        return Outcome(kind=kind, message=message or kind, unsure=kind == "unknown_outcome")

    async def _make(self, attempt: Attempt, key: str, left: float) -> Outcome:
        script, call = self._script, attempt.call
        if attempt.prompt:
            for reply in script.reply(_name(attempt)):
                return self._replied(attempt, reply)
            script.gaps.append(f"'{attempt.step}' prompted a model, and `replies` had no more")
        elif rule := script.rule(call.tool, call.args):
            if rule.fails:
                outcome = await self._injected(attempt, rule.fails, rule.message, left)
                return replace(outcome, data=typed(rule.data))
            value = typed(rule.returns)
            try:
                value = attempt.tool.function.result.convert(value)
            except ToolFailure as failure:
                # A mapping or a list may give only the fields that matter.
                if not isinstance(value, dict | list):
                    script.gaps.append(f"the stub of {call.tool} is wrong: {failure.message}")
            return Outcome(self.vault.admit(value))
        elif script.real is True or (script.real and call.tool in script.real):
            return await super().attempt(attempt, key, left)
        else:
            script.gaps.append(
                f"{show_call(call.tool, call.args, 60)} has no stub, and is not `real`"
            )
        return Outcome(kind="error", message=script.gaps[-1])

    def _replied(self, attempt: Attempt, given: Any) -> Outcome:
        assert attempt.prompt is not None
        reply: dict[str, Any] = {"text": given, "tool_calls": []}
        calls = given.get("tool_calls") if isinstance(given, dict) else None
        if isinstance(calls, list) and all(map(_is_call, calls)):
            calls = [{"id": None, "name": "", "args": {}} | dict(call) for call in calls]
            reply = {"text": str(given.get("text", "")), "tool_calls": calls}
        elif not isinstance(given, str):
            reply["text"] = json.dumps(plain(to_value(given)))
        return Outcome(
            self.vault.admit(reply), tokens=[attempt.prompt.input_tokens, estimate_tokens(reply)]
        )
