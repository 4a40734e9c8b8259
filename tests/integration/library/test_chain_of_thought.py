"""One call, with or without reasoning; and what the journal says that a decision rested on."""

import json

import pytest
from support import ROOT, cli

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPHS = ROOT / "graphs"
TASK = {"task": "How many eggs are in 7 boxes of 6?"}
REASONING = "Seven sixes, by my lucky abacus."
REPLY = {"reasoning": REASONING, "answer": "42"}


def test_direct_sends_the_task_alone_and_once():
    model = ScriptedModel(["42"])
    run = load(GRAPHS / "direct.yaml", model=model).run(TASK)
    assert run.output == {"answer": "42"}
    assert [[message.text for message in prompt] for prompt in model.prompts] == [[TASK["task"]]]


def test_the_reasoning_is_asked_for_first_and_kept_out_of_the_answer():
    model = ScriptedModel([REPLY])
    run = load(GRAPHS / "chain_of_thought.yaml", model=model).run(TASK)
    assert (run.output, run.usage.model_calls) == (REPLY, 1)
    asked = model.prompts[0][0].text
    assert asked.index("- reasoning:") < asked.index("- answer:")


@pytest.mark.parametrize(
    ("name", "given", "tools"),
    [
        ("chain_of_thought", {}, {}),
        ("self_consistency", {"adaptive": True}, {}),
        ("cascade", {}, {"judge": lambda task, answer: 1 / 0}),
    ],
)
def test_no_decision_in_the_journal_reads_the_reasoning(folder, name, given, tools):
    model = ScriptedModel(lambda _: REPLY)
    with load(GRAPHS / f"{name}.yaml", model=model, tools=tools, journal="runs.db") as agent:
        run = agent.run(TASK | given)
    records = cli("show", run.id, "--journal", "runs.db", "--json").data["records"]
    decisions = [record for record in records if record["record"] == "decision"]
    read = [edge.get("read") for decision in decisions for edge in decision["considered"]]
    assert {"think.answer": "42"} in read
    assert REASONING in json.dumps(records)
    assert REASONING not in json.dumps(decisions)
    assert "reasoning" not in json.dumps(read)
