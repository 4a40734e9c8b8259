"""The compiler finds the dependencies that public plans are known to have."""

import json
import re

import pytest
from support import cli, write

pytestmark = pytest.mark.slow

REFERENCE = re.compile(r"\$\{(\w+)((?:[^}\"]|\"[^\"]*\")*)\}")


def expression(value):
    """Translate the data's `${id.field}`, alone or inside text, to an expression."""
    if isinstance(value, list):
        return f"[{', '.join(map(expression, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {expression(v)}" for key, v in value.items()) + "}"
    if not isinstance(value, str) or not REFERENCE.search(value):
        return repr(value)
    parts = REFERENCE.split(value)
    pieces = []
    for text, name, path in zip(parts[::3], [*parts[1::3], None], [*parts[2::3], ""], strict=True):
        pieces += [repr(text)] if text else []
        pieces += [name + re.sub(r"\.(\w+)", r"['\1']", path)] if name else []
    return pieces[0] if len(pieces) == 1 else f"join([{', '.join(pieces)}])"


def compiled_edges(folder, plans):
    """Put all the plans in one graph, and ask `rolegraph plan` for their edges."""
    nodes = {f"p{i}": {"role": "planner", "steps": steps} for i, steps in enumerate(plans)}
    edges = {f"p{i}": f"p{i + 1}" for i in range(len(plans))} | {
        f"p{len(plans) - 1}": {"stop": "x"}
    }
    write(folder, "graph.json", {"needs": ["call"], "nodes": nodes, "edges": edges})
    return [
        {(earlier, name) for name, step in found["steps"].items() for earlier in step["needs"]}
        for found in cli("plan", "graph.json", "--json").data["plans"].values()
    ]


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("name", ["nestful", "bfcl", "taskbench_llm"])
def test_the_edges_of_tool_plans_are_those_that_the_data_gives(name, data, folder):
    plans = rows(data / f"plans_{name}.jsonl")
    steps = [{c["id"]: f"call(**{expression(c['args'])})" for c in p["calls"]} for p in plans]
    assert compiled_edges(folder, steps) == [set(map(tuple, plan["edges"])) for plan in plans]


def test_the_edges_of_workflows_are_those_that_the_data_gives(data, folder):
    plans, expected = [], []
    for workflow in rows(data / "workflows.jsonl"):
        tasks = workflow["tasks"]
        name = {task["id"]: f"t{i}" for i, task in enumerate(tasks)}
        plans.append(
            {name[t["id"]]: f"call([{', '.join(name[p] for p in t['parents'])}])" for t in tasks}
        )
        expected.append({(name[p], name[t["id"]]) for t in tasks for p in t["parents"]})
    assert compiled_edges(folder, plans) == expected
