"""react sees what came of each call, stops repeating itself, and keeps its prompt in bounds."""

import json

import pytest
from acting_support import PEOPLE, calls, census, library, text
from support import Bank
from support.providers import Provider, Reply

from rolegraph import ToolFailure, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

STYLES = {
    "native": (True, lambda city: calls("population", {"city": city})),
    "statement": (False, lambda city: f"I need a figure.\nn = population(city='{city}')"),
    "statement where tools are offered": (True, lambda city: f"n = population(city='{city}')"),
    "unparsed JSON": (
        True,
        lambda city: (
            f'<tool_call>{{"name": "population", "arguments": {{"city": "{city}"}}}}</tool_call>'
        ),
    ),
}


@pytest.fixture(params=STYLES)
def style(request):
    return STYLES[request.param]


def test_each_prompt_ends_with_the_last_observation(style):
    native, ask = style
    model = ScriptedModel([*map(ask, PEOPLE), "Answer: Oslo"])
    agent = library("react", tools=[census()], model=model)
    run = agent.run({"task": "Which is largest?", "native": native})

    assert run.output == {"answer": "Oslo"}
    assert run.usage.model_calls == len(PEOPLE) + 1
    for prompt, people in zip(model.prompts[1:], PEOPLE.values(), strict=True):
        assert str(people) in prompt[-1].text
    assert agent.replay(run.id).difference is None


def test_a_failure_is_seen_and_the_same_one_twice_ends_the_loop(style):
    native, ask = style
    population = census()
    model = ScriptedModel([*map(ask, ["Olso", "Bergen", "Olso"]), "Answer: never asked for"])
    run = library("react", tools=[population], model=model).run({"task": "?", "native": native})

    assert "There is no city called Olso." in model.prompts[1][-1].text
    assert (run.status, run.reason) == ("escalated", "no_progress")
    assert "Olso" in run.output["error"]
    assert population.calls == ["Olso", "Bergen", "Olso"]


def test_a_call_is_the_same_whatever_the_order_of_its_arguments():
    replies = ["a = population(city='Olso', year=1990)", 'b = population(year=1990, city="Olso")']
    run = library("react", tools=[census()], model=ScriptedModel(replies)).run({"task": "?"})
    assert run.reason == "no_progress"


def test_calls_that_read_alike_but_are_given_different_values_are_not_the_same():
    @tool(effect="read")
    def spell(name: str) -> str:
        return name

    turns = [f"c = spell(name='{name}')\nn = population(city=c)" for name in ("Olso", "Osol")]
    model = ScriptedModel([*turns, "I cannot find it."])
    run = library("react", tools=[census(), spell], model=model).run({"task": "?"})
    assert run.reason == "answered"


def test_a_call_that_has_since_worked_may_fail_again():
    outcomes = iter([False, True, False])

    @tool(effect="read")
    def run_tests():
        if not next(outcomes):
            raise ToolFailure("error", "1 failed")

    model = ScriptedModel([*[calls("run_tests", {})] * 3, "One test fails."])
    assert library("react", tools=[run_tests], model=model).run({"task": "?"}).reason == "answered"


def test_the_model_is_told_when_a_person_refuses_a_call():
    bank = Bank()
    model = ScriptedModel([calls("pay", {"amount": 5}), "It was refused."])
    agent = library("react", tools=[bank.keyless(approve=True)], model=model)
    run = agent.run({"task": "Pay Ada."})
    run = agent.resume(run.id, {run.pending[0].id: {"type": "reject", "message": "Not today."}})

    assert (run.reason, bank.paid) == ("answered", [])
    assert "Not today." in model.prompts[1][-1].text


def test_the_answer_after_the_last_turn_is_made_from_the_last_observation():
    model = ScriptedModel([calls("population", {"city": "Oslo"}), "717,710"])
    run = library("react", tools=[census()], model=model).run({"task": "?", "max_turns": 1})
    assert (run.reason, run.output) == ("out_of_turns", {"answer": "717,710"})
    assert "717710" in text(model.prompts[1])


def page(number, size):
    return f"<page {number}>" + "x" * size + f"</page {number}>"


def read_a_book(turns, size, limit, native=True):
    """Read two pages a turn. Give the run, the prompts for thinking, and those for summaries."""
    thoughts, summaries = [], []

    @tool(effect="read")
    async def read(number: int) -> str:
        return page(number, size)

    def reply(messages):
        if "about to forget" in messages[0].text:
            summaries.append(messages)
            return f"Summary {len(summaries)}."
        thoughts.append(messages)
        pages = (2 * len(thoughts) - 1, 2 * len(thoughts))
        if len(thoughts) > turns:
            return "Answer: The end."
        if native:
            return calls("read", *({"number": n} for n in pages))
        return "\n".join(f"p{n} = read(number={n})" for n in pages)

    agent = library("react", tools=[read], model=ScriptedModel(reply))
    given = {"task": "Read the book.", "max_turns": 30, "memory_limit": limit, "native": native}
    return agent.run(given), thoughts, summaries


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(("size", "limit"), [(600, 2000), (20_000, 100)], ids=["small", "huge"])
def test_a_summary_loses_no_observation_and_never_touches_the_last(size, limit, native):
    run, thoughts, summaries = read_a_book(8, size, limit, native)

    assert run.reason == "answered"
    assert len(summaries) > 1
    for turn, prompt in enumerate(thoughts[1:], 1):
        assert "Read the book." in text(prompt)
        assert page(2 * turn - 1, size) in text(prompt)
        assert page(2 * turn, size) in text(prompt)
        asked = [call["id"] for m in prompt if m.type == "ai" for call in m.tool_calls]
        assert asked == [m.tool_call_id for m in prompt if m.type == "tool"]
        assert "This call was not made" not in text(prompt)
    for number in range(1, 17):  # It was summarised once, or is still there.
        assert sum(page(number, size) in text(p) for p in [*summaries, thoughts[-1]]) == 1
    assert "Summary 1." in text(summaries[1])
    assert f"Summary {len(summaries)}." in text(thoughts[-1])


def test_the_conversation_stays_within_its_limit_without_a_summary_every_turn():
    _, thoughts, summaries = read_a_book(20, 600, 4000)
    _, unsummarised, none = read_a_book(20, 600, 100_000)

    def largest(prompts):
        return max(len(text(prompt[2:])) // 3 for prompt in prompts)

    assert largest(thoughts) <= 4000 < largest(unsummarised)
    assert (len(summaries), none) == (3, [])


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_summary_leaves_a_conversation_in_the_form_that_providers_take(provider, monkeypatch):
    def ask(city):
        return Reply(["I need it."], [(f"id_{city}", "population", json.dumps({"city": city}))])

    with Provider() as server:
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "test")
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
        server.replies += [ask("Oslo"), ask("Bergen"), Reply(["Noted."]), Reply(["Oslo"])]
        agent = library("react", tools=[census()], model=f"{provider}:m")
        run = agent.run({"task": "Which is larger?", "memory_limit": 50})

    assert run.output == {"answer": "Oslo"}
    summarised, last = (json.dumps(request["messages"]) for request in server.requests[2:])
    assert "I need it." in summarised
    assert "717710" in summarised
    assert (last.count("id_Oslo"), last.count("id_Bergen")) == (0, 2)  # The call, and its result.
    roles = [m["role"] for m in server.requests[3]["messages"] if m["role"] != "system"]
    assert roles[:-1] == ["user", "assistant", "user", "assistant"]
