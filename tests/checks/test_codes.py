"""docs/reference/codes.md lists every code, and each example gives its code."""

import ast
import json
import re
from typing import Annotated

import jsonschema
import pytest
from pydantic import BaseModel, BeforeValidator, Field
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from support import BLOCK, LEDGERLY, ROOT, cli, plan, scripted, size, write

from rolegraph import GraphError, InputError, load

PAGE = (ROOT / "docs/reference/codes.md").read_text()
EXAMPLES = re.findall(r"^\| `([a-z-]+)` \|.*\| `(.*)` \|$", PAGE, re.MULTILINE)


def changed(base, example):
    try:
        change = YAML(typ="safe").load(example)
    except YAMLError:
        return f"{base}{example}\n"
    graph = YAML(typ="safe").load(base)
    if "steps" in change:
        graph["nodes"]["plan"]["steps"] = change.pop("steps")
    for key in ("nodes", "edges"):
        graph[key] |= change.pop(key, {})
    return json.dumps(graph | change)


def found(path):
    try:
        return load(path).check().problems
    except GraphError as error:
        return error.problems


@pytest.mark.parametrize(("code", "example"), EXAMPLES, ids=[code for code, _ in EXAMPLES])
def test_an_example_gives_its_code_with_its_line(code, example, folder):
    files = {name: write(folder, name, text) for _, name, text in BLOCK.findall(PAGE) if name}
    assert found(files["base.yaml"]) == []
    path = write(folder, "graph.yaml", changed(files["base.yaml"].read_text(), example))
    problem = next(problem for problem in found(path) if problem.code == code)
    is_warning = PAGE.index(f"| `{code}`") > PAGE.index("## Warnings")
    assert (problem.severity == "warning", "^" in str(problem)) == (is_warning, True)


@pytest.mark.slow
def test_the_page_lists_exactly_the_codes_in_the_source():
    places = {"Fault": 0, "Problem": 3, "Refusal": 1, "_refuse": 1, "_problem": 1}
    codes = set()
    for file in (ROOT / "src").rglob("*.py"):
        for call in (n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.Call)):
            place = places.get(getattr(call.func, "id", getattr(call.func, "attr", "")), 99)
            codes |= {arg.value for arg in call.args[place:][:1] if isinstance(arg, ast.Constant)}
    codes = {code for code in codes if re.fullmatch("[a-z-]+", code)}
    assert codes == set(re.findall(r"^\| `([a-z-]+)` \|", PAGE, re.MULTILINE))


def test_problems_of_shape_and_of_names_come_in_one_report():
    graph = plan(
        {"a": {"call": "ecko(1)", "retyr": 1}, "b": "echo(1 +)", "c": "echo(b)"}, budgte={}
    )
    with pytest.raises(GraphError) as raised:
        load(graph, tools=[scripted("echo")])
    assert sorted(p.code for p in raised.value.problems) == [
        "expression",
        "unknown-key",
        "unknown-key",
        "unknown-tool",
    ]


def test_has_silences_the_warning_of_a_name_that_may_be_unset():
    edges = [
        {"stop": "x", "catch": "any", "when": "has(a)", "output": "a"},
        {"stop": "y", "catch": "any", "output": "a if has(a) else 0"},
    ]
    assert (
        load(plan("a = get()", *edges), tools=[scripted("get", effect="read")]).check().problems
        == []
    )


def test_strict_fails_on_a_warning(folder):
    write(folder, "graph.json", plan({}, {"stop": "early"}))
    assert [cli("check", "graph.json", *flag).returncode for flag in ([], ["--strict"])] == [0, 1]


@pytest.mark.slow
def test_the_schema_describes_every_key_of_the_format_and_takes_the_shipped_graphs():
    from rolegraph._graph import spec
    from rolegraph._graph.plans import Step
    from rolegraph._graph.spec import approvals, models, outputs, policies, servers

    schema = cli("schema", "--json").data
    known = vars(spec) | vars(approvals) | vars(models) | vars(policies) | vars(servers)
    known |= {"Step": Step, "OutputField": outputs.OutputField}
    for name, part in [("GraphSpec", schema), *schema["$defs"].items()]:
        keys = {field.alias or key for key, field in known[name].model_fields.items()}
        assert {key for key, about in part["properties"].items() if about["description"]} == keys
    for name in ("investigation", "autonomous", "react", "production"):
        jsonschema.validate(YAML(typ="safe").load(LEDGERLY / f"{name}.yaml"), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(plan({"a": {"call": "f()", "retyr": 1}}), schema)


@pytest.mark.slow
def test_a_plan_of_50000_steps_loads(folder):
    count = size(5_000, full=50_000)  # Either is far beyond the limit on recursion.
    steps = "".join(f"  s{i + 1} = echo(s{i})\n" for i in range(count - 1))
    write(folder, "steps.yaml", f"steps: |\n  s0 = echo(0)\n{steps}")
    graph = plan({})
    graph["nodes"]["plan"] = {"role": "planner", "plan": "steps.yaml"}
    assert load(graph, tools=[scripted("echo", effect="read")]).check().bounds.tool_calls == count


def test_a_result_past_the_limit_fails_its_step():
    run = load(plan("a = big()"), tools=[scripted("big", "x" * 2**26)]).run()
    assert "larger than 64 MiB" in run.failures[0].message


def test_types_refuse_nothing_that_would_run():
    class Base(BaseModel):
        text: str
        hidden: int = Field(1, exclude=True)

    class More(Base):
        more: int = 2

    def get() -> Base:
        return More(text="a,b")

    def put(words: Annotated[list[str], BeforeValidator(lambda text: text.split(","))], n):
        return [words, n]

    run = load(
        plan("r = get()\nb = put(r.text, r.hidden + (r.more if has(r.more) else 0))"),
        tools=[get, put],
    ).run()
    assert run.results["b"] == [["a", "b"], 3]


def test_a_maximum_holds_for_bytes_as_the_bounds_assume():
    with pytest.raises(InputError, match="maximum is 1"):
        load(plan({}, input={"n": {"type": "bytes", "maximum": 1}})).run({"n": b"abcd"})
