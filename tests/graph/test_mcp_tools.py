"""How a server's list of tools and its results are read."""

import contextlib
import json

import pytest
from support import peers, plan

from rolegraph import GraphError, load


def remote(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


def blocks(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts]}


@contextlib.contextmanager
def serving(*pages, result=None):
    """Give an entry of `tools`. Without a `result`, a call gives its tool's name and arguments."""

    def answer(request):
        asked = json.loads(request.body or "{}")
        params = asked.get("params") or {}
        match asked.get("method"):
            case "initialize":
                about = {"name": "mock", "version": "1"}
                given = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
            case "tools/list":
                page = int(params.get("cursor", 0))
                given = {"tools": pages[page]}
                given |= {"nextCursor": str(page + 1)} if pages[page + 1 :] else {}
            case "tools/call":
                given = result or blocks(json.dumps([params["name"], params["arguments"]]))
            case _:
                return request.reply(405 if "id" in asked or not asked else 202)
        return request.reply(200, {"jsonrpc": "2.0", "id": asked["id"], "result": given})

    with contextlib.closing(peers.Peer(peers.http(answer))) as peer:
        yield {"mcp": {"url": peer.url}}


def test_every_page_of_tools_is_read():
    with serving([remote("first")], [], [remote("last")]) as server:
        run = load(plan("a = first()\nb = last(n=1)", tools=[server])).run()
    assert run.results == {"a": ["first", {}], "b": ["last", {"n": 1}]}


def test_tools_that_the_protocol_would_not_have_are_callable_all_the_same():
    odd = [
        {"name": "bare"},
        remote("untyped", inputSchema={"anyOf": [{"properties": {"n": {"type": "integer"}}}]}),
        remote("wordless", description=7, annotations=[], icons="none"),
        remote("shapeless", outputSchema={"type": "thing", "x-fastmcp-wrap-result": True}),
    ]
    steps = "a = bare()\nb = untyped(n='1')\nc = wordless()\nd = shapeless()"
    with serving([None, {"name": 1}, *odd]) as server:
        results = load(plan(steps, tools=[server])).run().results
    assert [args for _, args in results.values()] == [{}, {"n": 1}, {}, {}]


def test_a_tool_that_cannot_be_used_is_left_out_with_a_warning_unless_it_is_asked_for():
    listed = [remote("broken", inputSchema={"properties": 1}), remote("a-b"), remote("a_b")]
    with serving(listed) as server:
        graph = plan("a = a_b()", tools=[server])
        assert load(graph).run().results == {"a": ["a_b", {}]}
        said = " ".join(problem.message for problem in load(graph).check().problems)
        assert "'broken' is left out" in said
        assert "'a-b' is left out" in said
        with pytest.raises(GraphError, match="there is no tool 'broken'"):
            load(plan("a = broken()", tools=[server]))
        with pytest.raises(GraphError, match="no JSON Schema"):
            load(plan("a = a_b()", tools=[server | {"only": ["a_b", "broken"]}]))


@pytest.mark.parametrize("part", [{"pattern": r"^\p{L}$"}, {"$ref": "#/$defs/Lost"}])
def test_a_result_is_not_lost_to_a_schema_that_the_client_cannot_read(part):
    listed = remote("get", outputSchema={"type": "object", "properties": {"s": part}})
    with serving([listed], result=blocks() | {"structuredContent": {"s": "å"}}) as server:
        assert load(plan("a = get()", tools=[server])).run().results == {"a": {"s": "å"}}


@pytest.mark.parametrize(
    ("texts", "value"),
    [
        (['{"id": 1}', '{\n "id": 2\n}'], [{"id": 1}, {"id": 2}]),
        (["[1]", "[2]"], [[1], [2]]),
        (["1", "2.5"], [1, 2.5]),
        (["[1,", "2]"], [1, 2]),
        (["Found:", '{"id": 1}'], 'Found:\n{"id": 1}'),
        (["1"], "1"),
    ],
)
def test_blocks_that_are_each_json_are_the_rows_of_a_list(texts, value):
    with serving([remote("rows")], result=blocks(*texts)) as server:
        assert load(plan("a = rows()", tools=[server])).run().results == {"a": value}
