"""A tool's body is run, however it is written, before its call counts as made."""

import concurrent.futures
import contextlib
import dataclasses
import itertools
from pathlib import Path

import pytest
import requests
from support import plan

from rolegraph import load, tool


def generator(made):
    made.append(1)
    yield "sent"


async def async_generator(made):
    made.append(1)
    yield "sent"


def iterator(made):
    return (made.append(1) or "sent" for _ in range(1))


def coroutine(made):
    async def send():
        return list(generator(made))

    return send()


def future(made):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.submit(list, generator(made))


def run_of(send):
    return load(plan("a = send()"), tools=[tool(name="send", effect="write")(send)]).run()


@pytest.mark.parametrize("body", [generator, async_generator, iterator, coroutine, future])
def test_a_promised_write_is_carried_out(body):
    made = []
    assert (run_of(lambda: body(made)).results, made) == ({"a": ["sent"]}, [1])


def test_a_generator_function_is_a_tool():
    def send():
        yield from "ab"

    assert run_of(send).results == {"a": ["a", "b"]}


def test_a_context_manager_is_not_taken_for_a_write():
    made = []

    @contextlib.contextmanager
    def send():
        yield from generator(made)

    run = run_of(send)
    assert (run.reason, made) == ("error", [])
    assert "nobody enters" in run.failures[0].message


class Transfer:
    async def __aenter__(self): ...
    async def __aexit__(self, *_): ...


@dataclasses.dataclass
class Storable:
    def __enter__(self): ...
    def __exit__(self, *_): ...


@pytest.mark.parametrize(
    "give",
    [
        lambda work: Transfer(),
        lambda work: Storable(),
        lambda work: contextlib.contextmanager(generator)([]),
        lambda work: [work],
        lambda work: iter([work]),
        lambda work: {"odd": object(), "rows": (generator([]),)},
    ],
)
def test_a_write_whose_result_still_holds_work_is_in_doubt(give):
    calls = []
    with contextlib.closing(coroutine([])) as work:

        @tool(effect="write", key="once")
        def send():
            calls.append(1)
            return give(work)

        agent = load(plan("a = send()"), tools=[send])
        assert [agent.run().reason, agent.run().reason] == ["unknown_outcome"] * 2
    assert calls == [1]


def test_a_path_is_a_result_like_any_other():
    assert run_of(lambda: Path("receipt")).results == {"a": "receipt"}


def test_an_endless_write_is_cut_off_and_in_doubt():
    assert run_of(lambda: itertools.count()).reason == "unknown_outcome"


def test_a_write_that_gives_a_clients_reply_has_happened():
    run = run_of(requests.Response)
    assert (run.reason, run.pending) == ("error", [])
    assert "cannot be stored" in run.failures[0].message
