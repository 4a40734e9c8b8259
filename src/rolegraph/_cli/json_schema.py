"""The graph file as a JSON Schema, for editors. `check` knows much that a schema cannot say."""

from __future__ import annotations

from typing import Any

_TEXT: dict[str, Any] = {"type": "string"}
_PROSE = {"type": ["string", "number"]}
_FLAG = {"type": "boolean"}
_COUNT = {"type": "integer", "minimum": 0}
_POSITIVE = {"type": "integer", "minimum": 1}
_NUMBER = {"type": "number", "minimum": 0}
_EXPRESSION: dict[str, Any] = {}


def _object(
    required: tuple[str, ...] = (), /, **keys: tuple[dict[str, Any], str]
) -> dict[str, Any]:
    described = {
        key.rstrip("_"): kind | {"description": text} for key, (kind, text) in keys.items()
    }
    closed = {"type": "object", "properties": described, "additionalProperties": False}
    return closed | ({"required": list(required)} if required else {})


def _mapping(of: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": of}


def _either(*kinds: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": list(kinds)}


def _some(of: dict[str, Any]) -> dict[str, Any]:
    return _either(of, {"type": "array", "items": of})


def _ref(name: str) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{name}"}


def _role(role: str, text: str, **keys: tuple[dict[str, Any], str]) -> dict[str, Any]:
    return _object(
        ("role",), role=({"const": role}, text), description=(_PROSE, "A note for readers."), **keys
    )


_PROMPT = _either(_PROSE, _object(("file",), file=(_TEXT, "A file that holds the text.")))
_TRIES = {
    "retry": (_COUNT, "Further tries after a transient failure."),
    "backoff": (_NUMBER, "Seconds before the first further try. It doubles."),
    "timeout": (_NUMBER, "Seconds for one try."),
}
_RETURNS = (
    _mapping(_either(_TEXT, _ref("Returned"))),
    "The fields of the reply, with their types.",
)
_THINKER = {
    "uses": (_TEXT, "A function, as file.py:name or package.module:name."),
    "with_": (_mapping(_EXPRESSION), "Further names for this node, as expressions."),
    "timeout": (_NUMBER, "Seconds for its function or model."),
    "prompt": (_PROMPT, "Text for a model, with {expression} in it."),
    "model": (_TEXT, "An alias under `models`, or provider:name."),
    "messages": (_EXPRESSION, "An expression for the conversation so far."),
    "returns": _RETURNS,
    "data_limit": (_POSITIVE, "Characters of one value in its prompt."),
}

_DEFINITIONS = {
    "Input": _object(
        ("type",),
        type=(_TEXT, "Such as str, Decimal, list[int] or date | None."),
        default=({}, "Its value where it is left out."),
        description=(_PROSE, "What it is, for people and models."),
        minimum=({"type": "number"}, "The least that a number, or the length of a list, may be."),
        maximum=({"type": "number"}, "The most that a number, or the length of a list, may be."),
        secret=(_FLAG, "Keep it out of the journal."),
    ),
    "Returned": _object(
        ("type",),
        type=(_TEXT, "Its type."),
        description=(_PROSE, "What the model is to put in it."),
    ),
    "Budget": _object(
        visits=(_COUNT, "Visits of nodes."),
        tool_calls=(_COUNT, "Attempts at calls of tools."),
        model_calls=(_COUNT, "Attempts at calls of models."),
        tokens=(_COUNT, "Tokens sent and written."),
        cost=(_NUMBER, "In the currency of the models' prices."),
        seconds=(_NUMBER, "Running time, without pauses."),
        output=(_EXPRESSION, "The run's output if the budget is spent."),
    ),
    "Price": _object(
        ("input", "output"),
        input=(_NUMBER, "For a million tokens sent."),
        output=(_NUMBER, "For a million tokens written."),
    ),
    "ModelSpec": _object(
        name=(_TEXT, "provider:name. Without it, the caller supplies the model."),
        price=(_ref("Price"), "What it costs."),
        max_tokens=(_POSITIVE, "The longest reply."),
        data_limit=(_POSITIVE, "Characters of one value in a prompt."),
        effort=(
            {"enum": ["low", "medium", "high"]},
            "How hard it reasons, if it has that setting.",
        ),
        optional=(_FLAG, "A run may start without it. A call of it then fails as no_model."),
        options=({"type": "object"}, "Arguments for the provider's client."),
        **_TRIES,
    ),
    "Policy": _object(
        effect=({"enum": ["read", "write"]}, "What the tool does to the world."),
        touches=(_some(_TEXT), "The resources that it reads or changes."),
        key=(_PROSE, "Text with {argument} in it. A write is made once for each key."),
        approve=(_EXPRESSION, "A condition over its arguments, under which a person must approve."),
        concurrency=(_POSITIVE, "Calls of it at once."),
        rate=(_TEXT, "The most calls of it in this process, such as 5/second."),
        hedge=(_NUMBER, "Seconds after which a read is made again, beside the first try."),
        **_TRIES,
    ),
    "Server": _object(
        command=(_TEXT, "A program to talk to over stdio."),
        args=({"type": "array", "items": _PROSE}, "Its arguments."),
        env=(_mapping(_PROSE), "Its environment. ${NAME} is read from ours."),
        cwd=(_TEXT, "Its folder."),
        url=(_TEXT, "A server over HTTP."),
        headers=(_mapping(_PROSE), "Headers for it. ${NAME} is read from the environment."),
        timeout=(_NUMBER, "Seconds to connect."),
    ),
    "ServerTools": _object(
        ("mcp",),
        mcp=(_ref("Server"), "An MCP server."),
        only=(_some(_TEXT), "Take only these tools."),
        prefix=(_TEXT, "Put this before each name."),
    ),
    "GraphTool": _object(
        ("graph",),
        graph=(_TEXT, "Another graph file."),
        name=(_TEXT, "The name to call it by."),
        description=(_PROSE, "What it does, for models."),
        max_depth=(_COUNT, "How deep it may call itself."),
        model=(_TEXT, "The alias that is its default model."),
    ),
    "PromptTool": _object(
        ("name", "prompt"),
        name=(_TEXT, "The name to call it by."),
        prompt=(_PROMPT, "Text for a model. The names in braces are its arguments."),
        description=(_PROSE, "What it does, for models."),
        model=_THINKER["model"],
        returns=_RETURNS,
    ),
    "Step": _object(
        ("call",),
        call=(_TEXT, "tool(argument=expression)"),
        after=(_some(_TEXT), "Steps to wait for without reading them."),
        when=(_EXPRESSION, "If this is false, no call is made and the value is None."),
        for_each=(_TEXT, "item in expression: one call for each item, in parallel."),
        limit=(_POSITIVE, "The most items of for_each."),
        optional=(
            {"enum": [True, False, "some"]},
            "A failure gives None; with some, unless all do.",
        ),
        merge=(_FLAG, "If false, equal reads are each made, as samples must be."),
        approve=(_EXPRESSION, "If this is true, a person must approve the call."),
        recheck=(_some(_TEXT), "Expressions that are read again just before the call."),
        undo=(_TEXT, "A call that reverses this one."),
        **_TRIES | {"timeout": (_EXPRESSION, "Seconds for one try, as an expression.")},
    ),
    "Planner": _role(
        "planner",
        "Says what to call.",
        steps=(
            _either(_TEXT, _mapping(_either(_TEXT, _ref("Step")))),
            "Calls by name, or a block of statements.",
        ),
        plan=(_TEXT, "A file of steps."),
        goal=(_PROSE, "What the plan is for."),
        constraints=(_some(_PROSE), "What the plan must respect."),
        tools=(_some(_TEXT), "The tools that a model or function may call."),
        max_steps=(_POSITIVE, "The most steps that a model or function may write."),
        native=(_EXPRESSION, "Offer the model the provider's own tool calls."),
        **_THINKER,
    ),
    "Executor": _role(
        "executor",
        "Runs the latest plan.",
        concurrency=(_POSITIVE, "Calls at once."),
        order=({"enum": ["longest_path", "arrival"]}, "Which waiting call gets a free place."),
        runs=(_TEXT, "The planner whose plan it runs."),
        take=(_EXPRESSION, "Run only so many more steps."),
    ),
    "Observer": _role(
        "observer",
        "Turns results into facts, and doubts them.",
        facts=(_mapping(_EXPRESSION), "Expressions by name."),
        expect=(_mapping(_EXPRESSION), "Conditions by sentence. A false one is a doubt."),
        **_THINKER,
    ),
    "Evaluator": _role(
        "evaluator",
        "Judges progress.",
        require=(_mapping(_EXPRESSION), "Conditions by name."),
        **_THINKER,
    ),
    "Controller": _role("controller", "Takes the first of its edges that applies."),
    "Edge": _object(
        continue_=(_TEXT, "Go on to this node. With max, it starts a new lap."),
        branch=(_TEXT, "The same as continue."),
        retry=(_TEXT, "Go back to this node, and make again only what failed."),
        repair=(_TEXT, "Have this planner plan again."),
        ask=(_TEXT, "Pause with a question, then go to this node."),
        stop=(_PROSE, "End as done, with this reason."),
        escalate=(_PROSE, "End as escalated, with this reason."),
        when=(_EXPRESSION, "The condition for taking it."),
        catch=(_some(_TEXT), "The kinds of failure that it handles, or any."),
        max=({"type": ["integer", "string"]}, "How often it may be taken."),
        set=(_mapping(_EXPRESSION), "State variables to assign."),
        undo=(_FLAG, "First undo this lap's writes."),
        backoff=(_NUMBER, "Seconds before the first retry. It doubles."),
        say=(_PROSE, "The question."),
        for_=(_TEXT, "The input that the answer fills."),
        to=(_TEXT, "Escalate to this node, and go on."),
        output=(_EXPRESSION, "The run's output."),
    ),
}


def graph_schema() -> dict[str, Any]:
    roles = map(_ref, ("Planner", "Executor", "Observer", "Evaluator", "Controller"))
    tool = _either(_TEXT, _ref("ServerTools"), _ref("GraphTool"), _ref("PromptTool"))
    top = _object(
        ("nodes", "edges"),
        version=({"const": 1}, "The version of this format."),
        name=(_PROSE, "The agent's name."),
        description=(_PROSE, "What it does."),
        models=(_mapping(_either(_TEXT, _ref("ModelSpec"))), "Chat models by alias."),
        tools=(_some(tool), "Python files, MCP servers, graphs and prompts to call."),
        needs=(_some(_TEXT), "Tools that the caller supplies. ... is any others."),
        policies=(_mapping(_ref("Policy")), "Rules for every call of a tool."),
        input=(_mapping(_either(_TEXT, _ref("Input"))), "What a run is given."),
        state=(_mapping(_EXPRESSION), "Loop variables, with their first values."),
        budget=(_ref("Budget"), "What a run may spend."),
        max_depth=(_COUNT, "How deep the graph may call itself."),
        start=(_TEXT, "The node to begin at, if not the first."),
        nodes=(_mapping(_either(*roles)), "The nodes by name."),
        edges=(_mapping(_some(_either(_TEXT, _ref("Edge")))), "Each node's way out."),
    )
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A Rolegraph graph"}
    return head | top | {"patternProperties": {"^x-": {}}, "$defs": _DEFINITIONS}
