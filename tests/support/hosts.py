"""One run, as the user of each host would start it, answer it and go on with it after a stop."""

import asyncio
from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from rolegraph import RunError, load
from rolegraph._base.codec import plain


class Local:
    id = "r"

    def __init__(self, journal):
        self.journal, self.agents = journal, []

    @property
    def agent(self):
        return self.agents[-1]

    async def deploy(self, graph, *tools, **options):
        """Load the graph anew, as another process would."""
        self.agents.append(load(graph, tools=tools, journal=self.journal, **options))

    async def start(self, input=None, **whose):
        return await self.agent.arun(input, run_id=self.id, **whose)

    async def tick(self):
        """Have what is due done, and give the run."""
        await self.agent.atick()
        return await self.find()

    async def answer(self, answers=None, **options):
        """Give the run as it is afterwards, or raise `RunError` if the answers were refused."""
        return await self.agent.aresume(self.id, answers, **options)

    async def go_on(self, **options):
        return await self.agent.aresume(self.id, **options)

    async def crash(self, going):
        going.cancel()
        await asyncio.wait([going])

    async def find(self):
        [run] = [run async for run in self.agent.aruns()]
        self.id = run.id
        return run

    def close(self):
        for agent in self.agents:
            agent.close()


class _State(TypedDict, total=False):
    given: dict
    ending: Any


class Embedded(Local):
    def __init__(self, journal):
        super().__init__(journal)
        self._saver = InMemorySaver()

    async def _invoke(self, input, by=None, groups=(), allow_changed=False, **whose):
        node = self.agent.as_node(
            input=lambda state: state["given"],
            output=lambda run: {"ending": [run.status, run.reason, run.output]},
        )
        app = StateGraph(_State).add_node("agent", node).add_edge(START, "agent")
        settings = {"thread_id": "t", "answered_by": by, "allow_changed": allow_changed}
        settings |= {"answered_groups": groups} | {f"rolegraph_{k}": v for k, v in whose.items()}
        state = await app.compile(self._saver).ainvoke(
            input, {"configurable": settings}, durability="sync"
        )
        pauses = [pause.value for pause in state.get("__interrupt__", ())]
        if pauses and "error" in pauses[0]:
            raise RunError(pauses[0]["error"])
        run = await self.find()
        # What the app is told and what the journal holds must agree.
        if pauses:
            asked = pauses[0].get("action_requests", pauses if "id" in pauses[0] else [])
            assert [it["id"] for it in asked] == [request.id for request in run.pending]
            awaited = [(it["kind"], it["events"], it["due"]) for it in pauses[0].get("waits", ())]
            assert awaited == [(it.kind, it.events, plain(it.due)) for it in run.waits]
        else:
            assert state["ending"] == [run.status, run.reason, run.output]
        return run

    async def start(self, input=None, **whose):
        return await self._invoke({"given": input or {}}, **whose)

    async def tick(self):
        assert await self.agent.atick() == []
        return await self._invoke(Command(resume={"decisions": []}))

    async def answer(self, answers=None, **options):
        return await self._invoke(Command(resume=answers), **options)

    async def go_on(self, **options):
        return await self._invoke(None, **options)


class OnTemporal(Local):
    def __init__(self, journal, cluster):
        super().__init__(journal)
        self._cluster = cluster

    async def deploy(self, graph, *tools, **options):
        if options:  # No old worker is left to do the new one's work.
            await asyncio.to_thread(self._stop_workers)
        served = await asyncio.to_thread(
            self._cluster.served, graph, tools=tools, journal=self.journal, **options
        )
        self.agents.append(served)

    async def tick(self):
        """The workers need no telling, so this only waits for them."""
        assert await self.agent.atick() == []
        async with asyncio.timeout(60):
            while True:
                if not await self._is_due() and (await self.find()).status != "running":
                    break
                await asyncio.sleep(0.02)
        return await self.find()

    async def _is_due(self):
        journal = self.agent._journal
        return await journal.schedule.is_due(await journal.key_of(self.id))

    async def crash(self, going):
        await super().crash(going)
        handle = await asyncio.to_thread(self._cluster.workflow, self.agent, self.id)
        await handle.terminate()

    def _stop_workers(self):
        """A worker that stops waits for its journal, so one that was taken away comes back."""
        for agent in self.agents:
            vars(agent._journal._db).pop("now", None)
        self._cluster.close()

    def close(self):
        self._stop_workers()
        super().close()
