"""`notify` tells of each request and each ending, signed, at least once."""

import base64
import hmac
import json

import pytest
from fastapi import FastAPI, Request, Response
from support import cli
from support.server import at_rest, running
from support.temporal import until
from support.waiting import LEADS, approved

pytestmark = pytest.mark.slow
RUNS = "/api/agents/desk/runs"


@pytest.fixture
def receiver():
    app = FastAPI()
    app.taken, app.refused, app.refuses = [], [], lambda body: False

    @app.post("/")
    async def take(request: Request):
        body = await request.body()
        is_refused = app.refuses(json.loads(body))
        (app.refused if is_refused else app.taken).append((dict(request.headers), body))
        return Response(status_code=500 if is_refused else 204)

    with running(app) as app.url:
        yield app


def told(receiver):
    return [
        (it["type"], it["data"]["id"]) for it in (json.loads(body) for _, body in receiver.taken)
    ]


def test_what_the_receiver_missed_comes_after_a_restart_in_order_and_signed(
    serve, receiver, durable
):
    receiver.refuses = lambda _: True
    with serve(approved(LEADS), notify=receiver.url, journal=durable) as site:
        site.client("ann").post(RUNS, json={"id": "r"})
        for lead in (site.client(name, ["leads"]) for name in ("ann", "bob")):
            answers = {at_rest(lead, "r")["pending"][0]["id"]: "approve"}
            lead.post("/api/runs/r/answers", json={"answers": answers})
        until(lambda: receiver.refused)
    receiver.refuses = lambda _: False
    serve(approved(LEADS), notify=receiver.url, journal=durable, url="https://desk.example")
    until(lambda: ("run.ended", "r") in told(receiver))
    assert told(receiver) == [("person.needed", "r"), ("run.ended", "r")]
    headers, body = receiver.taken[0]
    assert json.loads(body)["data"]["url"] == "https://desk.example/inbox/r"
    assert headers["webhook-id"] == receiver.refused[0][0]["webhook-id"]
    secret = cli("token", "--notify-secret", "--journal", durable).stdout.strip()
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"


def test_a_refused_message_holds_up_no_other_run_and_old_endings_are_not_told(serve, receiver):
    with serve(approved(False)) as site:
        site.agent.run(run_id="old")
    receiver.refuses = lambda message: message["data"]["id"] != "good"
    ann = serve(approved(False), notify=receiver.url).client("ann")
    for id in [*map(str, range(10)), "good"]:
        ann.post(RUNS, json={"id": id})
    assert until(lambda: told(receiver)) == [("run.ended", "good")]
    assert b'"old"' not in b"".join(body for _, body in receiver.refused)
