"""Who makes a request, and whether they may. All but a few paths pass this before any route."""

from __future__ import annotations

import inspect
import ipaddress
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeAlias

from fastapi import Depends, HTTPException, Request

from rolegraph._journal.tokens import Person, Tokens
from rolegraph.errors import RunError

Identify: TypeAlias = Callable[[Request], Person | Awaitable[Person | None] | None]

_OPEN = ("/healthz", "/signin")


@dataclass(frozen=True)
class Proxy:
    """An `identify` function that trusts the headers which an authenticating proxy sets.

    - `user`: the header that holds the person's name.
    - `groups`: the header that holds their groups, separated by commas.
    - `tenant`: the header that holds their tenant.
    - `addresses`: the proxy's IP addresses or networks. Headers from elsewhere are not trusted.

    Raises `RunError` if an address is neither an IP address nor a network.
    """

    user: str = "X-Forwarded-User"
    groups: str | None = None
    tenant: str | None = None
    addresses: Sequence[str] = ("127.0.0.1", "::1")

    def __post_init__(self) -> None:
        try:
            self._networks()
        except ValueError as error:
            raise RunError(f"A proxy's address is an IP address or a network: {error}.") from None

    def _networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        return [ipaddress.ip_network(address) for address in self.addresses]

    def __call__(self, request: Request) -> Person | None:
        def one(header: str | None) -> str:
            """If a proxy has added to a caller's own header, neither counts."""
            values = request.headers.getlist(header) if header else []
            return values[0].encode("latin-1").decode().strip() if len(values) == 1 else ""

        try:
            peer = ipaddress.ip_address(request.client.host if request.client else "")
            groups = [group.strip() for group in one(self.groups).split(",") if group.strip()]
            person = Person(one(self.user), groups, one(self.tenant) if self.tenant else None)
        except (ValueError, RunError):
            return None
        return person if any(peer in network for network in self._networks()) else None


def own_path(request: Request) -> str:
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", "")) or "/"


def is_for_programs(request: Request) -> bool:
    return own_path(request).startswith(
        ("/api/", "/hooks/", "/metrics", "/openapi.json", "/healthz")
    )


async def admit(request: Request, tokens: Tokens, identify: Identify | None) -> None:
    """Put the caller in the request's state, or raise 401 or 403."""
    if (path := own_path(request)) in _OPEN or path.startswith("/hooks/"):
        return
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    found = await tokens.find(bearer.strip()) if scheme.lower() == "bearer" else None
    person = found.holder if found else None
    request.state.has_bearer = found is not None
    if person is None and identify:
        known = identify(request)
        person = await known if inspect.isawaitable(known) else known
    if person is None and not bearer and (kept := request.session.get("token")):
        person = found.holder if (found := await tokens.find(kept)) else None
    if person is None:
        words = (
            "This needs a token, as `Authorization: Bearer …`. `rolegraph token NAME` makes one."
        )
        raise HTTPException(401, words, {"WWW-Authenticate": "Bearer"})
    request.state.person = person
    if request.method not in ("GET", "HEAD") and not request.state.has_bearer:
        require_same_origin(request)
        # Another site's page cannot send JSON unasked. A form is checked by its own token.
        is_json = request.headers.get("content-type", "").startswith("application/json")
        if is_for_programs(request) and (found or not is_json):
            raise HTTPException(403, "A change through the API needs a bearer token.")


def require_same_origin(request: Request) -> None:
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else is_own):
        raise HTTPException(403, "This was sent from another site, so it was not taken.")


def form_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe(24)
    return str(request.session["csrf"])


async def _checked_form(request: Request) -> dict[str, str]:
    form = {name: it for name, it in (await request.form()).items() if isinstance(it, str)}
    sent = form.get("csrf", "").encode(errors="replace")
    is_safe = getattr(request.state, "has_bearer", False)
    if not (is_safe or secrets.compare_digest(sent, form_token(request).encode())):
        raise HTTPException(403, "This form is out of date. Load the page again, and send it anew.")
    return {name: text.replace("\r\n", "\n") for name, text in form.items()}


async def _caller(request: Request) -> Person:
    person: Person = request.state.person
    return person


Caller = Annotated[Person, Depends(_caller)]
Form = Annotated[dict[str, str], Depends(_checked_form)]
