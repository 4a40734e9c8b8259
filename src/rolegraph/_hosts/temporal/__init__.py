"""Runs on Temporal: a run is a workflow, a call is an activity, and an answer is an update.

The workflow drives the same LangGraph graph, roles and scheduler as any run, over a world whose
calls are activities. The journal stays the authority on writes, and holds what is too large for a
history. So a workflow that is lost can begin again from the journal, as a run does after a crash.
"""

from importlib.util import find_spec

from rolegraph.errors import RunError

if find_spec("temporalio") is None:
    raise RunError(
        "Temporal needs Rolegraph's `temporal` extra. Install that, or run: pip install temporalio"
    )
