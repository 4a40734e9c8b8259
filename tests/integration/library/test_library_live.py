"""Every graph that prompts a model, with a real one. It may be wrong, but the run must end."""

import gc
import os

import pytest
from langchain.chat_models import init_chat_model
from support import ROOT

from rolegraph import load, tool

pytestmark = pytest.mark.slow

MODEL = os.environ.get("ROLEGRAPH_TEST_MODEL")
SUM = {"task": "What is 17 + 25?"}
LOOK_UP = {"task": "What does one kettle cost? Look its price up."}
DOMAIN = (ROOT / "plans" / "release.domain.pddl").read_text()
PROBLEM = (ROOT / "plans" / "release.problem.pddl").read_text()


@tool(effect="read")
def price(item: str) -> int:
    """Give the price of one item, in euros."""
    return 42


def judge(task, answer):
    return {"ok": "42" in str(answer), "feedback": "Check the sum."}


CASES = {
    "direct": (SUM, []),
    "chain_of_thought": (SUM, []),
    "plan_and_solve": (SUM | {"max_subtasks": 3}, []),
    "least_to_most": (SUM | {"max_subtasks": 3}, []),
    "react": (LOOK_UP | {"max_turns": 3}, [price]),
    "chat": ({"messages": LOOK_UP["task"], "max_turns": 3}, [price]),
    "llm_compiler": (LOOK_UP | {"max_replans": 1}, [price]),
    "self_consistency": (SUM | {"samples": 3}, []),
    "self_refine": (SUM | {"rounds": 1}, []),
    "reflexion": (SUM | {"rounds": 1}, [judge]),
    "tree_of_thoughts": (SUM | {"width": 1, "branches": 2, "rounds": 2}, [judge]),
    "cascade": (SUM, [judge]),
    "router": (SUM, []),
    "semantic_entropy": (SUM | {"samples": 3}, []),
    "guardrail": (LOOK_UP, [price]),
    "orchestrator": (SUM | {"max_subtasks": 2, "rounds": 0}, [judge]),
    "htn": (LOOK_UP | {"proposals": 2}, [price]),
    "llm_modulo": ({"task": "Deploy a patch.", "domain": DOMAIN, "problem": PROBLEM}, []),
    "llm_plus_p": (
        {"task": "The tests pass. Deploy, with the tests passing.", "domain": DOMAIN},
        [],
    ),
}


def test_the_cases_cover_every_graph_that_can_call_a_model():
    graphs = [path for path in (ROOT / "graphs").glob("*.yaml") if ".test" not in path.name]
    assert set(CASES) == {path.stem for path in graphs if load(path).check().bounds.model_calls}


@pytest.mark.skipif(
    not MODEL, reason="set ROLEGRAPH_TEST_MODEL=provider:name, and the provider's own variables"
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # The provider's client pools its sockets.
@pytest.mark.parametrize("name", CASES)
def test_a_run_with_a_real_model_ends_within_its_bounds(name):
    given, tools = CASES[name]
    model = init_chat_model(MODEL, max_tokens=300)
    with load(f"rolegraph:graphs/{name}.yaml", tools=tools, model=model) as agent:
        run = agent.run(given)
        print(f"\n{name}: {run.status}, {run.reason}, {run.usage.model_calls} calls")
        print(f"  {run.output!s:.300}")
        assert run.status in ("done", "escalated")
        assert "error" not in [run.reason, *(failure.kind for failure in run.failures)], (
            run.failures
        )
        assert 0 < run.usage.model_calls <= agent.check().bounds.model_calls
        assert agent.replay(run.id).difference is None
    del model, agent
    gc.collect()
