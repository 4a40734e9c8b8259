"""The fake's endpoints: their parameters, paging and expansion."""

import copy

from support.fake_stripe.books import OWNERS, Refusal

PAGING = {"limit", "starting_after"}
EMBEDDED = 10
KINDS = {f"{kind}s": kind for kind in [*OWNERS, "product"] if kind != "line_item"}
# The lists inside an object: their kind, and whether they come without being asked for.
INSIDE = {
    "charge": {"refunds": ("refund", False)},
    "invoice": {"lines": ("line_item", True), "payments": ("invoice_payment", False)},
}


def read(books, path, params, page_size):
    """Answer a GET."""
    expand = {params.pop(name) for name in list(params) if name.startswith("expand[")}
    match path.split("/")[1:]:
        case ["v1", name, id] if name in KINDS:
            _allow(params, set())
            return _shown(books, books.get(KINDS[name], id), expand, page_size)
        case ["v1", "invoices", id, "lines"]:
            kind, params = "line_item", params | {"invoice": books.get("invoice", id)["id"]}
        case ["v1", name] if KINDS.get(name) in OWNERS:
            kind = KINDS[name]
        case _:
            raise unknown("GET", path)
    _allow(params, {*PAGING, OWNERS[kind], *(["status"] if kind == "subscription" else [])})
    if any(not each.startswith("data.") for each in expand):
        raise Refusal(400, "To expand the items of a list, begin with 'data.'.")
    if "customer" in params:
        books.get("customer", params["customer"], 400, "customer")
    items = books.listed(kind, params.get(OWNERS[kind]))
    if kind == "subscription" and params.get("status") != "all":
        items = [each for each in items if each["status"] != "canceled"]
    if after := params.get("starting_after"):
        items = items[items.index(books.get(kind, after, 400, "starting_after")) + 1 :]
    page = _page(items, min(_positive(params, "limit") or 10, page_size), path)
    inner = {each.removeprefix("data.") for each in expand}
    return page | {"data": [_shown(books, each, inner, page_size) for each in page["data"]]}


def refund_arguments(params):
    """Check the parameters of POST /v1/refunds. Stripe does so before it spends the key."""
    _allow(params, {"charge", "amount", "reason"})
    if "charge" not in params:
        raise Refusal(400, "Missing required param: charge.", code="parameter_missing")
    if params.get("reason") not in (None, "duplicate", "fraudulent", "requested_by_customer"):
        raise Refusal(400, "Invalid reason.", param="reason")
    return params["charge"], _positive(params, "amount"), params.get("reason")


def unknown(method, path):
    return Refusal(404, f"Unrecognized request URL ({method}: {path}).")


def _allow(params, names):
    for name in params.keys() - names:
        message = f"Received unknown parameter: {name}"
        raise Refusal(400, message, code="parameter_unknown", param=name)


def _positive(params, name):
    if name not in params:
        return None
    if not params[name].isdecimal() or not int(params[name]):
        message = f"Invalid positive integer: {params[name]}"
        raise Refusal(400, message, code="parameter_invalid_integer", param=name)
    return int(params[name])


def _page(items, size, url):
    return {"object": "list", "data": items[:size], "has_more": len(items) > size, "url": url}


def _shown(books, item, expand, page_size):
    lists = INSIDE.get(item["object"], {})
    for name in expand - lists.keys():
        raise Refusal(400, f"This property cannot be expanded ({name}).")
    inside = {
        name: _page(
            books.listed(kind, item["id"]),
            min(EMBEDDED, page_size),
            f"/v1/{item['object']}s/{item['id']}/{name}",
        )
        for name, (kind, always) in lists.items()
        if always or name in expand
    }
    return copy.deepcopy(item | inside)
