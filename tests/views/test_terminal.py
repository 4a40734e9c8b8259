import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from support import LEDGERLY, ROOT, cli, plan, write
from support.providers import Provider, Reply
from support.reports import sections
from support.terminals import Terminal

from rolegraph import load

TOOLS = """
    import asyncio, os, subprocess, sys
    from decimal import Decimal
    from pathlib import Path
    from pydantic import SecretStr
    from rolegraph import ToolFailure, tool

    tried = set()

    def note(text):
        with open("log", "a") as log:
            print(text, file=log)

    @tool(effect="read")
    async def wait(gate: str):
        while not Path(gate).exists():
            await asyncio.sleep(0.01)
        return gate

    @tool(effect="write")
    async def slow():
        while not Path("go").exists():
            await asyncio.sleep(0.01)
        note("slow")

    @tool(effect="read")
    async def flaky(n: int):
        if n == 7 and n not in tried:
            tried.add(n)
            raise ToolFailure("transient", "[bold]down\\x1b[2J")
        return n

    @tool(effect="read")
    def noisy():
        print("printed \\x1b[2J[red]")
        print("10%\\r100%", file=sys.stderr)
        subprocess.run(["echo", "from a child"])
        os.write(1, b"10%\\r" * 30_000 + b"full\\nunended")

    @tool(effect="write", approve=True)
    def pay(amount: Decimal, memo: str = ""):
        note(f"paid {amount}")

    @tool(effect="write", approve=True)
    def sign(token: SecretStr, copies: int):
        note(f"{token.get_secret_value()} {copies}")

    @tool(effect="write", key="order:{n}")
    def order(n: int):
        note("order")

    @tool(effect="write")
    def post():
        note("post")
        raise ToolFailure("unknown_outcome", "the line dropped")
"""
APPROVAL = "[a]pprove, [r]eject, [e]dit, [l]ater"


@pytest.fixture(autouse=True)
def tools(folder):
    write(folder, "tools.py", TOOLS)


def running(steps, *edges, **top):
    write(Path(), "graph.json", plan(steps, *edges, **{"tools": ["tools.py"]} | top))
    return "run", "graph.json", "--run-id", "r"


def log():
    return Path("log").read_text().splitlines() if Path("log").exists() else []


@pytest.mark.slow
def test_steps_show_side_by_side_as_they_run_and_what_tools_print_stays_above_them():
    steps = {
        "left": "wait('a')",
        "right": "wait('b')",
        "shaky": {"call": "flaky(7)", "retry": 1},
        "loud": "noisy()",
    }
    with Terminal(*running(steps, {"stop": "both", "when": "left != right"})) as terminal:
        terminal.see("left: wait(gate='a')", "right: wait(gate='b')", "finished, 2 running")
        Path("a").touch()
        terminal.see("✓ left", "1 running")
        assert "✓ right" not in terminal.text
        Path("b").touch()
        assert (terminal.end(), terminal.is_as_found) == (0, True)
        lines, text = terminal.lines, terminal.text
    assert {"printed \\x1b[2J[red]", "100%", "from a child", "full", "unended"} <= set(lines)
    assert (text.count("right: wait"), "running" in text) == (1, False)
    assert "flaky(n=7), try 2" in text
    assert "try 1 failed, transient: [bold]down\\x1b[2J" in text
    assert "  → stop both, because left != right" in lines
    assert re.search(r"\n  right +━+\n", text)
    assert re.search(r"5 calls took .* together, against .* in series: .* saved", text)


def test_the_time_saved_leaves_out_pauses_and_gaps_between_calls():
    from rolegraph._checks import checked_graph
    from rolegraph._views.terminal.progress import Progress
    from rolegraph.events import StepFinished, StepStarted

    progress = Progress(checked_graph(running("a = flaky(1)")[1], (), {}))

    def call(step):
        who = "r", "", step, None, "flaky", {}, 1
        return StepStarted(*who), lambda seconds: StepFinished(*who, None, None, "", seconds)

    (a, a_took), (b, b_took), (c, c_took) = map(call, "abc")
    for event, moment in [(a, 100), (b, 101), (b_took(1), 102), (a_took(4), 104)]:
        progress.hear(event, moment)
    progress.pause(105)
    progress.hear(c, 900)
    progress.hear(c_took(2), 902)
    assert (progress.all.added_up, progress.all.together) == (7, 6)
    assert progress.all.spans == [(0, 4), (5, 7)]


def test_a_refund_is_approved_on_the_spot_and_nothing_is_wider_than_the_screen():
    case = f"@{LEDGERLY / 'cases' / 'large_duplicate.json'}"
    with Terminal("run", LEDGERLY / "investigation.yaml", "--input", case) as terminal:
        terminal.answer(APPROVAL, "a\n")
        assert terminal.end() == 0
        assert "  issue_refund(\n    charge_id='ch_1002_03',\n    amount=480.00,\n" in terminal.text
        assert "done: refunded" in terminal.text
        shown = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", terminal.raw.decode())
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.slow
def test_only_a_choice_typed_after_the_whole_call_was_shown_answers_it():
    memo = "[red]\x1b[2J" + "0123456789" * 30
    steps = {"first": "wait('go')", "paid": {"call": f"pay(5, {memo!r})", "after": "first"}}
    with Terminal(*running(steps)) as terminal:
        terminal.see("1 running")
        terminal.type("a\napprove\na")
        Path("go").touch()
        for keys in ("\n", "y\n", "r\n"):
            terminal.answer(APPROVAL, keys)
        terminal.answer("Why", "too much\n")
        assert (terminal.end(), log()) == (3, [])
        assert f"memo={memo!r}," in "".join(terminal.lines)
        assert terminal.text.count("Type one of") == 2
        assert "act (executor)\n  paid failed, rejected: too much\n" in terminal.text


@pytest.mark.slow
def test_an_edit_is_checked_and_shown_before_it_is_approved_and_others_can_be_left_for_later():
    with Terminal(*running({"paid": {"call": "pay(n)", "for_each": "n in [1, 2]"}})) as terminal:
        terminal.answer(APPROVAL, "l\n")
        terminal.answer(APPROVAL, "e\n")
        for amount in ("lots\n", "0.10\n"):
            terminal.answer("amount [2]", amount)
        terminal.answer("memo", "\n")
        terminal.see("valid decimal", "    amount=0.10,")
        assert log() == []
        terminal.answer(APPROVAL, "a\n")
        assert (terminal.end(), log()) == (4, ["paid 0.10"])
        assert terminal.text.count("rolegraph resume r --approve") == 1
    with Terminal("resume", "r", "--by", "Bo") as terminal:
        terminal.answer(APPROVAL, "approve\n")
        assert (terminal.end(), log()) == (0, ["paid 0.10", "paid 1"])
    assert "answered by Bo" in cli("show", "r").stdout


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "code"), [("\x03", 4), ("a\x04\x04", 4), (None, 143)])
def test_leaving_a_prompt_leaves_the_run_waiting_and_prints_how_to_resume(keys, code):
    with Terminal(*running("paid = pay(5)")) as terminal:
        terminal.see(APPROVAL)
        terminal.type(keys) if keys else terminal.process.terminate()
        assert (terminal.end(), terminal.is_as_found, log()) == (code, True, [])
        assert "  rolegraph resume r --approve" in terminal.text
    assert cli("runs", "--json").data[0]["status"] == "waiting"


@pytest.mark.slow
def test_a_request_that_was_answered_elsewhere_meanwhile_is_not_answered_again():
    with Terminal(*running("paid = pay(5)")) as terminal:
        terminal.see(APPROVAL)
        cli("resume", "r", "--reject", re.search(r"Approval \((\w+)", terminal.text)[1])
        terminal.answer(APPROVAL, "a\n")
        assert (terminal.end(), log()) == (3, [])
        assert "answered already (reject)" in terminal.text


@pytest.mark.slow
def test_a_wrong_answer_is_asked_for_again_and_a_sub_agents_secret_is_never_echoed(folder):
    inputs = {"copies": "int | None", "token": {"type": "str | None", "secret": True}}
    asks = [
        {"ask": "plan", "when": f"not input.{name}", "for": name, "say": "[b]Well?", "max": 1}
        for name in inputs
    ]
    step = {"call": "sign(input.token, input.copies)", "when": "input.token"}
    signer = plan({"signed": step}, *asks, input=inputs, tools=["tools.py"], name="signer")
    write(folder, "signer.json", signer)
    with Terminal(*running("done = signer()", tools=[{"graph": "signer.json"}])) as terminal:
        for keys in ("many\n", "\x1b[A\n", "2\n"):
            terminal.answer("copies", keys)
        terminal.answer("token (hidden)", "swordfish\n")
        for token, copies in (("marlinspike\n", "\n"), ("\n", "3\n")):
            terminal.answer(APPROVAL, "e\n")
            terminal.answer("(hidden)", token)
            terminal.answer("copies [2]", copies)
        terminal.answer(APPROVAL, "a\n")
        assert (terminal.end(), log()) == (0, ["marlinspike 3"])
        terminal.see("[b]Well?", "was not taken", "control key", "✓ done: agent, 1 call, stop")
        assert not re.search(b"swordfish|marlinspike", terminal.raw)


@pytest.mark.slow
def test_an_unknown_outcome_is_settled_on_the_spot():
    with Terminal(*running("sent = post()")) as terminal:
        terminal.answer("Did it happen?", "n\n")
        terminal.answer("Did it happen?", "h\n")
        assert (terminal.end(), log()) == (0, ["post", "post"])


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_write_in_flight_finish_and_gives_the_terminal_back(number):
    with Terminal(*running("first = slow()\nsecond = flaky(1)")) as terminal:
        terminal.see("1 running")
        terminal.type("\x03") if number == signal.SIGINT else terminal.process.terminate()
        terminal.see("Stopping once", "1 running")
        Path("go").touch()
        assert (terminal.end(), terminal.is_as_found, log()) == (128 + number, True, ["slow"])
        assert terminal.lines[-1] == "Stopped. To go on: rolegraph resume r"


@pytest.mark.slow
def test_a_second_signal_does_not_wait_and_gives_the_terminal_back_too():
    with Terminal(*running("first = slow()")) as terminal:
        for text in ("1 running", "Stopping once"):
            terminal.see(text)
            terminal.type("\x03")
        assert (terminal.end(), terminal.is_as_found, log()) == (130, True, [])
        assert "any write in flight is unknown" in terminal.lines[-2]
        assert terminal.lines[-1] == "To go on: rolegraph resume r"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--plain"], {}),
        (["--json"], {}),
        ([], {"env": {"NO_COLOR": "1"}}),
        ([], {"env": {"TERM": "dumb"}}),
        ([], {"stdin": subprocess.DEVNULL}),
        ([], {"stdout": subprocess.PIPE}),
    ],
)
def test_it_is_plain_and_never_prompts_unless_a_person_is_there(flags, options):
    with Terminal(*running("paid = pay(5)"), *flags, **options) as terminal:
        assert terminal.end() == 4
        printed = terminal.raw + (terminal.process.communicate()[0] or b"")
    assert (b"waiting" in printed, b"\x1b" in printed, b"pprove," in printed) == (
        True,
        False,
        False,
    )


@pytest.mark.slow
def test_a_models_answer_shows_as_it_streams_and_stays_once(folder):
    rest = threading.Event()
    nodes = {"think": {"role": "planner", "prompt": "Say hello."}}
    edges = {"think": {"stop": "said", "output": "think.answer"}}
    write(folder, "graph.json", {"nodes": nodes, "edges": edges})
    with Provider() as server:
        pieces = ["Answer: [red]Hello", " there\x1b[2J db://ada:swordfish", rest, "@host, Ada."]
        server.replies.append(Reply(pieces))
        env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        with Terminal("run", "graph.json", "--model", "openai:m", env=env) as terminal:
            terminal.see("think: model", "    [red]Hello there\\x1b[2J")
            rest.set()
            assert (terminal.end(), terminal.text.count("Hello there")) == (0, 1)
            assert b"swordfish" not in terminal.raw


@pytest.mark.slow
def test_two_thousand_calls_take_a_few_lines():
    step = {"call": "flaky(n)", "for_each": "n in range(2000)", "limit": 2000, "retry": 1}
    with Terminal(*running({"pages": step})) as terminal:
        assert terminal.end() == 0
        terminal.see("✓ pages: flaky, 2,000 done", "1 tried again", "2,001 calls took")
        assert len(terminal.lines) < 15


@pytest.mark.slow
def test_a_long_loop_is_told_by_its_first_laps_and_its_last_and_show_has_them_all():
    args = running("n = flaky(meta.lap + 100)", {"continue": "plan", "max": 49})
    with Terminal(*args) as terminal:
        assert terminal.end() == 0
        live = terminal.text
    for told in (live, cli("resume", "r").stdout):
        assert re.findall(r"flaky\(n=(\d+)", told) == ["100", "101", "102", "149"]
        assert "… 138 more visits of plan, act, decide, with 46 calls" in told
    assert cli("show", "r").stdout.count("= flaky(") == 50


@pytest.mark.slow
def test_the_plain_story_gives_each_sub_agent_one_line():
    printed = cli("run", ROOT / "case_studies" / "gridworld" / "race.yaml").stdout
    assert "    deliberative: agent, 17 calls, stop reached\n" in printed
    assert printed.count("\n") < 50


@pytest.mark.slow
def test_a_write_that_was_done_before_is_told_and_not_counted():
    args = running("a = flaky(1)\nb = order(a)")
    cli(*args[:2])
    with Terminal(*args) as terminal:
        assert (terminal.end(), log()) == (0, ["order"])
        assert "  = b = order(n=1): done before, so not made again" in terminal.lines
    found = sections(cli("show", "r", "--html", "-").stdout)
    assert "1 call of 1," in found["timeline"]
    assert "done before" in found["timeline"]


@pytest.mark.slow
def test_a_read_made_afresh_is_no_second_try_and_short_names_leave_the_timeline_whole():
    ask = {"ask": "plan", "when": "not input.n", "for": "n", "say": "Well?", "max": 1}
    with Terminal(*running("a = flaky(1)", ask, input={"n": "int | None"})) as terminal:
        terminal.answer("n", "2\n")
        assert terminal.end() == 0
        assert (terminal.text.count("a: flaky(n=1)"), "try 2" in terminal.text) == (2, False)
    assert "attempt 2" not in cli("show", "r").stdout
    assert "try 2" not in cli("show", "r", "--html", "-").stdout
    with Terminal(*running("a = flaky(1)\nb = flaky(2)")[:2]) as terminal:
        terminal.end()
        assert re.search(r"\ntimeline +0─+ [\d.]+ m?s\n", terminal.text)


def test_calls_that_overlap_for_an_instant_are_not_said_to_be_one_after_another():
    from rolegraph._views.terminal.progress import Busy
    from rolegraph._views.terminal.progress_lines import _saving

    for start, words in ((0.0015, "with some overlap"), (0.0025, "one after another")):
        busy = Busy()
        busy.add(0, 0.002)
        busy.add(start, 0.003)
        assert words in _saving(busy)


@pytest.mark.slow
def test_a_wrong_edit_is_asked_for_again_at_once_and_the_others_are_kept():
    with Terminal(*running("s = sign('x', 1)")) as terminal:
        terminal.answer(APPROVAL, "e\n")
        terminal.answer("(hidden)", "new\n")
        for keys in ("many\n", "3\n"):
            terminal.answer("copies [1]", keys)
        terminal.answer(APPROVAL, "a\n")
        assert (terminal.end(), log()) == (0, ["new 3"])


def test_the_plain_story_tells_a_request_once_under_its_executor():
    printed = cli(*running("paid = pay(5)")).stdout
    assert (printed.count("pay(amount=5"), "act (executor)" in printed) == (1, True)


def test_runs_lines_up_wide_names_and_an_old_run_is_suggested():
    with load(running("a = flaky(1)")[1], journal=".rolegraph/journal.db") as agent:
        for id in ("first", "日本語", *"0123456789"):
            agent.run(run_id=id)
    lines = cli("runs").stdout.replace("日本語", "123456").splitlines()[1:]
    assert len({line.index("UTC") for line in lines}) == 1
    assert "Did you mean 'first'?" in cli("show", "frist").stderr
