"""production.yaml as a service, killed and changed while tickets, answers and webhooks come.

ROLEGRAPH_TICKETS sets the number of tickets.
"""

import collections
import contextlib
import os
import shutil
import time
import zlib

import httpx
import pytest
from ledgerly_support import FOLDER
from support import cli, size
from support.fake_stripe import FakeStripe, populate
from support.server import served_by_command
from support.temporal import free_port

pytestmark = pytest.mark.slow
TICKETS = int(os.environ.get("ROLEGRAPH_TICKETS", size(30, full=120)))
KILLS, CHANGED_AT = 5, (2, 4)


def fate(charge):
    return ("early", "late", "late", "at once", "fails")[zlib.crc32(charge.encode()) % 5]


class Desk(contextlib.ExitStack):
    """The server, and all who call it: the help desk, two leads, and Stripe."""

    def __init__(self, folder, fake, journal, flags):
        super().__init__()
        self.fake, self.unsent, self.kills = fake, collections.deque(), 0
        study = shutil.copytree(FOLDER, folder / "study")
        self.graph, port = study / "production.yaml", free_port()
        self.edit("after: 3d", "after: 1s")
        self.edit("max: 200, per", "max: 20000, per")
        hook = f"stripe={study / 'stripe_webhook.py'}:webhook"
        self.line = [self.graph, "--tools", study / "stripe_tools.py", "--hook", hook]
        self.line += ["--port", port, "--journal", journal, *flags]
        self.leads = [self.client(name, port, journal) for name in ("ann", "bob")]
        self.api = self.leads[0]
        fake.new_refund_status = lambda id: "succeeded" if fate(id) == "at once" else "pending"
        fake.on_event = self.on_event

    def client(self, name, port, journal):
        made = cli("token", name, "--group", "leads", "--journal", journal, "--json")
        headers = {"Authorization": f"Bearer {made.data['token']}"}
        url = f"http://127.0.0.1:{port}"
        return self.enter_context(httpx.Client(base_url=url, headers=headers, timeout=100))

    def edit(self, old, new):
        text = self.graph.read_text()
        assert old in text
        self.graph.write_text(text.replace(old, new))

    def start(self):
        self.server = self.enter_context(served_by_command(*self.line))

    def kill(self):
        self.server.kill()
        self.server.wait()
        self.kills += 1
        if self.kills in CHANGED_AT:  # Runs that wait at this node must keep their own version.
            old = "track" + "_again" * CHANGED_AT.index(self.kills)
            for form in ("  {}:", "wait: {}", "continue: {}", "repair: {}"):
                self.edit(form.format(old), form.format(f"{old}_again"))
        self.start()

    def on_event(self, event):
        refund = event["data"]["object"]
        self.unsent.extend([event, event])
        if event["type"] == "refund.created" and fate(refund["charge"]) == "early":
            with contextlib.suppress(httpx.TransportError):  # Before Stripe's own answer.
                self.deliver(self.fake.settle(refund["id"]))

    def deliver(self, event):
        body, headers = self.fake.delivery(event)
        assert self.api.post("/hooks/stripe", content=body, headers=headers).status_code == 202

    def post(self, id, ticket):
        body = {"id": id, "input": {key: ticket[key] for key in ("message", "email")}}
        assert self.api.post("/api/agents/billing-production/runs", json=body).status_code == 202

    def runs(self, *statuses):
        query, found = {"status": statuses, "limit": 1000}, []
        while True:
            page = self.api.get("/api/runs", params=query).json()
            found += page["runs"]
            if not page["next"]:
                return found
            query["after"] = page["next"]

    def attend(self):
        """Do for each waiting run what its people and the bank would."""
        for id in (it["id"] for it in self.runs("waiting")):
            run = self.api.get(f"/api/runs/{id}").json()
            for request in run["pending"]:
                assert request["kind"] in ("approval", "question"), run
                answer = "approve" if request["kind"] == "approval" else "nobody@example.com"
                for lead in self.leads[: 2 if answer == "approve" else 1]:
                    body = {"answers": {request["id"]: answer}}
                    sent = lead.post(f"/api/runs/{id}/answers", json=body)
                    assert sent.status_code in (200, 409), sent.text
            for name in (name for wait in run["waits"] for name in wait["events"]):
                refund = self.fake.objects[name.removeprefix("refund:")]
                if refund["status"] == "pending" and fate(refund["charge"]) != "early":
                    end = self.fake.fail if fate(refund["charge"]) == "fails" else self.fake.settle
                    end(refund["id"])
        while self.unsent:
            self.deliver(self.unsent.pop())  # The newest first.


def soak(folder, ledger, monkeypatch, journal, count, *flags):
    with FakeStripe() as fake:
        tickets = {f"t-{n}": it for n, it in enumerate(populate(fake, ledger, count))}
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        with Desk(folder, fake, journal, flags) as desk:
            desk.start()
            ids, deadline = list(tickets), time.monotonic() + 400 + 2 * count
            for part in range(KILLS + 1):
                for id in (some := ids[part :: KILLS + 1]):
                    desk.post(id, tickets[id])
                made = len(fake.requests)
                while part < KILLS and len(fake.requests) < made + len(some):  # Until mid-work.
                    if not desk.runs("queued", "running", "interrupted"):
                        break
                desk.attend()
                if part < KILLS:
                    desk.kill()
            for id in ids[::10]:
                desk.post(id, tickets[id])
            while left := desk.runs("queued", "running", "interrupted", "waiting", "stuck"):
                assert time.monotonic() < deadline, left[:3]
                desk.attend()
                time.sleep(0.5)
            endings = {it["id"]: it["reason"] for it in desk.runs()}
    assert len(tickets) == count
    assert endings == {
        id: "refund_bounced" if "fails" in map(fate, it["refunds"]) else it["reason"]
        for id, it in tickets.items()
    }
    due = [pair for it in tickets.values() for pair in it["refunds"].items()]
    assert due
    assert sorted((it["charge"], it["amount"]) for it in fake.refunds()) == sorted(due)


def test_every_ticket_ends_as_it_should_and_is_refunded_once(
    tmp_path, ledger_path, monkeypatch, durable
):
    soak(tmp_path, ledger_path, monkeypatch, durable, TICKETS)


def test_so_it_does_on_temporal(tmp_path, ledger_path, monkeypatch, temporal):
    journal = tmp_path / "runs.db"
    soak(tmp_path, ledger_path, monkeypatch, journal, 18, "--temporal", temporal)
