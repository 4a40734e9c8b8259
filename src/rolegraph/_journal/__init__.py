"""The journal: each run's records and frame, a claim for each write, and LangGraph's store.

All SQL is in this package, and memory, SQLite and PostgreSQL run the same. Others read through a
`Journal`, and write through a `Lease`.
"""

from rolegraph._journal.journal import Journal, StoredRun
from rolegraph._journal.lease import Cancelled, Lease, SharedLease, Superseded
from rolegraph._journal.runs import Listing

__all__ = ["Cancelled", "Journal", "Lease", "Listing", "SharedLease", "StoredRun", "Superseded"]
