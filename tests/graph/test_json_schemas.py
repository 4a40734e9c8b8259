"""Any valid JSON Schema is callable, and holds calls to what it says."""

import contextlib

import pytest
from support import APPROVE, peers, plan

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

INT, TEXT = {"type": "integer"}, {"type": "string"}
N = {"type": "object", "properties": {"n": INT}, "required": ["n"]}
M = {"type": "object", "properties": {"m": INT}, "required": ["m"]}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def of_n(part, **more):
    return {"type": "object", "properties": {"n": part}, **more}


def echo(schema, **policy):
    return tool(name="echo", parameters=schema, **policy)(lambda **args: args)


def calling(schema, args, **policy):
    graph = plan("a = echo(**input.args)", input={"args": "dict"})
    agent = load(graph, tools=[echo(schema, **policy)])
    return agent, agent.run({"args": args})


# Each has arguments that fit, and some that do not.
SCHEMAS = {
    "a reference at the root": ({"$ref": "#/$defs/N", "$defs": {"N": N}}, {"n": 1}, {}),
    "an escaped one": ({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": N}}, {"n": 1}, {"m": 1}),
    "an anchor": ({"$ref": "#in", "$defs": {"N": N | {"$anchor": "in"}}}, {"n": 1}, {"n": "x"}),
    "an id": ({"$ref": "urn:n", "$defs": {"N": N | {"$id": "urn:n"}}}, {"n": 1}, {"n": "x"}),
    "itself": (of_n({"$ref": "#"}), {"n": {"n": {}}}, {"n": {"n": 1}}),
    "itself, for ever": (N | {"allOf": [{"$ref": "#"}]}, {"n": 1}, {"n": "x"}),
    "all of two": ({"allOf": [N, M]}, {"n": 1, "m": 2}, {"n": 1}),
    "one of two": ({"oneOf": [N, M]}, {"m": 2}, {"n": 1, "m": 2}),
    "any of two": ({"anyOf": [N, M]}, {"n": 1, "m": 2}, {}),
    "a condition": (N | {"if": of_n({"const": 1}), "then": M}, {"n": 1, "m": 2}, {"n": 1}),
    "a condition not met": (
        {"properties": {"m": INT}, "if": {"required": ["m"]}, "else": of_n(TEXT)},
        {"m": 1, "n": 1},
        {"n": 1},
    ),
    "a dependency": (N | {"dependentRequired": {"n": ["m"]}}, {"n": 1, "m": 2}, {"n": 1}),
    "only required": ({"type": "object", "required": ["n"]}, {"n": 1, "m": 2}, {"m": 2}),
    "open": (N | {"additionalProperties": {}}, {"n": 1, "m": 2}, {"m": 2}),
    "open to numbers": ({"additionalProperties": INT}, {"m": 2}, {"m": "x"}),
    "closed": ({"type": "object", "additionalProperties": False}, {}, {"n": 1}),
    "silent about others": (N, {"n": 1}, {"n": 1, "typo": 2}),
    "true and false": ({"properties": {"n": True, "m": False}}, {"n": 1}, {"m": 1}),
    "a class of letters": (of_n({"pattern": r"^\p{Lu}+$"}), {"n": "ÅÄ"}, {"n": "å\ud83d"}),
    "a named group": (of_n({"pattern": r"^(?<a>.)\k<a>[^]$"}), {"n": "aa\n"}, {"n": "ab\n"}),
    "a pattern of Python's": (of_n({"pattern": r"(?i)\Aab\Z"}), {"n": "AB"}, {"n": "AabZ"}),
    "patterns for names": (
        {"patternProperties": {r"^\p{Lu}$": INT}, "additionalProperties": False},
        {"Å": 1},
        {"å": 1},
    ),
    "a pattern in a named draft": (
        {"$schema": DRAFT_7, "properties": {"n": {"$ref": "#"}, "s": {"pattern": r"^\p{L}$"}}},
        {"n": {"s": "å"}},
        {"n": {"s": "1"}},
    ),
    "an older tuple": (of_n({"items": [INT, TEXT]}), {"n": [1, "a"]}, {"n": [1, 2]}),
    "an older bound": (of_n({"minimum": 0, "exclusiveMinimum": True}), {"n": 1}, {"n": 0}),
    "a reference to what is no schema": (
        {"properties": {"m": INT, "n": {"$ref": "#/odd"}}, "odd": {"allOf": 2, "properties": 1}},
        {"n": {"a": 1}},
        {"m": "x"},
    ),
    "nullable": (of_n(INT | {"nullable": True}), {"n": None}, {"n": "x"}),
}


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_takes_what_fits_and_refuses_the_rest(name):
    schema, good, bad = SCHEMAS[name]
    agent, run = calling(schema, good)
    assert run.results == {"a": good}, run.failures
    assert agent.run({"args": bad}).failures[0].kind == "invalid"


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_model_can_call_it_too(name):
    schema, good, _ = SCHEMAS[name]
    graph = plan(None)
    graph["nodes"]["plan"] = {"role": "planner", "prompt": "Call it."}
    model = ScriptedModel([f"a = echo(**{good!r})"])
    assert load(graph, tools=[echo(schema)], model=model).run().results == {"a": good}


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [N, {"properties": {"m": INT}}]},
        {"oneOf": [N | {"properties": {"n": INT, "m": INT}}, M]},
        {"properties": {"m": INT}, "additionalProperties": INT},
        {"properties": {"m": INT}, "patternProperties": {"^n$": INT}},
        {"anyOf": [N, M], "properties": {"m": INT}},
    ],
)
def test_slips_are_mended_wherever_the_schema_names_an_argument(schema):
    assert calling(schema, {"n": "1", "m": None})[1].results == {"a": {"n": 1}}


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef"])
def test_a_reference_that_leads_elsewhere_is_not_fetched_and_allows_anything(keyword):
    asked = []
    peer = peers.Peer(peers.http(lambda request: (asked.append(1), request.reply(200, TEXT))))
    with contextlib.closing(peer):
        far = {keyword: f"{peer.url}/schema.json"}
        for schema in (far, of_n(far), of_n({"oneOf": [far, far]}), of_n({keyword: "#/lost"})):
            assert calling(schema, {"n": 1})[1].results == {"a": {"n": 1}}
    assert not asked


def test_a_provider_is_shown_one_flat_object_with_no_reference_that_leads_nowhere():
    offered = []

    class Model(ScriptedModel):
        def bind_tools(self, tools, **options):
            offered.extend(tools)
            return super().bind_tools(tools, **options)

    graph = plan(None)
    graph["nodes"]["plan"] = {"role": "planner", "prompt": "Call it.", "native": True}
    schema = {"allOf": [N], "oneOf": [M, {"properties": {"far": {"$ref": "#/lost"}}}]}
    load(graph, tools=[echo(schema)], model=Model(["Nothing to do."])).run()
    flat = N | {"properties": {"n": INT, "m": INT, "far": {}}}
    assert offered[0]["function"]["parameters"] == flat


def test_an_approval_adds_only_the_defaults_that_the_schema_would_take():
    properties = {"n": INT, "m": INT | {"default": 1}, "unfit": INT | {"default": ""}}
    properties["size"] = INT | {"default": 10}
    schema = {"properties": properties, "not": {"required": ["n", "m"]}}
    agent, run = calling(schema, {"n": 1}, approve=True)
    assert agent.resume(run.id, {run.pending[0].id: APPROVE}).results["a"] == {"n": 1, "size": 10}
