"""A case is a graph with mishaps. Judge it against an undisturbed run; shrink it if it fails."""

import asyncio
import contextlib
import copy
import hashlib
import json
import random
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from rolegraph import GraphError, load
from rolegraph._base import secrets
from rolegraph._hosts.langgraph.driver import Driver
from rolegraph._journal import cancellations, frames
from rolegraph._runtime import invoker
from support import in_virtual_time, now
from support.simulation import graphs, outside
from support.simulation.outside import Broken
from support.simulation.trial import MISHAPS, Trial

_COMPILE = Driver.compiled
RUNS = 20  # Of each graph. The first is undisturbed.
_WHOLE = ("approve", "recheck", "after", "undo", "needs", "input")  # The log's checks rest on them.


@dataclass(frozen=True)
class Case:
    seed: int
    files: dict
    mishaps: dict | None = None
    chance: int = 0  # Decides what happens while the run stands still.

    def __str__(self):
        files = "\n".join(f"{name}: {json.dumps(graph)}" for name, graph in self.files.items())
        return f"seed {self.seed}, run {self.chance}, mishaps {self.mishaps}\n{files}"


@contextlib.contextmanager
def virtual_clock(seed):
    """Make all time virtual, and do in place what would take a thread or a slow hash."""

    async def in_place(function, *args):
        return function(*args)

    clock, hashed = SimpleNamespace(skipped=0), hashlib.pbkdf2_hmac
    state, loop = random.getstate(), asyncio.get_running_loop()
    random.seed(seed)

    def virtual(real, read):
        """Other threads keep the real time. A loop of theirs may wake, and would read its own."""
        thread = threading.get_ident()
        return lambda: read() if threading.get_ident() == thread else real()

    with (
        patch.object(time, "time", virtual(time.time, lambda: 1.8e9 + now() + clock.skipped)),
        patch.object(time, "monotonic", virtual(time.monotonic, lambda: 1e6 + now())),
        patch.object(hashlib, "pbkdf2_hmac", lambda *given: hashed(*given[:3], 1)),
        patch.object(cancellations, "_POLL", 1.0),
        patch.object(secrets, "in_thread", in_place),
        patch.object(invoker, "in_thread", in_place),
        patch.object(loop, "run_in_executor", lambda _, *job: loop.create_task(in_place(*job))),
    ):
        try:
            yield clock
        finally:
            random.setstate(state)


@contextlib.contextmanager
def varied(chance):
    """One run in ten goes through LangGraph. In half, even a small frame is stored as changes."""
    with (
        patch.object(Driver, "_may_go_alone", lambda *_: chance % 10 > 0),
        patch.object(frames, "_SMALL", 0 if chance % 4 < 2 else frames._SMALL),
    ):
        yield


class Subject:
    """A loaded graph, and how it goes when it is left in peace."""

    def __init__(self, case):
        with tempfile.TemporaryDirectory() as folder:
            for name, graph in case.files.items():
                Path(folder, name).write_text(json.dumps(graph))
            self._agent = load(Path(folder, "g0.json"), tools=outside.TOOLS, model=outside.model())
        self._bounds, self._depth = self._agent.check().bounds, len(case.files)
        text, card = json.dumps(case.files), case.files["g0.json"]["input"]["card"]
        self._is_comparable = '"budget"' not in text and "unknown_outcome" not in text
        card = outside.CARDS[card["type"]] if isinstance(card, dict) else "no card"
        odd = outside.ODD[case.seed % len(outside.ODD)]
        self._given = {"path": "top", "n": case.seed % 5, "card": card, "odd": odd}
        self._driver = Driver()  # It holds no run, so all the processes may share what it compiles.
        self._calm, self.ticks, self.seen = None, 0, Counter()

    def judge(self, case):
        """Raise `Broken` if a promise does not hold. The first case must be the calm one."""
        with (
            varied(case.chance),
            patch.object(Driver, "compiled", lambda _, graph: _COMPILE(self._driver, graph)),
        ):
            in_virtual_time(self._judge(case))

    async def _judge(self, case):
        with virtual_clock(case.chance) as clock:
            trial = Trial(self._agent, self._given, case.seed, case.mishaps, case.chance, clock)
            with contextlib.closing(trial):
                run = await trial.run()
                self._require_bounds(run, trial)
                self._compare(run, trial)
                if difference := await trial.replay():
                    raise Broken("replay", difference)
                if case.chance % 10 == 9:  # Keys hold in the next run too.
                    trial.outside.run += 1
                    await trial.run("again")
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            raise Broken("tasks", others)
        self.seen += trial.seen + Counter([run.status, *(tool for tool, *_ in trial.outside.log)])

    def _require_bounds(self, run, trial):
        """A settlement lets each agent on the way visit its executor and its controller again."""
        settled, usage = trial.seen["unknown_outcome"], run.usage
        spent = {"writes": len(trial.outside.log), "model_calls": usage.model_calls}
        spent["visits"] = usage.visits - 2 * self._depth * settled
        spent["tool_calls"] = 0 if settled else usage.tool_calls
        for unit, count in spent.items():
            if (most := getattr(self._bounds, unit)) is not None and count > most:
                raise Broken("bounds", f"{count} {unit}, of at most {most}")

    def _compare(self, run, trial):
        ending = run.status, run.reason, Counter(trial.outside.log)
        if self._calm is None:
            self._calm, self.ticks = ending, trial.ticks
        elif self._is_comparable and trial.outside.is_comparable:
            self.seen["compared"] += 1
            if ending != self._calm:
                extra, lacking = ending[2] - self._calm[2], self._calm[2] - ending[2]
                words = f"{ending[:2]} for {self._calm[:2]}, with {extra} and without {lacking}"
                raise Broken("same", f"{words}: {run.failures}")


def fault_of(subject, case):
    try:
        subject.judge(case)
    except Broken as broken:
        return broken
    except Exception as error:
        broken = Broken(type(error).__name__, error)
        broken.__cause__ = error
        return broken
    return None


def try_seed(seed, runs=RUNS):
    """Give counts of what happened, and the first case that fails with its fault, if any does."""
    rng = random.Random(seed)
    case = Case(seed, graphs.family(rng))
    try:
        subject = Subject(case)
    except GraphError:
        return Counter(refused=1), None
    for chance in range(runs):
        if chance:
            ticks = [rng.randint(1, subject.ticks + 5) for _ in range(rng.choice([1, 1, 2, 3, 5]))]
            kinds = rng.choices(list(MISHAPS), list(MISHAPS.values()), k=len(ticks))
            case = replace(case, mishaps=dict(zip(ticks, kinds, strict=True)), chance=chance)
        if fault := fault_of(subject, case):
            return subject.seen + Counter(runs=chance + 1), (case, fault)
    return subject.seen + Counter(runs=runs), None


def _without(data, depth=0):
    """Yield copies of some data, each with one part less."""
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        if key in _WHOLE:
            continue
        if depth > 1:
            less = copy.copy(data)
            del less[key]
            yield less
        for inner in _without(data[key], depth + 1) if isinstance(data[key], dict | list) else ():
            less = copy.copy(data)
            less[key] = inner
            yield less


def _smaller(case):
    for tick in case.mishaps or ():
        yield replace(case, mishaps={t: what for t, what in case.mishaps.items() if t != tick})
    yield from (replace(case, files=files) for files in _without(case.files))


def _again(case, fault):
    """Give a case that fails alike. A smaller graph has fewer ticks, so mishaps may come sooner."""
    try:
        subject = Subject(case)
    except (GraphError, KeyError):
        return None
    calm = fault_of(subject, replace(case, mishaps=None, chance=0))
    if calm or case.mishaps is None:
        return (
            (replace(case, mishaps=None), calm) if calm and calm.args[0] == fault.args[0] else None
        )
    for sooner in range(min(8, *case.mishaps, 8) if case.mishaps else 1):
        moved = replace(case, mishaps={t - sooner: what for t, what in case.mishaps.items()})
        if (found := fault_of(subject, moved)) and found.args[0] == fault.args[0]:
            return moved, found
    return None


def shrink(case, fault, patience=400):
    """Take parts away for as long as the same promise is broken."""
    skip = 0
    while patience > 0:
        for place, smaller in list(enumerate(_smaller(case)))[skip:][:patience]:
            patience -= 1
            if found := _again(smaller, fault):
                (case, fault), skip = found, place
                break
        else:
            break
    return case, fault
