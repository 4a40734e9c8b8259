"""plan_and_solve and least_to_most drop no subtask, and solve independent ones together."""

import asyncio

import pytest
from acting_support import calls, census, library, text, together

from rolegraph import InputError, ToolFailure
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

both = pytest.mark.parametrize("name", ["plan_and_solve", "least_to_most"])


def independent(name, questions):
    items = [{"question": question, "needs": []} for question in questions]
    return {"subtasks": items if name == "least_to_most" else questions}


class Worker:
    """Notes its tasks. No question in `meeting` is answered until all of them have been asked."""

    def __init__(self, answer="Answer to {}.".format, meeting=()):
        self.answer, self.meeting, self.tasks = answer, meeting, {}
        self.barrier = asyncio.Barrier(len(meeting) or 1)

    async def solve(self, task: str):
        question = task.rpartition("only this part: ")[2]
        self.tasks[question] = task
        if question in self.meeting:
            await together(self.barrier)
        return {"answer": self.answer(question)}


def solve(name, worker, replies, **given):
    model = ScriptedModel(replies)
    agent = library(name, tools={"worker": worker.solve}, model=model)
    return agent.run({"task": "The whole task.", **given}), model


@both
def test_independent_subtasks_start_together_and_every_answer_is_combined_whole(name):
    questions = [f"Q{n}" for n in range(9)] + ["""Is {it} "quoted", 'twice',\n# or \\ not?"""]
    worker = Worker(lambda question: f"{questions.index(question)}" * 50_000, meeting=questions)
    run, model = solve(name, worker, [independent(name, questions), "All."], max_subtasks=10)

    assert all("The whole task." in task for task in worker.tasks.values())
    assert all(f"{n}" * 50_000 in text(model.prompts[1]) for n in range(10))
    assert [part["task"] for part in run.output["subtasks"]] == questions


@both
def test_too_many_subtasks_are_sent_back_and_then_refused_but_never_cut(name):
    worker, split = Worker(), independent(name, [f"Q{n}" for n in range(11)])
    run, model = solve(name, worker, [split, split], max_subtasks=10)

    assert "There are 11 items, and at most 10" in model.prompts[1][-1].text
    assert (run.status, run.reason, worker.tasks) == ("escalated", "bad_split", {})
    with pytest.raises(InputError):
        solve(name, worker, [], max_subtasks=11)


def fail():
    raise ToolFailure("error", "It is beyond me.")


@both
@pytest.mark.parametrize(
    "outcome", [fail, lambda: None, lambda: ""], ids=["fails", "none", "empty"]
)
def test_no_answer_is_given_while_a_subtask_lacks_one(name, outcome):
    worker = Worker(lambda question: outcome() if question == "B" else "Fine.")
    run, model = solve(name, worker, [independent(name, ["A", "B", "C"]), "Never asked for."])

    assert (run.status, run.reason, run.output["answer"]) == ("escalated", "subtask_failed", None)
    assert len(model.prompts) == 1


def test_a_question_waits_only_for_the_answers_that_it_needs_and_is_given_them():
    # slow ---------------> last
    # quick --> middle -----^
    needs = {"slow": [], "quick": [], "middle": [2], "last": [1, 3]}
    split = {"subtasks": [{"question": q, "needs": n} for q, n in needs.items()]}
    worker = Worker(meeting=["slow", "middle"])  # Solved in waves, these two would never meet.
    run, _ = solve("least_to_most", worker, [split, "Done."])

    assert run.reason == "answered"
    given = {q: [p for p in needs if f"Answer to {p}." in worker.tasks[q]] for q in needs}
    assert given == {"slow": [], "quick": [], "middle": ["quick"], "last": ["slow", "middle"]}


def test_a_question_that_does_not_say_what_it_needs_gets_every_earlier_answer():
    worker = Worker()
    solve("least_to_most", worker, [{"subtasks": [{"question": q} for q in "ABC"]}, "Done."])
    assert "Answer to A." in worker.tasks["C"]
    assert "Answer to B." in worker.tasks["C"]


@pytest.mark.parametrize(
    "subtasks",
    [
        [],
        [{"needs": []}],
        [{"question": " "}],
        *([{"question": "A"}, {"question": "B", "needs": n}] for n in ([0], [2], ["1"], 1, [True])),
    ],
    ids=str,
)
def test_a_list_that_cannot_be_planned_is_refused(subtasks):
    worker = Worker()
    run, _ = solve("least_to_most", worker, [{"subtasks": subtasks}] * 2)
    assert (run.reason, worker.tasks) == ("bad_split", {})


@both
def test_react_can_be_the_worker_and_gets_the_users_tools(name):
    tools = {"worker": "rolegraph:graphs/react.yaml", "population": census()}
    replies = [
        independent(name, ["Oslo?"]),
        calls("population", {"city": "Oslo"}),
        "Many.",
        "Lots.",
    ]
    run = library(name, tools=tools, model=ScriptedModel(replies)).run({"task": "?"})
    assert (run.output["answer"], tools["population"].calls) == ("Lots.", ["Oslo"])
