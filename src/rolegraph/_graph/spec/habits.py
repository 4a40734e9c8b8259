"""What to write in place of a key that comes from another format, or from another part of a file.

The nearest spelling is no help with these: `condition` is nearer to `continue` than to `when`.
"""

_WHEN = {"if condition": "Write the condition as `when`."}

# By the name of the part's class, and then by the keys that share one piece of advice.
_ADVICE = {
    "GraphSpec": {
        "entry entry_point entrypoint": "The first node is the start, unless `start` is given.",
        "conditional_edges": "Under `edges`, give a controller a list of edges with `when`.",
        "checkpointer journal": "Runs are kept in a journal: pass journal= to load, or --journal.",
        "recursion_limit max_iterations": "Bound each loop with `max` on one of its edges.",
        "interrupt_before interrupt_after": "To wait for a person, give a step `approve: true`.",
        "state_schema": "Declare what a run is given under `input`, and variables under `state`.",
        "steps": "Steps go in a node, as in {role: executor, steps: …}.",
        "prompt system_prompt": "A prompt goes in a node, as in {role: planner, prompt: …}.",
    },
    "Executor": {
        "prompt model uses": "An executor only makes calls. Put this in a planner before it.",
        "tools": "List tools at the top of the graph, and call them under `steps`.",
        "call": "Calls go under `steps`, each with a name.",
        "output": "Declare the output at the top of the graph, and give it on a `stop` edge.",
    },
    "Controller": {
        "uses prompt": "A controller only takes edges. Put this in an observer before it.",
        "edges when routes next": "A controller's choices go under the graph's `edges`.",
    },
    "Step": _WHEN
    | {
        "tool args arguments": "Write the tool and its arguments as `call: tool(name=value)`.",
        "depends_on needs": "A step waits for the steps that it reads. List any others in `after`.",
    },
    "Edge": _WHEN | {"goto next target": "Name the next node as `continue`."},
    "Input": {
        "required optional": "An input is required unless it has a `default`, or allows None.",
        "enum choices": "Put the choices in the type, as in Literal['a', 'b'].",
    },
    "Server": {"type transport": "Remove it: `command` means stdio, and `url` means HTTP."},
    "Rule": {"side_effect raises error": "To make the call fail, write `fails: KIND`."},
}


def advice_on(part: str, key: str) -> str:
    """Give the advice on a stray key in this kind of part, or ''."""
    return next((it for keys, it in _ADVICE.get(part, {}).items() if key in keys.split()), "")
