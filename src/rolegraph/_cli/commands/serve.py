"""The commands of the server: serving, its tokens, and its figures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated

import typer

from rolegraph._cli import options
from rolegraph._cli.commands.run import OnTemporal, Strings
from rolegraph._cli.options import option, repeatable, switch
from rolegraph._views.terminal.output import print_json, print_table, quiet, say
from rolegraph.errors import RunError

if TYPE_CHECKING:
    from rolegraph._journal import Journal

_HOST, _PORT = "127.0.0.1", 8400


def serve(
    graphs: Annotated[list[str], typer.Argument(metavar="GRAPH...", help="The graphs to serve.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = _HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = _PORT,
    url: str | None = option("URL", "Where people reach it, if that is through a proxy."),
    hosts: Annotated[Strings, repeatable("--allow-host", "NAME", "Another name for it.")] = None,
    hooks: Annotated[
        Strings, repeatable("--hook", "NAME=FILE.py:function", "Take webhooks at /hooks/NAME.")
    ] = None,
    notify: str | None = option("URL", "Post there when a person is needed or a run ends."),
    user_header: str | None = option("NAME", "Trust a proxy's header to say who calls."),
    groups_header: str | None = option("NAME", "Its header of groups, with commas between."),
    tenant_header: str | None = option("NAME", "Its header of the tenant."),
    proxies: Annotated[
        Strings, repeatable("--proxy-address", "IP|NETWORK", "Where it is. Default: loopback.")
    ] = None,
    max_body: Annotated[int, typer.Option(metavar="BYTES", min=1, help="Of a request.")] = 2**20,
    no_work: bool = switch("--no-work", "Neither tick nor be a Temporal worker."),
    tools: options.ToolFiles = None,
    models: options.ModelNames = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    temporal: OnTemporal = None,
    as_json: options.Json = False,
) -> None:
    """Serve graphs over HTTP, with an inbox for approvers, until stopped."""
    import rolegraph.server  # noqa: F401 (it says which extra is missing)
    from rolegraph._cli.serving import hook_at, listen, run_server
    from rolegraph._journal import Journal
    from rolegraph.agent import Agent
    from rolegraph.server import Proxy, create_app

    if not user_header and (groups_header or tenant_header or proxies):
        raise RunError("A proxy is trusted only with --user-header.")
    proxy = user_header and Proxy(
        user_header, groups_header, tenant_header, proxies or Proxy.addresses
    )
    with quiet(as_json):
        loaded = [options.load_graph(it, tools, options.models_named(models)) for it in graphs]
        functions = {name: hook_at(it) for name, it in options.pairs("--hook", hooks).items()}
    opened = Journal(journal)
    with listen(host, port) as (socket, address):
        app = create_app(
            *(Agent(graph, opened, None, temporal) for graph in loaded),
            url=url or address,
            hosts=[*(hosts or ()), host],
            hooks=functions,
            notify=notify,
            identify=proxy or None,
            max_body=max_body,
            works=not no_work,
        )
        run_server(
            app, socket, (url or address).rstrip("/"), has_proxy=bool(proxy), as_json=as_json
        )


def token(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Whose it is.")] = None,
    groups: Annotated[Strings, repeatable("--group", "NAME", "A group that they are in.")] = None,
    tenant: options.Tenant = None,
    link: str | None = option("URL", "Print a link that signs them in once, to the server there."),
    listing: bool = switch("--list", "List the tokens, without their text."),
    revoke: str | None = option("ID|NAME", "Revoke a token, or all those of a person."),
    notify_secret: bool = switch("--notify-secret", "Print what --notify signs with."),
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Print a new bearer token for the server, once. The journal keeps only its hash."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._hosts import operating
    from rolegraph._journal import Journal
    from rolegraph._journal.tokens import Person

    if [name is not None, listing, revoke is not None, notify_secret].count(True) != 1:
        raise RunError("Give one of a NAME, --list, --revoke and --notify-secret.")
    opened = Journal(journal, create=name is not None or notify_secret)
    if name is not None:
        made = block_on(opened.tokens.issue(Person(name, groups or (), tenant), is_link=bool(link)))
        text = f"{link.rstrip('/')}/signin?token={made}" if link else made
        print_json({"link" if link else "token": text}) if as_json else say(text)
    elif notify_secret:
        secret = block_on(operating.notify_secret(opened))
        print_json({"secret": secret}) if as_json else say(secret)
    else:
        _list_or_revoke(opened, revoke, tenant, as_json)


def _list_or_revoke(
    journal: Journal, revoke: str | None, tenant: str | None, as_json: bool
) -> None:
    from rolegraph._base.concurrency import block_on
    from rolegraph._base.durations import moment
    from rolegraph._views.wording import when

    found = [it for it in block_on(journal.tokens.all()) if tenant in (None, it.holder.tenant)]
    if revoke is not None:
        found = [it for it in found if revoke in (it.id, it.holder.name)]
        if not [it for it in found if block_on(journal.tokens.revoke(it.id))]:
            raise RunError(f"No token has the id or the holder {revoke!r}. --list shows them.")
    if as_json:
        print_json([{"id": it.id, **vars(it.holder), "made": moment(it.made)} for it in found])
        return
    rows = [
        [it.id, it.holder.name, ", ".join(it.holder.groups), it.holder.tenant or "", when(it.made)]
        for it in found
    ]
    heads = ["id" if revoke is None else "revoked", "name", "groups", "tenant", "made"]
    print_table([heads, *rows]) if rows else say("No tokens.")


def stats(
    tenant: options.Tenant = None,
    journal: options.JournalAt = options.DEFAULT_JOURNAL,
    as_json: options.Json = False,
) -> None:
    """Print the figures that /metrics gives: outcomes, refusals, waits, tokens and cost."""
    from rolegraph._base.concurrency import block_on
    from rolegraph._journal import Journal
    from rolegraph._views.figures import series_of

    opened = Journal(journal, create=False)
    block_on(opened.news.count(math.inf))
    samples = [it for series in block_on(series_of(opened, tenant or ...)) for it in series.samples]
    if as_json:
        print_json([{"name": name, "labels": labels, "value": n} for name, labels, n in samples])
        return
    rows = [
        [name.removeprefix("rolegraph_"), " ".join(filter(None, labels.values())), f"{value:,.10g}"]
        for name, labels, value in samples
        if "le" not in labels
    ]
    print_table(rows) if rows else say("No runs.")
