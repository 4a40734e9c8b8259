"""One Temporal server and one journal: the connection, the names of things, and who is there."""

from __future__ import annotations

import asyncio
import contextlib
import datetime as dt
import re
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from rolegraph._hosts.temporal.payloads import ByReference
from rolegraph._journal import Journal, Lease
from rolegraph.errors import RunBusy, RunError

PATIENCE = 10.0  # Seconds to wait for the server's reply, or for a worker to turn up.
_SILENCE = 75.0  # An idle worker polls once a minute, and the server lists a dead one for five.


class Server:
    def __init__(self, address: str, journal: Journal) -> None:
        if not isinstance(address, str) or not re.fullmatch(r"[\w.\-\[\]:]+:\d{1,5}", address):
            raise RunError("Temporal's address is written HOST:PORT, such as localhost:7233.")
        if not journal.is_durable:
            raise RunError(
                "Runs on Temporal need a journal that the workers share, not one in memory. "
                "Name a PostgreSQL URL or, on one machine, a SQLite file: --journal (journal=)."
            )
        self.address, self.journal = address, journal
        self.timeout = dt.timedelta(seconds=PATIENCE)
        self._client: Client | None = None
        self._journal_id = ""

    async def connect(self) -> Client:
        """The namespace, TLS and an API key come from Temporal's own variables or profile."""
        if self._client is None:
            self._journal_id = await self.journal.constant("id", 4)
            converter = replace(DataConverter.default, payload_codec=ByReference(self.journal))
            try:
                settings = ClientConfig.load_client_connect_config()
                settings["target_host"] = self.address
                async with asyncio.timeout(PATIENCE):
                    self._client = await Client.connect(**settings, data_converter=converter)
            except (RuntimeError, ValueError, OSError) as error:
                said = re.findall(r'message: "([^"]+)"', str(error)) or [str(error) or "no reply"]
                raise self._unreachable(said[-1]) from None
        return self._client

    def _unreachable(self, cause: str) -> RunError:
        return RunError(
            f"Temporal at {self.address} cannot be used: {cause.rstrip('.')}. Check the server and "
            "its address. `temporal server start-dev` starts one to try things on."
        )

    @contextlib.contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise self._unreachable(error.message) from None

    def workflow_id(self, run: str) -> str:
        return f"rolegraph/{self._journal_id}/{run}"

    def queue(self, agent: str, shape: str) -> str:
        return f"rolegraph/{self._journal_id}/{agent[:100]}/{shape}"

    async def describe(self, run: str) -> WorkflowExecutionDescription | None:
        handle = (await self.connect()).get_workflow_handle(self.workflow_id(run))
        with self.asking(), unless_gone():
            return await handle.describe(rpc_timeout=self.timeout)
        return None

    async def terminate(self, workflow: WorkflowExecutionDescription, why: str) -> None:
        handle = (await self.connect()).get_workflow_handle(workflow.id, run_id=workflow.run_id)
        with self.asking(), unless_gone():
            await handle.terminate(reason=why, rpc_timeout=self.timeout)

    @contextlib.asynccontextmanager
    async def seize(self, run: str) -> AsyncIterator[Lease]:
        """Take a run to cancel it, unless a worker is at it. That needs no graph and no worker."""
        handle = (await self.connect()).get_workflow_handle(self.workflow_id(run))
        with self.asking(), unless_gone():
            await handle.cancel(rpc_timeout=self.timeout)
        found = await self.describe(run)
        if found and found.status == WorkflowExecutionStatus.RUNNING:
            if await self.has_worker(found.task_queue, wait=False):
                await self._until_at_rest(run)
            else:
                await self.terminate(found, "The run was cancelled while it had no worker.")
        yield await self.journal.take_over(run)

    async def _until_at_rest(self, run: str) -> None:
        for _ in range(40):  # Then Temporal is asked again whether the worker lives.
            if (await self.journal.find(run)).stored_status != "running":
                return
            await asyncio.sleep(0.05)
        raise RunBusy(f"A worker is at run {run}.")

    async def has_worker(self, queue: str, *, wait: bool = True) -> bool:
        client, deadline = await self.connect(), time.monotonic() + PATIENCE * wait
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        pause = 0.01
        while True:
            with self.asking():
                found = await client.workflow_service.describe_task_queue(
                    request, retry=True, timeout=self.timeout
                )
            if any(time.time() - p.last_access_time.seconds < _SILENCE for p in found.pollers):
                return True
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(pause := min(2 * pause, 0.5))


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    """Pass over a workflow that has closed, or that never was."""
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or "amespace" in error.message:
            raise
