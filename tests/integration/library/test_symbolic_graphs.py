"""llm_modulo and llm_plus_p give only plans that the action model has verified."""

import asyncio
import json
import random
import re

import pytest
from support import ROOT

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

MODULO, PLUS_P = (ROOT / "graphs" / f"{name}.yaml" for name in ("llm_modulo", "llm_plus_p"))
RELEASE = (ROOT / "plans" / "release.yaml").read_text()
DOMAIN, PROBLEM = (
    (ROOT / "plans" / f"release.{p}.pddl").read_text() for p in ("domain", "problem")
)
RIGHT = ["write_patch", "run_tests", "request_review", "merge", "deploy"]

ROADS = """
(define (domain roads) (:predicates (at ?van ?town)) (:functions (toll ?a ?b) (total-cost))
  (:action drive :parameters (?van ?start ?end)
    :precondition (at ?van ?start)
    :effect (and (at ?van ?end) (not (at ?van ?start)) (increase (total-cost) (toll ?start ?end)))))
"""
TWO_VANS = """
(define (problem two) (:domain roads) (:objects v w a b c)
  (:init (at v a) (at w a) (= (toll a c) 9) (= (toll a b) 2) (= (toll b c) 3))
  (:goal (and (at v c) (at w c))))
"""


def lines(actions):
    return "\n".join(f"({action})" for action in actions)


def second_prompt(plan, **given):
    model = ScriptedModel([lines(plan), lines(RIGHT)])
    run = load(MODULO, model=model).run({"domain": RELEASE} | given)
    assert (run.output["answer"], run.output["attempts"]) == (lines(RIGHT), 2)
    return model.prompts[1][-1].content


@pytest.mark.parametrize(
    "given", [{}, {"domain": DOMAIN, "problem": PROBLEM}], ids=["yaml", "pddl"]
)
@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        (["write_patch", "request_review"], r"Step 2, \(request_review\).* lacks \(tests_pass\)"),
        ([*RIGHT[:2], *RIGHT[3:]], r"Step 3, \(merge\).* lacks \(review_approved\)"),
        ([*RIGHT, "write_patch"], r'"reply": "[^"]*goal[^"]*\(tests_pass\)'),
    ],
)
def test_the_model_is_told_the_exact_reason(plan, reason, given):
    assert re.search(reason, second_prompt(plan, **given))


def test_bare_feedback_gives_no_reason():
    prompt = second_prompt(["write_patch", "request_review"], feedback="bare")
    assert "That plan is not valid." in prompt
    assert "Step 2" not in prompt


def simulated_planner(seed):
    """It knows the five actions and not their order, and never repeats a plan.

    Told which step cannot run, it keeps the steps before that one and shuffles the rest.
    """
    chance = random.Random(seed)

    def reply(messages):
        data = re.search(r'<data>(\[\{"plan".*)</data>', messages[-1].content)
        refused = json.loads(data[1]) if data else []
        step = re.match(r"Step (\d)", refused[-1]["reply"]) if refused else None
        kept = re.findall(r"\w+", refused[-1]["plan"])[: int(step[1]) - 1] if step else []
        rest = [action for action in RIGHT if action not in kept]
        while True:
            plan = lines(kept + chance.sample(rest, len(rest)))
            if plan not in [earlier["plan"] for earlier in refused]:
                return plan

    return ScriptedModel(reply)


def test_a_simulated_model_does_better_with_grounded_feedback():
    solved = {"grounded": 0, "bare": 0}
    for feedback in solved:
        for seed in range(20):
            given = {"domain": RELEASE, "feedback": feedback, "revisions": 9}
            run = load(MODULO, model=simulated_planner(seed)).run(given)
            assert run.output["answer"] in (lines(RIGHT), None)
            solved[feedback] += run.reason == "answered"
    assert solved == {"grounded": 14, "bare": 2}


def translate(*replies, **given):
    model = ScriptedModel(list(replies))
    return load(PLUS_P, model=model).run({"task": "Ship it.", "domain": DOMAIN} | given), model


def test_the_plan_is_the_cheapest_and_not_the_shortest():
    run, _ = translate(TWO_VANS, domain=ROADS)
    assert (run.output["cost"], len(run.output["plan"])) == (10, 4)


@pytest.mark.parametrize(
    "form", ["Here:\n```pddl\n{}```\nDone (I hope).", "Sure. {} Done (I hope)."]
)
def test_the_problem_is_found_among_prose(form):
    run, _ = translate(form.format(PROBLEM))
    assert (run.output["answer"], run.output["problem"]) == (lines(RIGHT), PROBLEM.strip())


def test_faulty_pddl_goes_back_with_its_fault():
    run, model = translate(PROBLEM.replace("(deployed)", "(deploid)"), PROBLEM)
    assert run.output["answer"] == lines(RIGHT)
    assert "Did you mean 'deployed'" in model.prompts[1][-1].content


def test_an_unsolvable_problem_is_told_apart_from_a_search_limit():
    run, _ = translate(TWO_VANS.replace("(at w c)", "(at v b)"), domain=ROADS)
    assert (run.reason, run.output["answer"]) == ("unsolvable", None)

    vans = [f"v{number}" for number in range(30)]
    large = TWO_VANS.replace("v w", " ".join(["v w", *vans]))
    large = large.replace("(at v a)", " ".join(f"(at {van} a)" for van in ["v", *vans]))
    large = large.replace("(at v c)", " ".join(f"(at {van} c)" for van in ["v", *vans]))
    run, _ = translate(large, domain=ROADS, seconds=0.001)
    assert (run.reason, run.output["answer"]) == ("search_limit", None)


@pytest.mark.parametrize(
    ("graph", "reply", "given"),
    [
        (MODULO, "drive v a b\ndrive v b c\ndrive w a b\ndrive w b c", {"problem": TWO_VANS}),
        (PLUS_P, TWO_VANS, {}),
    ],
    ids=["llm_modulo", "llm_plus_p"],
)
async def test_the_verified_plan_runs_in_parallel(graph, reply, given):
    both, driven = asyncio.Barrier(2), []

    @tool(effect="write", touches=[], timeout=5)
    async def drive(van: str, start: str, end: str):
        await both.wait()  # One van after the other would hang here.
        driven.append(end)

    agent = load(graph, tools=[drive], model=ScriptedModel([reply]))
    run = await agent.arun({"task": "Go.", "domain": ROADS, "execute": True} | given)
    assert (run.reason, driven) == ("answered", ["b", "b", "c", "c"])


def test_a_plan_with_an_action_that_has_no_tool_does_not_start():
    written = []
    tools = {"write_patch": tool(effect="write")(lambda: written.append(1))}
    agent = load(MODULO, tools=tools, model=ScriptedModel([lines(RIGHT)]))
    run = agent.run({"domain": RELEASE, "execute": True})
    assert (run.reason, written) == ("missing_tools", [])
    assert "run_tests" in run.failures[0].message


@pytest.mark.parametrize(("graph", "given"), [(MODULO, {"problem": TWO_VANS}), (PLUS_P, {})])
def test_a_missing_tool_is_named_once_before_any_model_call(graph, given):
    given = {"task": "Go.", "domain": ROADS, "execute": True} | given
    run = load(graph, model=ScriptedModel([])).run(given)
    assert (run.reason, run.usage.model_calls) == ("missing_tools", 0)
    assert run.output["error"].count("'drive'") == 1


@pytest.mark.parametrize(
    ("name", "reason"), [("Wash_up", "answered"), ("wash_up", "missing_tools")]
)
def test_an_action_in_yaml_keeps_its_case(name, reason):
    domain = "{actions: {Wash-up: {adds: clean}}, init: [], goal: clean}"
    agent = load(MODULO, tools={name: lambda: None}, model=ScriptedModel(["(wash-up)"]))
    assert agent.run({"domain": domain, "execute": True}).reason == reason


@pytest.mark.parametrize(
    ("graph", "given"),
    [
        (MODULO, {"domain": "d.yaml"}),
        (MODULO, {"domain": DOMAIN, "problem": "my plans/p.pddl"}),
        (PLUS_P, {"domain": "d.pddl"}),
    ],
)
def test_a_files_name_is_told_apart_from_its_text(graph, given):
    run = load(graph, model=ScriptedModel([])).run({"task": "Go."} | given)
    assert run.reason == "bad_domain"
    assert "Give the file's text" in run.output["error"]
