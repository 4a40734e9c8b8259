"""A model as planner: it is shown the tools, and its plan is verified before any of it is kept."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from rolegraph._base.codec import digest
from rolegraph._checks.model_plans import verify
from rolegraph._engine.calls.model_calls import ModelRequest, fields_of, wording
from rolegraph._engine.calls.prefetch import EarlyStarter
from rolegraph._engine.prompts import planning
from rolegraph._engine.prompts.attachments import Content
from rolegraph._engine.prompts.data import as_data, opening_of
from rolegraph._engine.prompts.markup import Call
from rolegraph._engine.prompts.messages import (
    Message,
    answered,
    assistant,
    conversation,
    outcome_lines,
    results_turn,
    user,
)
from rolegraph._engine.prompts.proposals import ProposalReader
from rolegraph._engine.prompts.quoting import Quotes
from rolegraph._engine.prompts.reasoning import visible
from rolegraph._engine.prompts.replies import visible_answer
from rolegraph._engine.roles.arguments import Inputs
from rolegraph._engine.roles.prompting import (
    alias_of,
    consult,
    data_limit,
    gives_answer,
    prompt_and_history,
)
from rolegraph._engine.roles.reuse import Kind
from rolegraph._engine.world import Prompt
from rolegraph._graph.plans import identifier
from rolegraph._graph.spec import Executor, Planner
from rolegraph._graph.spec.models import reply_model
from rolegraph._state.frame import PlanState
from rolegraph._state.provenance import Origin, origin_of
from rolegraph._state.waits import DECLINED
from rolegraph.errors import ToolFailure
from rolegraph.run import Failure

_MAX_FAULTS = 40


@dataclass
class ModelPlanner:
    inputs: Inputs
    node: Planner

    def __post_init__(self) -> None:
        self._context, self._frame = self.inputs.context, self.inputs.context.frame
        graph = self._context.graph
        self._allowed = {name: graph.tools[name] for name in graph.offered(self.node)}
        self._is_native = self.node.is_native(self.inputs.values)
        self._known = {name: self.inputs.values[name] for name in ("input", *self.node.bindings)}
        self._shape = reply_model(self.node.returns) if self.node.returns else None

    async def plan(self, old: PlanState | None) -> tuple[PlanState, dict[str, Any], Origin]:
        """Give the plan, the node's value, and its origin. `old` is the latest plan so far."""
        text, history = prompt_and_history(self.inputs)
        kind = None if self._is_native else Kind.of(self.inputs, self.node)
        kept = await kind.plan(lambda steps: self._faults([*steps.items()])) if kind else None
        if kind and kept:
            read = self._read_kept(kept)
            # It stands for the model's reply, and so rests on all that the model would have read.
            parts = filter(None, (self.node.prompt, self.node.messages, self.node.reuse))
            origin = origin_of([path for it in parts for path in it.paths], self.inputs.origins)
        else:
            read, origin = await consult(self.inputs, self._request(text, history, old, kind))
            if kind:
                kind.offer(read["steps"], read["answer"])
        self._frame.proposal = read["written"]
        said = answered([*history, assistant(read["reply"])], {})
        value = {"steps": read["steps"], "answer": read["answer"], "messages": said}
        value |= {"reused": bool(kept)} if self.node.reuse else {}
        state = PlanState(
            read["steps"], call_ids=read["ids"], history=said, data_limit=data_limit(self.inputs)
        )
        return state, value, origin

    def _request(
        self, text: Content, history: list[Message], old: PlanState | None, kind: Kind | None
    ) -> ModelRequest:
        frame, node = self._frame, self.node
        readable = [*(f"input.{name}" for name in frame.input), *node.bindings]
        instructions = planning.instructions(
            node, self._allowed.values(), readable, is_native=self._is_native, has_kind=bool(kind)
        )
        instructions += f"\n\nAn answer must be {wording(self._shape)}" if self._shape else ""
        messages = conversation(
            instructions, text, history, self._note(old) if frame.repairing else ""
        )
        part = visible if self._is_native else visible_answer
        prompt = Prompt(
            self._context.graph.models,
            alias_of(self.inputs),
            self._context.vault.admit(messages),
            tools=[planning.definition(t) for t in self._allowed.values()]
            if self._is_native
            else [],
            max_tokens=self._context.graph.models.spec(alias_of(self.inputs)).max_tokens,
            listener=None if self._is_native else self._listener,
            answer=part if gives_answer(self.inputs) and not self._shape else None,
            opening=opening_of(node.prompt),
        )
        tools = self._context.graph.tools
        quotes = Quotes(tools, lambda: _data_in(messages, frame.input))
        own = [*old.steps.values()] if old and isinstance(old.steps, dict) else []
        reader = ProposalReader(tools, quotes, self._is_native, own)
        return ModelRequest(prompt, lambda reply: self._read(reply, reader, history))

    def _faults(self, statements: list[tuple[str, str]]) -> list[str]:
        graph = self._context.graph
        return verify(statements, graph, self._allowed, self._known, self.node.max_steps)

    def _listener(self) -> EarlyStarter | None:
        spec, frame = self._context.graph.spec, self._frame
        [edge] = spec.edges[frame.at]
        after = spec.nodes[edge.target] if edge.goes_on and edge.target else None
        if not isinstance(after, Executor) or after.take or after.runs not in (None, frame.at):
            return None
        pacing = self._context.world.pacing
        if edge.max or edge.undo or self._context.caller or not pacing:
            return None
        most = min(after.concurrency, self.node.max_steps)
        if spec.budget.tool_calls is not None:
            most = min(most, spec.budget.tool_calls - frame.usage.tool_calls)
        return EarlyStarter(self._context, pacing, self._allowed, self._known, most)

    def _note(self, old: PlanState | None) -> str:
        frame, limit = self._frame, data_limit(self.inputs)
        results = {k: as_data(v, limit) for k, v in old.results.items()} if old else {}
        failures = [
            # The faults of a plan are in our own words. A tool's may be anyone's.
            failure.message
            if failure.step == failure.node and failure.kind == "invalid"
            else f"{failure.step}: {_kind(failure)}: {as_data(failure.message, limit)}"
            for failure in frame.failures[:_MAX_FAULTS]
        ]
        verdict = frame.values.get(frame.judge) if frame.judge else None
        if verdict:
            verdict = {key: value for key, value in verdict.items() if value not in (None, "", [])}
        return planning.repair_note(frame.proposal, results, failures, verdict, limit)

    def _read(
        self, reply: dict[str, Any], reader: ProposalReader, history: list[Message]
    ) -> dict[str, Any]:
        proposal = reader.read(reply)
        native = self._native_steps(proposal.calls, history)
        statements = native or proposal.statements
        answer: Any = proposal.answer
        lines = [f"{name} = {call}" for name, call in statements]
        lines += [*proposal.faults, *reply.get("broken", ())]
        lines += [f"Answer: {answer}"] if answer and not proposal.faults else []
        written = self._frame.proposal = "\n".join(lines)

        faults = list(proposal.faults.values())
        faults += [
            f"The arguments of {call} are not valid JSON." for call in reply.get("broken", ())
        ]
        faults += [] if lines else ["The reply is empty. Write steps, or an answer."]
        faults += self._faults(statements)
        if answer and self._shape and not faults:
            answer = fields_of(self._context, self._shape, answer)
        self._refuse_repeat(written, [name for name, _ in statements], faults)
        if faults:
            raise ToolFailure("invalid", "\n".join(faults[:_MAX_FAULTS]))
        ids = {
            name: call["id"] for (name, _), call in zip(native, reply["tool_calls"], strict=False)
        }
        read = {"steps": dict(statements), "answer": answer, "ids": ids}
        return read | {"reply": reply, "written": written}

    def _read_kept(self, steps: dict[str, str]) -> dict[str, Any]:
        """Give a kept plan as if the model had just written it."""
        written = "\n".join(f"{name} = {call}" for name, call in steps.items())
        self._refuse_repeat(written, list(steps), [])
        reply = {"text": written, "tool_calls": []}
        return {"steps": steps, "answer": None, "ids": {}, "reply": reply, "written": written}

    def _native_steps(self, calls: list[Call], history: list[Message]) -> list[tuple[str, str]]:
        """Write tool calls as statements of literals, so that no argument can be an expression.

        Each call gets an id that no other in the conversation has, since results go by id.
        """
        taken = {call["id"] for message in history for call in message.get("tool_calls") or ()}
        steps, visit = [], self._frame.visits[self._frame.at]
        for place, call in enumerate(calls, 1):
            tool = identifier(call["name"])
            name = f"{tool.lstrip('_')}_{visit}" + (f"_{place}" if place > 1 else "")
            ids = chain([call["id"], name], (f"{name}_{n}" for n in count(len(taken))))
            call["id"] = next(id for id in ids if id and id not in taken)
            taken.add(call["id"])
            args = [
                f"{key}={value!r}" if identifier(key) == key else f"**{ {key: value}!r}"
                for key, value in call["args"].items()
            ]
            steps.append((identifier(name), f"{tool}({', '.join(args)})"))
        return steps

    def _refuse_repeat(self, written: str, names: list[str], faults: list[str]) -> None:
        """End a loop of repairs that has come back to a plan, whatever its steps are now called."""
        frame, places = self._frame, {name: f"#{place}" for place, name in enumerate(names)}
        tokens = re.findall(r"""'[^'\n]*'|"[^"\n]*"|\.?\w+(?:\(|=)?|\S""", written)
        plan = digest([places.get(token, token.strip("'\"")) for token in tokens])
        tried = frame.proposed[frame.at] = (
            frame.proposed.get(frame.at, []) if frame.repairing else []
        )
        if plan in tried:
            message = "\n".join(["The same plan was proposed again.", *faults[:_MAX_FAULTS]])
            raise ToolFailure("no_progress", message)
        tried.append(plan)


def _data_in(messages: list[Message], input: dict[str, Any]) -> Iterator[str]:
    """Give what a request holds that neither the graph's author nor the model wrote."""
    yield from (value for value in input.values() if isinstance(value, str))
    for message in messages:
        if message["role"] != "assistant":
            parts = str(message["content"]).split("<data>")[1:]
            yield from (part.partition("</data>")[0] for part in parts)


def _kind(failure: Failure) -> str:
    """Alone, a rule's sentence would read as a fact."""
    return "refused, as this rule is not met" if failure.kind == "refused" else failure.kind


def with_results(state: PlanState, failures: list[Failure]) -> list[Message]:
    """Give a model planner's conversation with what came of its plan."""
    assert state.history is not None
    failed = {failure.step: f"{_kind(failure)}: {failure.message}" for failure in failures}
    lines = outcome_lines(state.steps, state.results, failed, state.data_limit)
    # What a user said in place of a yes comes as their own words, and not as a tool's data.
    declined = (f.data for f in failures if f.message == DECLINED and isinstance(f.data, Mapping))
    said = [user(data["said"]) for data in declined if data.get("said")]
    if state.call_ids or not lines:
        results = {id: lines[step] for step, id in state.call_ids.items()}
        return [*answered(state.history, results), *said]
    return [*state.history, results_turn(lines), *said]
