"""Compile a graph to a LangGraph StateGraph: one LangGraph node for each of its nodes.

One more begins a run. In an app, another does nothing but pause it, because `interrupt` runs its
node again from the top. Calls are scheduled inside the executor's node, since LangGraph's
supersteps are barriers.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, TypeAlias

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import Field
from typing_extensions import TypedDict

from rolegraph._base.concurrency import block_on
from rolegraph._graph.graph import Graph
from rolegraph._hosts.langgraph.channels import Fleeting, Lasting
from rolegraph._hosts.threads import question_of
from rolegraph._runtime.telemetry import under
from rolegraph._state.frame import Frame

FRAME = "__frame__"  # The channel in which an app's checkpoints hold a run's frame.
REFUSED = "__refused__"  # And why the last reply to its pause was not taken.
BEGIN = "__begin__"
PAUSE = "__pause__"
OURS = "rolegraph-"  # Begins the id of each message that an agent adds.
NO_LIMIT = 2**62  # The graph's own bounds end a run, so LangGraph's must not.

State: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[State, RunnableConfig], Awaitable[Frame]]


def build(
    graph: Graph, begin: Step, visit: Step, pause: Step | None = None, *, pins: bool = False
) -> StateGraph[Any, Any, Any, Any]:
    """Wire the graph. Without `pause`, a run that must wait just leaves it.

    With `pause` it is for an app: its state has the inputs and the frame, and sync code can invoke
    it too. With `pins`, runs of the graph's other versions may pass through it.
    """
    embedded = pause is not None
    spec = graph.spec
    declared = spec.input if embedded else {}
    inputs = {
        name: kind if field.required else NotRequired[kind]
        for name, field in declared.items()
        for kind in [
            Annotated[field.type.annotation, Field(description=field.description or None), Fleeting]
        ]
    }
    # An input lasts for one step, so that it cannot leak into the thread's next turn.
    channels = dict.fromkeys(declared, Annotated[Any, Fleeting])
    typed_dict: Any = TypedDict
    outputs: dict[str, Any] = {"status": str, "reason": str | None, "output": Any}
    # Only the reply goes out, or a parent that appends to its messages would get them all twice.
    said = {"messages": list[AnyMessage]} if embedded and is_chat(graph) else {}
    outputs |= {name: Annotated[kind, EphemeralValue] for name, kind in said.items()}
    texts = {name: Annotated[outputs[name], Lasting] for name in ("reason", "output")}
    state = typed_dict(
        "State", channels | outputs | texts | {FRAME: str, REFUSED: Annotated[str, Fleeting]}
    )
    builder = StateGraph(
        state,
        input_schema=typed_dict("Input", inputs or {BEGIN: NotRequired[None]}),
        output_schema=typed_dict("Output", outputs),
    )

    def add(name: str, step: Step, destinations: list[str]) -> None:
        node = _node(graph, name, step, embedded)
        builder.add_node(
            name, node, input_schema=state, destinations=tuple(dict.fromkeys(destinations))
        )

    pausing = []
    for name, node in spec.nodes.items():
        edges = spec.edges[name]
        targets = [PAUSE if edge.ask or edge.wait else edge.target or END for edge in edges]
        if node.role != "controller":
            targets += (spec.path_to_controller(name) or [END])[-1:]
        if node.role == "executor" or any(edge.undo for edge in edges):
            targets.append(PAUSE)
            pausing.append(name)
        pausing += [edge.ask or name for edge in edges if edge.ask or edge.wait]
        add(name, visit, [END if t == PAUSE and not pause else t for t in targets])
    add(BEGIN, begin, [spec.first])
    if pause and (pausing or pins):
        add(PAUSE, pause, pausing)
    builder.add_edge(START, BEGIN)
    return builder


def stand_in(compiled: CompiledStateGraph[Any, Any, Any, Any], node: str, gone: list[str]) -> None:
    """Let `node` take up a checkpoint whose next node has gone, which LangGraph would just end.

    A checkpoint names that node by a channel. As triggers, they are no part of the app's drawing.
    """
    for name in gone:
        compiled.channels[channel := f"branch:to:{name}"] = EphemeralValue(Any, guard=False)
        compiled.nodes[node].triggers.append(channel)
    if gone:
        compiled.validate()  # It works out anew which channel starts which node.


def is_chat(graph: Graph) -> bool:
    return "messages" in graph.spec.input and graph.spec.input["messages"].type.text == "messages"


def asks_in_chat(graph: Graph, frame: Frame) -> str | None:
    """Give the id of a confirmation that is asked as a message, and so ends the app's turn."""
    return question_of(frame) if frame.thread is not None and is_chat(graph) else None


def ending(graph: Graph, frame: Frame) -> dict[str, Any]:
    run = frame.to_run()
    update = {"status": run.status, "reason": run.reason, "output": run.output}
    facts = {"run_id": run.id, "status": run.status, "reason": run.reason}
    id = OURS + "-".join(filter(None, [run.id, question_of(frame)]))
    reply = AIMessage(run.reply, id=id, response_metadata=facts)
    return update | ({"messages": [reply]} if is_chat(graph) else {})


def detached(config: RunnableConfig) -> RunnableConfig:
    """Keep a node's callbacks, settings and runtime, but not its place in a checkpointed graph.

    A graph that a tool invokes would otherwise become a subgraph, which LangGraph matches to its
    checkpoints by the order of the calls.
    """
    kept = {
        key: value
        for key, value in config.get("configurable", {}).items()
        if isinstance(value, Runtime)
        or not key.startswith(("__pregel", "checkpoint_id", "checkpoint_map"))
    }
    return {**config, "configurable": kept}


def _node(graph: Graph, name: str, step: Step, embedded: bool) -> Any:
    async def node(state: State, config: RunnableConfig) -> Command[Any]:
        with under(detached(config) if name in graph.spec.nodes else config):
            frame = await step(state, config)
        if not embedded:
            return Command(goto=END if frame.status or frame.waits else frame.at)
        if frame.status or asks_in_chat(graph, frame):
            return Command(update={FRAME: frame.dumps()} | ending(graph, frame), goto=END)
        status = "waiting" if frame.waits else "running"
        update = {FRAME: frame.dumps(), "status": status, "reason": None, "output": None}
        update |= {REFUSED: state[REFUSED]} if state.get(REFUSED) and name == PAUSE else {}
        # Each node visits whichever the frame is at, so any stands in for one that has gone.
        node = frame.at if frame.at in graph.spec.nodes else graph.spec.first
        return Command(update=update, goto=PAUSE if frame.waits else node)

    def blocking(state: State, config: RunnableConfig) -> Command[Any]:
        return block_on(node(state, config))

    return RunnableLambda(blocking, node, name=name) if embedded else node
