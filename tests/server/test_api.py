"""The routes for programs."""

import hashlib
import hmac
import json
import threading
from decimal import Decimal

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import cli, plan, scripted
from support.server import at_rest
from support.temporal import until
from support.waiting import LEADS, approved, event

from rolegraph import load
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow
RUNS = "/api/agents/desk/runs"
PAYING = plan(
    "paid = pay(input.n)", input={"n": {"type": "int", "maximum": 900, "description": "How much"}}
)


def test_a_run_is_on_disk_at_202_and_its_id_is_never_run_twice(serve, bank, durable):
    ann = serve(PAYING, journal=durable, works=False).client("ann")
    body = {"input": {"n": 5}, "id": "a/b c", "labels": {"customer": 7}}
    first = ann.post(RUNS, json=body)
    assert (first.status_code, first.json()["status"]) == (202, "queued")
    assert cli("show", "a/b c", "--journal", durable, "--json").data["labels"] == {"customer": "7"}
    assert (
        ann.post(RUNS, json=body).json()
        == ann.get(first.headers["location"]).json()
        == first.json()
    )
    assert ann.post(RUNS, json=body | {"input": {"n": 6}}).status_code == 409
    assert (
        at_rest(serve(PAYING, journal=durable).client("ann"), "a%2Fb c")["status"],
        bank.paid,
    ) == ("done", [5])


def test_a_decimal_keeps_its_digits(serve):
    site = serve(
        plan("x = note(input.d)", input={"d": "Decimal"}), note := scripted("note", effect="read")
    )
    site.client("ann").post(RUNS, content='{"id": "r", "input": {"d": 12345678901234567890.10}}')
    assert until(lambda: note.calls) == [Decimal("12345678901234567890.10")]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("{", 422, "not JSON"),
        ("[]", 422, "JSON object"),
        ('{"input": {"n": NaN}}', 422, "NaN is not JSON"),
        ('{"inputs": {}}', 422, "inputs: Extra inputs"),
        ('{"input": {"n": "many"}}', 422, "must be int"),
        ('{"input": {"n": 1}, "id": "a\\u0000"}', 422, "printable"),
        ("[" * 100_000, 422, "not JSON"),
        (" " * (2**20 + 1), 413, "Too Large"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_refused_and_stores_nothing(serve, body, status, words):
    ann = serve(PAYING).client("ann")
    reply = ann.post(RUNS, content=body)
    assert (reply.status_code, words in reply.text, ann.get("/api/runs").json()["runs"]) == (
        status,
        True,
        [],
    )


def test_runs_are_filtered_and_paged(serve, durable):
    site = serve(
        plan("x = f(input.who)", input={"who": "str"}), scripted("f"), journal=durable, works=False
    )
    ann = site.client("ann")
    for n, who in enumerate(["Zoë 100%", "bob", "zoë_", "ZoX 1000", "eve"]):
        ann.post(RUNS, json={"id": str(n), "input": {"who": who}, "labels": {"odd": n % 2}})
    ann.post("/api/runs/4/cancel")

    def ids(**query):
        found = ann.get("/api/runs", params=query).json()
        return "".join(run["id"] for run in found["runs"]), found["next"]

    assert [ids(limit=2), ids(limit=2, after=3), ids(limit=2, after=1)] == [
        ("43", "3"),
        ("21", "1"),
        ("0", None),
    ]
    assert [
        ids(status="cancelled")[0],
        ids(label="odd=1")[0],
        ids(q="zoë")[0],
        ids(q="100%")[0],
    ] == ["4", "31", "20", "0"]
    assert ann.get("/api/runs", params={"status": "asleep"}).status_code == 422


def test_who_answers_and_their_groups_come_from_the_token(serve, bank):
    site = serve(approved(LEADS))
    ann, bob, eve = site.client("ann", ["leads"]), site.client("bob", ["leads"]), site.client("eve")
    ann.post(RUNS, json={"id": "r"})
    [request] = at_rest(ann, "r")["pending"]

    def answer(who, word="approve"):
        return who.post("/api/runs/r/answers", json={"answers": {request["id"]: word}})

    assert [answer(eve).status_code, answer(ann, "maybe").status_code] == [403, 422]
    assert (answer(ann).json()["pending"][0]["approvers"], answer(ann).status_code) == (
        ["ann"],
        409,
    )
    assert (answer(bob).json()["status"], bank.paid) == ("done", [200])
    assert [answer(bob).status_code, bob.post("/api/runs/r/cancel").status_code] == [409, 409]


def test_an_answer_returns_once_it_is_stored_although_the_run_goes_on(serve, monkeypatch):
    monkeypatch.setattr("rolegraph._server.service._PATIENCE", 0.2)
    opened = threading.Event()
    site = serve(
        plan({"x": {"call": "slow()", "approve": True}}), {"slow": lambda: opened.wait(60)}
    )
    (ann := site.client("ann")).post(RUNS, json={"id": "r"})
    [request] = at_rest(ann, "r")["pending"]
    assert (
        ann.post("/api/runs/r/answers", json={"answers": {request["id"]: "approve"}}).json()[
            "status"
        ]
        == "running"
    )
    opened.set()
    assert at_rest(ann, "r")["status"] == "done"


def sent_events(reply):
    blocks = [
        dict(line.split(": ", 1) for line in block.splitlines())
        for block in reply.text.split("\n\n")
    ]
    return [(it["id"], json.loads(it["data"])["type"]) for it in blocks if "data" in it]


def test_a_stream_is_taken_up_from_any_event(serve):
    ann = serve(event()).client("ann")
    ann.post(RUNS, json={"id": "r"})
    first = sent_events(ann.get("/api/runs/r/events"))
    assert [kind for _, kind in first] == ["NodeFinished", "Decision", "RunFinished"]
    assert [
        ann.post("/api/events", json={"name": "landed", "id": "e"}).json()["stored"]
        for _ in range(2)
    ] == [True, False]
    until(lambda: ann.get("/api/runs/r").json()["status"] == "done")
    rest = sent_events(ann.get("/api/runs/r/events", headers={"Last-Event-ID": first[-1][0]}))
    assert first[:-1] + rest == sent_events(ann.get("/api/runs/r/events"))
    for place, (id, _) in enumerate(rest, 1):
        assert sent_events(ann.get("/api/runs/r/events", params={"after": id})) == rest[place:]


def test_a_hook_needs_no_token_but_its_own_signature(serve, bank):
    def hook(body, headers):
        if headers["x-signature"] != hmac.new(b"k", body, hashlib.sha256).hexdigest():
            raise ValueError("wrong, it should be the secret k")
        return json.loads(body)

    site = serve(event(), hooks={"bank": hook})
    ann, nobody = site.client("ann", tenant="acme"), site.client()
    ann.post(RUNS, json={"id": "r"})

    def post(event, key=b"k", name="bank"):
        body = json.dumps(event).encode()
        signed = {"X-Signature": hmac.new(key, body, hashlib.sha256).hexdigest()}
        return nobody.post(f"/hooks/{name}", content=body, headers=signed)

    landed = {"name": "landed", "data": 1, "tenant": "acme"}
    forged = post(landed | {"data": 2}, b"guess")
    assert (
        forged.status_code,
        "secret" in forged.text,
        post(landed, name="other").status_code,
    ) == (400, False, 404)
    assert [post(it).json()["stored"] for it in (None, landed)] == [False, True]
    assert until(lambda: at_rest(ann, "r")["output"])["data"] == 1


def test_a_conversation_goes_turn_by_turn(serve):
    model = ScriptedModel(["Hello.", "Goodbye."])
    ann = serve({"extends": "rolegraph:graphs/chat.yaml"}, model=model).client("ann")
    turns = [{"text": "Hi", "id": "1"}, {"text": "Hi", "id": "1"}, {"text": "Bye"}]
    replies = [ann.post("/api/agents/desk/threads/a%2Fb", json=it).json()["reply"] for it in turns]
    assert (replies, "Hello." in str(model.prompts[-1])) == (["Hello.", "Hello.", "Goodbye."], True)


def test_the_document_has_each_graphs_inputs(serve):
    paths = serve(PAYING).client("ann").get("/openapi.json").json()["paths"]
    body = paths[RUNS]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["properties"]["input"]["properties"] == {
        "n": {"type": "integer", "description": "How much", "maximum": 900}
    }
    assert (body["required"], [path for path in paths if "threads" in path]) == (["input"], [])


def test_the_figures_count_each_thing_once_outlast_pruning_and_match_the_command(
    serve, durable, clock
):
    policy = {"require": {"it is small": "amount < 100"}, "approve": "amount > 10"}
    site = serve(PAYING | {"policies": {"pay": policy}}, journal=durable)
    ann, other = site.client("ann"), site.client("zed", tenant="other")

    def figures(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            (it.name, *sorted(it.labels.values())): it.value
            for family in families
            for it in family.samples
        }

    for n in (5, 50, 500):
        ann.post(RUNS, json={"id": str(n), "input": {"n": n}})
    runs = [at_rest(ann, n) for n in (5, 50, 500)]
    assert figures(ann)["rolegraph_runs", "desk", "waiting"] == 1
    clock(hours=2)
    ann.post("/api/runs/50/answers", json={"answers": {runs[1]["pending"][0]["id"]: "approve"}})
    found = figures(ann)
    assert found["rolegraph_runs_ended_total", "desk", "done", "finished"] == 2
    assert found["rolegraph_refusals_total", "desk", "it is small", "pay"] == 1
    assert [
        found["rolegraph_wait_seconds_bucket", le, "approval", "desk"] for le in ("3600", "14400")
    ] == [0, 1]
    assert figures(other) == {}
    assert len(cli("runs", "--prune", "0s", "--journal", durable, "--json").data["pruned"]) == 2
    printed = cli("stats", "--journal", durable, "--json").data
    assert {(it["name"], *sorted(it["labels"].values())): it["value"] for it in printed} == found


def test_tokens_and_cost_are_counted(serve):
    graph = {
        "models": {"default": {"price": {"input": 1, "output": 2}}},
        "nodes": {"say": {"role": "observer", "prompt": "Hi"}},
    }
    site = serve(graph | {"edges": {"say": {"stop": "said"}}}, model=ScriptedModel(["Hello"]))
    (ann := site.client("ann")).post(RUNS, json={"id": "r"})
    usage = at_rest(ann, "r")["usage"]
    found = {it.name: it.samples for it in text_string_to_metric_families(ann.get("/metrics").text)}
    assert sum(it.value for it in found["rolegraph_tokens"]) == usage["tokens"] > 0
    assert found["rolegraph_cost"][0].value == pytest.approx(float(usage["cost"]))


def test_the_server_answers_a_run_of_an_earlier_version(serve, bank, tmp_path):
    old = load(approved(True, name="desk"), tools=bank.keyless(), journal=tmp_path / "served.db")
    [request] = old.run(run_id="r").pending
    reply = (
        serve(PAYING)
        .client("ann")
        .post("/api/runs/r/answers", json={"answers": {request.id: "approve"}})
    )
    assert (reply.json()["status"], bank.paid) == ("done", [200])


def test_a_misspelt_filter_is_refused_and_a_hooks_id_may_be_a_number(serve):
    site = serve(plan("x = pay(5)"), hooks={"bank": lambda *_: {"name": "landed", "id": 7}})
    refused = site.client("ann").get("/api/runs?staus=done")
    assert (refused.status_code, "status" in refused.json()["error"]) == (422, True)
    assert [site.client().post("/hooks/bank").json()["stored"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "body",
    [
        '{"input": {"n": "NaN"}}',
        '{"input": {"n": 1e999}}',
        '{"input": {"n": 1}, "id": ".."}',
        '{"input": {"n": 1}, "id": "a/events"}',
    ],
)
def test_a_number_that_is_none_or_an_id_that_no_url_can_hold_is_refused(serve, body):
    ann = serve(plan("x = pay(5)", input={"n": "float"})).client("ann")
    assert ann.post("/api/agents/desk/runs", content=body).status_code == 422
