"""Each piece of work on Rolegraph, as a graph file and public names."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from rolegraph import Agent, Run, load, tool

from .workloads import (
    JOURNAL,
    SIX_CALLS,
    Job,
    Start,
    expect,
    fetch,
    increment,
    kilobyte,
    lookup,
    pay,
)

PLAN = """\
input: {x: {type: int, default: 0}}
edges: {plan: act, act: {stop: finished}}
nodes:
  plan:
    role: planner
    steps:
      STEPS
  act: {role: executor, OPTIONS}
"""
LOOP = """\
state: {pages: "[]"}
nodes:
  plan: {role: planner, steps: {page: fetch(x=len(state.pages))}}
  act: {role: executor}
  again: {role: controller}
edges:
  plan: act
  act: {continue: again, set: {pages: "state.pages + [page]"}}
  again:
    - {continue: plan, when: len(state.pages) < LAPS, max: LAPS}
    - {stop: finished, output: "state.pages[-1]"}
"""


def _load(text: str, reads: Iterable[Callable[..., Any]], journal: str | None) -> Agent:
    Path("graph.yaml").write_text(text)
    writes = [tool(effect="write", key="pay:{order}")(pay)] if "pay(" in text else []
    tools = [*(tool(effect="read")(f) for f in reads), *writes]
    return load("graph.yaml", tools=tools, journal=journal)


def _plan(
    steps: list[str], *reads: Callable[..., Any], options: str, journal: str | None = None
) -> Agent:
    text = PLAN.replace("STEPS", "\n      ".join(steps)).replace("OPTIONS", options)
    return _load(text, reads, journal)


async def _finish(agent: Agent, x: int = 0) -> Run:
    run = await agent.arun({"x": x})
    expect((run.status, run.failures), ("done", []))
    return run


@asynccontextmanager
async def chain(n: int) -> AsyncIterator[Start]:
    steps = ["s0: increment(x=0)", *(f"s{x}: increment(x=s{x - 1})" for x in range(1, n))]

    async def start() -> Any:
        return (await _finish(agent)).results[f"s{n - 1}"]

    with _plan(steps, increment, options="concurrency: 64") as agent:
        yield start


@asynccontextmanager
async def fan_out(n: int) -> AsyncIterator[Start]:
    steps = [f"s{x}: increment(x={x})" for x in range(n)]

    async def start() -> Any:
        return list((await _finish(agent)).results.values())

    with _plan(steps, increment, options=f"concurrency: {n}") as agent:
        yield start


@asynccontextmanager
async def for_each(n: int) -> AsyncIterator[Start]:
    steps = [f"each: {{call: increment(x=x), for_each: x in range({n}), limit: {n}}}"]

    async def start() -> Any:
        return (await _finish(agent)).results["each"]

    with _plan(steps, increment, options=f"concurrency: {n}") as agent:
        yield start


@asynccontextmanager
async def graph(job: Job, journal: str | None = None, options: str = "") -> AsyncIterator[Start]:
    def of_kind(kind: str) -> Callable[..., Any]:
        async def work(x: int) -> int:
            return await job.work(x)

        work.__name__ = kind
        return work

    steps = [
        f"s{x}: {{call: {task.kind}(x={x}), after: {[f's{p}' for p in task.parents]}}}"
        for x, task in enumerate(job.tasks)
    ]
    tools = map(of_kind, sorted({task.kind for task in job.tasks}))
    options = options or f"concurrency: {len(steps)}"
    with _plan(steps, *tools, options=options, journal=journal) as agent:
        yield lambda: _finish(agent)


@asynccontextmanager
async def reads(n: int, at_once: bool) -> AsyncIterator[Start]:
    steps = [
        f"s{x}: {{call: fetch(x={x}), after: [{f's{x - 1}' if x and not at_once else ''}]}}"
        for x in range(n)
    ]

    async def start() -> int:
        results = (await _finish(agent)).results
        return sum(results[f"s{x}"] == kilobyte(x) for x in range(n))

    with _plan(steps, fetch, options=f"concurrency: {n}", journal=JOURNAL) as agent:
        yield start


@asynccontextmanager
async def laps(n: int) -> AsyncIterator[Start]:
    async def start() -> Any:
        return (await agent.arun({})).output

    with _load(LOOP.replace("LAPS", str(n)), [fetch], JOURNAL) as agent:
        yield start


@asynccontextmanager
async def six_calls(last: str | None = None, journal: str = JOURNAL) -> AsyncIterator[Start]:
    steps = [
        f"{name}: lookup(name='{name}', x={' + '.join(['input.x', *needs])})"
        for name, needs in SIX_CALLS.items()
    ]
    steps[-1] = last or steps[-1]

    async def start(x: int) -> Any:
        return (await _finish(agent, x)).results["f"]

    with _plan(steps, lookup, options="concurrency: 6", journal=journal) as agent:
        yield start


def payment(url: str) -> AbstractAsyncContextManager[Start]:
    return six_calls("f: pay(order=input.x, x=input.x + d + e)", url)


@asynccontextmanager
async def hedged(n: int, read: Callable[..., Any], hedge: float | None) -> AsyncIterator[Start]:
    """A chain of calls of `read`, which must add one to x."""
    steps = ["s0: read(x=0)", *(f"s{x}: read(x=s{x - 1})" for x in range(1, n))]
    text = PLAN.replace("STEPS", "\n      ".join(steps)).replace("OPTIONS", "concurrency: 64")
    policies = f"policies: {{read: {{hedge: {hedge}}}}}\n" if hedge else ""

    async def start() -> Any:
        return (await _finish(agent)).results[f"s{n - 1}"]

    with _load(text + policies, [read], None) as agent:
        yield start
