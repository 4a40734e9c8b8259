"""Post a signed message when a person is needed or a run ends, until the receiver has taken it.

Messages are made from the run's records, so none is lost with a process. They are signed as
Standard Webhooks are, so any of its libraries checks them.
"""

from __future__ import annotations

import asyncio
import base64
import hmac
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from rolegraph._base.codec import digest
from rolegraph._base.durations import moment
from rolegraph._base.secrets import mask_urls
from rolegraph._hosts.operating import notify_secret
from rolegraph._hosts.ticker import log
from rolegraph._journal.news import Untold
from rolegraph._server.service import Service
from rolegraph._state.history import RunHistory
from rolegraph._state.records import EndRecord, PauseRecord
from rolegraph._views.terminal.output import json_text
from rolegraph.errors import JournalError, RunError, RunNotFound

_WIDTH, _POLL, _LONGEST_REST = 8, 0.25, 60.0


@dataclass
class Notifier:
    service: Service
    url: str
    own_url: str | None  # The server's, for links.
    _failures: dict[str, tuple[float, float]] = field(default_factory=dict)  # Rest, and its end.

    def __post_init__(self) -> None:
        try:
            address = httpx.URL(self.url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise RunError("The address to notify must be an http:// or https:// URL.")

    async def serve(self) -> None:
        key = key_of(await notify_secret(self.service.journal))
        async with httpx.AsyncClient(timeout=10) as client:
            while True:
                for agent in self.service.agents:
                    await self._go_through(agent, client, key)
                await asyncio.sleep(_POLL)

    async def _go_through(self, agent: str, client: httpx.AsyncClient, key: bytes) -> None:
        """A message that is refused holds up only the later ones of its own run."""
        news, last = self.service.journal.news, None
        while some := await news.untold(agent, last, _WIDTH):
            due = [it for it in some if self._failures.get(it.run, (0, 0))[1] <= time.monotonic()]
            taken = await asyncio.gather(*(self._tell(it, client, key) for it in due))
            if due and not any(taken):
                return
            last = some[-1]

    async def _tell(self, it: Untold, client: httpx.AsyncClient, key: bytes) -> bool:
        try:
            history = await self.service.journal.history(it.run)
            for id, message in self._messages(history, it.told):
                body = json_text(message)
                sent = await client.post(self.url, content=body, headers=_signed(id, body, key))
                if not sent.is_success:
                    raise RunError(f"the receiver answered {sent.status_code}")
        except RunNotFound:
            return True
        except (httpx.HTTPError, RunError, JournalError) as error:
            rest = min(2 * self._failures.get(it.run, (0.25, 0))[0], _LONGEST_REST)
            self._failures[it.run] = rest, time.monotonic() + rest
            log.warning(
                "The news of run %s is not delivered yet: %s", it.run, mask_urls(repr(error))
            )
            return False
        self._failures.pop(it.run, None)
        await self.service.journal.news.tell(it, len(history.records))
        return True

    def _messages(self, history: RunHistory, skip: int) -> Iterator[tuple[str, dict[str, Any]]]:
        row, known = history.row, set[str]()
        run = {key: row.public[key] for key in ("id", "tenant", "agent", "labels")}

        def message(kind: str, at: float, page: str, **data: Any) -> dict[str, Any]:
            url = self.own_url and f"{self.own_url}/{page}/{quote(run['id'], safe='')}"
            return {"type": kind, "timestamp": moment(at), "data": run | data | {"url": url}}

        for place, record in enumerate(history.records):
            requests = record.requests if isinstance(record, PauseRecord) else []
            if isinstance(record, EndRecord):
                frame, requests = record.frame, record.frame.requests()
                ending = {"status": frame.status, "reason": frame.reason, "output": frame.output}
                if place >= skip:
                    yield (
                        digest(row.id, record.at),
                        message("run.ended", record.at, "runs", **ending),
                    )
            for request in (it for it in requests if it.kind != "confirmation"):
                id = digest(row.id, request.id, request.group, request.expires, request.args)
                if place >= skip and id not in known:
                    yield id, message("person.needed", record.at, "inbox", request=request)
                known.add(id)
        if row.status == "stuck":
            id = digest(row.id, row.updated, row.reason)
            yield id, message("run.stuck", row.updated, "inbox", reason=row.reason)


def key_of(secret: str) -> bytes:
    is_standard = secret.startswith("whsec_")
    return (
        base64.b64decode(secret.removeprefix("whsec_") + "==") if is_standard else secret.encode()
    )


def _signed(id: str, body: str, key: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(key, f"{id}.{now}.{body}".encode(), "sha256")).decode()
    named = {"id": id, "timestamp": now, "signature": f"v1,{signature}"}
    return {"content-type": "application/json"} | {f"webhook-{k}": v for k, v in named.items()}
