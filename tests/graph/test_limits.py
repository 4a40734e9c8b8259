"""What is past a limit is refused in seconds, however it is written."""

import json
import time

import pytest
from support import plan, scripted, write

from rolegraph import GraphError, load

pytestmark = pytest.mark.slow

MOST = 200_000
HEAD = (
    "start: plan\nedges: {plan: act, act: {stop: ok}}\nnodes:\n  act: {role: executor}\n  plan:\n"
)
HEAD += "    role: planner\n"


def lines(form, count=MOST + 1):
    return "".join(f"{form % n}\n" for n in range(count))


def steps(count=MOST + 1):
    return {f"s{n}": "f()" for n in range(count)}


def doubled(times):
    value = [0]
    for _ in range(times):
        value = [value, value]
    return value


def circular():
    (value := []).extend([value, value])
    return value


def with_steps(text):
    return {"g.yaml": f"{HEAD}    steps:{text}"}


FILES = {
    "mapping": lambda: with_steps("\n" + lines("      s%d: f()")),
    "far over": lambda: with_steps("\n" + lines("      s%d: f()", 10 * MOST)),
    "long form": lambda: with_steps("\n" + lines("      s%d: {call: f(), retry: 1}")),
    "flow": lambda: with_steps(" " + json.dumps(steps())),
    "block": lambda: with_steps(" |\n" + lines("      s%d = f(x='" + "x" * 100 + "')", 2 * MOST)),
    "alias": lambda: {"g.yaml": f"state: &all\n{lines('  s%d: f()')}{HEAD}    steps: *all"},
    "json": lambda: {"g.json": plan(steps(5 * MOST))},
    "json text": lambda: {"g.json": plan(lines("s%d = f()", 10 * MOST))},
    "plan file": lambda: {
        "g.yaml": f"{HEAD}    plan: p.yaml",
        "p.yaml": "steps:\n" + lines("  s%d: f()"),
    },
    "sub-graph": lambda: {
        "g.json": plan("a = f()", tools=[{"graph": "sub.json"}]),
        "sub.json": plan(steps()),
    },
    "deep at the end": lambda: with_steps(
        f"\n{lines('      s%d: f()', MOST)}state: {'[' * 70}{']' * 70}"
    ),
    "long call": lambda: with_steps(f"\n{lines('      s%d: f()', MOST - 1)}      z: {'x' * 10**7}"),
    "long statement": lambda: with_steps(" |\n      a = f(" + "[]," * 10**7 + ")"),
    "escaped quotes": lambda: with_steps(' |\n      a = f("' + '\\"' * 10**6),
    "long loop": lambda: with_steps(f" {{a: {{call: f(), for_each: n in {'x' * 10**7}}}}}"),
    "long state": lambda: with_steps(f" a = f()\nstate: {{x: {'x' * 3 * 10**7}}}"),
}
DICTS = {
    "steps": lambda: plan(steps()),
    "text": lambda: plan(lines("s%d = f()", 20 * MOST)),
    "shared parts": lambda: plan("a = f()", state={"x": doubled(40)}),
    "circle": lambda: plan("a = f()", state={"x": circular()}),
}


def refusal(graph):
    began = time.process_time()
    with pytest.raises(GraphError) as caught:
        load(graph, tools=[scripted("f")])
    assert time.process_time() - began < 10  # Reading any of them whole takes far longer.
    [problem] = caught.value.problems
    return problem


@pytest.mark.parametrize("form", FILES)
def test_a_file_past_a_limit_is_refused_quickly(form, folder):
    first, *_ = [write(folder, name, text) for name, text in FILES[form]().items()]
    assert refusal(first).code == "limit"


@pytest.mark.parametrize("form", DICTS)
def test_a_dict_past_a_limit_is_refused_quickly(form):
    assert refusal(DICTS[form]()).code == "limit"


def test_a_plan_of_just_the_most_steps_is_not_past_the_limit():
    graph = plan(steps(MOST))
    graph["nodes"]["plan"]["role"] = "plotter"  # So that its steps are counted, but not compiled.
    assert refusal(graph).code == "unknown-role"


def test_a_large_file_is_read_as_a_small_one_is(folder):
    """The quick parser reads neither the anchor's name nor the question mark as YAML 1.2 does."""
    for facts in ("{a: &x.y 1, b: *x.y}", "{a: 1, b: 1, ?c: 2}"):
        text = f"nodes: {{o: {{role: observer, facts: {facts}}}}}\nedges: {{o: {{stop: ok}}}}\n"
        small, large = (outcome(write(folder, "g.yaml", text + "#" * n)) for n in (1, 10**5))
        assert small == large


def outcome(path):
    try:
        return load(path).run().status
    except GraphError as error:
        return error.problems
