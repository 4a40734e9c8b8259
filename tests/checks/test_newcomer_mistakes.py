"""The likeliest first mistakes, each made in the starter project, and what is said of them."""

import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel
from ruamel.yaml import YAML
from support import ROOT, cli

from rolegraph import GraphError, RolegraphError, RunError, expression, load

STARTER = ROOT / "src/rolegraph/_cli/starter"
TEXT = (STARTER / "agent.yaml").read_text()
STEPS = TEXT[TEXT.index("    steps:") : TEXT.index("  decide: {")]
EDGES = TEXT[TEXT.index("edges:") :]
TOOLS, INPUT, OUTPUT = "[tools.py]", "{order_id: str}", "{refund_id: str, amount: Decimal}"
CALL, WHEN = "find_order(id=input.order_id)", "when: not order.shipped"
IMPORT, KEY = "from rolegraph import ToolFailure, tool", 'key="refund:{order_id}"'


@pytest.fixture(autouse=True)
def project(folder):
    shutil.copytree(STARTER, folder, dirs_exist_ok=True)
    Path("bare.yaml").write_text(f"order: {CALL}")
    Path("plan.yaml").write_text(f"steps:\n  order: {CALL}")


def change(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new, 1))


def problems_of(graph):
    with pytest.raises(GraphError) as raised:
        load(graph)
    return raised.value.problems


# What was there, what is written instead, the codes of all the problems, and the advice.
IN_A_GRAPH = [
    (TOOLS, "[{file: tools.py}]", "unknown-key", "'file' is not a kind of tool entry"),
    (TOOLS, "[{command: npx, args: [x]}]", "unknown-key", "a server as {mcp:"),
    (TOOLS, "[{name: find_order}]", "missing-key", "one function as tools.py:name"),
    (TOOLS, "[{name: x, promt: Hi}]", "missing-key unknown-key", "Did you mean 'prompt'?"),
    (TOOLS, "[{mcp: {command: x, type: stdio}}]", "unknown-key", "`command` means stdio"),
    (TOOLS, "[find_order]", "import", "FILE.py:find_order"),
    (TOOLS, "[other.yaml]", "import", "{graph: other.yaml}"),
    (TOOLS, "{find_order: tools.py}", "wrong-type", "as in [tools.py]"),
    (TOOLS, "[3]", "wrong-type", "each entry of 'tools' must be text"),
    (INPUT, "[order_id]", "wrong-type", "as in {order_id: str}"),
    (INPUT, "{order_id: [str]}", "unknown-type", "list[str]"),
    (INPUT, "{order_id: {type: str, required: true}}", "unknown-key", "unless it has a `default`"),
    (INPUT, "{order_id: {id: str}}", "missing-key unknown-key", "Fields do not nest"),
    (OUTPUT, "refund", "unknown-type", "The values go on a `stop` edge"),
    (OUTPUT, "{amount: order.total}", "unknown-type", "The values go on a `stop` edge"),
    (OUTPUT, "{type: str, description: The id}", "unknown-type", "write the type alone"),
    ("input:", "state: {count: int}\ninput:", "unknown-name", "`state` holds first values"),
    ("input:", "state:\n  all: Annotated[list, add]\ninput:", "unknown-name", "is a type"),
    ("input:", "entry_point: act\ninput:", "unknown-key", "The first node is the start"),
    ("input:", "checkpointer: memory\ninput:", "unknown-key", "journal="),
    ("input:", "recursion_limit: 25\ninput:", "unknown-key", "with `max`"),
    ("input:", "interrupt_before: [act]\ninput:", "unknown-key", "`approve: true`"),
    ("  act: decide", "  START: act\n  act: decide", "unknown-node", "begins at the first node"),
    ("act: decide", "act: END", "unknown-node", "{stop: done}"),
    ("act: decide", "act: [decide, act]", "needs-controller", "For calls in parallel"),
    (EDGES, "edges: [[act, decide]]", "wrong-type", "as in {act: decide}"),
    ("{role: controller}", "tools.py:route", "wrong-type", "{role: observer, uses:"),
    ("role: controller", "role: controller, uses: a.py:b", "unknown-key", "in an observer"),
    ("role: executor", "role: planner", "never-set", "No executor runs the plan of 'act'"),
    (STEPS, "    prompt: Refund it\n", "unknown-key", "in a planner before it"),
    (STEPS, f"    steps:\n      - {CALL}\n", "wrong-type", "Give each step a name"),
    (STEPS, "    steps: plan.yaml\n", "not-a-call", "Name a file of steps as `plan`"),
    (STEPS, f"    plan: |\n      order = {CALL}\n", "no-file", "go under `steps`"),
    (STEPS, f"    plan:\n      order: {CALL}\n", "wrong-type", "go under `steps`"),
    (STEPS, "    plan: bare.yaml\n", "missing-key unknown-key", "its steps under `steps`"),
    (CALL, "{tool: find_order}", "missing-key unknown-key", "`call: tool(name=value)`"),
    (CALL, "find_order(id=state['order_id'])", "unknown-field", "'input.order_id'"),
    (CALL, "find_order.invoke(input.order_id)", "not-a-call", "by its name alone"),
    (WHEN, "depends_on: [order]", "unknown-key", "in `after`"),
    ("when: order.shipped", "condition: order.shipped", "unknown-key", "as `when`. The keys"),
    ("when: order.shipped", "whence: order.shipped", "unknown-key", "wait, when."),
    ("when: order.shipped", "when: act.order.shipped", "unknown-field", "name alone: order"),
]
IN_A_TOOL = [
    (IMPORT, "", "import", "Add `from rolegraph import tool`"),
    (IMPORT, "from langchain_core.tools import tool", "import", "another library's"),
    ('@tool(effect="read")', "", "unknown-tool", "needs @tool above it"),
    ('effect="read"', 'descripton="x"', "unknown-key", "Did you mean 'description'?"),
    (KEY, KEY.replace("=", "=f"), "import", "Remove the f"),
    (KEY, "key=lambda order_id: order_id", "wrong-type", "with {expression}"),
]


@pytest.mark.parametrize(
    ("file", "old", "new", "codes", "advice"),
    [pytest.param("agent.yaml", *row, id=row[1]) for row in IN_A_GRAPH]
    + [pytest.param("tools.py", *row, id=row[3]) for row in IN_A_TOOL],
)
def test_a_mistake_in_a_graph_or_its_tools_is_told_how_to_mend_it(file, old, new, codes, advice):
    change(file, old, new)
    problems = problems_of("agent.yaml")
    assert {problem.code for problem in problems} == set(codes.split())
    assert advice in " ".join(f"{problem.message} {problem.hint}" for problem in problems)
    assert all(problem.line for problem in problems)


class Refund(BaseModel):
    amount: int


def route(state): ...


@pytest.mark.parametrize(
    ("keys", "place", "advice"),
    [
        ({"input": {"order_id": int}}, "input.order_id", 'Write "int".'),
        ({"input": {"order_id": list[str]}}, "input.order_id", 'Write "list[str]".'),
        ({"input": {"order_id": Refund}}, "input.order_id", "Write each field"),
        ({"input": Refund}, "input", "it is the Python class Refund"),
        ({"output": Refund}, "output", "pass output=Refund to load"),
        (
            {"output": {"refund_id": "str", "amount": {"type": "int", "min": 1}}},
            "output.amount.min",
            "minimum",
        ),
        ({"tools": [route]}, "tools.0", "load(graph, tools="),
        ({"tools": [{"mcp": {"command": "x", "type": "stdio"}}]}, "tools.0.mcp.type", "Remove it"),
        ({"nodes": {"a": route}}, "nodes.a", "uses: file.py:name"),
        ({"nodes": {"a": {"role": "observer", "uses": route}}}, "nodes.a.uses", "file.py:name"),
        ({"nodes": {"a": {"role": "executor", "steps": "b = 1"}}}, "nodes.a.steps.b", "tool("),
    ],
)
def test_a_mistake_in_a_dict_is_placed_by_the_keys_that_were_written(keys, place, advice):
    [problem] = problems_of(YAML(typ="safe").load(TEXT) | keys)
    assert problem.message.startswith(f"at {place}: ")
    assert advice in str(problem)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        pytest.param(TEXT, "<text>: error[no-file]: this is a file's text", id="text"),
        ("agent", "Did you mean 'agent.yaml'?"),
        ("agent.test.yaml", "this is a scenario file"),
        ("plan.yaml", "this is a plan file"),
        ("tools.py", "this is Python"),
    ],
)
def test_what_is_no_graph_file_is_named_for_what_it_is(given, advice):
    [problem] = problems_of(given)
    assert advice in str(problem)


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        ("{returns: refund-1}", "refund-1", 7, "{returns: VALUE}"),
        ("{returns: refund-1}", "{id: refund-1}", 7, "goes under `returns`"),
        ("{returns: refund-1}", "{side_effect: Error}", 7, "`fails: KIND`"),
        ("pay_back: {returns", "refund: {returns", 7, "find_order, pay_back"),
        ("{args: {id: A2}", "{args: {order: A2}", 5, "takes no argument 'order'"),
        ("reason: refunded,", "refund_id: x,", 11, "go under `output`"),
        ("writes: {pay_back: 1}", "calls: [pay_back]", 21, "a count for each tool"),
        ("scenarios:", "real: pay_back\nscenarios:", 8, "'real' must be true or false or a list"),
    ],
)
def test_a_mistake_in_a_scenario_file_is_one_problem_on_its_own_line(old, new, line, advice):
    change("agent.test.yaml", old, new)
    result = cli("test", "--json")
    assert [problem["line"] for problem in result.data["problems"]] == [line]
    assert advice in result.stderr


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("run agent.yaml", "--set NAME=VALUE"),
        ("run agent.yaml --input order_id=A1", "--set NAME=VALUE"),
        ("schema scenarios", "Did you mean 'scenario'?"),
    ],
)
def test_a_mistake_on_the_command_line_is_told_what_to_type(line, advice):
    result = cli(*line.split())
    assert (result.returncode, advice in result.stderr) == (2, True)


def test_a_mistake_in_python_is_told_what_to_write():
    agent = load({"nodes": {"c": {"role": "controller"}}, "edges": {"c": {"stop": "ok"}}})
    with pytest.raises(TypeError, match=r"run\({'order_id': …}\)"):
        agent.run(order_id="A1")
    with pytest.raises(RunError, match=r"as in run\.id, not by a Run"):
        agent.resume(agent.run())
    with pytest.raises(RolegraphError, match="To compare, write =="):
        expression("a = 1")
