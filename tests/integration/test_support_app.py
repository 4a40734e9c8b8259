"""The support app pauses, is restarted, and resumes with one refund, on LangGraph's own savers."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from support import LEDGERLY, ROOT, warm

pytestmark = pytest.mark.slow

APP = ROOT / "case_studies" / "support_app"
TURN = """
import json, sys, warnings
warnings.simplefilter("error", UserWarning)
sys.path.insert(0, sys.argv.pop(1))
from langgraph.types import Command
from app import build

where, turn = sys.argv[1], json.loads(sys.argv[2])
if "://" in where:
    from langgraph.checkpoint.postgres import PostgresSaver as Saver
else:
    from langgraph.checkpoint.sqlite import SqliteSaver as Saver
with Saver.from_conn_string(where) as saver:
    saver.setup()
    given = Command(resume=turn) if "decisions" in turn else turn
    thread = {"configurable": {"thread_id": "1"}}
    state = build().compile(saver).invoke(given, thread, durability="sync")
pauses = [pause.value for pause in state.get("__interrupt__", [])]
print(json.dumps({
    "asked": [request["name"] for pause in pauses for request in pause["action_requests"]],
    "outcome": state.get("outcome"),
    "messages": [message.text for message in state["messages"]],
}))
"""


def test_the_app_pauses_is_restarted_and_resumes_with_one_refund(durable, folder, monkeypatch):
    monkeypatch.setenv("LEDGERLY_LATENCY", "0")

    def turn(given):
        script = warm.python("-c", TURN, APP, durable, json.dumps(given))
        return json.loads(subprocess.run(script, check=True, stdout=subprocess.PIPE).stdout)

    case = json.loads((LEDGERLY / "cases" / "large_duplicate.json").read_text())
    complaint = {"messages": [["user", case["message"]]], "email": case["email"]}
    assert turn(complaint)["asked"] == ["issue_refund"]
    done = turn({"decisions": [{"type": "approve"}]})
    assert (done["outcome"], len(done["messages"])) == ("refunded", 2)
    assert "I have refunded" in done["messages"][-1]
    assert turn(complaint)["outcome"] == "already_refunded"
    with closing(sqlite3.connect(".rolegraph/ledgerly.db")) as ledger:
        assert ledger.execute("SELECT count(*) FROM refunds").fetchone() == (1,)
