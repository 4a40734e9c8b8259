"""An agent as a node or a tool of someone else's LangGraph app."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.runtime import get_runtime
from pydantic import BaseModel

from rolegraph._base.codec import plain
from rolegraph._base.concurrency import block_on
from rolegraph._base.secrets import Vault
from rolegraph._graph.inputs import accept_input, as_mapping
from rolegraph._graph.plans import identifier
from rolegraph._graph.tools.registry import Tool
from rolegraph._hosts.langgraph.compile import FRAME, ending
from rolegraph._hosts.langgraph.embedded import compile_graph
from rolegraph._hosts.lifecycle import Lifecycle
from rolegraph._state.frame import Frame
from rolegraph.errors import InputError
from rolegraph.run import Run


def as_node(
    lifecycle: Lifecycle,
    input: Callable[[Any], Mapping[str, Any] | BaseModel] | None,
    output: Callable[[Run], Any] | None,
) -> Runnable[Any, Any]:
    graph, compiled = lifecycle.graph, compile_graph(lifecycle, None, None)

    def given(state: Any) -> dict[str, Any]:
        if input:
            return dict(as_mapping(input(state)))
        fields = state if isinstance(state, Mapping) else vars(state)
        return {name: fields[name] for name in graph.spec.input if name in fields}

    def update(result: Any) -> Any:
        frame = Frame.of(result[FRAME])
        return output(frame.to_run()) if output else ending(graph, frame)

    def node(state: Any, config: RunnableConfig) -> Any:
        return update(
            compiled.invoke(_checked(lifecycle, given(state)), config, output_keys=[FRAME])
        )

    async def anode(state: Any, config: RunnableConfig) -> Any:
        return update(
            await compiled.ainvoke(_checked(lifecycle, given(state)), config, output_keys=[FRAME])
        )

    return RunnableLambda(node, anode, name=graph.name)


def _checked(lifecycle: Lifecycle, given: dict[str, Any]) -> dict[str, Any]:
    """LangGraph would drop a misspelt input without a word."""
    if given.keys() - lifecycle.graph.spec.input.keys():
        accept_input(lifecycle.graph, given, Vault(""))
    return given


def as_tool(lifecycle: Lifecycle, name: str | None, description: str | None) -> BaseTool:
    graph, compiled = lifecycle.graph, compile_graph(lifecycle, None, None, is_tool=True)

    def result(frame: Frame) -> tuple[str, dict[str, Any]]:
        run = frame.to_run()
        facts = {"id": run.id, "status": run.status, "reason": run.reason, "output": run.output}
        facts["failures"] = [dataclasses.asdict(failure) for failure in run.failures]
        facts["pending"] = [dataclasses.asdict(request) for request in run.pending]
        artifact = plain(facts)
        shown = {
            key: value
            for key, value in artifact.items()
            if key != "id" and (value or (key == "output" and value is not None))
        }
        return json.dumps(shown, ensure_ascii=False), artifact

    def call(**given: Any) -> tuple[str, dict[str, Any]]:
        with _correctable(lifecycle, given):
            if not _inside_a_graph():
                return result(block_on(lifecycle.start(given, None)))
            return result(Frame.of(compiled.invoke(given, output_keys=[FRAME])[FRAME]))

    async def acall(**given: Any) -> tuple[str, dict[str, Any]]:
        with _correctable(lifecycle, given):
            if not _inside_a_graph():
                return result(await lifecycle.start(given, None))
            return result(Frame.of((await compiled.ainvoke(given, output_keys=[FRAME]))[FRAME]))

    described = Tool.of_graph(name or graph.name, graph.spec, description or "", None)
    return StructuredTool(
        name=identifier(name or graph.name),
        description=described.description,
        args_schema=described.function.schema,
        func=call,
        coroutine=acall,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={"rolegraph_agent": graph.name},
    )


def _inside_a_graph() -> bool:
    """Outside a graph nothing could resume an interrupt, so the run is then the agent's own."""
    try:
        return get_runtime() is not None
    except (RuntimeError, KeyError):
        return False


@contextlib.contextmanager
def _correctable(lifecycle: Lifecycle, given: dict[str, Any]) -> Iterator[None]:
    """Give wrong arguments back to the model that wrote them, as LangChain's tools do."""
    try:
        _checked(lifecycle, given)
        yield
    except InputError as error:
        raise ToolException(" ".join(f"{p.message} {p.hint}" for p in error.problems)) from None
