"""What lets a graph be general: prompt files, `...`, supplied graphs, and lent models."""

import pytest
from support import cli, graph, plan, scripted, write

from rolegraph import GraphError, InputError, ToolFailure, expression, load, tool
from rolegraph.testing import ScriptedModel

ASKER = """
    models: {default: {}}
    input: {task: str}
    nodes: {ask: {role: observer, prompt: {file: prompts/ask.md}}}
    edges: {ask: {stop: answered, output: ask}}
"""
OPEN = """
    needs: [...]
    input: {task: str}
    nodes:
      think: {role: planner, prompt: "{input.task}", tools: [...]}
      act: {role: executor}
    edges: {think: act, act: {stop: answered, output: act.results}}
"""
WRAPPER = """
    needs: [worker, judge]
    nodes:
      plan:
        role: planner
        steps: {done: worker(task='go'), judged: judge(x=done)}
      act: {role: executor}
    edges: {plan: act, act: {stop: answered, output: judged}}
"""


def said(model):
    return "\n".join(str(message.content) for message in model.prompts[0])


@pytest.fixture
def asker(folder):
    write(folder, "agent/prompts/ask.md", "Answer: {input.task}\n")
    return write(folder, "agent/asker.yaml", ASKER)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_is_read_from_its_file_however_that_was_saved(asker, encoding):
    (asker.parent / "prompts/ask.md").write_bytes("Né:\r\n{input.task}\r\n".encode(encoding))
    model = ScriptedModel(["4"])
    assert load(asker, model=model).run({"task": "2 + 2"}).output == "4"
    assert said(model) == "Né:\n2 + 2"


def test_a_prompt_file_is_checked_like_any_prompt(asker):
    write(asker.parent, "prompts/ask.md", "{input.tsak}")
    with pytest.raises(GraphError, match="Did you mean 'task'"):
        load(asker)
    (asker.parent / "prompts/ask.md").unlink()
    with pytest.raises(GraphError, match=r"asker.yaml:3:.*no file 'prompts/ask.md'"):
        load(asker)


def test_a_wrapped_graph_gets_the_spare_tools_and_not_the_judge(folder):
    search, judge = scripted("search", "found", effect="read"), scripted("judge", effect="read")
    model = ScriptedModel(["a = search(x=1)"])
    tools = [search, judge, {"worker": write(folder, "open.yaml", OPEN)}]
    run = load(graph(WRAPPER), tools=tools, model=model).run()
    assert run.output == {"a": "found"}
    assert "search(" in said(model)
    assert "judge" not in said(model)


def test_an_open_graph_is_bounded_before_its_tools_are_known():
    assert load(graph(OPEN)).check().bounds.writes == 25


def test_a_graph_supplied_on_the_command_line_is_found_again_on_resume(folder):
    write(folder, "top.yaml", WRAPPER)
    inner = plan({"a": {"call": "same(x=input.task)", "approve": True}}, input={"task": "str"})
    write(folder, "inner.json", inner | {"tools": ["tools.py:same"]})
    write(folder, "tools.py", "def same(x):\n    return x\n")
    tools = ["--tools", "worker=inner.json", "--tools", "judge=tools.py:same"]
    run = cli("run", "top.yaml", *tools, "--json").data
    run = cli("resume", run["id"], "--approve", run["pending"][0]["id"], "--json").data
    assert run["reason"] == "answered"


def test_a_graph_can_be_supplied_for_its_own_default(folder):
    write(folder, "end.yaml", plan({}, input={"task": "str"}))
    tools = [{"graph": "end.yaml", "name": "worker"}]
    middle = plan({"a": "worker(task='x')"}, tools=tools, input={"task": "str"})
    write(folder, "middle.yaml", middle)
    agent = load(plan({"a": "worker(task='x')"}, tools=tools), tools={"worker": "middle.yaml"})
    assert agent.run().usage.visits == 9


@pytest.mark.parametrize(
    ("models", "entry", "wanted"),
    [
        ({"strong": {}, "cheap": {}}, {"model": "cheap"}, "cheap"),
        ({"strong": {}, "cheap": {}}, {}, "strong"),
    ],
)
def test_a_subagent_with_a_nameless_model_uses_its_callers(asker, models, entry, wanted):
    top = plan({"a": "asker(task='x')"}, models=models, tools=[{"graph": str(asker), **entry}])
    given = {alias: ScriptedModel([alias]) for alias in models}
    assert load(top, model=given).run().results["a"] == wanted


def test_a_callers_price_holds_for_a_subagents_nameless_model(asker):
    models = {"default": {"price": {"input": 10**6, "output": 10**6}}}
    top = plan({"a": "asker(task='x')"}, models=models, tools=[{"graph": str(asker)}])
    usage = load(top, model=ScriptedModel(["y"])).run().usage
    assert usage.cost == usage.tokens > 0


def test_an_optional_model_may_be_absent(asker):
    write(asker.parent, asker.name, ASKER.replace("{}", "{optional: true}"))
    run = load(asker).run({"task": "x"})
    assert (run.reason, run.usage.model_calls) == ("no_model", 0)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ({"a": "f()", "b": "f(x=1)"}, None),
        ({"a": "f()", "b": "f()", "c": "f()"}, "`max_steps` is 2"),
        ({"a": "g()"}, "may not call 'g'"),
        ({"a": {"call": "f(x=i)", "for_each": "i in range(9)"}}, "cannot have `for_each`"),
    ],
)
def test_a_functions_plan_keeps_to_its_bound(folder, steps, fault):
    write(folder, "make.py", f"def make():\n    return {steps!r}\n")
    spec = plan({})
    spec["nodes"]["plan"] = {
        "role": "planner",
        "uses": "make.py:make",
        "max_steps": 2,
        "tools": "f",
    }
    agent = load(spec, tools=[scripted("f", effect="read"), scripted("g", effect="read")])
    run = agent.run()
    assert run.usage.tool_calls == (0 if fault else agent.check().bounds.tool_calls)
    assert fault in run.failures[0].message if fault else run.status == "done"


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ('<tool_call>\n{"name": "f", "arguments": {"x": 1}}\n</tool_call>', [1]),
        ('I will look.\n<tool_call>[{"name": "f", "arguments": {"x": 1}}]</tool_call>', [1]),
        ('```json\n{"name": "f", "parameters": {"x": "a + b"}}\n```', ["a + b"]),
        ('{"name": "Ada", "arguments": {"x": 1}}', []),
    ],
)
def test_a_call_that_a_server_left_as_json_is_a_step(reply, calls):
    f = scripted("f", effect="read")
    run = load(graph(OPEN), tools=[f], model=ScriptedModel([reply])).run({"task": "x"})
    assert (run.status, f.calls) == ("done", calls)


def test_a_tagged_call_that_is_cut_short_is_no_answer():
    model = ScriptedModel(['<tool_call>{"name": "f", "arguments": {"x": 1'])
    assert load(graph(OPEN), model=model).run({"task": "x"}).reason == "invalid"


@pytest.mark.parametrize(("second", "reason"), [(2, "finished"), (KeyError("k"), "error")])
def test_optional_some_fails_only_when_every_item_does(second, reason):
    step = {"call": "f(x=i)", "for_each": "i in [1, 2]", "optional": "some"}
    f = scripted("f", KeyError("k"), second, effect="read")
    assert load(plan({"a": step}), tools=[f]).run().reason == reason


def test_what_finished_can_be_read_after_a_failure():
    edge = {"escalate": "partly", "catch": "any", "output": "meta.results"}
    tools = [scripted("f", effect="read"), scripted("g", KeyError(), effect="read")]
    assert load(plan({"a": "f(x=1)", "b": "g()"}, edge), tools=tools).run().output == {"a": 1}


def test_a_timeout_that_is_no_time_fails_its_step():
    spec = plan({"a": {"call": "f()", "timeout": "input.limit"}}, input={"limit": "float"})
    agent = load(spec, tools=[scripted("f", effect="read")])
    assert agent.run({"limit": 5}).status == "done"
    assert "seconds above 0" in agent.run({"limit": 0}).failures[0].message


def test_expressions_are_offered_for_conditions_that_come_as_data():
    assert expression("heat.now < 20.5")({"heat": {"now": 18}, "other": object()}) is True
    for text in ("heat <", "__import__('os')", "heat.now"):
        with pytest.raises(ToolFailure):
            expression(text)({})


@pytest.mark.parametrize("name", ["self_consistency", "semantic_entropy"])
def test_samples_from_a_read_are_each_drawn(name):
    drawn = []

    @tool(effect="read")
    def sample(task):
        drawn.append(task)
        return "4"

    agent = load(f"rolegraph:graphs/{name}.yaml", tools=[sample], model=ScriptedModel([]))
    assert agent.run({"task": "2 + 2", "samples": 4}).output["answer"] == "4"
    assert len(drawn) == 4
    with pytest.raises(InputError, match="is 0, and its minimum is"):
        agent.run({"task": "2 + 2", "samples": 0})


def test_a_stray_brace_is_placed_in_the_prompts_own_file(asker):
    write(asker.parent, "prompts/ask.md", 'Answer {input.task}\nas {"a": 1}\n')
    with pytest.raises(GraphError, match=r"ask.md:2"):
        load(asker)


def test_a_number_will_do_where_a_reply_has_text():
    model = ScriptedModel([{"reasoning": "r", "answer": 42}])
    run = load("rolegraph:graphs/chain_of_thought.yaml", model=model).run({"task": "6 * 7"})
    assert (run.output["answer"], run.usage.model_calls) == ("42", 1)


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"wroker": "rolegraph:graphs/react.yaml"}, "nothing can call it.*\n(.*\n)*.*'worker'"),
        ({"worker": "react"}, "The shipped graph is rolegraph:graphs/react.yaml"),
        ({"judge": lambda q, r: True}, r"judge\(q, r\) that was supplied.*judge\(task, answer\)"),
        ({"recall": lambda x: x}, "If it is not meant as this graph's 'recall', rename it"),
    ],
)
def test_a_mistake_in_what_is_supplied_is_put_to_whoever_supplied_it(tools, message):
    with pytest.raises(GraphError, match=message):
        load("rolegraph:graphs/reflexion.yaml", tools=tools)


def test_a_tool_that_reaches_no_worker_is_warned_of():
    tools = [scripted("price", effect="read")]
    [problem] = load("rolegraph:graphs/reflexion.yaml", tools=tools).check().problems
    assert (problem.code, problem.severity) == ("unused-tool", "warning")
    tools.append({"worker": "rolegraph:graphs/react.yaml"})
    assert load("rolegraph:graphs/reflexion.yaml", tools=tools).check().problems == []


def test_a_shipped_graphs_bare_name_is_pointed_to_its_path(folder):
    assert "rolegraph:graphs/react.yaml" in cli("run", "react").stderr
