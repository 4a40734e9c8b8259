"""A task expands to a plan like any other: checked before it runs, and run in parallel."""

import asyncio

import pytest
from support import ROOT, graph

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "htn.yaml"
TRIP = graph((ROOT / "plans" / "trip.yaml").read_text())
PARAMETERS = {
    "find_train": ["origin", "to"],
    "find_flight": ["origin", "to"],
    "buy": ["offer"],
    "book_taxi": ["origin", "to"],
    "book_hotel": ["city"],
    "send_itinerary": ["bookings"],
}


def travel(given, model=None, waves=()):
    """Give the run, and the wave in which each call began. A call returns itself as text.

    `waves` says how many calls must be under way before any of them may finish.
    """
    began = {}
    barriers = [asyncio.Barrier(size) for size in waves]
    places = iter([wave for wave, size in enumerate(waves) for _ in range(size)])

    def make(name):
        async def call(**args):
            said = f"{name}({', '.join(map(str, args.values()))})"
            began[said] = next(places, None)
            if began[said] is not None:
                await asyncio.wait_for(barriers[began[said]].wait(), 5)
            return said

        fields = PARAMETERS[name]
        schema = {"type": "object", "properties": {f: {} for f in fields}, "required": fields}
        return tool(name=name, effect="write", touches=[], parameters=schema)(call)

    agent = load(GRAPH, tools=list(map(make, PARAMETERS)), model=model)
    return agent.run(TRIP | given), began


def test_written_methods_give_a_parallel_plan_with_no_model():
    run, began = travel({}, waves=[4, 3, 1, 1])
    last, taxi = "buy(find_train(Milan, Rome))", "book_taxi(CDG, Paris)"
    sent = f"send_itinerary({[last, 'book_hotel(Rome)', taxi]})"
    assert began == {
        "find_train(Paris, Milan)": 0,
        "find_train(Milan, Rome)": 0,
        "find_flight(FCO, CDG)": 0,
        "book_hotel(Rome)": 0,
        "buy(find_train(Paris, Milan))": 1,
        last: 1,
        "buy(find_flight(FCO, CDG))": 1,
        taxi: 2,  # Its method is ordered, so it waits for the whole of the task before it.
        sent: 3,
    }
    assert run.output["answer"] == sent
    assert "  travel('Rome', 'Paris'): by air" in run.output["outline"]


def test_a_negated_precondition_rules_a_method_out():
    _, began = travel({"facts": [*TRIP["facts"], "strike(Paris)"]})
    assert "find_flight(CDG, FCO)" in began
    assert not any("train" in call for call in began)


def test_a_route_that_goes_in_a_circle_is_taken_back_and_leaves_no_step():
    run, began = travel({"task": "ride('Paris', 'Rome')", "facts": TRIP["facts"][::-1]})
    assert run.reason == "answered"
    assert "find_train(Paris, Milan)" in began
    assert not any("Lyon" in call for call in began)


def test_nothing_runs_if_one_subtask_cannot_be_done():
    run, began = travel({"task": "trip('Paris', 'Milan')"})
    assert (run.reason, began) == ("no_method", {})


def test_a_model_is_asked_only_for_the_task_that_has_no_method():
    steps = {"out": "fly('CDG', 'FCO')", "bed": "subtask(f'Find a bed in {city}')"}
    methods = [*TRIP["methods"], {"task": "visit(city)", "steps": steps}]
    given = {"task": "visit('Rome')", "methods": methods}
    model = ScriptedModel(["room = book_hotel(city='Rome')"])
    run, began = travel(given, model, waves=[2])
    assert (run.output["answer"], run.usage.model_calls) == ("book_hotel(Rome)", 1)
    assert began["book_hotel(Rome)"] == began["find_flight(CDG, FCO)"] == 0
    assert "Find a bed in Rome" in model.prompts[0][-1].content

    run, began = travel(given)
    assert (run.reason, run.output["task"], began) == ("no_method", "Find a bed in Rome", {})


def test_a_model_may_use_written_tasks_and_is_told_when_it_misuses_one():
    reply = 'out = subtask(task="fly({})")\nsent = send_itinerary(bookings=out)'
    model = ScriptedModel([reply.format("'FCO'"), reply.format("'CDG', 'FCO'")])
    run, _ = travel({"task": "Fly me to Rome."}, model)
    assert run.output["answer"] == "send_itinerary(buy(find_flight(CDG, FCO)))"
    assert "does not fit `fly(origin, to)`" in model.prompts[1][-1].content


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("book_hotle(city='Rome')", "book_hotel"),
        ("book_hotel(town='Rome')", "town"),
        ("book_hotel(city=nowhere)", "nowhere"),
        ("travel(first, 'Rome')", "must be a literal"),
        ({"call": "buy(offer=1)", "after": "frist"}, "frist"),
        ({"call": "fly('CDG', 'FCO')", "approve": True}, "takes only `after`"),
    ],
)
def test_a_faulty_method_is_refused_before_any_call(step, said):
    method = {"task": "go()", "steps": {"first": "book_hotel(city='Paris')", "second": step}}
    run, began = travel({"task": "go()", "methods": [*TRIP["methods"], method]})
    assert (run.status, began) == ("escalated", {})
    assert said in run.failures[0].message


def test_a_step_of_a_method_can_need_approval():
    steps = {"ticket": {"call": "buy(offer=price)", "approve": "price > 100"}}
    methods = [{"task": "spend(price)", "steps": steps}]
    runs = [travel({"task": f"spend({price})", "methods": methods})[0] for price in (50, 500)]
    assert [run.status for run in runs] == ["done", "waiting"]
