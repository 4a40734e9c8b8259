"""A tool's body is run, however it is written, before its call counts as made."""

import concurrent.futures
import contextlib
import itertools

import pytest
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
    run = run_of(lambda: contextlib.contextmanager(generator)(made))
    assert (run.reason, made) == ("error", [])
    assert "nobody enters" in run.failures[0].message


def test_an_endless_write_is_cut_off_and_in_doubt():
    assert run_of(lambda: itertools.count()).reason == "unknown_outcome"
