"""A run's events from the journal, as a stream that can be taken up again on any server.

An event's id is the place of its record among the run's, and its own place among that record's.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import re
from collections.abc import AsyncIterator

from fastapi.sse import format_sse_event

from rolegraph._journal import Journal
from rolegraph._server.bodies import shown
from rolegraph._state.events import events_of
from rolegraph._state.run_keys import id_of
from rolegraph._views.terminal.output import json_text
from rolegraph.errors import Malformed, RunNotFound

_POLL, _POLLS_TO_A_PING = 0.2, 50


def id_at_rest(records: int) -> str:
    return f"{records}.0"


def events_of_run(journal: Journal, run: str, after: str) -> AsyncIterator[bytes]:
    if not (found := re.fullmatch(r"(\d{1,9})\.(\d)", after or "0.0")):
        raise Malformed("An event's id looks like 12.1.")
    return _stream(journal, run, (int(found[1]), int(found[2])))


async def _stream(journal: Journal, run: str, after: tuple[int, int]) -> AsyncIterator[bytes]:
    follower, begun, count = journal.follower(run), set[tuple[str, int]](), 0
    yield format_sse_event(retry=1000)
    for polls in itertools.count(1):
        with contextlib.suppress(RunNotFound):
            row = await journal.look_up(run)  # Before the records, so that none comes after it.
            for record in await follower.fresh():
                for place, event in enumerate(events_of(id_of(run), [record], begun), 1):
                    if (count, place) > after:
                        yield _sent(f"{count}.{place}", event.type, event)
                count += 1
            if row is None:
                return
            if row.status not in ("queued", "running", "interrupted"):
                if (count, 0) > after:
                    last = {"type": "RunFinished", "run": shown(await journal.info(run))}
                    yield _sent(id_at_rest(count), "RunFinished", last)
                return
        if polls % _POLLS_TO_A_PING == 0:
            yield format_sse_event(comment="going on")
        await asyncio.sleep(_POLL)


def _sent(id: str, kind: str, data: object) -> bytes:
    return format_sse_event(data_str=json_text(data), event=kind, id=id)
