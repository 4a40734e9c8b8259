import base64
import dataclasses
import hashlib
import threading

import pytest
from pydantic import BaseModel, Field, SecretStr
from support import APPROVE, cli, plan, scripted, write

from rolegraph import InputError, JournalError, RunError, load, tool

SECRETS = [
    "key-from-input",
    "marked-input",
    "url-password",
    "token-1",
    "cookie-value",
    "literal-pw",
]


@dataclasses.dataclass
class Cookie:
    value: str = dataclasses.field(metadata={"secret": True})


class Session(BaseModel):
    token: SecretStr
    pin: int = Field(json_schema_extra={"secret": True})
    cookie: Cookie


INPUT = {
    "key": "key-from-input",
    "marked": "marked-input",
    "url": "https://ada:url-password@example.com/",
}
GRAPH = plan(
    {
        "session": "log_in(input.key)",
        "sent": {
            "call": "send(session, f'Bearer {input.marked}', [input.url, 'x://u:literal-pw@h'])",
            "approve": True,
        },
        "leak": "leak(session.token)",
    },
    input={"key": "SecretStr", "marked": {"type": "str", "secret": True}, "url": "str"},
)


def tools(seen):
    @tool(effect="read")
    def log_in(key: SecretStr):
        seen.append(key.get_secret_value())
        token = f"token-{seen.count(key.get_secret_value())}"
        return Session(token=token, pin=987654321, cookie=Cookie("cookie-value"))

    @tool(effect="write")
    def send(session: Session, header: str, urls: list[str]):
        seen.append((session.token.get_secret_value(), session.pin, header, urls))
        return f"sent with {header} to {urls}"

    @tool(effect="read")
    def leak(token: str):
        raise ValueError(f"bad token {token}")

    return [log_in, send, leak]


def sent(token):
    return (token, 987654321, "Bearer marked-input", [INPUT["url"], "x://u:literal-pw@h"])


def test_secrets_reach_tools_but_not_the_journal_the_run_or_an_error(tmp_path):
    seen = []
    agent = load(GRAPH, tools=tools(seen), journal=tmp_path / "journal.db")
    waiting = agent.run(INPUT)
    run = agent.resume(waiting.id, {waiting.pending[0].id: APPROVE})
    assert seen == ["key-from-input", sent("token-1")]
    assert "bad token <secret:" in run.failures[0].message
    exposed = (
        b"".join(file.read_bytes() for file in tmp_path.iterdir()) + repr([waiting, run]).encode()
    )
    assert [secret for secret in [*SECRETS, "987654321"] if secret.encode() in exposed] == []
    assert agent.replay(run.id).difference is None


def test_another_process_is_given_secret_inputs_again_and_reads_the_others_again(durable):
    seen = []
    run = load(GRAPH, tools=tools(seen), journal=durable).run(INPUT)
    agent, answers = load(GRAPH, tools=tools(seen), journal=durable), {run.pending[0].id: APPROVE}
    for given, lacking in (({}, "key"), ({"key": INPUT["key"], "marked": INPUT["marked"]}, "url")):
        with pytest.raises(RunError, match=f"needs its secret input '{lacking}' again"):
            agent.resume(run.id, answers, secrets=given)
    agent.resume(run.id, answers, secrets=INPUT)
    assert seen[-1] == sent("token-2")


def test_a_run_can_go_on_without_a_password_that_nobody_has(tmp_path):
    seen, journal = [], tmp_path / "journal.db"
    run = load(GRAPH, tools=tools(seen), journal=journal).run(INPUT)
    agent = load(GRAPH, tools=tools(seen), journal=journal)
    agent.resume(run.id, {run.pending[0].id: APPROVE}, secrets=INPUT | {"url": ""})
    assert seen[-1][-1][0] == "https://ada:***@example.com/"


def test_a_wrong_secret_input_is_not_repeated_in_the_error():
    with pytest.raises(InputError) as raised:
        load(GRAPH, tools=tools([])).run(INPUT | {"key": ["key-from-input"]})
    assert "key-from-input" not in str(raised.value)


@pytest.mark.parametrize(
    "form",
    [
        "tester:wrong-pw@{}",
        "tester:wrong-pw%zz@{}",
        "tester:wrong-pw/x@{}",
        "tester@{}?password=wrong-pw",
    ],
)
def test_the_password_of_the_journal_is_not_repeated_in_an_error(postgres, form):
    url = "postgresql://" + form.format(f"127.0.0.1:{postgres.port}/postgres")
    with pytest.raises(JournalError) as raised:
        load(plan({}), journal=url).run()
    assert "wrong-pw" not in str(raised.value)


def test_the_command_to_resume_leaves_out_the_password(postgres, folder):
    write(folder, "tools.py", "from rolegraph import tool\n@tool(approve=True)\ndef pay(): ...")
    write(folder, "graph.json", plan("a = pay()", tools=["tools.py"]))
    printed = cli("run", "graph.json", "--journal", postgres.new_database("printed")).stdout
    assert "rolegraph resume" in printed
    assert "swordfish" not in printed


def stored_after(tmp_path, step, function, given=None, answer=None):
    """Run one step, and give all that was stored or returned."""
    inputs = {"it": {"type": "Any", "secret": True}} if given else {}
    agent = load(plan({"a": step}, input=inputs), tools={"f": function}, journal=tmp_path / "j.db")
    run = agent.run({"it": given} if given else {})
    if answer:
        run = agent.resume(run.id, {run.pending[0].id: answer})
    return run, b"".join(file.read_bytes() for file in tmp_path.iterdir()) + repr(run).encode()


def takes_secret(password: SecretStr):
    return password.get_secret_value() == "hidden-word"


def gives_plain_text() -> SecretStr:
    return "hidden-word"


def gives_plain_dict() -> Session:
    return {"token": "hidden-word", "pin": 1, "cookie": {"value": "x"}}


def fails_validation():
    return Session(token="hidden-word", pin="hidden-word")


@pytest.mark.parametrize(
    "case",
    [
        ("f()", gives_plain_text),
        ("f()", gives_plain_dict),
        ("f()", fails_validation),
        ("f(input.it)", lambda login: login["password"], {"password": "hidden-word"}),
        (
            "f()",
            lambda: [
                "x://u:a/hidden-word#@h",
                "x://h?Password=hidden-word",
                "x://h;password=hidden-word",
            ],
        ),
        (
            {"call": "f(input.it)", "approve": True},
            takes_secret,
            "first-word",
            {"type": "edit", "edited_action": {"args": {"password": "hidden-word"}}},
        ),
    ],
)
def test_a_secret_stays_out_by_whatever_way_it_comes(tmp_path, case):
    run, stored = stored_after(tmp_path, *case)
    assert (run.usage.tool_calls, b"hidden-word" in stored) == (1, False)


def test_a_url_without_a_password_is_left_alone(tmp_path):
    urls = ["http://host:8080/a@b", "https://host/x:y@z", "http://[::1]:80/@me"]
    assert stored_after(tmp_path, "f()", lambda: urls)[0].results["a"] == urls


@pytest.mark.parametrize(
    "use", ["{} == 5000", "{}[-4:]", "upper({})", "len({})", "'0' in {}", "{} * 2"]
)
def test_an_expression_cannot_compute_on_a_secret(tmp_path, use):
    run, _ = stored_after(tmp_path, f"f({use.format('input.it')})", lambda x: x, 5000)
    assert (run.reason, "not looked into" in run.failures[0].message) == ("invalid", True)


def test_a_key_tells_one_secret_from_another_across_runs():
    graph = plan(
        "a = f('ada', input.it)", input={"it": "SecretStr"}, policies={"f": {"key": "{who}"}}
    )
    agent = load(graph, tools={"f": lambda who, password: None})
    runs = [agent.run({"it": word}) for word in ("first", "first", "second")]
    assert [(r.reason, r.usage.tool_calls) for r in runs] == [
        ("finished", 1),
        ("finished", 0),
        ("conflict", 0),
    ]


@pytest.mark.parametrize(
    ("secret", "echo", "trace"),
    [
        (5500005555555559, lambda x: {"card": x}, b"5500005555555559"),
        (5500005555555559, lambda x: f"card {x}", b"5500005555555559"),
        ("5500005555555559", int, b"5500005555555559"),
        (b"hmac-material", lambda x: [x], base64.b64encode(b"hmac-material")),
        (b"hmac-material", lambda x: x.decode(), b"hmac-material"),
        (b"\xfe\x01material", lambda x: x.hex(), b"\xfe\x01material".hex().encode()),
    ],
)
def test_a_secret_number_or_bytes_stays_out_when_it_is_echoed(tmp_path, secret, echo, trace):
    run, stored = stored_after(tmp_path, "f(input.it)", lambda x: echo(x), secret)
    assert (run.status, trace in stored) == ("done", False)


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_new_process_masks_a_secret_that_only_a_client_still_holds(tmp_path, effect):
    def send():
        raise PermissionError("refused Bearer sk-live-31d7c0")

    graph = plan({"token": "log_in()", "sent": {"call": "send()", "approve": True}})
    given = [scripted("log_in", SecretStr("sk-live-31d7c0"), effect=effect), send]
    run = load(graph, tools=given, journal=tmp_path / "j.db").run()
    agent = load(graph, tools=given, journal=tmp_path / "j.db")
    run = agent.resume(run.id, {run.pending[0].id: APPROVE})
    assert "refused Bearer <secret:" in run.failures[0].message
    assert not any(b"31d7c0" in file.read_bytes() for file in tmp_path.iterdir())


async def test_many_secrets_are_hashed_off_the_event_loop(monkeypatch):
    threads = []

    def hashed(name, text, salt, rounds):
        threads.append(threading.current_thread())
        return hashlib.sha256(text).digest()

    monkeypatch.setattr(hashlib, "pbkdf2_hmac", hashed)
    users = scripted("users", [SecretStr(f"token-{n:08}") for n in range(300)], effect="read")
    run = await load(plan("a = users()"), tools=[users]).arun()
    assert len(set(run.results["a"])) == len(threads) == 300
    assert threads.count(threading.current_thread()) < 10


@pytest.mark.parametrize(
    ("then", "paid"),
    [
        ([("ann", "account-of-ann"), ("bo", "account-of-bo")], ["account-of-ann"]),
        ([("bo", "account-of-bo"), ("ann", "account-of-ann")], ["account-of-ann"]),
        ([("bo", "account-of-bo"), ("cy", "account-of-cy")], []),
        ([("cy", "account-of-cy"), ("di", "account-of-di")], []),
    ],
)
def test_a_secret_that_is_read_again_is_never_another_rows(tmp_path, then, paid):
    first = [("ann", "account-of-ann"), ("bo", "account-of-bo")]
    results = ([{"name": n, "account": SecretStr(a)} for n, a in rows] for rows in (first, then))
    given = [scripted("payees", *results, effect="read"), scripted("pay", effect="write")]
    graph = plan({"due": "payees()", "a": {"call": "pay(due[0].account)", "approve": True}})
    run = load(graph, tools=given, journal=tmp_path / "j.db").run()
    load(graph, tools=given, journal=tmp_path / "j.db").resume(run.id, {run.pending[0].id: APPROVE})
    assert given[1].calls == paid


def test_a_mistyped_secret_does_not_end_an_approved_run(tmp_path):
    @tool(effect="read")
    def log_in(key):
        if key == "mistyped":
            raise PermissionError("the key is wrong")
        return SecretStr(f"token for {key}")

    steps = {"token": "log_in(input.key)", "a": {"call": "send(token)", "approve": True}}
    graph = plan(steps, input={"key": {"type": "str", "secret": True}})
    given = [log_in, send := scripted("send", effect="write")]
    run = load(graph, tools=given, journal=tmp_path / "j.db").run({"key": "old-key"})
    agent = load(graph, tools=given, journal=tmp_path / "j.db")
    with pytest.raises(RunError, match=r"log_in: .*the key is wrong"):
        agent.resume(run.id, {run.pending[0].id: APPROVE}, secrets={"key": "mistyped"})
    assert agent.resume(run.id, secrets={"key": "new-key"}).status == "done"
    assert send.calls == ["token for new-key"]


def test_a_secret_that_a_subagent_asked_for_can_be_given_again(folder):
    inner = plan({"a": {"call": "send(input.pin)", "approve": True}}, needs=["send"])
    inner["input"] = {"pin": {"type": "str | None", "secret": True}}
    inner["nodes"] = {"gate": {"role": "controller"}} | inner["nodes"]
    inner["edges"]["gate"] = [{"ask": "plan", "for": "pin", "say": "PIN?"}]
    graph = plan("a = inner()", tools=[{"graph": str(write(folder, "inner.json", inner))}])
    agent = load(graph, tools=[send := scripted("send", effect="write")], journal="j.db")
    run = agent.run()
    run = agent.resume(run.id, {run.pending[0].id: "8-7-6-5"})
    agent = load(graph, tools=[send], journal="j.db")
    agent.resume(run.id, {run.pending[0].id: APPROVE}, secrets={"pin": "8-7-6-5"})
    assert send.calls == ["8-7-6-5"]
