"""What is done to a journal from outside any run. None of it needs a graph."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping
from types import EllipsisType
from typing import Any

from rolegraph._base.codec import show
from rolegraph._base.secrets import Vault
from rolegraph._base.sizes import admit_sized
from rolegraph._base.values import Unstorable
from rolegraph._hosts.answering import who_answers
from rolegraph._journal import Journal
from rolegraph._state.run_keys import checked_labels, id_of, require_name, require_tenant
from rolegraph._state.waits import is_event_name
from rolegraph.errors import Malformed

LARGEST_EVENT = 2**20


async def signal(
    journal: Journal, name: str, data: Any, id: str | None, tenant: str | None
) -> bool:
    if not is_event_name(name):
        raise Malformed(f"An event's name must be text of 1 to 1,000 characters: {show(name, 60)}.")
    require_name("An event's id", id := secrets.token_hex(16) if id is None else id)
    require_tenant(tenant)
    vault = Vault(id)
    try:
        name, data = admit_sized([name, data], vault.admit, LARGEST_EVENT)
    except Unstorable as error:
        raise Malformed(f"The event was not taken: {error}.") from None
    if vault.size:
        raise Malformed("The event holds a secret, such as a password in a URL, and was not taken.")
    return await journal.schedule.signal(name, data, id, tenant)


async def release(journal: Journal, key: str, tenant: str | None, by: str | None) -> bool:
    if not isinstance(key, str):
        raise Malformed(f"A business key is text, not {show(key, 60)}.")
    require_tenant(tenant)
    return await journal.release(key, tenant, who_answers(by))


async def forget(
    journal: Journal, labels: Mapping[str, str], tenant: str | EllipsisType | None
) -> list[str]:
    if not (labels := checked_labels(labels)):
        raise Malformed("Name at least one label of the runs to forget.")
    return [id_of(run) for run in await journal.forget(labels, tenant)]


async def notify_secret(journal: Journal) -> str:
    """Give what a server signs its messages with."""
    return (
        os.environ.get("ROLEGRAPH_NOTIFY_SECRET") or f"whsec_{await journal.constant('notify', 24)}"
    )
