"""What `show --html` writes, read as text. test_report_browser.py opens it."""

import asyncio
import contextlib
import stat
import xml.etree.ElementTree as ET
from dataclasses import replace

import pytest
from pydantic import SecretStr
from support import Bank, cli, plan, scripted, write
from support.reports import REPAIRING, history_in, nap, page, recorded, sections

from rolegraph import load, tool
from rolegraph._state.history import RunHistory
from rolegraph._views.report.run_diagram import find_graph, picture_of
from rolegraph._views.report.timeline import timeline_svg
from rolegraph.testing import ScriptedModel

PAYING = plan({"p": {"call": "pay(amount=5)", "approve": True}})
TOOLS = """
    from rolegraph import tool
    print("importing")

    @tool(effect="read")
    def look(x): return x
    """


@pytest.fixture
def filed(folder):
    """A run of a graph file, with an edge that it does not take."""
    write(folder, "tools.py", TOOLS)
    never = {"escalate": "never_taken", "when": "a > 5"}
    source = plan({"a": "look(x=1)"}, never, tools=["tools.py"], budget={"tool_calls": 7})
    return recorded(folder, write(folder, "g.json", source))


def test_the_command_writes_a_page_that_only_its_owner_can_read(folder, filed):
    file = write(folder, "run.html", "<html>An older page")
    file.chmod(0o644)
    result = cli("show", "r", "--journal", "j.db", "--html", "run.html", "--json")
    assert (result.returncode, result.data) == (0, {"html": "run.html"})
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    found = sections(file.read_text())
    assert "diagnosis" not in found
    assert "never_taken" in found["path"]
    assert "false escalate never_taken a > 5 a = 1" in found["decisions"]
    assert "Tool calls 1 1 7" in found["usage"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["r", "--html", "j.db"], "'j.db' exists"),
        (["r", "--html", "absent/run.html"], "cannot be written"),
        (["r", "--html", "run.html", "--scenario"], "not both"),
        (["other", "--html", "run.html"], "no run 'other'"),
    ],
)
def test_bad_usage_is_refused_and_loses_nothing(folder, filed, args, words):
    result = cli("show", *args, "--journal", "j.db")
    assert result.returncode == 2
    assert words in result.stderr
    assert not list(folder.glob("**/*.html"))
    assert history_in(folder / "j.db").outcome.status == "done"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file: file.unlink(), "is gone"),
        (lambda file: file.write_text("nodes: ["), "can no longer be read"),
        (lambda file: file.write_text(file.read_text().replace("> 5", "> 6")), "has changed"),
    ],
)
def test_a_graph_that_is_not_the_one_that_ran_is_not_drawn(folder, filed, change, words):
    change(folder / "g.json")
    html = page(filed)
    found = sections(html)
    assert words in found["path"]
    assert "never_taken" not in found["path"]
    assert all(f'data-node="{node}"' in html for node in ("plan", "act", "decide"))
    assert "Tool calls 1 \N{EN DASH} \N{EN DASH}" in found["usage"]


def test_a_graph_whose_tools_came_from_a_program_is_drawn_all_the_same(folder):
    source = plan({"a": "look(x=1)"}, {"escalate": "never_taken", "when": "a > 5"})
    history = recorded(folder, write(folder, "g.json", source), tools=[scripted("look")])
    assert "never_taken" in sections(page(history))["path"]


def test_a_repair_shows_both_plans_what_changed_and_why(folder):
    model = ScriptedModel(
        ["a = nap(seconds=0)\nb = nip()", "a = nap(seconds=0)\nb = nap(seconds=a)"]
    )
    history = recorded(folder, REPAIRING, {"task": "rest"}, tools=[nap], model=model)
    html = page(history)
    found = sections(html)
    assert "<del>b = nip()</del>" in html
    assert "<ins>b = nap(seconds=a)</ins>" in html
    assert "1 line removed, 1 added think failed as invalid" in found["plans"]
    assert "Do this: rest" in found["prompts"]
    assert "reply a = nap(seconds=0) b = nip()" in found["prompts"]
    assert "The graph was a dict" in found["path"]
    assert "setbacks" not in found
    assert history.taken == {("decide", 0): 1, ("think", 0): 1, ("act", 0): 1, ("decide", 1): 1}


def test_an_approval_says_who_when_and_what_was_edited(folder):
    edit = {"type": "edit", "edited_action": {"args": {"amount": 3, "to": "ada"}}}
    html = page(recorded(folder, PAYING, answers=edit, tools=[Bank().keyless()]))
    assert "Edited and approved by dana at 20" in sections(html)["approvals"]
    assert "<del>amount=5</del><ins>amount=3</ins>" in html
    assert "<ins>to=" not in html


def test_a_waiting_run_says_first_what_it_waits_for_and_a_cancelled_one_no_longer(folder):
    with load(PAYING, tools=[Bank().keyless()], journal="j.db") as agent:
        [request] = agent.run(run_id="r").pending
        found = sections(page(history_in("j.db")))
        assert list(found)[1] == "pending"
        assert f"rolegraph resume r --graph FILE --approve {request.id}" in found["pending"]
        agent.cancel("r")
    found = sections(page(history_in("j.db")))
    assert "pending" not in found
    assert "cancelled at act" in found["diagnosis"]


async def test_an_unfinished_run_shows_the_write_that_has_no_outcome(folder):
    began, go_on = asyncio.Event(), asyncio.Event()

    @tool(effect="write")
    async def pay():
        began.set()
        await go_on.wait()

    with load(
        plan({"p": "pay()", "q": "nap(seconds=99)"}), tools=[pay, nap], journal="j.db"
    ) as agent:
        task = asyncio.create_task(agent.arun(run_id="r"))
        await began.wait()
        running = sections(page(history_in("j.db")))
        task.cancel()
        go_on.set()
        with contextlib.suppress(asyncio.CancelledError):
            await task
    assert "p began, and no outcome is recorded" in running["unfinished"]
    interrupted = sections(page(history_in("j.db")))
    assert "any unfinished one is not shown" in interrupted["unfinished"]
    assert "any unfinished one is not shown" in cli("show", "r", "--journal", "j.db").stdout
    assert "Its process stopped" in interrupted["unfinished"]
    assert "rolegraph resume r" in interrupted["unfinished"]
    assert "Tool calls 1" in interrupted["usage"]


def test_an_embedded_run_is_answered_through_its_app(folder):
    from langgraph.checkpoint.memory import InMemorySaver

    with load(PAYING, tools=[Bank().keyless()], journal="j.db") as agent:
        agent.compile(InMemorySaver()).invoke({}, {"configurable": {"thread_id": "t"}})
    [run] = cli("runs", "--journal", "j.db", "--json").data
    found = sections(page(history_in("j.db", run["id"])))
    assert "embedded in a LangGraph app" in found[""]
    assert "through the app" in found["pending"]
    assert "rolegraph resume" not in found["pending"]


def test_a_page_holds_no_secret_and_no_hash_of_one(folder):
    steps = {"a": "look(x=input.token)", "b": "look(x='https://ada:in-the-file@db.example/x')"}
    never = {"escalate": "no", "when": "a == 'https://ada:in-a-guard@db.example'"}
    source = plan(steps, never, input={"token": "SecretStr"}, needs=["look"])
    tools = [scripted("look", {"key": SecretStr("from-a-tool")}, effect="read")]
    html = page(
        recorded(folder, write(folder, "g.json", source), {"token": "from-a-user"}, tools=tools)
    )
    for secret in ("from-a-user", "from-a-tool", "in-the-file", "in-a-guard", "secret:"):
        assert secret not in html
    assert sections(html)["input"] == "Input token <secret>"


def test_the_timeline_stands_alone_as_a_picture(folder):
    steps = {
        "first": "nap(seconds=0)",
        "rest": {"call": "nap(seconds=0, after=[first, n])", "for_each": "n in range(150)"},
    }
    picture = ET.fromstring(timeline_svg(recorded(folder, plan(steps), tools=[nap])))
    texts = [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]
    assert texts[0].startswith("151 calls in ")
    assert {"first", "rest[0…99] \N{MULTIPLICATION SIGN} 100"} <= set(texts)


def drawn_path(history):
    """Give the words on each edge and box that the picture marks as taken."""
    picture = ET.fromstring(picture_of(history, find_graph(history).graph))
    taken = (part for part in picture.iter() if "rg-taken" in part.get("class", ""))
    return [" ".join(" ".join(part.itertext()).split()) for part in taken]


@pytest.mark.parametrize("is_filed", [True, False])
@pytest.mark.parametrize(
    ("result", "budget", "words"),
    [
        (ValueError("no"), {}, {"on failure", "escalate by no edge", "escalate error"}),
        (ValueError("no"), {"visits": 2}, {"on failure", "escalate budget"}),
        (1, {"visits": 2}, {"escalate by no edge", "escalate budget"}),
    ],
)
def test_the_path_has_no_gap_where_no_edge_was_taken(folder, is_filed, result, budget, words):
    source = plan({"a": "look(x=1)"}, needs="look", budget=budget)
    source = write(folder, "g.json", source) if is_filed else source
    history = recorded(folder, source, tools=[scripted("look", result, effect="read")])
    assert words <= set(drawn_path(history))


def test_an_ending_that_an_edge_made_is_drawn_once(folder):
    source = plan("a = nap(0)", {"escalate": "odd", "when": "a == 0"})
    assert drawn_path(recorded(folder, source, tools=[nap])).count("escalate odd") == 1


def test_a_write_that_was_cut_off_has_its_executors_name_and_is_not_called_failed(folder):
    source = write(folder, "g.json", plan("p = pay(amount=5)", needs="pay"))
    whole = recorded(folder, source, tools=[Bank().keyless()])
    cut = whole.records[: [record.KIND for record in whole.records].index("intent") + 1]
    html = page(RunHistory(replace(whole.row, status="interrupted"), cut))
    assert "at act. It began" in sections(html)["timeline"]
    assert "act not finished" in sections(html)["path"]
    assert ('<rect class="unfinished"' in html, 'class="failed"' in html) == (True, False)


def test_a_waiting_runs_commands_allow_for_a_changed_graph_and_its_reason_is_set_as_code(folder):
    source = write(folder, "g.json", PAYING | {"needs": "pay"})
    history = recorded(folder, source, tools=[Bank().keyless()])
    id = history.outcome.pending[0].id
    assert f"resume r --reject {id}" in sections(page(history))["pending"]
    assert "the step has <code>approve: " in page(history)
    source.write_text(source.read_text().replace("amount=5", "amount=6"))
    assert f"resume r --allow-changed --approve {id}" in sections(page(history))["pending"]
    source.unlink()
    assert f"resume r --graph FILE --reject {id}" in sections(page(history))["pending"]
