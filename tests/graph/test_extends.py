"""A graph can be laid over another."""

import pytest
from support import write

from rolegraph import GraphError, load

TOOL = "from rolegraph import tool\n\n@tool(effect='read')\ndef {0}():\n    return '{0}'\n"
BASE = """
name: base
tools: [tools.py]
input: {n: {type: int, maximum: 9}}
nodes:
  plan: {role: planner, steps: {a: first()}}
  act: {role: executor}
  decide: {role: controller}
edges:
  plan: act
  act: decide
  decide: [{stop: large, when: input.n > 1}, {stop: small, output: meta.results}]
"""


@pytest.fixture
def extended(tmp_path):
    write(tmp_path, "lib/base.yaml", BASE)
    write(tmp_path, "lib/tools.py", TOOL.format("first"))
    write(tmp_path, "tools.py", TOOL.format("second"))
    return lambda text: load(write(tmp_path, "own.yaml", f"extends: lib/base.yaml\n{text}"))


def test_mappings_merge_and_tools_add_each_from_its_own_folder(extended):
    own = "tools: [tools.py]\ninput: {n: {default: 1}}\nnodes: {plan: {steps: {b: second()}}}"
    agent = extended(own)
    run = agent.run()
    assert (run.output, agent.get(run.id).agent) == ({"a": "first", "b": "second"}, "own")


def test_a_nodes_edges_are_replaced_whole(extended):
    assert extended("edges: {decide: {stop: mine}}").run({"n": 5}).reason == "mine"


def test_a_problem_is_reported_in_the_file_that_has_it(extended):
    with pytest.raises(GraphError) as raised:
        extended("edges: {decide: {stop: x, output: nobody}}\nnodes: {plan: {steps: {b: no()}}}")
    assert {(p.file.rpartition("/")[2], p.line) for p in raised.value.problems} == {
        ("own.yaml", 2),
        ("own.yaml", 3),
    }


@pytest.mark.parametrize(
    ("base", "code"),
    [("own.yaml", "dependency-cycle"), ("no.yaml", "no-file"), ("[]", "wrong-type")],
)
def test_a_base_that_cannot_be_used_is_named(tmp_path, base, code):
    with pytest.raises(GraphError) as raised:
        load(write(tmp_path, "own.yaml", f"extends: {base}"))
    assert [problem.code for problem in raised.value.problems] == [code]
