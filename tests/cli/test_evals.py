"""`rolegraph eval`: what it counts, what it runs again, and what it keeps apart."""

import json
import subprocess
from pathlib import Path

import pytest
from support import cli, warm_command, write
from support.providers import Provider, Reply

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

TOOLS = """
    import os
    from langgraph.store.base import BaseStore
    from rolegraph import ToolFailure, tool
    from fees import FEE

    @tool(effect="write", key="pay:{name}")
    def pay(name: str, amount: int, idempotency_key: str):
        if name == "nobody":
            raise ToolFailure("not_found", "no such person")
        with open("paid", "a", encoding="utf-8") as paid:
            paid.write(f"{idempotency_key}\\n")
        return amount - FEE

    @tool(effect="read")
    def visits(name: str, store: BaseStore):
        if name == os.environ.get("DIE_AT"):
            os._exit(9)
        seen = len(store.search(("visits",))) + len(store.list_namespaces())
        store.put(("visits",), name, {})
        assert store.get(("visits",), name).namespace == ("visits",)
        return seen
"""
PAYING = """
    input: {name: str, amount: {type: int, default: 5}}
    tools: tools.py
    nodes:
      plan:
        role: planner
        steps:
          seen: visits(input.name)
          paid: {call: "pay(input.name, input.amount + seen)", approve: input.amount > 100}
      act: {role: executor}
      decide: {role: controller}
    edges:
      plan: act
      act: decide
      decide:
        - {escalate: unpaid, catch: any}
        - {stop: paid, output: {paid: paid, seen: seen, answer: "'Paid ' + input.name"}}
"""
# It passes the cases whose `n` is in a list, and a tool call is its cost.
MARKED = """
    input: {n: int, shift: {type: int, default: 0}}
    tools: free.py
    nodes:
      plan: {role: planner, steps: {work: {call: idle(i), for_each: i in range(%d)}}}
      act: {role: executor}
      decide: {role: controller}
    edges: {plan: act, act: decide, decide: {stop: ok, output: "input.n + input.shift in %s"}}
"""
FREE = "from rolegraph import tool\n@tool(effect='read')\nasync def idle(i): return i"


@pytest.fixture
def project(folder):
    write(folder, "tools.py", TOOLS)
    write(folder, "fees.py", "FEE = 0")
    write(folder, "free.py", FREE)
    write(folder, "pay.yaml", PAYING)


def given(*cases):
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))


def paying(name, amount=5, **expect):
    return {"input": {"name": name, "amount": amount}, "expect": expect or {"status": "done"}}


def numbered(count):
    given(*({"input": {"n": n}, "expect": {"output": True}} for n in range(count)))


def marked(name, passes, calls=1):
    return write(Path(), f"{name}.yaml", MARKED % (calls, list(passes)))


def measure(*args, cases="cases.jsonl"):
    result = cli("eval", *args, "--cases", cases, "--json")
    assert result.returncode == 0, result.stderr
    return result.data


def each(field, data):
    return [trial[field] for trial in data["trials"]]


def interval(estimate, digits=4):
    return round(estimate["low"], digits), round(estimate["high"], digits)


def keys():
    return Path("paid").read_text().splitlines()


def test_a_pass_rate_has_wilsons_interval_and_repeats_that_agree_do_not_narrow_it():
    numbered(10)
    graph = marked("eight", range(8))
    for repeat in (1, 3):
        figures = measure(graph, "--repeat", repeat)["graphs"]["eight"]
        assert (figures["passed"], figures["trials"]) == (8 * repeat, 10 * repeat)
        assert interval(figures["pass_rate"]) == (0.4902, 0.9433)  # As statsmodels gives 8 of 10.


def test_copies_of_a_case_and_cases_of_one_group_count_as_one():
    graph, case = marked("all", range(4)), {"expect": {"output": True}}
    copies = [case | {"input": {"n": 0}}] * 3
    given(*copies, *(case | {"input": {"n": n}, "group": "g"} for n in (1, 2, 3)))
    assert interval(measure(graph)["graphs"]["all"]["pass_rate"]) == (0.3424, 1)  # 2 of 2.


def test_the_cheapest_graph_is_named_unless_it_is_measurably_worse():
    numbered(21)
    dear, poor, fair = marked("dear", range(8), 3), marked("poor", [0, 8]), marked("fair", range(7))
    data = measure(poor, dear)
    gap = data["graphs"]["poor"]["difference"]
    assert (gap["against"], gap["better"], gap["worse"]) == ("dear", 1, 7)
    # Bonett and Price: (2 - 8) / 23, give or take 1.96 * sqrt((10 / 23 - (6 / 23) ** 2) / 23).
    assert interval(gap["points"], 3) == (-0.508, -0.013)
    assert (data["best"], data["cheapest"], data["cheapest_by"]) == ("dear", "dear", "tool_calls")
    told = cli("eval", dear, fair, "--cases", "cases.jsonl").stdout
    assert "not measurably worse: fair. It could still be 19 points below dear." in told


def test_each_value_of_a_varied_input_has_its_own_figures():
    numbered(4)
    told = cli("eval", marked("g", range(4)), "--cases", "cases.jsonl", "--vary", "shift=0,3")
    rows = [line.split()[:4] for line in told.stdout.partition("By value\n")[2].splitlines()]
    assert rows[1:3] == [["0", "4", "4/4", "100%"], ["3", "4", "1/4", "25%"]]
    assert "8/8 g, line" in told.stderr


def test_no_trial_shares_a_key_or_a_store_with_another_or_with_a_real_run():
    real = ("run", "pay.yaml", "--set", "name=ada", "--journal", "one.db", "--json")
    assert cli(*real).data["output"]["seen"] == 0
    given(paying("ada", output={"seen": 0}, writes={"pay": 1}))
    data = measure("pay.yaml", "--repeat", 2, "--concurrency", 1, "--journal", "one.db")
    assert each("passed", data) + each("passed", measure("pay.yaml")) == [True] * 3
    assert len(keys()) == len(set(keys())) == 4


def test_a_sub_agent_has_its_trials_keys_and_store():
    graph = """
        tools: [{graph: pay.yaml, name: clerk}]
        nodes:
          plan: {role: planner, steps: {result: clerk(name='ada')}}
          act: {role: executor}
        edges: {plan: act, act: {stop: ok, output: result}}
    """
    given({"expect": {"output": {"seen": 0}, "writes": {"pay": 1}}})
    data = measure(write(Path(), "boss.yaml", graph), "--repeat", 2, "--concurrency", 1)
    assert (each("mistakes", data), len(set(keys()))) == ([[], []], 2)


def test_the_journal_of_real_runs_is_left_alone(monkeypatch):
    monkeypatch.setenv("ROLEGRAPH_JOURNAL", "real.db")
    given(paying("ada"))
    measure("pay.yaml")
    assert (Path("real.db").exists(), Path(".rolegraph/eval.db").exists()) == (False, True)


def test_after_a_crash_only_the_unfinished_trials_run(monkeypatch):
    given(paying("ada"), paying("bob", output={"seen": 0}), paying("cy"))
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "bob")
        assert cli("eval", "pay.yaml", "--cases", "cases.jsonl", "--concurrency", 1).returncode == 9
    data = measure("pay.yaml")
    assert (each("reused", data), each("passed", data)) == ([True, False, False], [True] * 3)
    assert len(keys()) == 3


def test_a_new_expectation_runs_nothing_and_changed_code_runs_all():
    given(paying("ada", output={"paid": 5}))
    assert each("passed", measure("pay.yaml")) == [True]
    given(paying("ada", output={"paid": -5}))
    assert each("mistakes", measure("pay.yaml")) == [["output.paid is 5, not -5"]]
    assert len(keys()) == 1
    Path("fees.py").write_text("FEE = 10")
    assert each("passed", measure("pay.yaml")) == [True]
    assert each("reused", measure("pay.yaml", "--run-id", "again")) == [False]


def test_text_and_writes_are_held_to_what_is_expected():
    cases = [
        (True, paying("ada", output={"answer": {"$contains": ["PAID", "ada"], "$lacks": "bob"}})),
        (False, paying("ada", output={"answer": {"$contains": ["paid", "bob"]}})),
        (False, paying("ada", output={"answer": {"$lacks": "ADA"}})),
        (False, paying("ada", 50, output={"paid": {"$matches": r"\b5\b"}})),
        (False, paying("nobody", output={"$lacks": "sorry"})),
        (True, paying("ada", writes={"pay": [{"name": {"$matches": "^a"}, "amount": 5}]})),
        (False, paying("ada", writes={"pay": [{"amount": 6}]})),
        (False, paying("ada", writes={})),
        (True, paying("nobody", writes={}, calls={"pay": 1})),
    ]
    given(*(case for _, case in cases))
    assert each("passed", measure("pay.yaml")) == [passes for passes, _ in cases]


def test_a_cases_answers_are_given_and_one_that_does_not_fit_fails_only_its_trial():
    large = paying("ada", 500)
    answered = (large | {"answers": [it]} for it in ("approve", 7))
    given(*answered, large, paying("ada") | {"answers": ["approve"]})
    for _ in range(2):
        data = measure("pay.yaml")
        assert each("passed", data) == [True, False, False, False]
        assert each("status", data) == ["done", "waiting", "waiting", "done"]
    assert len(keys()) == 2


def test_an_answer_is_not_given_again_in_a_later_visit(folder):
    twice = """
        tools: free.py
        nodes:
          first: {role: executor, steps: {a: {call: idle(1), approve: true}}}
          second: {role: executor, steps: {b: {call: idle(2), approve: true}}}
        edges: {first: second, second: {stop: ok}}
    """
    write(folder, "twice.yaml", twice)
    given(*({"answers": ["approve"] * n, "expect": {"status": "done"}} for n in (1, 2)))
    data = measure("twice.yaml")
    assert (each("status", data), each("passed", data)) == (["waiting", "done"], [False, True])


def test_a_trial_that_an_outage_spoilt_runs_again_and_a_wrong_answer_does_not(monkeypatch):
    graph = """
        models: {default: {name: "openai:m", price: {input: 1000, output: 5000}}}
        nodes: {reply: {role: observer, prompt: Say yes.}}
        edges: {reply: {stop: answered, output: reply}}
    """
    write(Path(), "ask.yaml", graph)
    given({"expect": {"output": "yes"}})
    args = "ask.yaml", "--repeat", 3, "--concurrency", 1
    with Provider() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        model.replies += [Reply(["yes"]), Reply(["no"]), Reply(status=401), Reply(["yes"])]
        first = cli("eval", *args, "--cases", "cases.jsonl")
        assert "1 failed trial ended on an error of a model's provider" in first.stderr
        data = measure(*args)
    assert (each("passed", data), each("reused", data)) == (
        [True, False, True],
        [True, True, False],
    )
    figures = data["graphs"]["ask"]
    assert (figures["pass_all"]["value"], figures["usage"]["tokens"]) == (0, 120)
    assert float(figures["usage"]["cost"]) == 0.2


def test_every_wrong_case_is_named_by_its_line_and_nothing_runs():
    wrong = {
        "expects nothing": {"input": {"name": "ada"}},
        "Did you mean 'pay'": paying("ada", writes={"pya": 1}),
        "the input 'amount'": paying("ada", "many"),
        "regular expression": paying("ada", output={"$matches": "("}),
        "not empty": paying("ada", output={"answer": {"$contains": ""}}),
        "Did you mean '$contains'": paying("ada", output={"answer": {"$contain": "a"}}),
    }
    given(paying("ada"), *wrong.values())
    result = cli("eval", "pay.yaml", "--cases", "cases.jsonl", "--json")
    assert (result.returncode, Path("paid").exists()) == (2, False)
    for line, (words, it) in enumerate(zip(wrong, result.data["problems"], strict=True), 2):
        assert (it["line"], words in f"{it['message']} {it['hint']}") == (line, True), it


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--vary amount=1", "two or more values"),
        ("--vary amont=1,2", "Did you mean 'amount'"),
        ("--vary amount=1,x", "the input 'amount'"),
        ("--vary amount=1,2 --set amount=3", "both give"),
        ("pay.yaml", "given twice"),
    ],
)
def test_wrong_flags_are_refused_before_anything_runs(flags, words):
    given(paying("ada"))
    result = cli("eval", "pay.yaml", *flags.split(), "--cases", "cases.jsonl")
    assert (result.returncode, words in result.stderr, Path("paid").exists()) == (2, True, False)


def test_cases_may_be_a_table_as_a_spreadsheet_saves_it():
    rows = [
        "sep=;",
        "Name;amount;expect.output.paid;expect.output.answer.$contains;x-note",
        '007;;5;007;"two\r\nlines"',
        ";;;;",
        '"Zoë; Al";6;7;;',
    ]
    Path("cases.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    data = measure("pay.yaml", cases="cases.csv")
    assert (each("line", data), each("mistakes", data)) == (
        [3, 6],
        [[], ["output.paid is 6, not 7"]],
    )
    assert [output["answer"] for output in each("output", data)] == ["Paid 007", "Paid Zoë; Al"]


def test_a_batch_may_be_a_table_in_which_a_bad_row_spoils_no_other():
    Path("in.csv").write_bytes(b"name,amount\nada,\nZo\xeb,1\nbob,1,200\ncy\ndi,7\n")
    line = warm_command("run", "pay.yaml", "--each", "in.csv", "--concurrency", "1", "--json")
    *rows, _ = map(json.loads, subprocess.run(line, capture_output=True).stdout.splitlines())
    told = {row["line"]: row["error"] or row["output"]["answer"] for row in rows}
    assert (told[2], told[6]) == ("Paid ada", "Paid di")
    assert ("UTF-8" in told[3], "3 cells" in told[4], "1 cell" in told[5]) == (True, True, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ada,5\n", "must be the header"),
        ('name\n"ada\nbob\n', "in.csv:2"),
        ("name,name\n", "twice"),
    ],
)
def test_a_table_that_cannot_be_trusted_runs_nothing(text, words):
    Path("in.csv").write_text(text)
    result = cli("run", "pay.yaml", "--each", "in.csv")
    assert (result.returncode, words in result.stderr, Path("paid").exists()) == (2, True, False)


def test_the_page_replaces_no_other_file_and_the_trials_are_kept():
    given(paying("ada", status="waiting"))
    result = cli("eval", "pay.yaml", "--cases", "cases.jsonl", "--html", "cases.jsonl")
    assert (result.returncode, "does not hold HTML" in result.stderr) == (2, True)
    assert each("reused", measure("pay.yaml", "--html", "out.html")) == [True]
    modes = [page.stat().st_mode & 0o777 for page in Path().rglob("*.html")]
    assert modes == [0o600] * 2


def test_the_page_plots_each_graph_and_leads_to_each_failed_run(folder, chromium):
    markup = "</h3><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"
    given(*({"name": markup, "input": {"n": n}, "expect": {"output": True}} for n in range(4)))
    graphs = marked("dear", range(4), 2), marked("<b>cheap", range(3))
    data = measure(*graphs, "--html", "a #1.html", "--run-id", "../up")
    [failed] = [trial["id"] for trial in data["trials"] if not trial["passed"]]
    with chromium.new_context(offline=True, viewport={"width": 400, "height": 800}) as context:
        tab, heard = context.new_page(), []
        tab.on("console", lambda message: heard.append(message.text))
        tab.goto((folder / "a #1.html").as_uri())
        assert [dot.get_attribute("cx") for dot in tab.locator("circle").all()] == [
            "75.0%",
            "100.0%",
        ]
        assert tab.locator(".chosen b").inner_text() == "<b>cheap chosen"
        assert tab.evaluate("document.documentElement.scrollWidth") <= 400
        assert markup in tab.locator("#failures a").inner_text()
        tab.locator("#failures a").click()
        assert failed in tab.locator("header").inner_text()
    assert heard == []
