import pytest
from support import cli, write

TOOLS = """
    from rolegraph import tool

    @tool(effect="read")
    def find(who): ...

    @tool(effect="write", approve="amount > 100", key="pay:{amount}")
    def pay(amount): ...

    def replan(account, tip, spare=None): ...
"""
GRAPH = r"""
    description: Settle a claim.
    tools: tools.py
    input: {who: str, tip: int}
    budget: {tool_calls: 9}
    nodes:
      look:
        role: planner
        goal: "Pay \e[2J what is owed"
        constraints: Never pay twice
        with: {extra: input.tip}
        steps:
          account: find(input.who)
          paid: {call: pay(account.owed + extra), when: account.owed > 0}
      act: {role: executor, concurrency: 2}
      doubt: {role: observer, expect: {it is open: account.open}}
      judge: {role: evaluator, require: {settled: paid}}
      decide: {role: controller}
      think: {role: planner, prompt: "Help {input.who}", tools: [find, pay], max_steps: 3}
      mend: {role: planner, uses: "tools.py:replan", with: {tip: input.tip}, tools: [find]}
      redo: {role: executor}
    edges:
      look: act
      act: doubt
      doubt: judge
      judge: decide
      decide:
        - {retry: act, catch: transient, max: 2}
        - {escalate: lost, catch: any}
        - {stop: paid, when: judge.ok}
        - {repair: mend, when: account.odd}
        - {escalate: hard, to: think}
      think: redo
      mend: {continue: redo, max: 1}
      redo: {stop: mended}
"""


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anatomy")
    write(folder, "tools.py", TOOLS)
    return write(folder, "graph.yaml", GRAPH)


@pytest.fixture(scope="module")
def plans(graph):
    return cli("plan", graph, "--json").data["plans"]


def test_a_written_plans_anatomy_is_printed_part_by_part(graph):
    assert cli("plan", graph, "look").stdout.strip().splitlines() == [
        "look",
        "  Goal",
        "    Pay \\x1b[2J what is owed",
        "  Known",
        "    input.tip, input.who",
        "  Constraints",
        "    Never pay twice",
        "    act makes at most 2 of the calls at once",
        "    pay() needs approval if amount > 100",
        "    pay() happens once for each key pay:{amount}",
        "    paid runs only when account.owed > 0",
        "  To fetch",
        "    account",
        "  Actions and dependencies",
        "    step     tool  effect  waits for",
        "    account  find  read    nothing",
        "    paid     pay   write   account",
        "    1. alone: account",
        "    2. alone: paid",
        "    longest chain, 2 of 2 steps: account -> paid",
        "  Success criteria",
        "    doubt: it is open: account.open",
        "    judge: settled: paid",
        "  Loops and next plans",
        "    decide: retry -> act on transient (max 2)",
        "    decide: repair -> mend when account.odd",
        "  Stop conditions",
        "    decide: stop as paid when judge.ok",
        "  Escalation criteria",
        "    decide: escalate as lost on any failure",
        "    decide: otherwise escalate as hard -> think",
        "    any failure that no edge catches",
        "    a spent budget: tool_calls 9",
    ]


def test_json_has_the_same_parts_for_every_planner(plans):
    look = plans["look"]
    assert look.keys() == plans["think"].keys() == plans["mend"].keys()
    assert (look["fetch"], look["actions"]) == (["account"], ["paid"])
    assert look["success"][1] == {"node": "judge", "name": "settled", "condition": "paid"}
    assert look["stop"][0] == {
        "node": "decide",
        "kind": "stop",
        "to": None,
        "reason": "paid",
        "when": "judge.ok",
        "catch": [],
        "max": None,
        "otherwise": False,
    }


def test_a_models_plan_has_its_tools_its_limits_and_its_own_endings(graph, plans):
    think = plans["think"]
    assert (think["made_by"], think["steps"], think["known"]) == ("model", None, ["input.who"])
    assert (think["fetch"], think["actions"]) == (["find"], ["pay"])
    assert think["constraints"][:2] == ["at most 3 steps", "pay() needs approval if amount > 100"]
    assert [edge["reason"] for edge in think["stop"]] == ["mended"]
    assert think["success"] == think["escalation"] == []
    printed = cli("plan", graph, "think").stdout
    assert "made during the run, by a model" in printed
    assert "the graph's: Settle a claim." in printed


def test_a_functions_plan_knows_its_parameters_and_a_spent_edge_escalates(plans):
    mend = plans["mend"]
    assert (mend["made_by"], mend["known"]) == ("function", ["input.tip", "account"])
    assert (mend["fetch"], mend["actions"], mend["constraints"]) == (["find"], [], [])
    assert [edge["reason"] for edge in mend["escalation"]] == ["exhausted"]
