"""Which model a task reaches, and the reasoning effort in the requests of real provider clients."""

import json

import pytest
from langchain.chat_models import init_chat_model
from support import ROOT
from support.providers import Provider, Reply

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

GRAPH = ROOT / "graphs" / "router.yaml"
TASK = {"task": "What is 6 times 7?"}
ANSWERS = {"easy": "42", "hard": json.dumps({"reasoning": "Six sevens.", "answer": "42"})}


@pytest.mark.parametrize(("difficulty", "calls"), [("easy", (2, 0)), ("hard", (1, 1))])
def test_the_cheap_model_classifies_first_and_only_one_model_answers(difficulty, calls):
    cheap = ScriptedModel([{"difficulty": difficulty}, ANSWERS["easy"]])
    strong = ScriptedModel([ANSWERS["hard"]])
    run = load(GRAPH, model={"cheap": cheap, "strong": strong}).run(TASK)
    assert (run.output["answer"], run.output["difficulty"]) == ("42", difficulty)
    assert (len(cheap.prompts), len(strong.prompts)) == calls
    assert TASK["task"] in cheap.prompts[0][-1].text


@pytest.mark.parametrize(("rating", "model"), [("easy", "cheap"), ("middling", "strong")])
def test_a_function_can_classify_and_only_easy_is_taken_as_easy(rating, model):
    models = {"cheap": ScriptedModel(ANSWERS["easy"]), "strong": ScriptedModel(ANSWERS["hard"])}
    tools = {"classify": lambda task: {"difficulty": rating}}
    run = load(GRAPH, model=models, tools=tools).run(TASK)
    assert (run.output["model"], run.usage.model_calls) == (model, 1)


@pytest.fixture
def requests_of(monkeypatch):
    """Runs the graph with one model for both aliases, and gives what the provider was sent."""
    with Provider() as server:
        for prefix in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{prefix}_API_KEY", "test")
            monkeypatch.setenv(f"{prefix}_BASE_URL", server.url)

        def run(model, difficulty):
            rating = json.dumps({"difficulty": difficulty})
            server.replies += [Reply([rating]), Reply([ANSWERS[difficulty]])]
            assert load(GRAPH, model=model).run(TASK).output["answer"] == "42"
            return server.requests

        yield run


def effort(request):
    return request.get("reasoning_effort") or request.get("output_config", {}).get("effort")


@pytest.mark.parametrize("model", ["openai:gpt-5.1", "anthropic:claude-opus-4-7"])
@pytest.mark.parametrize(("difficulty", "level"), [("easy", "low"), ("hard", "high")])
def test_the_provider_is_asked_for_an_effort_to_match(requests_of, model, difficulty, level):
    requests = requests_of(model, difficulty)
    assert list(map(effort, requests)) == ["low", level]
    # Anthropic's API refuses a request that both thinks and forces a tool call.
    assert not any("thinking" in request and "tool_choice" in request for request in requests)


@pytest.mark.parametrize(
    "model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5", "openai:some-local-model"]
)
def test_a_model_with_no_such_setting_is_sent_none(requests_of, model):
    requests = requests_of(model, "hard")
    assert list(map(effort, requests)) == [None, None]
    assert not any("thinking" in request for request in requests)


def test_one_model_object_serves_both_efforts_and_is_left_as_it_was(requests_of):
    model = init_chat_model("openai:gpt-5.1")
    assert list(map(effort, requests_of(model, "hard"))) == ["low", "high"]
    assert model.reasoning_effort is None
