"""The search goes where the scores lead, comes back from dead ends, and solves the Game of 24."""

import asyncio
import json
import runpy

import pytest
from support import ROOT

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "tree_of_thoughts.yaml"
GAME = runpy.run_path(str(ROOT / "nodes" / "game24.py"))

# The best-looking branch, a, is a dead end. The answer is under c, the worst-looking.
TREE = {"": ["c", "a", "b"], "a": ["a1"], "a1": ["Answer: no"], "b": [], "c": ["Answer: yes"]}
SCORES = {"a": 0.9, "b": 0.6, "c": 0.3, "a1": 0.8}


def search(together=(), **options):
    """Give the run and the thoughts that it extended. Calls on `together` wait for each other."""
    extended, barrier = [], asyncio.Barrier(len(together) or 1)

    async def meet(thoughts):
        if thoughts and thoughts[-1] in together:
            await asyncio.wait_for(barrier.wait(), 5)

    async def propose(task, thoughts, count, left):
        extended.append(thoughts[-1] if thoughts else "")
        await meet(thoughts)
        return TREE[thoughts[-1] if thoughts else ""]

    async def score(task, thoughts):
        await meet(thoughts)
        return SCORES[thoughts[-1]]

    async def judge(task, answer):
        return answer == "yes"

    return load(GRAPH, tools=[propose, score, judge]).run({"task": "t", **options}), extended


def test_depth_first_follows_the_best_thought_down_and_then_backtracks():
    run, extended = search(search="depth")
    assert extended == ["", "a", "a1", "b", "c"]
    assert (run.output["answer"], run.output["thoughts"]) == ("yes", ["c", "Answer: yes"])


def test_breadth_first_extends_a_level_before_the_next_and_returns_to_what_it_set_aside():
    run, extended = search(width=2)
    assert (run.reason, extended) == ("answered", ["", "a", "b", "a1", "c"])


def test_siblings_are_proposed_together_and_scored_together():
    run, extended = search(together=["a", "b", "c"], width=3)
    assert (run.reason, extended) == ("answered", ["", "a", "b", "c"])


@pytest.mark.parametrize("limit", [{"threshold": 0.5}, {"backtracks": 1}, {"depth": 1}])
def test_a_limit_keeps_the_search_from_the_answer(limit):
    run, extended = search(search="depth", **limit)
    assert (run.status, run.reason) == ("escalated", "no_answer")
    assert "c" not in extended


def test_the_same_search_takes_model_prompts():
    def simulated(messages):
        prompt = messages[-1].content
        steps = json.loads(prompt.rpartition("<data>")[2].partition("</data>")[0])
        if "Suggest up to 3" in prompt:
            return {"next": TREE[steps[-1] if steps else ""]}
        return {"reason": "", "score": SCORES[steps[-1]]}

    judge = {"judge": lambda task, answer: answer == "yes"}
    agent = load(GRAPH, tools=judge, model=ScriptedModel(simulated))
    run = agent.run({"task": "t", "search": "depth"})
    assert (run.output["answer"], run.usage.model_calls) == ("yes", 5 + 4)


@pytest.mark.parametrize(
    ("task", "answer", "ok"),
    [
        ("3 3 8 8", "8 / (3 - 8 / 3)", True),  # In floats this is 23.99999999999999.
        ("3 3 8 8", "8 / (3 - 8 / 3) = 24", True),
        ("3 3 8 8", "3 * 8", False),
        ("3 3 8 8", "3 + 3 + 8 + 8", False),
        ("3 3 8 8", "8 * 8 / (3 - 3)", False),
        ("1 2 3 3", "2 ** 3 * 3 * 1", False),
        ("3 3 8 8", "It cannot be done.", False),
    ],
)
async def test_the_checker_is_exact(task, answer, ok):
    assert (await GAME["judge"](task, answer)).ok is ok


async def test_the_scorer_cannot_tell_a_won_position_from_a_lost_one():
    scores = [await GAME["score"](left, []) for left in ("3 8", "3 6", "3 7")]
    assert scores[0] == scores[1] > scores[2]


def test_backtracking_solves_puzzles_that_the_greedy_path_misses(data):
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "game24.py"))
    lines = (data / "game24.jsonl").read_text().splitlines()[:2]
    puzzles = [json.loads(line)["numbers"] for line in lines]
    greedy, breadth, depth = (
        benchmark["measure"](puzzles, benchmark["SEARCHES"][name], blind=False)
        for name in ("One greedy path", "Breadth-first, width 5", "Depth-first")
    )
    assert (greedy["answered"], breadth["answered"], depth["answered"]) == (0, 2, 2)
    assert greedy["propose"] == 2 * 3
