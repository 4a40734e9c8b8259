"""Take one run to its end, as its people and its operators would, with mishaps on the way."""

import asyncio
import contextlib
import contextvars
import functools
import json
import random
from collections import Counter
from dataclasses import dataclass

from rolegraph import Agent, RunError
from rolegraph._journal import Journal
from support.simulation import outside as world
from support.simulation.outside import Broken, Outside, occasion

# What may happen at a tick, and what may happen while the run stands still.
MISHAPS = {"kill": 8, "stop": 3, "lost": 4, "hang": 1, "cancel": 0.6}
MEANWHILE = {"restart": 6, "change": 2, "weekend": 1, None: 6}
_SECRETS = [b"4111-1111", b"4111111111111111", b"signing-key", b"c2lnbmluZy1rZXkt"]
_SECRETS += [b"-9f8e7d6c", b":billing@"]


@functools.cache
def _empty():
    with contextlib.closing(Journal(None)) as journal:
        return journal._db.now(lambda: journal._db._connection.serialize())


@dataclass
class Process:
    """An agent, with a journal in memory that stands for a file. A kill leaves only that file."""

    agent: Agent
    outside: Outside
    is_dead: bool = False

    @classmethod
    def start(cls, loaded, outside, stored):
        agent = Agent(loaded._graph, Journal(None))
        db = agent._journal._db
        db._migrate = lambda db: db._connection.deserialize(stored or _empty())
        now = db.now
        db.now = lambda *work: (outside.tick(is_journal=True), now(*work))[1]
        return cls(agent, outside)

    def stored(self):
        db = self.agent._journal._db
        return type(db).now(db, lambda: db._connection.serialize())

    def intents(self):
        db, sql = self.agent._journal._db, "SELECT body FROM rolegraph_records WHERE kind='intent'"
        return [json.loads(body)["args"] for (body,) in type(db).now(db, db.query, sql)]


class Trial:
    """`mishaps` maps ticks to what happens there. With None, the run is left in peace."""

    world = Outside

    def __init__(self, loaded, given, seed, mishaps, chance, clock):
        self._loaded, self._given, self._clock = loaded, given, clock
        self._mishaps, self._rng = mishaps, random.Random(chance)
        self.outside = self.world(seed, self._tick)
        self.ticks, self.seen = 0, Counter()
        self._id, self._going, self._left, self._fault, self._cancel = "r", None, None, None, None
        self._process = Process.start(loaded, self.outside, None)

    def _tick(self, *, is_journal=False):
        process, going = world.process.get(None), self._going
        if process is not self._process or process.is_dead or not going or going.done():
            return None
        self.ticks += 1
        mishap = (self._mishaps or {}).get(self.ticks)
        if mishap == "kill":
            self._left, process.is_dead = process.stored(), True
            self.outside.under_way |= {args.get("tag") for args in process.intents()}
        if mishap in ("kill", "stop"):
            going.get_loop().call_soon(going.cancel)
        elif mishap == "cancel" and not self._cancel:
            cancel = self._end(process.agent)
            self._cancel = asyncio.create_task(cancel, context=contextvars.Context())
        self.seen[mishap] += 1
        self._fault = mishap if mishap in ("lost", "hang") else self._fault
        if is_journal:
            return None
        fault, self._fault = self._fault, None
        return fault

    async def _end(self, agent):
        self.outside.is_comparable = False
        with contextlib.suppress(RunError):  # It has not begun, or its write hangs.
            run = await agent.acancel(self._id)
            self.outside.is_closed = run.status == "cancelled" and not self._process.is_dead

    async def _step(self, work):
        """Give the run, or None if it was interrupted."""
        context = contextvars.copy_context()
        context.run(world.process.set, self._process)
        self._going = asyncio.create_task(work, context=context)
        await asyncio.wait([self._going])
        if self._cancel:
            await self._cancel
        if self._process.is_dead:
            self._going.cancelled() or self._going.exception()
            self._restart(self._left)
            return None
        if self._going.cancelled() or "reading it again failed" in str(self._going.exception()):
            return None
        return self._going.result()

    def _restart(self, stored):
        self._require_clean(stored)
        self._process.agent.close()
        self._process = Process.start(self._loaded, self.outside, stored)

    def _require_clean(self, stored):
        if (place := max(map(stored.find, _SECRETS))) >= 0:
            raise Broken("secret", stored[max(0, place - 300) : place + 50])

    def _stand_still(self):
        if self._mishaps is None:
            return
        [what] = self._rng.choices(list(MEANWHILE), list(MEANWHILE.values()))
        self.seen[what] += 1
        if what == "restart":
            self._restart(self._process.stored())
        elif what == "change":
            self.outside.version += 1
            self.outside.is_comparable = False
        elif what == "weekend":
            self._clock.skipped += 3 * world.DAY

    def _answer(self, request):
        outside, args = self.outside, request.args or {}
        self.seen[request.kind] += 1
        if request.kind == "question":
            return outside.choose(occasion(request.question), range(6))
        tag = args.get("tag", args.get("path"))
        if request.kind == "unknown_outcome":
            if bool(outside.stands(tag)) == (request.tool == "unput"):
                outside.under_way.discard(tag)
                return "not_happened"
            result = {"tag": tag}
            return {"type": "happened", "result": [result] if request.tool == "spill" else result}
        choice = outside.choose(("answer", occasion(tag)), ["approve"] * 6 + ["reject", "edit"])
        if choice == "reject":
            return choice
        is_edit = choice == "edit" and "note" in args
        outside.approved.setdefault(tag, set()).add(is_edit)
        edit = {"type": "edit", "edited_action": {"args": args | {"note": "edited"}}}
        return edit if is_edit else "approve"

    async def run(self, id="r"):
        self._id, self._cancel, self.outside.is_closed = id, None, False
        run = await self._step(self._process.agent.arun(self._given, run_id=id))
        for _ in range(2000):
            if run and not run.pending:
                break
            self._require_clean(repr(run).encode(errors="replace"))
            self._stand_still()
            agent = self._process.agent
            if run is None:
                run = await self._step(agent.arun(self._given, run_id=id))
                continue
            some = run.pending
            if self._mishaps is not None and self._rng.random() < 0.5:
                some = self._rng.sample(some, self._rng.randint(1, len(some)))
            answers = {request.id: self._answer(request) for request in some}
            again = {"card": self._given["card"]} if self._has_secret_input else {}
            try:
                run = await self._step(agent.aresume(id, answers, secrets=again))
            except RunError:
                if not self._cancel:
                    raise
                run = None
        else:
            raise Broken("ends", "it still asks after 2,000 answers")
        self._require_clean(self._process.stored() + repr(run).encode(errors="replace"))
        for broken in self.outside.broken:
            raise Broken(*broken)
        return run

    @property
    def _has_secret_input(self):
        return self._given["card"] in world.CARDS.values()

    async def replay(self):
        return (await self._process.agent.areplay(self._id)).difference

    def close(self):
        self._process.agent.close()
