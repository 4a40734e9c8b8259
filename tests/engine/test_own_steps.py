"""An executor with steps of its own does what a planner and an executor would do together."""

import pytest
from support import APPROVE, Bank, cli, graph, plan, scripted, transient, write

from rolegraph import GraphError, RunError, load


def own(steps, *edges, executor=None, **top):
    whole = plan(steps, *edges, executor={"steps": steps, **(executor or {})}, **top)
    del whole["nodes"]["plan"], whole["edges"]["plan"]
    return whole


def test_it_needs_no_planner_and_its_steps_are_names():
    agent = load(
        own("a = get(1)\nb = get(a + 1)", {"stop": "x", "when": "b", "output": "[a, b]"}),
        tools=[scripted("get", effect="read")],
    )
    run = agent.run()
    assert (run.output, run.usage.visits) == ([1, 2], 2)
    assert agent.replay(run.id).difference is None


@pytest.mark.parametrize("edge", ["retry", "repair"])
def test_going_back_keeps_the_calls_that_finished(edge):
    bank, get = Bank(), scripted("get", transient(), 1, effect="read")
    whole = own("a = pay(5)\nb = get(a.paid)", {edge: "act", "catch": "transient", "max": 1})
    run = load(whole, tools=[bank.keyless(), get]).run()
    assert (run.status, bank.paid, get.calls) == ("done", [5], [5, 5])


def test_with_is_worked_out_on_each_arrival_and_not_after_a_pause():
    bank, steps = Bank(), {"a": {"call": "pay(amount)", "approve": True}}
    whole = own(
        steps, {"continue": "act", "max": 1}, executor={"with": {"amount": "meta.usage.visits"}}
    )
    agent = load(whole, tools=[bank.keyless()])
    run = agent.run()
    while run.pending:
        run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert (run.status, bank.paid) == ("done", [1, 3])


@pytest.mark.parametrize(("edge", "paid"), [("retry", [5]), ("repair", [5, 6])])
def test_a_retry_keeps_with_as_it_was_and_a_repair_works_it_out_anew(edge, paid):
    bank, get = Bank(), scripted("get", transient(), 1, effect="read")
    back = {edge: "act", "catch": "transient", "max": 1, "set": {"n": "state.n + 1"}}
    whole = own("a = pay(v)\nb = get(a)", back, executor={"with": {"v": "state.n"}}, state={"n": 5})
    assert (load(whole, tools=[bank.keyless(), get]).run().status, bank.paid) == ("done", paid)


def test_a_run_does_not_move_to_a_graph_in_which_its_executor_is_a_planner(durable):
    steps, tools = {"a": {"call": "pay(1)", "approve": True}}, [Bank().keyless()]
    old, new = own(steps), own(steps)
    new["nodes"] |= {"act": {"role": "planner", "steps": steps}, "do": {"role": "executor"}}
    new["edges"] |= {"act": "do", "do": "decide"}
    with load(old, tools=tools, journal=durable) as agent:
        run = agent.run()
    with (
        load(new, tools=tools, journal=durable) as agent,
        pytest.raises(RunError, match="cannot go on without the executor 'act'"),
    ):
        agent.resume(run.id, {run.pending[0].id: APPROVE}, allow_changed=True)


def test_the_latest_plan_is_still_a_planners():
    whole = graph("""
        nodes:
          plan: {role: planner, steps: {b: get(a + 1)}}
          first: {role: executor, steps: {a: get(1)}}
          second: {role: executor}
        edges: {plan: first, first: second, second: {stop: done, output: b}}
    """)
    get = scripted("get", effect="read")
    assert (load(whole, tools=[get]).run().output, get.calls) == (2, [1, 2])


def test_a_failure_that_skips_it_unsets_its_steps():
    whole = graph("""
        nodes:
          first: {role: executor, steps: {a: flaky()}}
          second: {role: executor, steps: {b: get(1)}}
          decide: {role: controller}
        edges:
          first: second
          second: decide
          decide:
            - {stop: failed, catch: any, output: has(b)}
            - {continue: first, max: 1}
            - {stop: done}
    """)
    tools = [scripted("flaky", 1, transient(), effect="read"), scripted("get", effect="read")]
    run = load(whole, tools=tools).run()
    assert (run.reason, run.output) == ("failed", False)


def test_check_gives_the_bounds_and_warnings_of_the_long_form():
    tools = [scripted("get", effect="read"), Bank().keyless()]
    steps, edge = "a = get(1)\nb = pay(a)", {"retry": "act", "catch": "transient", "max": 2}
    short, long = (load(form(steps, edge), tools=tools).check() for form in (own, plan))
    assert [it.code for it in short.problems] == [it.code for it in long.problems] != []
    assert (short.bounds.tool_calls, short.bounds.writes) == (
        long.bounds.tool_calls,
        long.bounds.writes,
    )


def test_a_verdict_before_it_guards_its_write():
    whole = graph("""
        input: {n: int}
        nodes:
          small: {role: evaluator, require: {small: input.n < 9}}
          decide: {role: controller}
          act: {role: executor, steps: {a: pay(input.n)}}
        edges:
          small: decide
          decide: [{continue: act, when: small.ok}, {escalate: large}]
          act: {stop: paid}
    """)
    assert load(whole, tools=[Bank().keyless()]).check().problems == []
    whole["edges"]["decide"] = "act"
    assert [it.code for it in load(whole, tools=[Bank().keyless()]).check().problems] == [
        "unchecked-write"
    ]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"plan": "p.yaml"}, "both `steps` and `plan`"),
        ({"runs": "other"}, "both `steps` and `runs`"),
        ({"take": 1}, "Move `steps` to a planner"),
        ({"steps": None}, "`steps` is empty"),
        ({"steps": "a = gett(1)"}, "Did you mean 'get'"),
        ({"steps": "a = get(b)"}, "nothing is called 'b'"),
        ({"with": {"n": "nothing"}}, "nothing is called 'nothing'"),
    ],
)
def test_a_mistake_is_named(keys, said):
    with pytest.raises(GraphError, match=said):
        load(own("a = get(1)", executor=keys), tools=[scripted("get")])


@pytest.mark.slow
def test_a_plan_file_shows_in_every_view(folder):
    write(
        folder, "tools.py", "from rolegraph import tool\n@tool(effect='read')\ndef get(x): return x"
    )
    write(folder, "p.yaml", "goal: Look twice\nsteps: {a: get(n), b: get(a + 1)}")
    act = {"role": "executor", "plan": "p.yaml", "with": {"n": 1}}
    whole = {"tools": ["tools.py"], "nodes": {"act": act}, "edges": {"act": {"stop": "done"}}}
    write(folder, "g.json", whole)
    assert cli("plan", "g.json", "--json").data["plans"]["act"]["longest_chain"] == ["a", "b"]
    assert "Look twice" in cli("draw", "g.json", "--format", "mermaid").stdout
    assert cli("run", "g.json", "--run-id", "r", "--json").data["results"] == {"a": 1, "b": 2}
    cli("show", "r", "--html", "r.html")
    assert "b = get(a + 1)" in (folder / "r.html").read_text()
