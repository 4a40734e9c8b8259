"""reflexion improves under an outside judge, carries its lessons, and can wrap react."""

from fractions import Fraction

import pytest
from acting_support import calls, census, library, text

from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

REFLECTING = "An attempt at this task has failed"


def judge(task: str, answer: str):
    return {"ok": answer == "right", "feedback": f"'{answer}' will not do."}


def simulated(outcomes, chances):
    """A simulated model, right 50% of the time, or 40% when it revises with a lesson.

    `outcomes` says how its drafts turn out. It notes in `chances` how likely each was to be right.
    """

    def reply(messages):
        if REFLECTING in text(messages):
            return "Try harder."
        chances.append(Fraction(2, 5) if "- Try harder." in text(messages) else Fraction(1, 2))
        is_right = len(chances) <= len(outcomes) and outcomes[len(chances) - 1]
        return {"reasoning": "", "answer": "right" if is_right else "wrong"}

    return ScriptedModel(reply)


def chance_of_success(rounds):
    """Run the graph on every way that the drafts can turn out, and weigh each by its chance."""
    outcomes, chances = [], []
    agent = library("reflexion", tools=[judge], model=simulated(outcomes, chances))

    def after(*drafts):
        outcomes[:], chances[:] = drafts, []
        run = agent.run({"task": "?", "rounds": rounds})
        if len(chances) == len(drafts):
            return int(run.status == "done" and run.output["answer"] == "right")
        chance = chances[len(drafts)]
        return chance * after(*drafts, True) + (1 - chance) * after(*drafts, False)

    return after()


@pytest.mark.parametrize(("rounds", "share"), [(0, "0.5"), (1, "0.7"), (5, "0.96112")])
def test_success_grows_with_each_round(rounds, share):
    assert chance_of_success(rounds) == Fraction(share)


def attempts(answers):
    async def worker(task: str):
        worker.tasks.append(task)
        return {"answer": answers[len(worker.tasks) - 1]}

    worker.tasks = []
    return worker


def test_each_attempt_gets_every_lesson_so_far_and_the_judge_only_the_task():
    judged, worker = [], attempts(["first", "second", "right"])

    def noting(task: str, answer: str):
        judged.append(task)
        return judge(task, answer)

    model = ScriptedModel(["Lesson one.", "Lesson two."])
    agent = library("reflexion", tools={"judge": noting, "worker": worker}, model=model)
    run = agent.run({"task": "Do it."})

    assert run.output == {"answer": "right", "lessons": ["Lesson one.", "Lesson two."]}
    assert worker.tasks[0] == "Do it."
    assert "'second' will not do." in worker.tasks[2]
    assert worker.tasks[2].endswith("- Lesson one.\n- Lesson two.")
    assert "'second' will not do." in text(model.prompts[1])
    assert judged == ["Do it."] * 3
    assert agent.replay(run.id).difference is None


def test_out_of_rounds_it_gives_the_attempt_with_the_best_score():
    def scoring(task: str, answer: str):
        return {"ok": False, "score": {"poor": 0.1, "close": 0.9, "worse": 0}[answer]}

    tools = {"judge": scoring, "worker": attempts(["poor", "close", "worse"])}
    agent = library("reflexion", tools=tools, model=ScriptedModel(["One.", "Two."]))
    run = agent.run({"task": "?", "rounds": 2})
    assert (run.reason, run.output["answer"]) == ("out_of_rounds", "close")


def test_it_wraps_react_which_gets_the_users_tools_but_not_the_judge_or_the_memory():
    offered, judged, population = [], [], census()

    class Watched(ScriptedModel):
        def bind_tools(self, tools, **options):
            offered.append([tool.get("function", tool).get("name") for tool in tools])
            return self

    def noting(task: str, answer: str):
        judged.append(answer)
        return answer == "717710"

    olso, oslo = (calls("population", {"city": city}) for city in ("Olso", "Oslo"))
    cheat = calls("judge", {"task": "?", "answer": "a guess"})
    model = Watched([cheat, olso, olso, "Check the spelling.", oslo, "717710"])
    tools = {"worker": "rolegraph:graphs/react.yaml", "judge": noting, "population": population}
    run = library("reflexion", tools=tools, model=model).run({"task": "?", "memory": "ada"})

    assert run.output == {"answer": "717710", "lessons": ["Check the spelling."]}
    assert offered == [["population"]] * 5
    assert (population.calls, judged) == (["Olso", "Olso", "Oslo"], ["717710"])
    assert "There is no city called Olso." in text(model.prompts[3])
    assert "- Check the spelling." in text(model.prompts[4])
