"""Graph files as tools."""

import asyncio

import pytest
from support import APPROVE, Bank, cli, in_virtual_time, plan, scripted, transient, write

from rolegraph import GraphError, RunError, load, tool
from rolegraph.testing import ScriptedModel

EACH = {"parts": {"call": "worker(n)", "for_each": "n in [1, 200, 300]"}}


def worker(folder, steps="paid = pay(input.n)", *edges, needs=("pay",), **top):
    graph = plan(steps, *edges, input={"n": "int"}, needs=list(needs), **top)
    graph["edges"]["decide"][-1]["output"] = "act.results"
    write(folder, "worker.json", graph)


def boss(steps=EACH, *edges, **top):
    return plan(steps, *edges, tools=[{"graph": "worker.json"}], **top)


def test_subagents_run_side_by_side_and_their_use_counts_as_the_callers(folder):
    @tool(effect="read")
    async def slow(n):
        await asyncio.sleep(10)
        return n

    worker(folder, "a = slow(input.n)", needs=["slow"])
    run = in_virtual_time(load(boss(), tools=[slow]).arun())
    assert run.results["parts"] == [{"a": 1}, {"a": 200}, {"a": 300}]
    assert (round(run.usage.seconds), run.usage.tool_calls, run.usage.visits) == (10, 3, 12)


def test_the_callers_policy_binds_them_and_their_requests_rise_to_it(folder, durable):
    bank = Bank()
    worker(folder, "fee = pay(0)\npaid = pay(input.n)")

    def agent():
        graph = boss(policies={"pay": {"approve": "amount > 100"}}, budget={"tool_calls": 6})
        return load(graph, tools=[bank.keyless()], journal=durable)

    run = agent().run()
    first, second = run.pending
    assert (first.args["amount"], sorted(bank.paid)) == (200, [0, 0, 0, 1])
    edit = {"type": "edit", "edited_action": {"args": {"amount": 30}}}
    assert agent().resume(run.id, {second.id: edit}).pending == [first]
    run = agent().resume(run.id, {first.id: APPROVE})
    assert (run.status, sorted(bank.paid), run.usage.tool_calls) == (
        "done",
        [0, 0, 0, 1, 30, 200],
        6,
    )
    assert agent().replay(run.id).difference is None
    assert "parts[1]/paid = pay(amount=200" in cli("show", run.id, "--journal", durable).stdout


def test_a_subagents_question_rises_too(folder):
    ask = {"ask": "plan", "when": "input.n == 0", "for": "n", "say": "How much?", "max": 1}
    worker(folder, "a = echo(input.n)", ask, needs=["echo"])
    agent = load(boss("a = worker(0)"), tools=[scripted("echo")])
    run = agent.run()
    with pytest.raises(RunError, match="must be int"):
        agent.resume(run.id, {run.pending[0].id: "many"})
    assert agent.resume(run.id, {run.pending[0].id: 5}).results == {"a": {"a": 5}}


@pytest.mark.parametrize(("own", "theirs", "reason"), [(None, 4, "budget"), (1, None, "caught")])
def test_the_callers_budget_ends_the_run_and_a_subagents_own_only_its_call(
    folder, own, theirs, reason
):
    bank = Bank()
    worker(folder, "a = pay(1)\nb = pay(2)", budget={"tool_calls": own})
    graph = boss(EACH, {"stop": "caught", "catch": "escalated"}, budget={"tool_calls": theirs})
    run = load(graph, tools=[bank.keyless()]).run()
    assert (run.reason, len(bank.paid), run.usage.tool_calls) == (reason, theirs or 3, theirs or 3)


def test_models_and_their_budget_are_shared(folder):
    nodes = {"say": {"role": "observer", "prompt": "Say {input.n}."}}
    write(
        folder,
        "worker.json",
        {"input": {"n": "int"}, "nodes": nodes, "edges": {"say": {"stop": "x"}}},
    )
    model = ScriptedModel(lambda messages: "Said.")
    run = load(boss(budget={"model_calls": 2}), model=model).run()
    assert (run.reason, len(model.prompts), run.usage.model_calls) == ("budget", 2, 2)
    with pytest.raises(GraphError, match="has no price"):
        load(boss(budget={"cost": 1}), model=model)


def test_an_escalation_is_a_failure_with_its_reason_and_output(folder):
    worker(folder, {}, {"escalate": "too_hard", "when": True, "output": "input.n"})
    [failure] = load(boss("a = worker(7)"), tools=[Bank().keyless()]).run().failures
    assert (failure.kind, failure.data) == ("escalated", {"reason": "too_hard", "output": 7})


def test_a_retry_takes_a_subagent_on_from_what_failed_and_repeats_no_write(folder):
    bank, flaky = Bank(), scripted("flaky", transient(), 1, effect="read")
    worker(folder, "paid = pay(input.n)\nb = flaky()", needs=["pay", "flaky"])
    agent = load(
        boss("a = worker(5)", {"retry": "act", "catch": "any", "max": 1}),
        tools=[bank.keyless(), flaky],
    )
    run = agent.run()
    assert (run.status, bank.paid, agent.replay(run.id).difference) == ("done", [5], None)


@pytest.mark.parametrize(
    "edges", [[], [{"continue": "plan", "catch": "unknown_outcome", "max": 2}]]
)
def test_an_unknown_outcome_in_a_subagent_waits_for_a_person_across_laps(folder, edges):
    bank = Bank(TimeoutError())
    worker(folder, "paid = pay(input.n)\nmore = pay(1)")
    agent = load(boss("a = worker(5)", *edges), tools=[bank.keyless()])
    run = agent.run()
    assert (run.reason, bank.paid, len(run.pending)) == ("unknown_outcome", [5], 1)
    run = agent.resume(run.id, {run.pending[0].id: "happened"})
    assert (run.status, bank.paid, run.pending) == ("done", [5, 1], [])


async def test_an_interrupted_subagent_retraces_its_steps_even_with_a_planner_that_varies(
    folder, journal
):
    bank, entered, opened = Bank(), asyncio.Event(), asyncio.Event()

    @tool(effect="read")
    async def gate():
        entered.set()
        await opened.wait()

    planner = """
        import itertools
        counter = itertools.count(1)
        def steps(): return [f"a = pay({next(counter)})", "b = gate()"]
    """
    write(folder, "planner.py", planner)
    graph = plan({}, needs=["pay", "gate"])
    graph["nodes"]["plan"] = {"role": "planner", "uses": "planner.py:steps"}
    write(folder, "worker.json", graph)
    agent = load(boss("a = worker()"), tools=[bank.keyless(), gate], journal=journal)
    running = asyncio.create_task(agent.arun(run_id="r"))
    await entered.wait()
    running.cancel()
    await asyncio.wait([running])
    opened.set()
    assert ((await agent.aresume("r")).status, bank.paid) == ("done", [1])


def test_a_graph_tool_has_the_strongest_effect_of_its_tools(folder):
    write(folder, "tools.py", "from rolegraph import tool\n@tool(effect='write')\ndef pay(n): ...")
    worker(folder, needs=[], tools=["tools.py"])
    write(folder, "boss.json", boss("a = worker(1)\nb = worker(2)"))
    step = cli("plan", "boss.json", "--json").data["plans"]["plan"]["steps"]["b"]
    assert (step["effect"], step["needs"]) == ("write", {"a": "effect"})


def test_a_changed_subgraph_is_named_and_refused(folder):
    worker(folder)
    options = {"tools": [Bank().keyless(approve=True)], "journal": "journal.db"}
    run = load(boss(), **options).run()
    worker(folder, "paid = pay(input.n + 1)")
    with pytest.raises(RunError, match=r"changed since it began: worker\.json"):
        load(boss(), **options).resume(run.id)


def countdown(folder, **entry):
    steps = {"rest": {"call": "worker(input.n - 1)", "when": "input.n > 0"}}
    worker(folder, steps, needs=[], tools=[{"graph": "worker.json", **entry}])
    return load("worker.json")


def test_a_graph_that_calls_itself_needs_a_max_depth_and_keeps_to_it(folder):
    with pytest.raises(GraphError, match="max_depth"):
        countdown(folder)
    assert countdown(folder, max_depth=2).run({"n": 2}).output == {"rest": {"rest": {"rest": None}}}
    assert (
        "deeper than its `max_depth`"
        in countdown(folder, max_depth=2).run({"n": 3}).failures[0].message
    )


def test_a_problem_in_a_subgraph_is_placed_in_its_file(folder):
    worker(folder, "paid = pya(1)")
    with pytest.raises(GraphError) as raised:
        load(boss("a = worker(m=1)"))
    found = {(problem.file, problem.code) for problem in raised.value.problems}
    assert {("worker.json", "unknown-tool"), ("<graph>", "unknown-argument")} <= found


def test_a_rejection_in_a_subagent_pays_nothing(folder):
    bank = Bank()
    worker(folder)
    agent = load(
        boss({"a": {"call": "worker(5)", "optional": True}}), tools=[bank.keyless(approve=True)]
    )
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: "reject"})
    assert (run.reason, run.failures[0].data["reason"], bank.paid) == ("rejected", "rejected", [])


def test_a_subagent_that_wrote_and_failed_needs_approval_to_start_again_otherwise(folder):
    bank, flaky = Bank(), scripted("flaky", transient(), 1, effect="read")
    worker(folder, "paid = pay(5)\nb = flaky(input.n)", needs=["pay", "flaky"])
    graph = boss({}, {"repair": "plan", "catch": "any", "max": 1})
    graph["nodes"]["plan"] = {"role": "planner", "prompt": "Go."}
    model = ScriptedModel(["a = worker(1)", "a = worker(2)"])
    run = load(graph, tools=[bank.keyless(), flaky], model=model).run()
    assert (run.status, run.pending[0].tool, bank.paid) == ("waiting", "worker", [5])
