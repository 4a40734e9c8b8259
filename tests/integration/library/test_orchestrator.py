"""A strong model leads, cheap workers run side by side, and the reviewer sees only the work."""

import asyncio

from acting_support import calls, census, library, text, together

from rolegraph.testing import ScriptedModel

CITIES = ["Oslo", "Bergen", "Bodo"]
PASS = {"feedback": "", "ok": True}


async def judge(task: str, answer: str):
    return {"ok": "draft" not in answer, "feedback": "Test 3 fails."}


def test_cheap_workers_use_the_tools_side_by_side_and_the_strong_model_does_the_rest():
    barrier = asyncio.Barrier(len(CITIES))

    async def work(messages):
        if messages[-1].type == "tool":
            return f"I found {messages[-1].text}"
        await together(barrier)
        return calls("population", {"city": next(c for c in CITIES if c in text(messages))})

    strong = ScriptedModel([{"subtasks": CITIES}, "The total.", PASS])
    models = {"strong": strong, "cheap": ScriptedModel(work)}
    agent = library("orchestrator", tools=[judge, census()], model=models)
    run = agent.run({"task": "Add them up."})

    assert run.output == {"answer": "The total."}
    assert (len(strong.prompts), len(models["cheap"].prompts)) == (3, 6)
    assert all(people in text(strong.prompts[1]) for people in ("717710", "291940", "53712"))


def reviews(maker, subtasks):
    async def worker(task: str):
        return {"answer": f"A part, by {maker}.", "author": maker}

    model = ScriptedModel(
        [{"subtasks": subtasks}, "The draft.", PASS, {"subtasks": subtasks}, "The report.", PASS]
    )
    agent = library("orchestrator", tools={"judge": judge, "worker": worker}, model=model)
    assert agent.run({"task": "Write a report."}).output == {"answer": "The report."}
    assert maker in text(model.prompts[1])
    return [text(model.prompts[2]), text(model.prompts[5])]


def test_the_reviewer_sees_the_work_and_nothing_that_depends_on_who_made_it():
    first, second = reviews("Ada", ["Ada writes it all."])
    assert [first, second] == reviews("Bob", ["Bob writes half.", "Bob writes the rest."])
    assert "Write a report." in first
    assert "The draft." in first
    assert second == first.replace("The draft.", "The report.")


def test_the_feedback_of_both_judges_goes_into_the_next_round():
    async def worker(task: str):
        return {"answer": "A part."}

    split, refusal = {"subtasks": ["All."]}, {"feedback": "It has no title.", "ok": False}
    model = ScriptedModel([split, "The draft.", refusal, split, "The report.", PASS])
    agent = library("orchestrator", tools={"judge": judge, "worker": worker}, model=model)
    assert agent.run({"task": "Write a report."}).reason == "answered"
    for prompt in model.prompts[3:5]:
        assert all(s in text(prompt) for s in ("The draft.", "Test 3 fails.", "It has no title."))
