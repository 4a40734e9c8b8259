"""Try a task with the shipped `react` and `llm_compiler`, and a model that knows its calls."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage

from rolegraph import load

from .simulation import Call, Measure, Script, SimulatedModel, Speeds, Trial, calling

ONE_AT_A_TIME, PARALLEL = "`react`, one call a turn", "`react`, parallel calls"
LATE, EARLY = "`llm_compiler`, no early reads", "`llm_compiler`"
NAMED = "`llm_compiler`, with a kind"
WAYS = (ONE_AT_A_TIME, PARALLEL, LATE, EARLY, NAMED)

MOST_IN_A_TURN = 5  # The `max_steps` of react.yaml.
THOUGHT = "I need to look this up before I can go on with the task."  # Its prompt asks for one.
FEEDBACK = "These results are enough for me to finish the whole task."
ANSWER = " ".join(["word"] * 48)  # 60 tokens.


@dataclass(frozen=True)
class Step:
    name: str
    needs: frozenset[str]
    line: str  # As a plan has it, with the names of earlier steps.
    call: Call  # As a native call has it, with their values.


@dataclass(frozen=True)
class Task:
    id: str
    question: str
    steps: list[Step]  # Each comes after those that it needs.
    tools: Callable[[Trial], list[Any]]  # Called once for each way.


def _reacting(steps: list[Step], most: int) -> Script:
    done: set[str] = set()

    def reply(messages: list[BaseMessage]) -> AIMessage:
        ready = [step for step in steps if step.name not in done and step.needs <= done][:most]
        done.update(step.name for step in ready)
        return calling([s.call for s in ready], THOUGHT if ready else ANSWER, len(messages))

    return reply


def _planning(lines: list[str]) -> Script:
    verdict = calling([("Reply", {"feedback": FEEDBACK, "ok": True, "answer": ANSWER})])
    plan = AIMessage("\n".join(lines))
    return lambda messages: plan if "You write plans" in messages[0].text else verdict


class _Naming(ast.NodeTransformer):
    """Moves a plan's literals into `values`, as a caller who names a kind must. Fields stay."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._argument = "value"

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        self._argument = node.arg or "value"
        if node.arg is None and isinstance(node.value, ast.Dict):  # An argument with an odd name.
            node.value.values = [self.visit(value) for value in node.value.values]
            return node
        return self.generic_visit(node)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Subscript):
            return node
        try:
            value = ast.literal_eval(cast(ast.expr, node))
        except ValueError:
            if isinstance(node, ast.Dict):
                node.values = [self.visit(part) for part in node.values]
                return node
            return super().visit(node)
        names = chain([self._argument], (f"{self._argument}_{n}" for n in count(2)))
        name = next(name for name in names if self.values.setdefault(name, value) == value)
        return ast.parse(f"input.task_values.{name}", mode="eval").body


async def attempt(task: Task, way: str, speeds: Speeds) -> tuple[Measure, Measure]:
    """Measure the first run of a kind, and a later one. Each must make every call once.

    The two questions differ from their start, so that the cache has only what all tasks share.
    """
    trial, plans, measures = Trial(speeds), way in (LATE, EARLY, NAMED), []
    lines, given = [step.line for step in task.steps], dict[str, Any]()
    if way == NAMED:
        naming = _Naming()
        lines = [ast.unparse(naming.visit(ast.parse(line))) for line in lines]
        given = {"task_kind": task.id, "task_values": naming.values}
    model = SimulatedModel(trial=trial, script=None, streams=way != LATE)
    graph = f"rolegraph:graphs/{'llm_compiler' if plans else 'react'}.yaml"
    with load(graph, tools=task.tools(trial), model=model) as agent:
        for number in (1, 2):
            most = MOST_IN_A_TURN if way == PARALLEL else 1
            model.script = _planning(lines) if plans else _reacting(task.steps, most)
            question = {"task": f"{number}. {task.question}"}
            run, measure = await trial.measure(agent, task.id, question | given)
            counts = {len(task.steps), run.usage.tool_calls, len(run.results)}
            if run.reason != "answered" or run.output["answer"] != ANSWER or len(counts) > 1:
                raise RuntimeError(f"{way} went wrong on {task.id}: {run}")
            measures.append(measure)
    return measures[0], measures[1]
