"""Give each test a ledger of its own, with no latency, and the case study's modules by name."""

import importlib
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[3] / "case_studies" / "ledgerly"))


@pytest.fixture(autouse=True)
def ledger_path(tmp_path, monkeypatch):
    path = tmp_path / "ledgerly.db"
    monkeypatch.setenv("LEDGERLY_DB", str(path))
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return path


@pytest.fixture
def reached(monkeypatch):
    """The accounts whose records any tool touched."""
    service = importlib.import_module("service")
    accounts, reach = set(), service.reach

    def note(db, tool, account_id):
        accounts.add(account_id)
        return reach(db, tool, account_id)

    monkeypatch.setattr(service, "reach", note)
    return accounts
