"""What the library's graphs make of the values that a user's own tools return."""

import pytest
from acting_support import calls, library, text
from support import ROOT, graph

from rolegraph import ToolFailure, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

SPECS = {
    path.stem: graph(path.read_text())
    for path in sorted((ROOT / "graphs").glob("*.yaml"))
    if ".test" not in path.name
}
HYBRIDS = ["hybrid_horizontal", "hybrid_vertical"]
PLANNING = ["sense_plan_act", "bdi", *HYBRIDS]
RULES = [{"when": "temp < 21", "do": "heat"}]
RULED = {
    "reflex": {"rules": RULES},
    "subsumption": {"layers": [{"name": "comfort", "rules": RULES}]},
    **{name: {"rules": RULES} for name in HYBRIDS},
}
TASK = {"task": "6 x 7?"}
DOMAIN = {"domain": (ROOT / "plans" / "release.domain.pddl").read_text()}
FURTHER = {
    "llm_plus_p": DOMAIN,
    "llm_modulo": DOMAIN | {"problem": (ROOT / "plans" / "release.problem.pddl").read_text()},
}
PASS = {"ok": True, "feedback": ""}


def in_a_room(name, given=None, **own):
    done = []
    tools = {
        "sense": lambda: {"temperature": 18},
        "act": lambda action: done.append(action),
        "plan": lambda beliefs, goal: ["heat"],
        "desires": lambda beliefs: [{"goal": "warm", "value": 1}],
    }
    return library(name, tools=tools | own).run({"max_steps": 3} | (given or {})), done


def judged(name, judge=lambda task, answer: answer == "42"):
    return {"judge": judge} if "judge" in SPECS[name].get("needs", ()) else {}


@pytest.mark.parametrize(
    ("name", "culprit", "value"),
    [
        *((name, "plan", value) for name in PLANNING for value in ("heat", {"heat": 1}, False)),
        *((name, "sense", 18) for name in ["reflex", "subsumption", *PLANNING]),
        *((name, "revise", None) for name in PLANNING),
        *((name, "safe", value) for name in HYBRIDS for value in ("no", None)),
        *(("bdi", "desires", v) for v in (None, "warm", ["warm"], [{"goal": 1, "value": "a"}])),
    ],
)
def test_a_wrong_shape_is_named_before_any_action(name, culprit, value):
    given = None if name in PLANNING else RULED[name]
    run, done = in_a_room(name, given, **{culprit: lambda **_: value})
    assert (run.reason, done) == ("failed", [])
    assert f"`{culprit}` must return" in run.failures[0].message


@pytest.mark.parametrize("name", PLANNING)
def test_a_broken_planner_ends_the_run_with_its_error(name):
    run, _ = in_a_room(name, plan=lambda beliefs, goal: beliefs["temp"])
    assert run.reason == "failed"
    assert "KeyError" in run.failures[0].message


@pytest.mark.parametrize("name", HYBRIDS)
def test_a_planner_that_is_out_of_reach_shows_in_the_output(name):
    def unreachable(beliefs, goal):
        raise ToolFailure("transient", "no route to the planner")

    run, done = in_a_room(name, {"fallback": [{"do": "wait"}]}, plan=unreachable)
    assert done == ["wait"] * 3
    assert run.output["missed"] == {"plans": 3, "why": "no route to the planner"}


@pytest.mark.parametrize("name", RULED)
def test_a_rule_that_reads_a_missing_field_is_told_the_percepts_fields(name):
    run, _ = in_a_room(name, RULED[name])
    assert "no field 'temp'. Its fields are temperature" in run.failures[0].message
    assert run.output["percept"] == {"temperature": 18}


def test_every_numeric_input_has_a_minimum():
    unbounded = [
        (name, key)
        for name, spec in SPECS.items()
        for key, field in spec["input"].items()
        if field["type"] in ("int", "float") and "minimum" not in field
    ]
    assert unbounded == []


def annotated(task: str) -> str:
    return "42"


@pytest.mark.parametrize("worker", [annotated, lambda task: "42"], ids=["annotated", "bare"])
@pytest.mark.parametrize(
    ("name", "part", "replies"),
    [
        ("reflexion", "worker", []),
        ("guardrail", "worker", [PASS]),
        ("orchestrator", "worker", [{"subtasks": ["a"]}, "42", PASS]),
        ("plan_and_solve", "worker", [{"subtasks": ["a"]}, "42"]),
        ("least_to_most", "worker", [{"subtasks": [{"question": "a"}, {"question": "b"}]}, "42"]),
        ("cascade", "solve_cheap", []),
        ("cascade", "solve_strong", [{"reasoning": "", "answer": "41"}]),
        ("router", "solve_cheap", [{"difficulty": "easy"}]),
        ("router", "solve_strong", [{"difficulty": "hard"}]),
        ("self_consistency", "sample", []),
        ("semantic_entropy", "sample", []),
        ("semantic_entropy", "think_harder", [*"abcdefgh", {"labels": list("abcdefgh")}]),
    ],
)
def test_a_worker_may_return_plain_text(name, part, replies, worker):
    run = library(name, tools=judged(name) | {part: worker}, model=ScriptedModel(replies)).run(TASK)
    assert (run.reason, run.output["answer"]) == ("answered", "42")
    assert all(subtask["answer"] == "42" for subtask in run.output.get("subtasks", ()))


@pytest.mark.parametrize("reply", [RuntimeError("401 bad key"), " "], ids=["error", "blank"])
@pytest.mark.parametrize("name", [name for name, spec in SPECS.items() if "task" in spec["input"]])
def test_an_escalation_has_an_answer(name, reply):
    agent = library(name, tools=judged(name), model=ScriptedModel(lambda messages: reply))
    run = agent.run(TASK | FURTHER.get(name, {}))
    assert run.status == "escalated"
    assert "answer" in run.output


@pytest.mark.parametrize(("field", "value"), [("feedback", ["a"]), ("score", "low")])
@pytest.mark.parametrize("name", ["cascade", "reflexion"])
def test_a_judges_wrong_field_is_named(name, field, value):
    tools = judged(name, lambda task, answer: {"ok": False, field: value})
    model = ScriptedModel([{"reasoning": "", "answer": "42"}])
    run = library(name, tools=tools, model=model).run(TASK)
    assert run.reason == "judge_failed"
    assert run.failures[0].message.startswith(f"a judge's `{field}` is")


def test_a_write_that_one_attempt_was_refused_needs_a_new_approval_in_the_next():
    sent = []

    @tool(effect="write", approve=True)
    def send(to: str) -> None:
        """Send the letter."""
        sent.append(to)

    write = calls("send", {"to": "ada"})
    model = ScriptedModel([write, "It was refused.", "Ask again.", write])
    tools = [send, judged("reflexion"), {"worker": "rolegraph:graphs/react.yaml"}]
    agent = library("reflexion", tools=tools, model=model)
    run = agent.run(TASK)
    run = agent.resume(run.id, {run.pending[0].id: "reject"})
    assert (len(run.pending), sent) == (1, [])
    assert "It was refused." in text(model.prompts[-1])
