"""The journal: one append-only record of calls, node values, decisions and approvals.

Beside the records, the same database holds a row for each run, a claim for each write, and
LangGraph's checkpoints and store. Memory, SQLite and PostgreSQL run the same SQL.
"""

from rolegraph._journal.journal import Journal, RunInfo
from rolegraph._journal.lease import Cancelled, Lease
from rolegraph._state.records import Record

__all__ = ["Cancelled", "Journal", "Lease", "Record", "RunInfo"]
