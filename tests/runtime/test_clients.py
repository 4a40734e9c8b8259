"""What each fault of a real client counts as. This is the table in docs/reference/guarantees.md."""

import asyncio
import contextlib
import email.utils
import functools
import gc
import json
import smtplib
import sqlite3
import time
import urllib.error
import urllib.request

import pytest
from support import in_virtual_time, now, peers, plan

from rolegraph import load, tool

# The kind that a write fails with, whether a second run makes it again, and a read's kind.
REFUSED = "error", True, "error"
PUT_OFF = "transient", True, "transient"
LOST = "unknown_outcome", False, "transient"
UNCLEAR = "unknown_outcome", False, "error"

# A client that is cut off may leave its socket to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")


@pytest.fixture(autouse=True, scope="module")
def collected():
    yield
    gc.collect()  # While that filter holds, and not in another module's test.


@pytest.fixture(autouse=True)
def on_loopback_only(monkeypatch):
    for name, value in {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def peer():
    with contextlib.ExitStack() as stack:
        yield lambda serve: stack.enter_context(contextlib.closing(peers.Peer(serve)))


def counts_as(send, server=None):
    """Make a keyed write in two runs. Then let a read meet the write's first fault."""
    raised = []

    @tool(effect="write", key="pay")
    def pay():
        try:
            send()
        except Exception as error:
            raised.append(error)
            raise

    @tool(effect="read")
    def look():
        raise raised[0]

    agent = load(plan("a = pay()"), tools=[pay])
    first, second = agent.run(), agent.run()
    is_made_again = len(raised) > 1 or second.status == "done"
    assert not (server and server.effects and is_made_again), "it was paid twice"
    read = load(plan("a = look()"), tools=[look]).run()
    return first.failures[0].kind, is_made_again, read.failures[0].kind


# HTTP


def with_requests(url, timeout=30, retries=0):
    import requests

    with requests.Session() as session:
        forced = {"status_forcelist": [429, 500], "allowed_methods": None}
        again = requests.adapters.Retry(retries, **forced) if retries else 0
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=again))
        reply = session.post(url, timeout=timeout)
    reply.raise_for_status()
    return reply.json()


def with_httpx(url, timeout=30):
    import httpx

    reply = httpx.post(url, timeout=timeout, follow_redirects=True, verify=False)
    return reply.raise_for_status().json()


def with_async_httpx(url, timeout=30):
    import httpx

    async def send():
        async with httpx.AsyncClient(follow_redirects=True, verify=False) as client:
            return (await client.post(url, timeout=timeout)).raise_for_status().json()

    return asyncio.run(send())


def with_urllib(url, timeout=30):
    try:
        with urllib.request.urlopen(url, b"", timeout) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        error.close()
        raise


def with_aiohttp(url, timeout=30, method="POST"):
    import aiohttp

    async def send():
        options = {"raise_for_status": True, "timeout": aiohttp.ClientTimeout(sock_read=timeout)}
        async with aiohttp.ClientSession(**options) as http, http.request(method, url) as reply:
            return await reply.json()

    return asyncio.run(send())


@functools.cache
def aws():
    import boto3

    return boto3.Session("id", "secret", region_name="us-east-1")


def with_boto3(url, timeout=30, retries=0, body="pay"):
    from botocore.config import Config

    config = Config(read_timeout=timeout, retries={"mode": "legacy", "max_attempts": retries})
    with contextlib.closing(aws().client("dynamodb", endpoint_url=url, config=config)) as client:
        return client.put_item(TableName="payments", Item={"id": {"S": body}})


def with_stripe(url, timeout=30, retries=0):
    import requests
    import stripe

    stripe.enable_telemetry = False
    with requests.Session() as session:
        http = stripe.RequestsClient(timeout, session)
        http._sleep_time_seconds = lambda *_: 0
        options = {"http_client": http, "max_network_retries": retries}
        client = stripe.StripeClient("sk_test_1", base_addresses={"api": url}, **options)
        return client.v1.refunds.create({"charge": "ch_1"})


def with_openai(url, timeout=30, retries=0):
    import openai

    http = openai.DefaultHttpxClient(verify=False)
    options = {"timeout": timeout, "max_retries": retries, "http_client": http}
    with openai.OpenAI(api_key="none", base_url=url, **options) as client:
        client._calculate_retry_timeout = lambda *_, **__: 0
        return client.post("/pay", cast_to=object)


def says(status, code="no", **headers):
    body = {"__type": code, "error": {"type": "invalid_request_error", "code": code}}
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: request.reply(status, body, named)


def pays(then):
    def answer(request):
        request.server.effects += 1
        then(request)

    return answer


def in_turn(*answers):
    """The last is repeated."""
    left = list(answers)
    return peers.http(lambda request: (left.pop(0) if left[1:] else left[0])(request))


hangs_up = pays(lambda request: None)
hangs = pays(lambda request: request.server.closing.wait())
dies = pays(lambda request: request.server.die())
stops_short = pays(lambda request: request.reply(200, "{", {"Content-Length": 99}))
garbles = pays(lambda r: r.reply(202, "<html>", {"Content-Type": "text/html", "Retry-After": 1}))
redirects = pays(lambda request: request.reply(303, "", {"Location": "/receipt"}))
redirects_and_dies = pays(lambda request: (request.server.die(), redirects(request)))

PLAIN = [with_requests, with_httpx, with_async_httpx, with_urllib, with_aiohttp]
SDKS = [with_boto3, with_stripe, with_openai]
RETRYING = [with_requests, *SDKS]
HTTP = {
    "400": ([says(400)], PLAIN + SDKS, REFUSED),
    "409": ([says(409)], [*PLAIN, with_boto3], REFUSED),
    "429": ([says(429)], PLAIN + SDKS, PUT_OFF),
    "403 with Retry-After": ([says(403, Retry_After=0)], PLAIN + SDKS, PUT_OFF),
    "403 with no quota left": ([says(403, X_RateLimit_Remaining=0)], PLAIN, PUT_OFF),
    "400 that is throttling": ([says(400, "ThrottlingException")], [with_boto3], PUT_OFF),
    "408": ([pays(says(408))], PLAIN + SDKS, LOST),
    "500": ([pays(says(500))], PLAIN + SDKS, LOST),
    "503 with Retry-After": ([pays(says(503, Retry_After=0))], PLAIN + SDKS, LOST),
    "timeout": ([hangs], PLAIN + SDKS, LOST),
    "no reply": ([hangs_up], PLAIN + SDKS, LOST),
    "half a reply": ([stops_short], PLAIN + SDKS, LOST),
    "unreadable reply": ([garbles], [*set(PLAIN) - {with_urllib}, with_stripe], UNCLEAR),
    "404 after a redirect": ([redirects, says(404)], PLAIN, UNCLEAR),
    "refused after a redirect": ([redirects_and_dies], PLAIN, LOST),
    "idempotency error": ([says(400, "IdempotentParameterMismatch")], SDKS[:2], UNCLEAR),
    "retried: refused": ([dies], RETRYING, LOST),
    "retried: 500": ([pays(says(500))], RETRYING, LOST),
    "retried: 409": ([pays(says(500)), says(409)], RETRYING, UNCLEAR),
    "retried: 400": ([hangs_up, says(400)], [with_requests, with_boto3, with_openai], UNCLEAR),
    "retried: 429": ([hangs_up, says(429)], [with_requests, with_boto3, with_openai], LOST),
}
ROWS = [(f, client) for f, row in HTTP.items() for client in PLAIN + SDKS if client in row[1]]


@pytest.mark.parametrize(("fault", "client"), ROWS)
def test_a_fault_over_http(fault, client, peer):
    answers, _, expected = HTTP[fault]
    server = peer(in_turn(*answers))
    options = {"timeout": {"timeout": 0.05}, "retried": {"retries": 1}}.get(fault.split(":")[0], {})
    assert counts_as(lambda: client(server.url, **options), server) == expected


@pytest.mark.parametrize("client", PLAIN + SDKS)
def test_a_refused_connection_is_certain_only_from_a_client_that_never_retries(client, peer):
    (server := peer(None)).die()
    assert counts_as(lambda: client(server.url)) == (PUT_OFF if client in PLAIN else LOST)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([dies], LOST),
        ([hangs_up, says(429)], LOST),
        ([hangs_up, says(404)], UNCLEAR),
        ([says(404)], REFUSED),
    ],
)
def test_a_fault_after_aiohttp_has_sent_again_is_in_doubt(answers, expected, peer):
    server = peer(in_turn(*answers))
    assert counts_as(lambda: with_aiohttp(server.url, method="DELETE"), server) == expected


def hooked_requests(url, hook):
    import requests

    requests.post(url, hooks={"response": lambda reply, **_: hook(reply)})


def hooked_httpx(url, hook):
    import httpx

    with httpx.Client(follow_redirects=True, event_hooks={"response": [hook]}) as client:
        client.post(url)


def raises_for_status(reply):
    if reply.status_code >= 400:
        reply.raise_for_status()


def raises_its_own(reply):
    if reply.status_code >= 400:
        raise LookupError("no receipt")


@pytest.mark.parametrize("client", [hooked_requests, hooked_httpx])
@pytest.mark.parametrize(
    ("hook", "first", "expected"),
    [
        (raises_for_status, [redirects], LOST),
        (raises_for_status, [], PUT_OFF),
        (raises_its_own, [redirects], UNCLEAR),
        (raises_its_own, [], REFUSED),
    ],
)
def test_what_a_hook_raises_is_in_doubt_after_a_redirect(client, hook, first, expected, peer):
    server = peer(in_turn(*first, says(429)))
    assert counts_as(lambda: client(server.url, hook), server) == expected


@pytest.mark.parametrize("client", [with_requests, with_httpx, with_aiohttp])
def test_an_address_that_is_no_url_is_certain(client):
    assert counts_as(lambda: client("pay")) == REFUSED


def test_arguments_that_boto3_refuses_to_send_are_certain(peer):
    server = peer(in_turn(says(200)))
    assert counts_as(lambda: with_boto3(server.url, body=5)) == REFUSED


@pytest.mark.parametrize(("last", "expected"), [(says(400), UNCLEAR), (says(429), LOST)])
def test_a_refusal_under_a_retrying_decorator_is_in_doubt(last, expected, peer):
    import tenacity

    server = peer(in_turn(hangs_up, last))

    @tool(effect="write", key="pay")
    @tenacity.retry(stop=tenacity.stop_after_attempt(2), reraise=True)
    def pay():
        with_httpx(server.url)

    assert load(plan("a = pay()"), tools=[pay]).run().reason == expected[0]
    assert counts_as(pay) == expected


@pytest.mark.parametrize("client", PLAIN + SDKS)
@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds"])
def test_the_next_try_waits_as_long_as_the_server_asks(form, client, peer):
    headers = {
        "seconds": {"Retry_After": 30},
        "date": {"Retry_After": email.utils.formatdate(time.time() + 30, usegmt=True)},
        "milliseconds": {"retry_after_ms": 30_000},
    }
    server, times = peer(in_turn(says(429, **headers[form]))), []
    with pytest.raises(Exception) as raised:  # noqa: PT011 (each client has its own)
        client(server.url)

    @tool(effect="write", retry=1, backoff=0)
    async def pay():
        times.append(now())
        raise raised.value

    in_virtual_time(load(plan("a = pay()"), tools=[pay]).arun())
    assert 20 < times[1] - times[0] < 40


# SQL


def with_psycopg(url, sql):
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(sql)


def with_sqlalchemy(url, sql):
    import sqlalchemy

    url = url.replace("postgresql:", "postgresql+psycopg:")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(sqlalchemy.text(sql))


def raises(state):
    return f"DO $$ BEGIN RAISE SQLSTATE '{state}'; END $$"


SQL = {
    "broken constraint": (raises("23505"), REFUSED),
    "deadlock": (raises("40P01"), PUT_OFF),
    "serialization failure": (raises("40001"), PUT_OFF),
    "statement timeout": ("SET statement_timeout = 1; SELECT pg_sleep(9)", LOST),
    "session ended": ("SELECT pg_terminate_backend(pg_backend_pid())", LOST),
    "other error": ("SELECT * FROM nowhere", UNCLEAR),
    "lost commit": ("SELECT 1", LOST),
    "refused connection": ("SELECT 1", PUT_OFF),
}


@pytest.mark.parametrize("client", [with_psycopg, with_sqlalchemy])
@pytest.mark.parametrize("fault", SQL)
def test_a_fault_of_postgresql(fault, client, postgres, peer):
    sql, expected = SQL[fault]
    server = peer(peers.relay(postgres.port, b"COMMIT"))
    if fault == "refused connection":
        server.die()
    url = postgres.url().replace(f":{postgres.port}/", f":{server.port}/")
    assert counts_as(lambda: client(url, sql), server) == expected


@pytest.mark.parametrize(
    ("sql", "is_locked", "expected"),
    [
        ("INSERT INTO paid VALUES (NULL)", False, REFUSED),
        ("INSERT INTO paid VALUES (1)", True, LOST),
        ("INSERT INTO nowhere VALUES (1)", False, UNCLEAR),
    ],
)
def test_a_fault_of_sqlite(sql, is_locked, expected, tmp_path):
    def connect():
        return contextlib.closing(sqlite3.connect(tmp_path / "db", 0, isolation_level=None))

    def send():
        with connect() as db:
            db.execute(sql)

    with connect() as other:
        other.executescript("CREATE TABLE paid (n NOT NULL);" + "BEGIN IMMEDIATE" * is_locked)
        assert counts_as(send) == expected


# Redis and mail


@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize(("reply", "expected"), [(None, LOST), (b"-WRONGTYPE no\r\n", UNCLEAR)])
def test_a_fault_of_redis(reply, expected, retries, peer):
    from redis import Redis, backoff, retry

    server, again = peer(peers.redis(reply)), retry.Retry(backoff.NoBackoff(), retries)

    def send():
        with Redis("127.0.0.1", server.port, retry=again, protocol=2) as client:
            client.incrby("paid")

    assert counts_as(send, server) == expected


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (None, PUT_OFF),
        ({"MAIL": 550}, REFUSED),
        ({"RCPT": 550}, REFUSED),
        ({"RCPT": 450}, PUT_OFF),
        ({"END": 554}, REFUSED),
        ({"END": 451}, PUT_OFF),
        ({"END": None}, LOST),
        ({"QUIT": 421}, UNCLEAR),
    ],
    ids=str,
)
def test_a_fault_of_mail(codes, expected, peer):
    server = peer(peers.mail(**codes or {}))
    if codes is None:
        server.die()

    def send():
        with smtplib.SMTP("127.0.0.1", server.port, "localhost") as client:
            client.sendmail("shop@example.com", "ada@example.com", "Paid.")

    assert counts_as(send, server) == expected
