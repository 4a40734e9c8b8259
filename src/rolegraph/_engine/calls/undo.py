"""Take finished writes back: undo those of this lap, or release one that has failed since."""

from __future__ import annotations

from rolegraph._base.codec import digest
from rolegraph._base.concurrency import stop_if_cancelled
from rolegraph._engine.calls.pipeline import CallPipeline, Waiting
from rolegraph._engine.calls.site import CallSite
from rolegraph._engine.context import Context
from rolegraph._graph.spec.nodes import MAX_STEPS
from rolegraph.errors import ToolFailure
from rolegraph.run import Failure


async def undo_lap(context: Context) -> list[Failure]:
    """Stop at the first undo that fails, or that needs approval and so is left pending."""
    frame = context.frame
    writes = [
        (call, call.undo)
        for call in frame.calls.values()
        if call.undo and call.lap == frame.lap and call.status != "undone"
    ]
    earlier = await context.world.earlier(context.visit)
    calls = CallPipeline(context, "undo", earlier, frame.names(), width=1)
    writes.sort(key=lambda pair: pair[1].order, reverse=True)
    for turn, (write, undo) in enumerate(writes, -len(writes)):
        stop_if_cancelled()
        try:
            if undo.error is not None:
                raise ToolFailure("invalid", undo.error)
            tool, name = context.graph.tools[undo.tool], digest("undo", write.id)
            call = calls.index.find(tool, undo.args, name, name, adopt=True)
            site = CallSite(step=write.step, tool=tool, approval=undo.why, purpose="undo")
            site.place = 2 * MAX_STEPS + turn  # After any step of this visit.
            await calls.settle(call, site)
        except Waiting as waiting:
            frame.waits = waiting.waits
            break
        except ToolFailure as failure:
            message = f"the undo of {write.tool} failed: {failure.message}"
            return [Failure(write.step, failure.kind, message, frame.at)]
        await context.world.free(write)
        write.status = "undone"
        for above in context.upwards():
            above.frame.remember(write)
        frame.unset([write.step] if write.step not in context.graph.spec.nodes else [])
        frame.results.pop(write.step, None)
    return []


async def release(context: Context, key: str) -> None:
    """Free a key that this run has spent or found spent. Its call is then no longer kept."""
    frames = list(context.frame.family())
    calls = [c for it in frames for c in it.calls.values() if c.key == key and c.status == "done"]
    generations = [context.frame.spent.get(key), *(call.generation for call in calls)]
    latest = max((it for it in generations if it is not None), default=None)
    await context.world.release(context.vault.admit(key), latest, context.visit)
    for call in calls:
        call.status, call.undo = "undone", None
        for above in context.upwards():
            above.frame.remember(call)
