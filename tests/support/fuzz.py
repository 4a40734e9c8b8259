"""Seeded fuzzers: whatever the text, the answer is a value or one of our own errors, and soon.

For a long run: python tests/support/fuzz.py TARGET SECONDS
"""

import contextlib
import itertools
import random
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from rolegraph import GraphError, load, tool
from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.values import Unstorable, to_value
from rolegraph._checks.model_plans import verify
from rolegraph._engine.prompts.reasoning import without_thinking
from rolegraph._engine.prompts.replies import Reader
from rolegraph._graph.plans import split_statements

SLOWEST = 20  # Seconds of CPU for one input.

GRAPH = """\
version: 1
x-shared: &shared {catch: transient, max: 2}
models: {cheap: {name: "openai:x", price: {input: 1, output: 2}}}
input: {n: {type: int, default: 2, maximum: 9}, who: "list[str] | None"}
state: {seen: "[]"}
budget: {tool_calls: 30, seconds: 60}
policies: {put: {key: "k:{x}", approve: x > 1}}
nodes:
  plan:
    role: planner
    steps:
      a: get(x=input.n)
      b: {call: put(i), for_each: i in range(input.n), retry: 1, recheck: [a], undo: put(0)}
  act: {role: executor, take: 2}
  see: {role: observer, facts: {it: "[v for v in b if v]"}, expect: {fine: a.v > 0}}
  judge: {role: evaluator, prompt: "Is {see.it} good?", returns: {score: float}}
  decide: {role: controller}
edges:
  plan: act
  act: see
  see: judge
  judge: decide
  decide:
    - {<<: *shared, retry: act, backoff: 0.2}
    - {ask: plan, catch: odd, for: n, say: "How many, {input.who}?", max: input.n}
    - {repair: plan, when: not judge.ok, max: 1, set: {seen: "state.seen + [a]"}}
    - {stop: done, output: {all: b}}
"""
EXPRESSIONS = [
    "[x.n * 2 for x in rows if x.n > 1 and has(x.name)][::-1]",
    "f'{price:.2f} {text!r} {rows[0].name}' + join(sorted(keys(rows[0])), ', ')",
    "max(rows, key='n').n ** 2 // 3 % 5 if text in ['a'] else {**rows[0], 'k': -0.10}",
    "sum([price, 1.5]) / len(range(10)) >= round(Decimal('1e3'), 2) or date('2024-01-01').year",
    "{k: v for k, v in zip(split(upper(text)), enumerate(list(text * 3)))}",
]
REPLY = '''<think>Hm.</think>Plan:
```python
1. a = get(x=input.n)  # First.
b = put(x=[r.v for r in a.rows], **{"y": """two
lines"""})
if a:
    c = get(f"{a.v}")
```
Answer: done'''
PIECES = [
    *"()[]{}:,.'\"#*-&!|>%@`\\\n\t =\0\ufeff\u201c\u00e9",
    *(
        "null",
        "true",
        "9" * 30,
        "1e999",
        "-1",
        "0",
        "**",
        " for x in ",
        " if ",
        "lambda: ",
        "__class__",
    ),
    *(
        "__import__('os')",
        "eval",
        "open('x')",
        "*shared",
        "<<: ",
        "--- ",
        "? ",
        "!!binary ",
        "\U0001f600",
    ),
    *(
        "input",
        "plan",
        "act",
        "decide",
        "put",
        "max: ",
        "when: ",
        "catch: any",
        "stop",
        "[]",
        "{}",
        "rows",
    ),
]


@tool(effect="read")
def get(x: int) -> dict[str, int]: ...


@tool(effect="write")
def put(x, y: str = ""): ...


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 3, 12])
        other = rng.randrange(len(text) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", text[other : other + 20]])
        text = text[:start] + piece * rng.choice([1] * 30 + [2, 500]) + text[end:]
    return text


def fuzz_files(rng, folder):
    lines = GRAPH.splitlines(keepends=True)
    if rng.random() < 0.5:  # Well-formed YAML with a wrong value gets further than broken YAML.
        place = rng.randrange(len(lines))
        words = lines[place].split(" ")
        at = rng.randrange(len(words))
        tail = words[at][len(words[at].rstrip(",:}\n")) :]
        words[at] = rng.choice([*PIECES[30:], *GRAPH.replace(",", " ").split()]).rstrip(":}") + tail
        lines[place] = " ".join(words)
    text = "".join(lines) if "".join(lines) != GRAPH else mutated(GRAPH, rng)
    (folder / "graph.yaml").write_text(text, encoding="utf-8")
    yield text
    with contextlib.suppress(GraphError):
        load(folder / "graph.yaml", tools=[get, put]).check()


def fuzz_expressions(rng, _):
    yield (text := mutated(rng.choice(EXPRESSIONS), rng))
    values = {"rows": [{"n": 2, "name": "b"}], "price": Decimal("1.10"), "text": "a b"}
    before = repr(values)
    with contextlib.suppress(Fault, EvaluationError):
        result = rng.choice([Expression.of] * 4 + [Expression.template])(text)(values)
        try:
            to_value(result)
        except Unstorable as error:  # Any other object would be a way out of the language.
            if "holds an object" in str(error):
                raise
    assert repr(values) == before


def fuzz_plans(rng, _, graphs=[]):  # noqa: B006 (it keeps the one graph)
    from rolegraph._checks import checked_graph

    if not graphs:
        nodes = {"think": {"role": "planner", "prompt": "Go."}}
        graphs.append(
            checked_graph({"nodes": nodes, "edges": {"think": {"stop": "x"}}}, [get, put])
        )
    [graph] = graphs
    yield (text := mutated(REPLY, rng))
    statements = list(Reader(graph.tools).statements(without_thinking(text), is_whole=True))
    verify(statements, graph, graph.tools, {"input": {"n": 1}}, 25)
    with contextlib.suppress(Fault):
        split_statements(text)


TARGETS = {"files": fuzz_files, "expressions": fuzz_expressions, "plans": fuzz_plans}


def fuzz(target, seeds):
    count = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            case, began = TARGETS[target](random.Random(seed), Path(folder)), time.process_time()
            text = next(case)
            try:
                next(case, None)
                assert time.process_time() - began < SLOWEST
            except Exception as error:
                error.add_note(f"seed {seed}: {text[:3000]!r}")
                raise
            count += 1
    return count


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[2])
    seeds = itertools.takewhile(
        lambda _: time.monotonic() < end, itertools.count(int((sys.argv[3:] or [0])[0]))
    )
    print(f"{sys.argv[1]}: {fuzz(sys.argv[1], seeds):,} inputs, {time.process_time():.0f} s of CPU")
