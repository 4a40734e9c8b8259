import html
import json
import os
import random
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest
from support import LEDGERLY, ROOT, cli, plan, program, scripted, write
from support.drawings import faults, group, texts

from rolegraph import RolegraphError, load
from rolegraph._views.drawing import Diagram, Edge, Node, dot, mermaid, svg

SHIPPED = [
    path
    for path in sorted([*ROOT.glob("graphs/*.yaml"), *ROOT.glob("case_studies/*/*.yaml")])
    if not path.name.endswith(".test.yaml")
]
ROLES = ["planner", "executor", "observer", "evaluator", "controller"]
KINDS = ["continue", "branch", "retry", "repair", "ask", "stop", "escalate"]
HOSTILE = {  # What is given, and what must be shown if that differs.
    "</svg><script>x()</script>": None,
    "<img src=x onerror=x()>": None,
    '"] ; } \' " |': None,
    "a<br>b": None,
    "end": None,
    "a --> b -> c": None,
    "%%{init: {}}%% x": None,
    "\\N \\n \\l \\": None,
    "&amp; &#60; #60; ]]>": None,
    "`**a** _b_ __c__`": None,
    "1. a": None,
    "$$x$$ fa:fa-car": None,
    "direction LR": None,
    "style a:#fff; www.a.b": None,
    "返金 환불 שלום 😀": None,
    "one\ntwo\r\n\tthree": "one two three",
    "\x00\x1b[2J\x85\uffff": "\\x00\\x1b[2J\\x85\\uffff",
    "\u202e\u200f\u2028\ud800": "\\u202e\\u200f\\u2028\\ud800",
}
needs_dot = pytest.mark.usefixtures("graphviz")


@pytest.fixture
def graphviz():
    program("dot")


def agent(steps="a = get()", *edges, **top):
    tools = [scripted("get", effect="read"), scripted("put", effect="write")]
    return load(plan(steps, *edges, **top), tools=tools)


def random_diagram(seed):
    chance = random.Random(seed)

    def words():
        parts = ["a.b", "==", "退款金额", "x" * chance.randint(1, 50), "not", "[1, 2]"]
        return " ".join(chance.choices(parts, k=chance.randint(1, 8)))

    names = [f"n{n}" + "_x" * chance.randint(0, 20) for n in range(chance.randint(1, 12))]
    nodes = [Node(name, chance.choice(ROLES), [words()] * chance.randint(0, 1)) for name in names]
    edges = []
    for _ in range(chance.randint(0, 3 * len(names))):
        kind, when = chance.choice(KINDS), chance.choice([None, words()])
        target = None if kind in ("stop", "escalate") else chance.choice(names)
        edges.append(Edge(chance.choice(names), target, kind, words(), when))
    return Diagram(words(), nodes, edges, names[0], [words()])


def everywhere(text):
    """A diagram with `text` in nine places, each on a line of its own."""
    edges = [Edge(text, text, "retry", details=[text]), Edge(text, None, "stop", text)]
    inner = Diagram("p", [Node(text, "read", [text])], [], details=[text])
    return Diagram(text, [Node(text, "controller", [text])], edges, text, [text], [inner])


@pytest.mark.slow
@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_nothing_overlaps_in_a_shipped_graph(path):
    assert faults(load(path).draw()) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_nothing_overlaps_in_a_random_graph_with_or_without_a_run(seed):
    diagram = random_diagram(seed)
    visits = {node.name: 1234 for node in diagram.nodes[::2]}
    run = {"visits": visits, "taken": {(name, 0): 1234 for name in visits}, "failed": list(visits)}
    drawing = svg(diagram, **run if seed % 2 else {})
    assert faults(drawing) == []
    assert drawing.count("data-node=") == len(diagram.nodes)
    assert drawing.count("data-edge=") == len(diagram.edges)


def test_the_check_of_geometry_sees_a_box_that_is_moved_onto_another():
    drawing = agent().draw()
    first, second = (group(drawing, node=name)[0].get("transform") for name in ("plan", "act"))
    found = {fault[0] for fault in faults(drawing.replace(second, first))}
    assert found == {"overlap", "spills"}
    x, y = map(float, re.findall(r"[\d.]+", second))
    assert "runs through" in str(faults(drawing.replace(second, f"translate({x} {y - 15})")))


def test_an_edge_shows_its_order_kind_catches_guard_and_bound():
    edge = {
        "retry": "act",
        "catch": ["transient", "doubt"],
        "when": "input.n > 1",
        "max": "input.n",
    }
    drawing = agent("a = get()", edge, input={"n": "int"}, budget={"seconds": 60}).draw()
    label = ["1. retry", "catch transient, doubt", "when input.n > 1", "max input.n"]
    assert texts(group(drawing, from_="decide", edge=0)) == label
    assert texts(group(drawing, node="plan")) == ["planner", "plan", "1 step"]
    assert "budget: seconds 60" in texts(ET.fromstring(drawing))


def test_a_long_guard_is_wrapped_and_loses_nothing():
    guard = " or ".join(f"a == {n}" for n in range(15))
    drawing = agent("a = get()", {"stop": "early", "when": guard}).draw()
    lines = texts(group(drawing, from_="decide", edge=0))[1:]
    assert " ".join(lines) == f"when {guard}"
    assert max(map(len, lines)) <= 28


def test_roles_and_kinds_differ_without_colour_and_are_in_the_legend():
    edges = [Edge("a0", "a1", kind) for kind in KINDS]
    drawing = svg(Diagram("g", [Node(f"a{n}", role) for n, role in enumerate(ROLES)], edges))
    legend = list(ET.fromstring(drawing).iter())
    assert texts(legend[0])[-12:] == ROLES + KINDS
    outlines = [part.get("d") for part in legend if part.get("class") == "rg-shape"][-5:]
    assert len(set(outlines)) == 5
    strokes = [group(drawing, from_="a0", edge=n) for n in range(7)]
    assert len({(s[0].get("stroke-dasharray"), s[1].get("d")) for s in strokes}) == 7


def test_a_runs_path_stands_out_and_the_rest_is_dimmed():
    edges = [Edge("a", "a", "retry"), Edge("a", "b"), Edge("a", None, "escalate", "lost")]
    diagram = Diagram("g", [Node("a", "controller"), Node("b", "executor")], edges, "a")
    drawing = svg(diagram, visits={"a": 3}, taken={("a", 0): 2, ("a", 2): 1}, failed=["a"])
    states = [group(drawing, from_="a", edge=n).get("class").split()[1] for n in range(3)]
    assert states == ["rg-taken", "rg-dim", "rg-taken"]
    assert texts(group(drawing, node="a"))[2:] == ["ran 3 times", "FAILED"]
    assert texts(group(drawing, from_="a", edge=0))[-1] == "taken 2 times"
    assert "rg-dim" in group(drawing, node="b").get("class")
    assert "rg-dim" not in group(svg(diagram), node="b").get("class")


def test_drawings_can_share_a_page():
    one, other = agent().draw(), svg(random_diagram(1), visits={})
    style = ET.fromstring(one).findtext("{*}style")
    assert style == ET.fromstring(other).findtext("{*}style")
    selectors = ",".join(re.findall(r"(?:^|(?<=[{}]))([^{}@]+)\{", style)).split(",")
    assert all(selector.startswith(".rg-drawing ") for selector in selectors)
    assert " id=" not in one + other


def test_a_plan_shows_why_each_step_waits():
    steps = {"a": "get()", "b": "get(a)", "c": {"call": "put(1)", "after": "a", "approve": True}}
    drawn = agent(steps)
    links = re.findall(r"p0s(\d) \S+ p0s(\d)", drawn.draw("mermaid"))
    assert sorted(links) == [("0", "1"), ("0", "2"), ("1", "2")]
    assert 'p0s0 -.->|"after"| p0s2' in drawn.draw("mermaid")
    assert 'p0s1 -.-o|"effect"| p0s2' in drawn.draw("mermaid")
    assert texts(group(drawn.draw(), step="c")) == ["write", "c", "put()", "needs approval"]
    assert "data-step" not in drawn.draw(plans=False)


@pytest.mark.slow
@pytest.mark.parametrize("needs", ["none", "the last", "any"])
def test_a_plan_of_2000_steps_is_drawn_in_groups_that_count_them_all(needs):
    chance = random.Random(0)
    steps = {"s0": "get()"}
    for n in range(1, 2000):
        earlier = {"none": [], "the last": [n - 1], "any": chance.choices(range(n), k=3)}[needs]
        steps[f"s{n}"] = f"get([{', '.join(f's{m}' for m in earlier)}])"
    drawing = agent(steps).draw()
    boxes = [texts(box)[-1] for box in ET.fromstring(drawing).findall(".//*[@data-step]")]
    assert len(boxes) <= 40
    counts = (box.removesuffix("get()").removesuffix(" of ").replace(",", "") for box in boxes)
    assert sum(int(count or 1) for count in counts) == 2000
    assert faults(drawing) == []


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_stays_text_in_svg(text):
    drawing = svg(everywhere(text))
    root = ET.fromstring(drawing.encode())
    assert texts(root).count(HOSTILE[text] or text) == 9
    tags = {part.tag.rpartition("}")[2] for part in root.iter()}
    assert tags == {"svg", "title", "style", "g", "rect", "path", "text"}
    assert faults(drawing) == []


@needs_dot
@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_stays_text_in_graphviz(text):
    source = dot(everywhere(text)).encode()
    result = subprocess.run(["dot", "-Tjson"], input=source, capture_output=True, check=True)
    shown = re.findall(r'"text": (".*")', result.stdout.decode())
    assert [json.loads(part) for part in shown].count(HOSTILE[text] or text) == 9


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_is_only_words_and_entities_in_mermaid(text):
    source = mermaid(everywhere(text))
    lines = [line for label in re.findall(r'"(.*)"', source) for line in label.split("<br>")]
    assert all(re.fullmatch(r"([\w .,()=']|#\d+;)*", line) for line in lines)
    assert not any("direction " in line for line in lines)
    shown = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), line) for line in lines]
    assert not any(re.search(r"\\n|\$\$|:fa-", line) for line in shown)
    assert [line.replace("\u2060", "") for line in shown].count(HOSTILE[text] or text) == 9
    assert re.sub('".*"', "", source) == re.sub('".*"', "", mermaid(everywhere("plain")))


def test_hostile_text_in_a_graph_file_stays_text():
    edge = {"stop": "</svg>", "when": "a == '<script>'"}
    drawing = agent("end = get()\na = get()", edge, name="<b>&").draw()
    assert {"<b>&", "</svg>", "when a == '<script>'", "end"} <= set(texts(ET.fromstring(drawing)))
    assert html.escape("<script>") in drawing


def test_an_agent_shows_itself_in_a_notebook_and_refuses_an_unknown_format():
    assert group(agent()._repr_svg_(), node="decide") is not None
    with pytest.raises(RolegraphError, match=r"no format 'png'.*mermaid, dot, svg"):
        agent().draw("png")


@pytest.mark.slow
def test_draw_takes_its_format_from_the_flag_or_else_the_suffix(folder):
    path = LEDGERLY / "investigation.yaml"
    drawn = load(path)
    assert cli("draw", path).stdout == drawn.draw("mermaid")
    assert cli("draw", path, "-o", "a.SVG").stdout == "Wrote a.SVG\n"
    assert (folder / "a.SVG").read_text(encoding="utf-8") == drawn.draw()
    data = cli("draw", path, "-o", "b.txt", "--format", "dot", "--no-plans", "--json").data
    assert data == {"format": "dot", "file": "b.txt", "drawing": drawn.draw("dot", plans=False)}
    assert (folder / "b.txt").read_text(encoding="utf-8") == data["drawing"]


def test_draw_writes_utf8_in_any_locale(folder):
    write(
        folder, "g.json", {"nodes": {"退": {"role": "controller"}}, "edges": {"退": {"stop": "x"}}}
    )
    result = cli("draw", "g.json", env=os.environ | {"PYTHONIOENCODING": "ascii"}, encoding="utf-8")
    assert "退" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["g.json", "-o", "old.png"], "names no format"),
        (["g.json", "-o", "old.png", "--format", "png"], "no format 'png'"),
        (["g.json", "-o", "nowhere/a.svg"], "cannot be written: No such file"),
        (["g.json", "-o", "./g.json", "--format", "svg"], "does not hold SVG"),
        (["g.json", "-o", "y.svg", "--format", "dot"], "a name for SVG, not DOT"),
        (["missing.yaml", "-o", "old.png", "--format", "svg"], "missing.yaml"),
    ],
)
def test_draw_refuses_bad_usage_and_loses_nothing(folder, args, cause):
    files = write(folder, "g.json", plan("a = get()", needs="get")), write(folder, "old.png", "old")
    before = [file.read_bytes() for file in files]
    result = cli("draw", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert [file.read_bytes() for file in files] == before
