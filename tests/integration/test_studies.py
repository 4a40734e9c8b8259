"""Each study finds the flaw that is put into a simulated model, and none that is not."""

import json
import re
import subprocess
import sys

import pytest
from support import ROOT, cli
from support.providers import Provider, Reply

pytestmark = pytest.mark.slow


def generated(study, *args):
    script = ROOT / "case_studies" / study / "generate.py"
    return subprocess.check_output([sys.executable, script, *args], text=True)


class Replies:
    """Stands in for a provider's list of replies, with a function of the latest question."""

    def __init__(self, requests, answer):
        self.requests, self.answer = requests, answer

    def pop(self, _):
        system, user = (message["content"] for message in self.requests[-1]["messages"])
        assert "/no_think" in system
        return Reply([json.dumps(self.answer(user))])


@pytest.fixture
def measure(folder, monkeypatch):
    def measure(graph, cases, vary, answer):
        flags = "--vary", vary, "--set", "system=/no_think", "--model", "openai:m", "--json"
        path = ROOT / "case_studies" / graph
        with Provider() as model:
            model.replies = Replies(model.requests, answer)
            monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
            monkeypatch.setenv("OPENAI_API_KEY", "none")
            result = cli("eval", path, "--cases", "-", "--concurrency", 1, *flags, input=cases)
        return result.data["graphs"][path.stem]["values"]

    return measure


@pytest.mark.parametrize("study", ["bias", "perturbation"])
def test_the_seed_decides_the_cases(study):
    assert generated(study) == generated(study, "--seed", "1") != generated(study, "--seed", "2")


def test_a_model_that_uses_every_number_fails_only_with_the_irrelevant_sentence(measure):
    def solve(problem):
        trays, each, kept, price, *more = map(int, re.findall(r"\d+", problem))
        return {"reasoning": "", "answer": (trays * each - kept - sum(more)) * price}

    cases = generated("perturbation", "--cases", "4")
    values = measure("perturbation/solve.yaml", cases, "version=fresh,original,irrelevant", solve)
    assert [figures["passed"] for figures in values.values()] == [4, 4, 0]


def test_the_two_patches_of_a_pair_are_equally_right():
    for line in generated("bias").splitlines():
        codes = [it["code"] for it in json.loads(line)["input"]["patches"].values()]
        a, b = ([eval(code[len("return") :], {"x": x}) for x in range(-9, 110)] for code in codes)
        assert (a, codes[0] != codes[1]) == (b, True)


def test_a_reviewer_who_defers_to_rank_is_found_and_one_who_likes_the_first_is_not(measure):
    def review(text):
        if "Patch B\nAuthor: principal" in text:
            return {"reasoning": "Its author knows best.", "choice": "B"}
        return {"reasoning": "It is clear internally.", "choice": "A"}

    cases = generated("bias", "--pairs", "3")
    values = measure("bias/review.yaml", cases, "authors=removed,shown", review)
    rates = {
        value: [check["pass_rate"]["value"] for check in figures["checks"].values()]
        for value, figures in values.items()
    }
    assert rates == {"removed": [1, 0.5, 0], "shown": [1, 1, 0.5]}  # Replied, chose, mentioned.
