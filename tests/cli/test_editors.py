"""The schemas take every shipped file and refuse mistakes, and a new project names them."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import ROOT, cli

KINDS = ("graph", "plan", "scenario")
MODELINE = re.compile(r"# yaml-language-server: \$schema=(\S+)\n")


def read(text):
    return YAML(typ="safe").load(text)


def kind_of(path):
    data = read(path)
    if path.name.endswith(".test.yaml"):
        return "scenario"
    return "graph" if "nodes" in data or "extends" in data else "plan" if "steps" in data else None


@pytest.fixture(scope="module")
def validators():
    schemas = {kind: cli("schema", kind, "--json").data for kind in KINDS}
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    return {kind: jsonschema.Draft202012Validator(schema) for kind, schema in schemas.items()}


def test_with_no_kind_the_schema_is_of_graphs(validators):
    assert json.loads(cli("schema").stdout) == validators["graph"].schema


def test_every_key_has_a_description(validators):
    for schema in (validator.schema for validator in validators.values()):
        for part in (schema, *schema["$defs"].values()):
            assert [k for k, it in part["properties"].items() if not it.get("description")] == []


@pytest.mark.slow
def test_every_shipped_file_fits_its_schema(validators):
    folders = ("graphs", "plans", "case_studies", "src/rolegraph/_cli/starter")
    kinds = {path: kind_of(path) for name in folders for path in (ROOT / name).rglob("*.yaml")}
    assert set(kinds.values()) == {*KINDS, None}
    for path, kind in kinds.items():
        errors = validators[kind].iter_errors(read(path)) if kind else ()
        assert [error.json_path for error in errors] == [], path


EXECUTOR = "{edges: {}, nodes: {a: {role: executor, %s}}}"
OUTPUT = "{edges: {}, nodes: {}, output: %s}"
SCENARIO = "scenarios: {a: {%s}}"


@pytest.mark.parametrize(
    ("kind", "frame", "right", "wrong"),
    [
        ("graph", EXECUTOR, "steps: {b: f()}, goal: Go", "steps: [f()]"),
        ("graph", EXECUTOR, "steps: b = f(), with: {n: 1}", "steps: b = f(), with: [n]"),
        ("graph", EXECUTOR, "plan: p.yaml", "plan: {b: f()}"),
        ("graph", EXECUTOR, "goal: Go", "prompt: Go"),
        ("graph", OUTPUT, "str", "[a, b]"),
        ("graph", OUTPUT, "{a: str, b: {type: int, minimum: 1}}", "{b: {type: int, min: 1}}"),
        ("graph", "{%s output: {a: {default: 1}}}", "extends: b.yaml,", "edges: {}, nodes: {},"),
        ("plan", "%s", "steps: {a: f()}", "a: f()"),
        ("plan", "steps: {a: {call: f(), %s}}", "after: b", "depends_on: b"),
        ("scenario", "{scenarios: {a: {}}, tools: {f: %s}}", "{returns: 1}", "1"),
        ("scenario", SCENARIO, "expect: {status: waiting}", "expect: {status: paused}"),
        ("scenario", SCENARIO, "expect: {reason: done}", "expected: {reason: done}"),
        ("scenario", SCENARIO, "events: {paid: 1}", "events: paid"),
        ("scenario", SCENARIO, "faults: [{tool: f, call: 1}]", "faults: [{call: 1}]"),
    ],
)
def test_a_schema_tells_a_mistake_from_the_right_form(validators, kind, frame, right, wrong):
    fits = [validators[kind].is_valid(read(frame % part)) for part in (right, wrong)]
    assert fits == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("source", [[], ["--from", "ledgerly"], ["--from", "htn"]], ids=str)
def test_each_file_of_a_new_project_names_the_schema_of_its_kind(folder, validators, source):
    assert cli("new", "mine", *source).returncode == 0
    for path in Path("mine").rglob("*.yaml"):
        named, kind = MODELINE.match(path.read_text()), kind_of(path)
        schema = named and json.loads((path.parent / named[1]).read_text())
        assert schema == (kind and validators[kind].schema), path


def test_a_copy_differs_from_the_shipped_graph_only_by_its_first_line(folder):
    cli("new", ".", "--from", "direct")
    first, _, rest = Path("direct.yaml").read_text().partition("\n")
    assert (first[0], rest) == ("#", (ROOT / "graphs/direct.yaml").read_text())


def test_a_folder_takes_a_second_agent_and_keeps_its_schemas(folder):
    cli("new", ".")
    Path("schemas/graph.json").write_text("mine")
    assert cli("new", ".", "--from", "direct").returncode == 0
    assert Path("schemas/graph.json").read_text() == "mine"
