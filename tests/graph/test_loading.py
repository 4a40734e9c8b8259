"""Files as people write and save them: what loads, and what is said of what does not."""

import json
import textwrap
from decimal import Decimal

import pytest
from support import graph, plan, scripted, write

from rolegraph import GraphError, InputError, load

GOOD = textwrap.dedent("""\
    version: 1
    tools: [tools.py]
    input:
      name: str
    nodes:
      plan:
        role: planner
        steps:
          first: greet(name=input.name)
          second: greet(name=first)
      act: {role: executor}
      decide: {role: controller}
    edges:
      plan: act
      act: decide
      decide:
        - {retry: act, catch: transient, max: 2}
        - {stop: greeted, output: second}
""")
TOOLS = (
    "from rolegraph import tool\n\n@tool(effect='read')\ndef greet(name):\n    return f'é {name}'\n"
)


@pytest.fixture(autouse=True)
def tools(folder):
    return write(folder, "tools.py", TOOLS)


def problems(folder, text, name="graph.yaml"):
    with pytest.raises(GraphError) as raised:
        load(write(folder, name, text))
    return raised.value.problems


@pytest.mark.parametrize(
    ("old", "new", "line", "code", "advice"),
    [
        ("version: 1", "version: 2", 1, "version", "upgrade"),
        ("version: 1", "Version: 1", 1, "unknown-key", "Did you mean 'version'?"),
        ("[tools.py]", "[tool.py]", 2, "no-file", "Did you mean 'tools.py'?"),
        ("[tools.py]", "['tools.py:great']", 2, "import", "Did you mean 'greet'?"),
        ("[tools.py]", "[no_such.module]", 2, "import", "no module"),
        ("name: str", "name: string", 4, "unknown-type", "Did you mean 'str'?"),
        ("name: str", "name: {type: int, default: x}", 4, "wrong-type", "the default must be int"),
        ("role: planner", "role: Planner", 7, "unknown-role", "Did you mean 'planner'?"),
        ("    role: planner", "\trole: planner", 7, "syntax", "tab"),
        (
            "role: planner",
            "role: planner\n    uses: tools.py:greet",
            7,
            "conflicting-keys",
            "Keep one",
        ),
        ("first: greet", "first: great", 9, "unknown-tool", "Did you mean 'greet'?"),
        ("name=input.name", "name=input.nmae", 9, "unknown-field", "Did you mean 'name'?"),
        ("name=input.name", "", 9, "missing-argument", "Add name="),
        ("name=input.name", "input.name, loud=1", 9, "unknown-argument", "arguments are: name"),
        ("name=input.name", "name=second", 9, "dependency-cycle", "first needs second needs first"),
        ("name=input.name", 'name="see #12"', 9, "expression", "Quote the whole"),
        ("name=input.name", 'name="a: b"', 9, "syntax", "whole value in quotes"),
        ("greet(name=first)", "{call: greet(name=1, b=2)}", 10, "expression", "Quote the whole"),
        ("greet(name=first)", "first", 10, "not-a-call", "use an observer"),
        ("name=first", "name=frist", 10, "unknown-name", "Did you mean 'first'?"),
        ("name=first", "name=decide.too", 10, "unknown-field", "Did you mean 'to'?"),
        ("second: greet", "first: greet", 10, "repeated-key", "first is on line 9"),
        ("second: greet", "state: greet", 10, "bad-name", "reserved"),
        (
            "second: greet(name=first)",
            "second: greet(1)\n      act: greet(2)",
            11,
            "name-clash",
            "a node",
        ),
        ("{role: executor}", "{role: executor, concurrency: 0}", 11, "wrong-type", "equal to 1"),
        ("{role: executor}", "{}", 11, "missing-key", "Add `role:`"),
        (
            "{role: controller}",
            "{role: controller}\n  idle: {role: controller}",
            13,
            "no-edge",
            "stop",
        ),
        ("version: 1", "start: act", 6, "unreachable", "Add an edge"),
        ("plan: act", "plan: atc", 14, "unknown-node", "Did you mean 'act'?"),
        ("plan: act", "plan: {continue: act, set: {n: 1}}", 14, "unknown-name", "under `state`"),
        ("act: decide", "act: {branch: decide, when: first}", 15, "needs-controller", "one edge"),
        (", max: 2}", "}", 17, "unbounded-cycle", "act -> decide -> act"),
        ("max: 2", "max: len(failures)", 17, "bad-max", "whole number"),
        ("retry: act", "repair: act", 17, "edge-target", "Name a planner"),
        ("retry: act", "retry: act, stop: x", 17, "edge-kind", "both"),
        ("retry: act", "ask: act", 17, "missing-key", "`say`"),
        ("output: second", "when: second", 18, "no-default", "no `when`"),
    ],
)
def test_a_mistake_is_placed_named_and_given_a_fix(folder, old, new, line, code, advice):
    [problem] = [p for p in problems(folder, GOOD.replace(old, new)) if p.code == code]
    assert (problem.file, problem.line) == ("graph.yaml", line)
    assert advice in str(problem)


def test_all_the_problems_of_names_are_reported_together(folder):
    text = GOOD.replace("name=first", "name=frist").replace("plan: act", "plan: atc")
    found = problems(folder, text.replace("first: greet", "first: great"))
    assert [(p.line, p.column) for p in found] == [(9, 14), (10, 26), (14, 9)]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "wrong-type"),
        ("- a list", "wrong-type"),
        ("a: 1\n---\nb: 2", "syntax"),
        ("a: !!python/object/apply:os.getcwd []", "syntax"),
        ("a: &a [*a]", "syntax"),
        ("a: " + "[" * 200 + "]" * 200, "limit"),
        (
            "x0: &x0 [0]\n" + "".join(f"x{i + 1}: &x{i + 1} [*x{i}, *x{i}]\n" for i in range(40)),
            "limit",
        ),
        ("{nodes: {act: {role: executor}}, edges: {act: {stop: x}}}", "no-plan"),
        (
            "{nodes: {a: {role: observer, facts: {x: b}}, b: {role: controller}},"
            " edges: {a: b, b: {stop: x}}}",
            "never-set",
        ),
    ],
)
def test_a_file_that_is_no_graph_is_refused(folder, text, code):
    assert [problem.code for problem in problems(folder, text)] == [code]


def test_a_cycle_that_a_failure_closes_past_its_max_needs_a_max_of_its_own(folder):
    text = GOOD.replace("act: decide", "act: {continue: decide, max: 3}").replace(", max: 2}", "}")
    assert [problem.code for problem in problems(folder, text)] == ["unbounded-cycle"]


def test_a_problem_is_placed_in_a_plan_file_in_a_block_of_steps_and_in_json(folder):
    write(folder, "steps.yaml", "steps: |\n  first = greet(1)\n\n  second = greet(frist)")
    text = (
        GOOD[: GOOD.index("    steps:")] + "    plan: steps.yaml\n" + GOOD[GOOD.index("  act: {") :]
    )
    assert [(p.file, p.line) for p in problems(folder, text)] == [("steps.yaml", 4)]
    text = json.dumps(graph(GOOD.replace("version: 1", "version: 1\nnmae: x")), indent="\t")
    assert [(p.file, p.line) for p in problems(folder, text, "graph.json")] == [("graph.json", 3)]


@pytest.mark.parametrize("line", ["def broken(:", "raise SystemExit(1)", "import not_installed"])
def test_a_fault_in_the_python_is_placed_in_the_python(folder, tools, line):
    tools.write_text(TOOLS + line)
    assert [(p.file, p.line, p.code) for p in problems(folder, GOOD)] == [("tools.py", 6, "import")]


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "\r\n").encode(),
        f"%YAML 1.1\n---\n{GOOD}...\n".replace("first", "on").replace("second", "no").encode(),
        GOOD.replace("first", "premie\u0300re").encode(),
        (
            "x-act: &act {role: executor}\n"
            + GOOD.replace("act: {role: executor}", "act: {<<: *act}")
        ).encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(folder, saved):
    (folder / "graph.yaml").write_bytes(saved)
    assert load("graph.yaml").run({"name": "Ada"}).output == "é é Ada"


def test_a_number_in_the_file_is_exact_beside_a_decimal(folder):
    text = """
        input: {a: {type: Decimal, default: 0.10000000000000000001}}
        nodes: {see: {role: observer, with: {b: 0.20}, facts: {sum: input.a + b}}}
        edges: {see: {stop: added, output: see.sum}}
    """
    assert load(write(folder, "graph.yaml", text)).run().output == Decimal("0.30000000000000000001")


def test_wrong_input_lists_every_problem_and_calls_no_tool():
    inputs = {"name": "str", "rounds": {"type": "int", "maximum": 3}, "tags": "list[Literal['a']]"}
    agent = load(plan("a = echo()", input=inputs), tools=[echo := scripted("echo")])
    with pytest.raises(InputError) as raised:
        agent.run({"nmae": "Ada", "rounds": 4, "tags": ["b"]})
    codes = ["unknown-input", "missing-input", "over-maximum", "wrong-type"]
    assert ([problem.code for problem in raised.value.problems], echo.calls) == (codes, [])


def test_a_needed_tool_is_asked_for_when_a_run_starts_not_when_the_graph_loads():
    agent = load(plan("a = judge()", needs=["judge"]))
    with pytest.raises(GraphError, match="'judge' was not supplied"):
        agent.run()


def test_two_tools_of_one_name_clash_but_the_caller_may_replace_one(folder):
    write(folder, "more.py", TOOLS)
    assert (
        problems(folder, GOOD.replace("[tools.py]", "[tools.py, more.py]"))[0].code == "name-clash"
    )
    agent = load(write(folder, "graph.yaml", GOOD), tools={"greet": lambda name: name * 2})
    assert agent.run({"name": "a"}).output == "aaaa"


def test_two_folders_each_have_their_own_tools_and_siblings(folder):
    agents = []
    for word in ("hello", "bye"):
        write(folder, f"{word}/words.py", f"WORD = '{word}'")
        tools = TOOLS.replace("return f'é", "from words import WORD\n    return f'{WORD}")
        write(folder, f"{word}/tools.py", tools)
        agents.append(load(write(folder, f"{word}/graph.yaml", GOOD)))
    assert [agent.run({"name": "x"}).output for agent in agents] == ["hello hello x", "bye bye x"]
