"""The docs' shop agent in a terminal and on Temporal, its scenarios, and its refusals."""

import json

import pytest
from support import BLOCK, ROOT, cli, write
from support.providers import Provider, Reply
from support.reports import sections
from support.terminals import Terminal

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow

CALLS = "me = sign_in('ada@example.com', '1815')\na = cancel_order('A7')\nb = cancel_order('B2')"
QUESTION, CHAT = "Cancel order A7, and refund 40?", ["chat", "shop.yaml", "--model", "openai:m"]
FILES = {
    name: text for _, name, text in BLOCK.findall((ROOT / "docs/guides/chat-agent.md").read_text())
}


@pytest.fixture(autouse=True)
def shop(folder, monkeypatch):
    for name in ("shop.yaml", "shop.py"):
        write(folder, name, FILES[name])
    with Provider() as model:
        model.replies += [Reply([CALLS]), Reply(["Done."]), Reply(["Bye."])]
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield model


def test_the_agent_is_short():
    assert len(FILES["shop.yaml"].splitlines()) <= 30


def test_only_the_dialogue_is_printed():
    done = cli(*CHAT, input="\ufeffCancel them\r\n\r\nyes\r\n")
    assert (done.returncode, done.stdout) == (0, f"{QUESTION}\nDone.\n")
    assert "--thread" in done.stderr


def test_a_thread_goes_on_in_another_process_and_its_question_is_shown_again():
    cli(*CHAT, "--thread", "t", input="Cancel them\n")
    assert cli(*CHAT, "--thread", "t", input="yes\n").stdout == f"{QUESTION}\nDone.\n"
    assert cli(*CHAT, "--thread", "t", input="Thanks\n").stdout == "Bye.\n"


def test_in_a_terminal_a_yes_that_is_typed_ahead_confirms_nothing(shop):
    with Terminal(*CHAT) as terminal:
        terminal.see(">")
        terminal.type("Cancel them\nyes\n")
        terminal.see(f"{QUESTION}\n>")
        terminal.type("\x04")
        assert (terminal.end(), len(shop.requests)) == (0, 1)


def test_run_asks_for_a_confirmation_on_the_spot():
    given = json.dumps({"messages": [{"role": "user", "content": "Cancel them"}]})
    with Terminal("run", *CHAT[1:], "--input", given) as terminal:
        terminal.answer("Confirm?", "y\n")
        assert terminal.end() == 0
        terminal.see(QUESTION, "Done.")


def test_it_runs_on_temporal(cluster, folder):
    model = ScriptedModel([CALLS, "Done."])
    with cluster.served("shop.yaml", model=model, journal=folder / "j.db") as agent:
        assert [agent.chat("t", text).reply for text in ("Cancel", "yes")] == [QUESTION, "Done."]
        cluster.close()


def test_a_refusal_is_shown_with_its_values_and_a_thread_becomes_a_scenario(folder):
    model = ScriptedModel(["Hello.", CALLS, "Done."])
    with load("shop.yaml", model=model, journal=".rolegraph/journal.db") as agent:
        *_, run = [agent.chat("t", text) for text in ("Hello", "Cancel", "yes")]
    told = "refused unless the order is their own (order.customer = 'c2'"
    assert told in cli("show", run.id).stdout
    page = sections(cli("show", run.id, "--html", "-").stdout)
    assert (
        "the order is their own cancel_order(order_id='B2') order.customer = 'c2'"
        in page["refusals"]
    )
    assert QUESTION in page["approvals"]
    write(folder, "shop.test.yaml", cli("show", run.id, "--scenario").stdout)
    [report] = cli("test", "--json").data["files"]
    assert report["scenarios"][0]["mistakes"] == []
    untripped = [line.partition(": ")[2] for line in report["untripped"]]
    assert "cancel_order: the order has not shipped" in untripped
    assert "cancel_order: the order is their own" not in untripped


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("refused: [the customer has signed in]", "refused: []", "the refusals were"),
        ("refund 40?", "refund 41?", "turn 1: reply is"),
        ("No, wait.", "yes", "was not among the writes expected"),
        ("[I have left it.]", "[I have left it., More.]", "turn 2: 1 of `replies`"),
    ],
)
def test_a_scenario_of_turns_can_fail(folder, old, new, mistake):
    write(folder, "shop.test.yaml", FILES["shop.test.yaml"].replace(old, new))
    done = cli("test")
    assert (done.returncode, mistake in done.stdout) == (1, True), done.stdout


def test_a_turn_can_be_measured(folder):
    case = {"input": {"messages": "Cancel them"}, "expect": {"reply": QUESTION, "writes": {}}}
    write(folder, "cases.jsonl", json.dumps(case))
    assert "1/1" in cli("eval", *CHAT[1:], "--cases", "cases.jsonl").stdout
