"""How the journal names a run. Each tenant has its own ids, so a tenant's run has a longer key.

A key reads as `t-17 (tenant acme)`, and so can stand in a message. Its spaces are of a kind that no
id or tenant may hold. This is part of the journal's format.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rolegraph.errors import Malformed

_OF_TENANT = "\xa0(tenant\xa0"
_MOST_LABELS = 50


def is_name(text: Any) -> bool:
    return isinstance(text, str) and text.isprintable() and 0 < len(text) <= 200


def require_name(what: str, text: Any) -> None:
    if not is_name(text):
        shown = repr(text)[:250]
        raise Malformed(f"{what} must be text of 1 to 200 printable characters: {shown}.")


def require_tenant(tenant: Any) -> None:
    if tenant is not None:
        require_name("A tenant", tenant)


def run_key(id: str, tenant: str | None) -> str:
    return id if tenant is None else f"{id}{_OF_TENANT}{tenant})"


def id_of(key: str) -> str:
    return key.partition(_OF_TENANT)[0]


def tenant_of(key: str) -> str | None:
    return key.partition(_OF_TENANT)[2][:-1] or None


def checked_labels(given: Any) -> dict[str, str]:
    """Give labels as they are stored. A whole number becomes text, as a command would give it."""
    if not isinstance(given, Mapping) or len(given) > _MOST_LABELS:
        raise Malformed(f"Labels are a mapping of at most {_MOST_LABELS} names to text.")
    labels = {name: str(value) if type(value) is int else value for name, value in given.items()}
    for name, value in labels.items():
        require_name("A label's name", name)
        require_name(f"The label '{name}'", value)
        if "=" in name:
            raise Malformed(f"A label's name cannot hold an equals sign: {name!r}.")
    return labels
