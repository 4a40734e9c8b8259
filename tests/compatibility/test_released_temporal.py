"""Today's worker finishes the runs that a release left waiting on Temporal.

A task queue's name depends on Rolegraph's version, so these runs began on another queue.
"""

import asyncio
import contextlib
import datetime as dt
import uuid

import pytest
from compat_support import PROJECT, called
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError

from rolegraph import load

LINES = {"short": 1, "long": 150}  # Of a result. That of `long` is too large for a history.


@pytest.fixture
async def client(temporal, monkeypatch):
    """A client in a new namespace, since all copies of a journal share their workflows' ids."""
    client = await Client.connect(temporal, namespace=f"released-{uuid.uuid4().hex}")
    await client.workflow_service.register_namespace(
        RegisterNamespaceRequest(
            namespace=client.namespace, workflow_execution_retention_period=dt.timedelta(days=1)
        )
    )
    async with asyncio.timeout(60):
        while not await is_usable(client):
            pass
    monkeypatch.setenv("TEMPORAL_NAMESPACE", client.namespace)
    return client


async def is_usable(client):
    with contextlib.suppress(RPCError):
        return await client.count_workflows()
    return False


@contextlib.asynccontextmanager
async def serving(recording, address):
    with load(PROJECT / "pay.yaml", journal=recording.place("temporal"), temporal=address) as agent:
        worker = asyncio.create_task(agent.aserve())
        try:
            async with asyncio.timeout(60):
                yield agent
        finally:
            worker.cancel()
            await asyncio.wait([worker])


async def finish_runs(recording, agent):
    for id, lines in LINES.items():
        request = recording.request(id, "temporal")
        assert [each.id for each in (await agent.aresume(id)).pending] == [request]
        run = await agent.aresume(id, {request: "approve"})
        assert (run.status, run.output) == ("done", f"paid 900.10 to large-{id}")
        assert run.results["bill"]["statement"] == "Zoë paid twice. " * lines
        assert (await agent.areplay(id)).difference is None
    assert called() == ["pay:large-short", "pay:large-long"]


@pytest.mark.usefixtures("client")
async def test_a_run_goes_on_when_the_server_has_forgotten_its_workflow(recording, temporal):
    async with serving(recording, temporal) as agent:
        await finish_runs(recording, agent)


async def test_a_run_leaves_the_releases_queue_that_has_no_worker(recording, temporal, client):
    # These lack the history of the real ones, which no worker of another queue would read.
    old = [await client.start_workflow(**start) for start in recording.workflows.values()]

    async with serving(recording, temporal) as agent:
        await finish_runs(recording, agent)
        for workflow in old:  # None may stay open for ever.
            first = client.get_workflow_handle(workflow.id, run_id=workflow.first_execution_run_id)
            while (await first.describe()).status == WorkflowExecutionStatus.RUNNING:
                pass
