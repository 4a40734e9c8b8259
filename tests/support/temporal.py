"""A private Temporal server on loopback, and workers for it: in this process, or in their own."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import time

from rolegraph import load
from rolegraph._base.concurrency import block_on
from rolegraph._hosts.readiness import set_up_models
from support import command


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=100):
    """Wait for what another process or thread brings about."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def server(program):
    """Give its address. Without its UI, it makes no request of its own."""
    port = free_port()
    address = f"127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    probe = [program, "operator", "namespace", "describe", "-n", "default", "--address", address]
    env = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "true"}
    with subprocess.Popen(start, env=env, **quiet) as process:
        try:
            until(lambda: process.poll() is not None or not subprocess.call(probe, **quiet))
            assert process.poll() is None, "Temporal's server did not start"
            yield address
        finally:
            process.kill()


class Cluster:
    """Agents that share a server, and workers that last until `close`."""

    def __init__(self, address, folder):
        self.address, self.journal = address, str(folder / "temporal.db")
        self._folder, self._serving, self._processes = folder, {}, []
        self._count = 0

    def client(self, graph, **options):
        return load(graph, **{"journal": self.journal, "temporal": self.address} | options)

    def served(self, graph, **options):
        self.serve(agent := self.client(graph, **options))
        return agent

    def load(self, graph, journal=None, **options):
        """Stand in for `load`: the agent becomes its own worker when it first needs one."""
        self._count += 1
        journal = journal or self._folder / f"temporal-{self._count}.db"
        agent = self.client(graph, journal=journal, **options)

        def serving(method):
            async def call(*args, **keywords):
                await asyncio.to_thread(self.serve, agent)
                return await method(*args, **keywords)

            return call

        agent.arun, agent.aresume = serving(agent.arun), serving(agent.aresume)
        return agent

    def serve(self, agent):
        async def start():
            if agent not in self._serving:
                await set_up_models(agent._graph)  # What a worker lacks, a test must see.
                self._serving.setdefault(agent, None)
                self._serving[agent] = self._serving[agent] or asyncio.create_task(agent.aserve())

        block_on(start())

    def stop(self, *agents):
        async def stop():
            tasks = [self._serving.pop(agent) for agent in agents]
            for task in tasks:
                task.cancel()
            return await asyncio.gather(*tasks, return_exceptions=True)

        for ending in block_on(stop()):
            assert isinstance(ending, asyncio.CancelledError), ending

    def spawn(self, *args, journal=None):
        """Start `rolegraph worker`, and give its process once it serves."""
        where = ["--temporal", self.address, "--journal", journal or self.journal]
        line = command("worker", *args, *where, "--json")
        self._processes.append(process := subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        said = process.stdout.readline()
        while said and not said.endswith("}\n"):
            said += process.stdout.readline()
        assert json.loads(said)["queues"]
        return process

    def workflow(self, agent, run):
        """Give Temporal's own handle on a run."""
        server = agent._lifecycle().host.server
        return block_on(server.connect()).get_workflow_handle(server.workflow_id(run))

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        self.stop(*self._serving)
