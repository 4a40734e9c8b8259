import asyncio
import itertools

import pytest
from support import graph, in_virtual_time, now, plan, scripted, transient

from rolegraph import RunError, ToolFailure, load, tool

COUNTER = """
    input: {rounds: {type: int, default: 3, maximum: 20000}}
    state: {a: 0, b: 1}
    nodes: {decide: {role: controller}}
    edges:
      decide:
        - {continue: decide, max: input.rounds, set: {a: state.b, b: (state.a + state.b) % 1000}}
        - {stop: counted, output: {a: state.a, visits: meta.visits.decide}}
"""


def test_set_assigns_all_at_once_and_a_spent_edge_is_passed_over():
    assert load(graph(COUNTER)).run({"rounds": 7}).output == {"a": 13, "visits": 8}


@pytest.mark.slow
def test_a_long_run_is_not_cut_off_by_langgraphs_recursion_limit():
    output = load(graph(COUNTER)).run({"rounds": 10_010}).output
    assert output["visits"] == 10_011


def test_a_node_whose_only_edge_is_spent_escalates_as_exhausted():
    text = "{nodes: {see: {role: observer, facts: {}}}, edges: {see: {continue: see, max: 2}}}"
    run = load(graph(text)).run()
    assert (run.status, run.reason, run.usage.visits) == ("escalated", "exhausted", 3)


def test_only_the_last_edge_sets_the_status():
    text = """
        nodes: {cheap: {role: controller}, strong: {role: controller}}
        edges:
          cheap: [{escalate: too_hard, to: strong}]
          strong: [{stop: solved, output: cheap}]
    """
    run = load(graph(text)).run()
    assert (run.status, run.reason) == ("done", "solved")
    assert run.output == {"kind": "escalate", "to": "strong", "reason": "too_hard", "when": None}


def test_a_guard_without_a_value_escalates_and_never_falls_through():
    run = load(plan("a = echo({})", {"stop": "x", "when": "a.ok"}), tools=[scripted("echo")]).run()
    assert (run.status, run.reason, run.results) == ("escalated", "error", {"a": {}})


def failing(*kinds, edges):
    tools = [scripted(f"t{i}", ToolFailure(kind), effect="read") for i, kind in enumerate(kinds)]
    steps = {f"s{i}": f"t{i}()" for i in range(len(kinds))}
    return load(plan(steps, *edges), tools=tools).run()


@pytest.mark.parametrize(
    ("kinds", "edges", "reason"),
    [
        (["a"], [{"stop": "guarded", "when": True}], "a"),
        (["a"], [{"stop": "no", "catch": "b"}, {"stop": "yes", "catch": ["c", "a"]}], "yes"),
        (["a"], [{"stop": "no", "catch": "a", "when": "len(failures) > 1"}], "a"),
        (["a", "b"], [{"stop": "first", "catch": "b"}, {"stop": "next", "catch": "a"}], "first"),
        (["a", "b"], [{"stop": "partly", "catch": "a"}], "b"),
        (["a"], [{"retry": "act", "catch": "a", "max": 2}], "a"),
        (["a", "b"], [{"stop": "caught", "catch": "any"}], "caught"),
        (["rejected"], [{"stop": "caught", "catch": "any"}], "rejected"),
        (["unknown_outcome"], [{"stop": "caught", "catch": "any"}], "unknown_outcome"),
        ([], [{"stop": "caught", "catch": "any"}], "finished"),
    ],
)
def test_failures_take_only_edges_that_catch_them_all(kinds, edges, reason):
    assert failing(*kinds, edges=edges).reason == reason


def test_a_failure_skips_the_nodes_before_the_controller_and_unsets_old_values():
    text = """
        nodes:
          plan: {role: planner, steps: {a: flaky()}}
          act: {role: executor}
          see: {role: observer, facts: {n: a}}
          decide: {role: controller}
        edges:
          plan: act
          act: see
          see: decide
          decide:
            - {stop: failed, catch: any, output: "[has(a), has(act), has(see), failures[0].step]"}
            - {continue: act, max: 1}
            - {stop: fine}
    """
    run = load(graph(text), tools=[scripted("flaky", 1, transient(), effect="read")]).run()
    assert (run.output, run.results) == ([False, False, False, "a"], {})


def test_retry_makes_again_only_what_failed_or_was_skipped():
    steady, after = scripted("steady"), scripted("after", effect="write")
    flaky = scripted("flaky", transient(), 2, effect="read")
    retry = {"retry": "act", "catch": "transient", "max": 1}
    run = load(
        plan("a = steady(1)\nb = flaky()\nc = after(b)", retry), tools=[steady, flaky, after]
    ).run()
    assert (run.status, run.failures) == ("done", [])
    assert (steady.calls, len(flaky.calls), after.calls) == ([1], 2, [2])


def test_backoff_doubles_with_jitter():
    times = []

    @tool(effect="read")
    async def down():
        times.append(now())
        raise transient()

    retry = {"retry": "act", "catch": "transient", "max": 3, "backoff": 10}
    in_virtual_time(load(plan("a = down()", retry), tools=[down]).arun())
    shares = [
        (b - a) / wait for (a, b), wait in zip(itertools.pairwise(times), (10, 20, 40), strict=True)
    ]
    assert all(0.75 <= share <= 1.25 for share in shares)
    assert len(set(shares)) == 3


def test_a_lap_makes_calls_anew_and_counts_retries_afresh():
    flaky = scripted("flaky", transient(), 1, transient(), 2, effect="write")
    edges = {"retry": "act", "catch": "transient", "max": 1}, {"continue": "plan", "max": 1}
    run = load(plan("a = flaky()", *edges), tools=[flaky]).run()
    assert (run.status, run.results) == ("done", {"a": 2})


DOUBTING = """
    nodes:
      plan: {role: planner, steps: "who = name()\\nnew = clock(who)\\nrule = policy()"}
      act: {role: executor}
      see:
        role: observer
        facts: {age: 10 - new, limit: rule}
        expect: {it is current: see.age < 1}
      decide: {role: controller}
    edges:
      plan: act
      act: see
      see: decide
      decide: [{retry: act, catch: doubt, max: 1}, {stop: current}]
"""


def test_a_failed_expectation_doubts_only_the_reads_that_it_rests_on():
    scripts = {"name": ["x"], "clock": [3, 10], "policy": [1]}
    tools = [scripted(name, *script, effect="read") for name, script in scripts.items()]
    run = load(graph(DOUBTING), tools=tools).run()
    assert (run.reason, [len(tool.calls) for tool in tools]) == ("current", [1, 2, 1])


def test_a_doubt_says_what_was_expected_and_what_was_read():
    tools = [scripted(name, 3, effect="read") for name in ("name", "clock", "policy")]
    [doubt] = load(graph(DOUBTING), tools=tools).run().failures
    assert doubt.message == "expected that it is current, but `see.age < 1` is false (see.age = 7)"


def test_retry_takes_an_executor_back_to_the_plan_that_it_ran():
    text = """
        nodes:
          look: {role: planner, steps: {a: read()}}
          fetch: {role: executor}
          change: {role: planner, steps: {b: flaky(a)}}
          act: {role: executor}
          decide: {role: controller}
        edges:
          look: fetch
          fetch: change
          change: act
          act: decide
          decide: [{retry: fetch, catch: any, max: 1}, {stop: done, output: fetch.results}]
    """
    tools = [scripted("read", 5, effect="read"), scripted("flaky", transient(), 6)]
    assert load(graph(text), tools=tools).run().output == {"a": 5}


def asking():
    find = scripted("find", ToolFailure("not_found"), "found", effect="read")
    ask = {"ask": "plan", "catch": "not_found", "for": "number", "max": 1}
    ask["say"] = "{{Order}} {input.number:03} is {failures[0].kind}. Which?"
    graph = plan("a = read()\nb = put()\nc = find(input.number)", ask, input={"number": "int"})
    tools = [scripted("read", effect="read"), scripted("put", effect="write"), find]
    return load(graph, tools=tools), tools


def test_ask_pauses_and_the_answer_becomes_input_with_reads_made_again_but_no_write():
    agent, (read, put, find) = asking()
    run = agent.run({"number": 7})
    assert (run.status, run.pending[0].question) == ("waiting", "{Order} 007 is not_found. Which?")
    run = agent.resume(run.id, {run.pending[0].id: 8})
    assert (run.status, find.calls, len(read.calls), len(put.calls)) == ("done", [7, 8], 2, 1)


def test_an_answer_of_the_wrong_type_is_refused_and_can_be_given_again():
    agent, _ = asking()
    run = agent.run({"number": 7})
    with pytest.raises(RunError, match="must be int"):
        agent.resume(run.id, {run.pending[0].id: "eight"})
    assert agent.resume(run.id).pending == run.pending
    assert agent.resume(run.id, {run.pending[0].id: 8}).status == "done"


def test_calls_are_counted_before_they_start_and_no_edge_catches_a_spent_budget():
    echo = scripted("echo")
    step = {"call": "echo(i)", "for_each": "i in range(50)", "optional": True}
    budget = {"tool_calls": 7, "output": "meta.usage.tool_calls"}
    graph = plan({"a": step}, {"stop": "caught", "catch": ["any", "budget"]}, budget=budget)
    run = load(graph, tools=[echo]).run()
    assert (run.status, run.reason, run.output, len(echo.calls)) == ("escalated", "budget", 7, 7)


@pytest.mark.parametrize(("visits", "reason"), [(3, "budget"), (4, "counted")])
def test_a_budget_of_visits_is_exact(visits, reason):
    run = load(graph(COUNTER) | {"budget": {"visits": visits}}).run()
    assert (run.reason, run.usage.visits) == (reason, visits)


def test_a_budget_of_seconds_cuts_off_reads_but_lets_a_write_finish():
    async def slow():
        await asyncio.sleep(20)
        return "finished"

    policies = {
        "look": {"effect": "read", "touches": "a"},
        "put": {"effect": "write", "touches": "b"},
    }
    graph = plan("a = look()\nb = put()\nc = put()", budget={"seconds": 5}, policies=policies)
    run = in_virtual_time(load(graph, tools={"look": slow, "put": slow}).arun())
    assert (run.reason, run.results, run.usage.tool_calls) == ("budget", {"b": "finished"}, 2)
