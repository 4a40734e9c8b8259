"""Public plans, replied by a scripted model: sound ones run, and faulty ones are refused."""

import asyncio
import re

import pytest
from support import size
from test_public_plans import REFERENCE, expression, rows

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = {
    "nodes": {"think": {"role": "planner", "prompt": "Go."}, "act": {"role": "executor"}},
    "edges": {"think": "act", "act": {"stop": "ran"}},
}
SUM = re.compile(r"\$\{[^}]*\}( [-+*/] \$\{[^}]*\})+")
SAMPLES = {"string": "x", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
CAUSES = {
    "unknown_tool": "there is no tool",
    "unknown_argument": "takes no argument",
    "missing_argument": "needs the argument",
    "wrong_type": "is not of type|takes .*, but",
    "not_in_enum": "is not one of",
    "unknown_output_field": "has no field",
    "duplicate_id": "two steps have this name",
    "dangling_reference": "nothing is called",
    "self_reference": "steps need each other",
    "cycle": "steps need each other",
}
EVERY = size(4, full=1)
EXCUSED = {"forward_reference", "dangling_output_reference"}


def is_excused(error, plan):
    """Null for an optional argument is taken as leaving it out."""
    name, is_null, _ = error["detail"].partition(": None is not of type")
    tools = [call["tool"] for call in plan["calls"] if call["id"] == error["call"]]
    specs = [spec["parameters"] for spec in plan["tools"] if spec["name"] in tools]
    is_optional = any(
        name in it["properties"] and name not in it["required"] for it in specs if is_null
    )
    return error["kind"] in EXCUSED or is_optional


def sample(schema):
    return schema["enum"][0] if "enum" in schema else SAMPLES.get(schema.get("type"), "x")


def uses(value, schema):
    """Yield each reference in an argument, with a value that would fit its place."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from uses(part, schema.get("properties", {}).get(key, {}))
    elif isinstance(value, list):
        for part in value:
            yield from uses(part, schema.get("items", {}))
    elif isinstance(value, str):
        for step, path in REFERENCE.findall(value):
            keys = re.findall(r'\.(\w+)|\[(\d+)\]|\["(.*?)"\]', path)
            keys = [int(index) if index else name or odd for name, index, odd in keys]
            yield (
                step,
                keys,
                sample(schema) if REFERENCE.fullmatch(value) or SUM.fullmatch(value) else None,
            )


def placed(holder, keys, value):
    if not keys:
        return (holder or "x") if value is None or isinstance(holder, dict | list) else value
    if isinstance(keys[0], int):
        item = placed(holder[0] if isinstance(holder, list) and holder else None, keys[1:], value)
        return [item] * max(keys[0] + 1, len(holder) if isinstance(holder, list) else 0)
    holder = holder if isinstance(holder, dict) else {}
    return holder | {keys[0]: placed(holder.get(keys[0]), keys[1:], value)}


def stubs(plan):
    """Make each tool give whatever the plan goes on to read from it."""
    specs, makers = (
        {t["name"]: t for t in plan["tools"]},
        {c["id"]: c["tool"] for c in plan["calls"]},
    )
    results = {}
    for call in plan["calls"]:
        for step, keys, value in uses(
            call["args"], specs.get(call["tool"], {}).get("parameters", {})
        ):
            results[makers.get(step)] = placed(results.get(makers.get(step)), keys, value)

    def stub(spec):
        @tool(name=spec["name"], parameters=spec["parameters"], returns=spec.get("returns"))
        async def function(**arguments):
            return results.get(spec["name"])

        return function

    return [stub(spec) for spec in specs.values()]


def statement(call, plan):
    specs = (spec["parameters"] for spec in plan["tools"] if spec["name"] == call["tool"])
    types = {k: v.get("type") for spec in specs for k, v in spec.get("properties", {}).items()}

    def argument(name, value):
        is_sum = types.get(name) == "number" and SUM.fullmatch(str(value))  # Written as text.
        return REFERENCE.sub(r"\1\2", value) if is_sum else expression(value)

    arguments = ", ".join(f"{k!r}: {argument(k, value)}" for k, value in call["args"].items())
    return f"{call['id']} = {re.sub(r'[^A-Za-z0-9]', '_', call['tool'])}(**{{{arguments}}})"


def outcomes(plans):
    async def run(plan):
        lines = [statement(call, plan) for call in plan["calls"]]
        return await load(GRAPH, tools=stubs(plan), model=ScriptedModel(["\n".join(lines)])).arun()

    async def main():
        return [(plan, await run(plan)) for plan in plans]

    return asyncio.run(main())


@pytest.mark.parametrize("name", ["nestful", "bfcl", "taskbench_llm"])
def test_every_well_formed_plan_is_accepted_and_runs(name, data):
    wrong = [
        (plan["id"], run.failures)
        for plan, run in outcomes(rows(data / f"plans_{name}.jsonl")[::EVERY])
        if (run.status, len(run.results)) != ("done", len(plan["calls"]))
    ]
    assert wrong == []


@pytest.mark.parametrize("name", ["bad", "taskbench_llm_bad"])
def test_every_faulty_plan_is_refused_with_each_of_its_causes(name, data):
    wrong = []
    for plan, run in outcomes(rows(data / f"plans_{name}.jsonl")[::EVERY]):
        refusal = next((f.message for f in run.failures if f.step == "think"), "")
        errors = [error for error in plan["errors"] if not is_excused(error, plan)]
        for error in errors:
            step = f"Step '{error['call']}'" if error["call"] else ""
            if not any(
                line.startswith(step) and re.search(CAUSES[error["kind"]], line)
                for line in refusal.splitlines()
            ):
                wrong.append((plan["id"], error, refusal))
        if bool(errors) != bool(refusal) or (errors and run.usage.tool_calls):
            wrong.append((plan["id"], "refused" if refusal else "accepted", refusal))
    assert wrong == []
