"""Take a run through a chain of waits on a real host, with deploys, kills and a clock that jumps.

Each leg of a journey is a wait of some kind and then a payment. The payment itself checks, against
what the people and the calendar really did, that it may be made now.
"""

import contextlib
import random
from collections import Counter, defaultdict

from rolegraph import Agent, JournalError, RunError, tool
from support import APPROVE, write
from support.hosts import Embedded
from support.simulation.outside import Broken

KINDS = ("timer", "event", "approval", "question", "release")
PEOPLE = {"ann": ["leads"], "bob": ["leads"], "meg": ["managers"], "eve": []}
DAY = 86400
_TERMS = {
    "group": "leads",
    "count": 2,
    "expires": "2d",
    "then": {"group": "managers", "expires": "1d"},
}


def _leg(n, kind, onward, amount):
    """Give its nodes and edges. It begins at `g{n}`."""
    gate, plan, act, after = (f"{letter}{n}" for letter in "gpae")
    step = {"call": f"pay(leg={n}, amount={amount}, seen=state.seen, began=state.began)"}
    edges = {gate: [{"continue": plan}], plan: act, act: after}
    edges[after] = [onward | {"catch": ["expired", "rejected"]}, onward]
    heard = {"event": f"e{n}", "timeout": "3d", "set": {"seen": "event and event.data"}}
    if kind == "timer":
        edges[gate] = [{"wait": plan, "after": "2d"}]
    elif kind == "event":
        edges[gate] = [{"wait": plan} | heard]
    elif kind == "approval":
        step["approve"] = _TERMS
    elif kind == "question":
        ask = {"ask": plan, "say": "Go?", "for": "word", "expires": "2d", "max": 1}
        edges[gate] = [ask, onward | {"catch": "expired"}, onward]
    elif kind == "release":
        edges[after][:0] = [
            {"wait": after, "max": 1} | heard,
            {"retry": act, "when": "state.seen == 'failed'", "release": f"pay:{n}", "max": 1},
        ]
        step["call"] = f"pay(leg={n}, amount={amount}, seen=None, began=state.began)"
    roles = {gate: "controller", plan: "planner", act: "executor", after: "controller"}
    nodes = {name: {"role": role} for name, role in roles.items()}
    nodes[plan]["steps"] = {f"s{n}": step}
    return nodes, edges


def graph_of(kinds, amount):
    begin = {"continue": "g0", "set": {"began": "meta.now", "seen": "None"}}
    graph = {"nodes": {"first": {"role": "controller"}}, "edges": {"first": begin}}
    for n, kind in enumerate(kinds):
        onward = begin | {"continue": f"g{n + 1}"} if n + 1 < len(kinds) else {"stop": "arrived"}
        for section, part in zip(("nodes", "edges"), _leg(n, kind, onward, amount), strict=True):
            graph[section] |= part
    return graph | {
        "needs": "pay",
        "input": {"word": "str | None"},
        "state": {"began": "None", "seen": "None"},
    }


class Journey:
    def __init__(self, host, clock, folder, seed):
        self._host, self._clock, self._folder = host, clock, folder
        self._rng = rng = random.Random(seed)
        self.kinds = [KINDS[seed % len(KINDS)], *rng.choices(KINDS, k=2)]
        self._is_nested = rng.random() < 0.3
        self.paid, self.seen, self._broken = defaultdict(dict), Counter(), []
        self._approvers, self._sent, self._latest = defaultdict(set), defaultdict(set), 0
        self._version = 0

    def _now(self):
        return self._host.agent._journal.schedule.now()

    def _pay(self):
        @tool(effect="write", key="pay:{leg}", retry=3, backoff=0)
        async def pay(leg: int, amount: int, seen, began, idempotency_key: str):
            kind, approvers = self.kinds[leg], self._approvers[leg]
            promises = {
                "it keeps its own version": amount == 1,
                "a timer is never early": kind != "timer"
                or max(self._latest, self._now()) >= began.timestamp() + 2 * DAY,
                "an event is one that was sent": kind != "event"
                or seen in {None, *self._sent[leg]},
                "the terms are met": kind != "approval"
                or approvers >= {"ann", "bob"}
                or "meg" in approvers,
                "a question is answered": kind != "question" or bool(approvers),
            }
            self._broken += [promise for promise, holds in promises.items() if not holds]
            self.paid[leg][idempotency_key] = amount
            if self._rng.random() < 0.1 and self.seen["lost"] < 3:
                self.seen["lost"] += 1
                raise TimeoutError

        return pay

    async def _deploy(self):
        self._version += 1
        graph = graph_of(self.kinds, self._version)
        if self._is_nested:
            inner = {"graph": str(write(self._folder, "inner.json", graph))}
            nodes = {"p": {"role": "planner", "steps": "x = inner()"}, "a": {"role": "executor"}}
            graph = {
                "tools": [inner],
                "nodes": nodes,
                "edges": {"p": "a", "a": {"stop": "arrived"}},
            }
        await self._host.deploy(graph, self._pay(), on_change="pin")

    def _doom(self):
        """The process loses its journal for good at some step from now, as if it were killed."""
        db, left = self._host.agent._journal._db, self._rng.randint(1, 40)

        def now(*work, real=db.now):
            nonlocal left
            if (left := left - 1) < 0:
                raise JournalError("killed")
            return real(*work)

        db.now = now

    def _jump(self, days):
        self._latest = max(self._latest, self._now())
        self._clock(days=days)

    async def _answer(self, request):
        by = self._rng.choice(list(PEOPLE))
        if request.kind == "question":
            for n in (n for n, kind in enumerate(self.kinds) if kind == "question"):
                self._approvers[n].add(by)
            return await self._host.answer({request.id: "go"}, by=by)
        answer, leg = self._rng.choices([APPROVE, "reject"], [9, 1])[0], request.args["leg"]
        late = self._now() - request.asked.timestamp()
        # Managers may answer only once the leads' time is over, and nobody after theirs.
        is_due = max(late, self._latest - request.asked.timestamp()) > 2 * DAY - 60
        if answer == APPROVE and late < (3 if by == "meg" else 2) * DAY and (by != "meg" or is_due):
            self._approvers[leg].add(by)
        return await self._host.answer({request.id: answer}, by=by, groups=PEOPLE[by])

    async def _act(self, run):
        rng, host = self._rng, self._host
        [what] = rng.choices(["answer", "signal", "on", "back", "tick"], [8, 2, 3, 1, 3])
        self.seen.update([what, *(it.kind for it in (*run.pending, *run.waits))])
        if what == "answer" and run.pending:
            with contextlib.suppress(RunError):
                await self._answer(rng.choice(run.pending))
        elif what == "signal":
            leg, data = rng.randrange(len(self.kinds)), rng.choice(["landed", "failed"])
            self._sent[leg].add(data)
            await host.agent.asignal(f"e{leg}", data, id=f"{leg}{data}")
        elif what in ("on", "back"):
            self._jump(rng.choice([0.3, 0.7, 1.1, 2.3]) * (1 if what == "on" else -1))
        return await host.tick()

    async def _recover(self):
        await self._deploy()
        if isinstance(self._host, Embedded):  # Nobody but its app can.
            with contextlib.suppress(RunError):
                await self._host.go_on()
        return await self._host.tick()

    async def travel(self, mishaps=0.25):
        """Raise `Broken` if a promise does not hold."""
        await self._deploy()
        graph, run = self._host.agent._graph, await self._host.start()
        for _ in range(300):
            if run.status not in ("waiting", "running"):
                break
            mishap = self._rng.choice(["deploy", "kill"]) if self._rng.random() < mishaps else None
            self.seen[mishap] += 1
            if mishap == "kill":
                self._doom()
            with contextlib.suppress(JournalError) if mishap else contextlib.nullcontext():
                run = await self._act(run)
            if mishap:
                run = await self._recover()
        self._require(run, await Agent(graph, self._host.agent._journal).areplay(self._host.id))

    def _require(self, run, replay):
        if (run.status, run.reason) != ("done", "arrived"):
            raise Broken("ends", run)
        for leg, kind in enumerate(self.kinds):
            most = 2 if kind == "release" and "failed" in self._sent[leg] else 1
            least = kind in ("timer", "event", "release")
            if not least <= len(self.paid[leg]) <= most:
                raise Broken("once", f"leg {leg}, a {kind}, paid {len(self.paid[leg])} times")
            self.seen["paid again"] += len(self.paid[leg]) == 2
        if self._broken or replay.difference:
            raise Broken(*self._broken, replay.difference)
