"""LangGraph's own saver and store, on the journal's connection and with async methods."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.store.base import BaseStore, Op, Result

from rolegraph._journal.database import Database
from rolegraph._journal.lease import Lease

FRAME = "__frame__"  # The channel that holds a run's frame.

_WHERE = ("thread_id", "checkpoint_ns", "checkpoint_id")


def thread_of(run: str) -> RunnableConfig:
    return {"configurable": {"thread_id": f"rolegraph:{run}", "checkpoint_ns": ""}}


class Saver(BaseCheckpointSaver[str]):
    """Keeps only the latest checkpoint of each run: the journal's records are the history.

    A step that changes no frame is not stored, and none is given back: a run that goes on is
    handed its frame.
    """

    def __init__(self, db: Database) -> None:
        super().__init__()
        self.leases: dict[str, Lease] = {}  # By thread.
        self._db, self._is_set_up = db, False

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return None

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        # A saver copies the config's settings into its metadata, and they may be secret.
        where: dict[str, Any] = {key: config["configurable"].get(key) for key in _WHERE}
        if FRAME not in new_versions:
            return {"configurable": where | {"checkpoint_id": checkpoint["id"]}}

        def put() -> RunnableConfig:
            self._db.keep_only(where["thread_id"], where["checkpoint_ns"], checkpoint["id"])
            own: Any = {key: metadata.get(key) for key in ("source", "step", "parents")}
            return self._db.saver().put({"configurable": where}, checkpoint, own, new_versions)

        if not self._is_set_up:  # Making its tables is a transaction of its own.
            await self._db.do(self._db.saver)
            self._is_set_up = True
        return await self.leases[where["thread_id"]].commit_with(put)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Store nothing. A node without a checkpoint is visited again, and finds its calls."""


class Store(BaseStore):
    def __init__(self, db: Database) -> None:
        self._db = db

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._db.now(lambda: self._db.store().batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._db.do(lambda: self._db.store().batch(ops))
