"""Every kind of wait keeps its promises through deploys, kills and a clock that jumps."""

import contextlib
from collections import Counter

import pytest
from support import size
from support.hosts import Embedded, Local, OnTemporal
from support.simulation.journeys import KINDS, Journey
from support.simulation.outside import Broken

from rolegraph._hosts import answering, lifecycle
from rolegraph._state.demands import Demand

pytestmark = pytest.mark.slow


async def travel(make, seeds, clock, folder, **options):
    seen = Counter()
    for seed in seeds:
        with contextlib.closing(make(str(folder / f"{seed}.db"))) as host:
            journey = Journey(host, clock, folder, seed)
            try:
                await journey.travel(**options)
            except Exception as error:
                error.add_note(f"seed {seed}: {journey.kinds}")
                raise
        seen += journey.seen
    return seen


@pytest.mark.parametrize("host", [Local, Embedded])
async def test_journeys(host, clock, folder):
    seen = await travel(host, range(size(10, full=30)), clock, folder)
    wanted = ["timer", "event", "approval", "question", "kill", "deploy", "back"]
    assert [what for what in wanted if not seen[what]] == []


@pytest.mark.parametrize("seed", range(size(1, full=len(KINDS))))
async def test_a_journey_on_temporal(cluster, clock, folder, seed):
    await travel(lambda journal: OnTemporal(journal, cluster), [seed], clock, folder, mishaps=0.1)


def wake_early(patch):
    patch(answering.Answering, "_is_due", lambda _, wait: wait.kind == "timer")
    patch(
        lifecycle.Lifecycle,
        "is_due",
        lambda _, frame: answer(any(w.kind == "timer" for w in frame.waits)),
    )


async def answer(value):
    return value


def count_one_twice(patch):
    patch(Demand, "has", lambda *_: False)


@pytest.mark.parametrize(
    ("fault", "words"), [(wake_early, "never early"), (count_one_twice, "terms are met")]
)
async def test_a_fault_that_is_put_in_is_found(monkeypatch, clock, folder, fault, words):
    fault(monkeypatch.setattr)
    with pytest.raises(Broken, match=words):
        await travel(
            Local, range(2, 200, 5) if fault is count_one_twice else [0], clock, folder, mishaps=0
        )
