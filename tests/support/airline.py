"""A small airline in the shape of tau-bench's data, and recorded calls to go with it."""

import json

PAST, TODAY, SOON, LATER = "2024-05-10", "2024-05-15", "2024-05-20", "2024-05-21"
ROUTES = {"AB": "AAA BBB", "BA": "BBB AAA", "AC": "AAA CCC", "CB": "CCC BBB", "BC": "BBB CCC"}
STATUS = {PAST: "landed", TODAY: "delayed", SOON: "available", LATER: "available"}
EXCEPTIONS = {"AC": {PAST: "cancelled", TODAY: "flying"}}
FLIGHTS = {
    number: dict(zip(("origin", "destination"), route.split(), strict=True))
    | {"status": STATUS | EXCEPTIONS.get(number, {})}
    for number, route in ROUTES.items()
}
METHODS = {
    f"{source}_{n}": {"source": source}
    for source in ("credit_card", "gift_card", "certificate")
    for n in range(1, 5)
}
PERSON = {"first_name": "Ann", "last_name": "Oak", "dob": "1990-01-01"}


def legs(*numbers, on=SOON):
    return [{"flight_number": number, "date": on} for number in numbers]


def reservation(**fields):
    """Two people's uninsured, one-way economy trip, booked long ago."""
    return {
        "reservation_id": "R1",
        "user_id": "ann",
        "origin": "AAA",
        "destination": "BBB",
        "flight_type": "one_way",
        "cabin": "economy",
        "flights": legs("AB"),
        "passengers": [PERSON] * 2,
        "created_at": "2024-05-01T09:00:00",
        "total_baggages": 1,
        "nonfree_baggages": 0,
        "insurance": "no",
    } | fields


def tables(membership="regular", **fields):
    users = {id: {"membership": membership, "payment_methods": METHODS} for id in ("ann", "bob")}
    return {"users": users, "reservations": {"R1": reservation(**fields)}, "flights": FLIGHTS}


def call(tool, args, result=None, label="expected"):
    return {"tool": tool, "args": args, "result": result or reservation(), "label": label}


def paid(*ids):
    return [{"payment_id": id, "amount": 10} for id in ids]


def book(**args):
    usual = {"user_id": "ann", "cabin": "economy", "flights": legs("AB"), "passengers": [PERSON]}
    usual |= {"payment_methods": paid("credit_card_1"), "total_baggages": 0, "nonfree_baggages": 0}
    return call("book_reservation", usual | args, reservation(reservation_id="R2"))


def cancel(id="R1"):
    return call("cancel_reservation", {"reservation_id": id}, reservation(status="cancelled"))


def change(flights, cabin="economy", payment_id="credit_card_1", **result):
    args = {"reservation_id": "R1", "cabin": cabin, "flights": flights, "payment_id": payment_id}
    return call("update_reservation_flights", args, reservation(flights=flights, **result))


def bags(total, nonfree, payment_id="credit_card_1"):
    counts = {"total_baggages": total, "nonfree_baggages": nonfree}
    args = {"reservation_id": "R1", "payment_id": payment_id} | counts
    return call("update_reservation_baggages", args, reservation(**counts))


def passengers(count):
    args = {"reservation_id": "R1", "passengers": [PERSON] * count}
    return call("update_reservation_passengers", args)


def certificate(amount, user_id="ann"):
    args = {"user_id": user_id, "amount": amount}
    return call("send_certificate", args, "Sent certificate_77.")


def look():
    return call("get_reservation_details", {"reservation_id": "R1"}, label="read")


def save(folder, data, *conversations):
    """Write the data, and each list of calls as one of Ann's conversations."""
    rows = [
        {"task": task, "trial": 0, "user_id": "ann", "calls": calls}
        for task, calls in enumerate(conversations)
    ]
    (folder / "airline_db.json").write_text(json.dumps(data))
    (folder / "airline_runs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder
