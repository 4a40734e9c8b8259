"""Nobody reaches a route without a token, another tenant's run, or a form from another site."""

import re

import httpx
import pytest
from fastapi import FastAPI, HTTPException
from support import cli, plan
from support.server import at_rest, running
from support.waiting import approved

from rolegraph import RunError, load
from rolegraph.server import Person, Proxy, create_app

pytestmark = pytest.mark.slow
RUNS = "/api/agents/desk/runs"
OF_A_RUN = [
    *(("GET", path) for path in ("/api/runs/r", "/api/runs/r/events", "/runs/r", "/inbox/r")),
    *(("POST", f"/api/runs/r/{it}") for it in ("answers", "cancel", "handled")),
    ("POST", "/inbox/r"),
]
OTHERS = [
    ("GET", it)
    for it in ("/", "/runs", "/agents", "/agents/desk", "/api/runs", "/metrics", "/openapi.json")
]
OTHERS += [
    ("POST", it)
    for it in (RUNS, "/api/agents/desk/threads/t", "/api/events", "/agents/desk", "/nowhere")
]


def csrf(client, path="/"):
    return re.search(r'name="csrf" value="(.+?)"', client.get(path).text)[1]


def test_every_route_but_health_needs_a_live_token(serve, tmp_path):
    site = serve(approved(True))
    nobody, ann, journal = site.client(), site.client("ann"), ("--journal", tmp_path / "served.db")
    ann.post(RUNS, json={"id": "r"})
    [listed] = cli("token", "--list", "--json", *journal).data
    token = ann.headers["authorization"].split()[1].encode()
    assert not any(token in file.read_bytes() for file in tmp_path.glob("served.db-wal"))
    assert cli("token", "--revoke", listed["id"], *journal).returncode == 0
    for client in (nobody, ann):
        assert {client.request(*route).status_code for route in OF_A_RUN + OTHERS} == {401}
    assert nobody.get("/healthz").status_code == 200


@pytest.mark.parametrize("tenant", ["globex", None])
def test_another_tenants_run_is_as_one_that_does_not_exist(serve, bank, tenant):
    site = serve(approved({"say": "Pay Zebedee?"}))
    ours, theirs = site.client("ann", tenant="acme"), site.client("ann", tenant=tenant)
    ours.post(RUNS, json={"id": "r"})
    waiting = at_rest(ours, "r")
    bodies = {"answers": {"answers": {}}, "handled": {"note": "x"}}
    assert {
        theirs.request(how, path, json=bodies.get(path.split("/")[-1])).status_code
        for how, path in OF_A_RUN
    } == {404}
    assert theirs.get("/api/runs/r%C2%A0(tenant%C2%A0acme)").status_code == 404
    assert [
        path for path in ("/", "/runs", "/api/runs") if "Zebedee" in theirs.get(path).text
    ] == []
    assert ["Zebedee" in ours.get(path).text for path in ("/", "/runs", "/api/runs")] == [True] * 3
    assert (theirs.post(RUNS, json={"id": "r"}).status_code, at_rest(ours, "r")) == (202, waiting)


def test_a_link_signs_in_once_and_the_cookie_dies_with_its_token(serve, tmp_path):
    site = serve(approved(True))
    link, browser = site.link("ann"), site.client()
    cookie = browser.get(link).headers["set-cookie"].lower()
    assert ("httponly" in cookie, "samesite=lax" in cookie, browser.get("/").status_code) == (
        True,
        True,
        200,
    )
    assert site.client().get(link).status_code == 401
    cli("token", "--revoke", "ann", "--journal", tmp_path / "served.db")
    assert browser.get("/").status_code == 401


def test_a_cookie_alone_changes_nothing(serve):
    site = serve(approved(True))
    site.client("ann").post(RUNS, json={"id": "r"})
    (browser := site.client()).get(site.link("ann"))
    waiting, form = at_rest(browser, "r"), {"action": "cancel", "csrf": csrf(browser)}
    tries = [
        browser.post("/inbox/r", data={"action": "cancel"}),
        browser.post("/inbox/r", data=form | {"csrf": "guess"}),
        browser.post("/inbox/r", data=form, headers={"Origin": "http://elsewhere.example"}),
        browser.post("/inbox/r", data=form, headers={"Sec-Fetch-Site": "same-site"}),
        browser.post("/api/runs/r/cancel", json={}),
    ]
    assert ({it.status_code for it in tries}, at_rest(browser, "r")) == ({403}, waiting)
    assert browser.post("/inbox/r", data=form).status_code == 303


def test_only_the_servers_own_names_are_taken_as_its_host(serve):
    ann = serve(approved(True), url="https://desk.example/agents").client("ann")
    hosts = "desk.example", "localhost:1", "[::1]:1", "elsewhere.example"
    assert [ann.get("/", headers={"Host": it}).status_code for it in hosts] == [200, 200, 200, 400]
    assert "secure" in ann.get("/").headers["set-cookie"].lower()


def test_a_proxys_headers_count_only_when_trusted_and_from_its_address(serve):
    said = {"X-User": "ann", "X-Groups": "staff, leads", "X-Org": "acme"}
    proxy = Proxy("X-User", "X-Groups", "X-Org")
    for identify in (None, Proxy("X-User", addresses=["127.0.0.2"])):
        assert (
            serve(approved(True), identify=identify).client().get("/", headers=said).status_code
            == 401
        )
    via = serve(approved({"group": "leads"}), identify=proxy).client()
    assert via.get("/", headers={"X-User": "ann"}).status_code == 401
    assert via.get("/", headers=[*said.items(), ("X-User", "bob")]).status_code == 401
    via.headers.update(said)
    assert via.post(RUNS, content='{"id": "r"}').status_code == 403
    via.post(RUNS, json={"id": "r"})
    answers = {at_rest(via, "r")["pending"][0]["id"]: "approve"}
    run = via.post("/api/runs/r/answers", json={"answers": answers}).json()
    assert (run["status"], run["tenant"]) == ("done", "acme")


def test_mounted_in_another_application_it_works_under_that_path(bank):
    def identify(request):
        return Person("ann") if request.headers.get("x-known") else None

    outer = FastAPI()
    outer.mount(
        "/desk",
        create_app(load(plan("x = pay(5)", name="desk"), tools=bank.keyless()), identify=identify),
    )
    with (
        running(outer) as url,
        httpx.Client(base_url=f"{url}/desk", headers={"X-Known": "1"}) as ann,
    ):
        assert ann.post(RUNS, json={"id": "r"}).headers["location"] == "/desk/api/runs/r"
        assert (at_rest(ann, "r")["status"], 'href="/desk/runs/r"' in ann.get("/runs").text) == (
            "done",
            True,
        )
        assert [httpx.get(f"{url}/desk/{it}").status_code for it in ("healthz", "api/runs")] == [
            200,
            401,
        ]


def test_agents_that_cannot_be_served_together_are_refused(bank):
    a, b = (load(plan("x = pay(5)", name=name), tools=bank.keyless()) for name in "ab")
    for agents, words in (
        ((), "at least one"),
        ((a, a), "of its own"),
        ((a, b), "share one journal"),
    ):
        with pytest.raises(RunError, match=words):
            create_app(*agents)


def test_identify_can_send_a_stranger_to_the_applications_own_login(serve):
    def identify(request):
        raise HTTPException(303, headers={"Location": "/login"})

    sent = serve(plan("x = pay(5)"), identify=identify).client().get("/")
    assert (sent.status_code, sent.headers["location"]) == (303, "/login")
