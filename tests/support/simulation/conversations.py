"""Hold conversations at the desk, with users who say anything and approvers who edit anything."""

import contextlib
import functools
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from rolegraph import RunError, load
from support import in_virtual_time
from support.simulation import desk
from support.simulation.cases import varied, virtual_clock
from support.simulation.outside import Broken
from support.simulation.trial import Trial

MESSAGES = 30


@functools.cache
def _loaded():
    with tempfile.TemporaryDirectory() as folder:
        for name, graph in desk.FILES.items():
            Path(folder, name).write_text(json.dumps(graph))
        agent = load(Path(folder, "desk.json"), tools=desk.TOOLS, model=desk.model())
    return agent, agent.check().bounds


class Conversations(Trial):
    world = desk.Desk

    async def hold(self, bounds):
        latest, runs = {}, {}
        for number in range(MESSAGES):
            thread = self.outside.thread = self._rng.choice(["one", "two", "three"])
            self._stand_still()
            if self._rng.random() < 0.1:
                self.outside.closed ^= {self._rng.choice(list(desk.ORDERS))}
            run = latest[thread] = await self._move(thread, latest.get(thread), str(number))
            runs[run.id] = run
            for broken in self.outside.broken:
                raise Broken(*broken)
        for run in runs.values():
            if run.usage.tool_calls > bounds.tool_calls:
                raise Broken("bounds", f"{run.usage.tool_calls} tool calls")
            if difference := (await self._process.agent.areplay(run.id)).difference:
                raise Broken("replay", difference)
            history = await self._process.agent._journal.history(run.id)
            self.seen.update(refusal.sentence for refusal in history.refusals)
        self.seen["paid"] += len(self.outside.paid)

    async def _move(self, thread, last, id):
        request = last.pending[0] if last and last.status == "waiting" else None
        self.seen[request and request.kind] += 1
        if request and request.kind == "approval":
            return await self._decide(thread, last, request)
        text = f"fact-of-{thread}"
        if self._rng.random() < (0.8 if request else 0.1):
            text, args = "yes", request.args if request else {}
            self.outside.confirmed.append((thread, args.get("order"), args.get("amount")))
        while not (run := await self._step(self._process.agent.achat(thread, text, id=id))):
            pass  # The sender tries again.
        return run

    async def _decide(self, thread, last, request):
        args, answer = (
            request.args,
            self._rng.choice(["approve", "approve", "reject", "edit", "edit"]),
        )
        if answer == "edit":
            args = args | desk.any_args(self._rng, "refund")
            answer = {"type": "edit", "edited_action": {"args": args}}
            self.seen["edit"] += 1
        if answer != "reject":
            self.outside.allowed.append((thread, args["order"], args["amount"]))
        try:
            run = await self._step(self._process.agent.aresume(last.id, {request.id: answer}))
        except RunError:  # The edit does not fit.
            return last
        while not run:
            run = await self._step(self._process.agent.aresume(last.id))
        return run


def try_conversations(seed):
    """Give counts of what happened, or raise `Broken`."""
    rng, (agent, bounds) = random.Random(seed), _loaded()
    mishaps = {rng.randint(1, 900): rng.choice(["kill", "kill", "stop", "lost"]) for _ in range(25)}

    async def hold():
        with (
            virtual_clock(seed) as clock,
            contextlib.closing(Conversations(agent, {}, seed, mishaps, seed, clock)) as trial,
        ):
            await trial.hold(bounds)
        return trial.seen + Counter(conversations=3)

    with varied(seed):
        return in_virtual_time(hold())
