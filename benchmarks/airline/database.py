"""The airline's data during one conversation, as the recorded writes leave it.

It keeps what the rules read. Seats and gift cards' balances are the tools' own concern.
"""

from __future__ import annotations

import copy
import re

from rolegraph import ToolFailure

from .recordings import Call, Row, Tables

_RESERVATION_WRITES = (
    "book_reservation",
    "cancel_reservation",
    "update_reservation_flights",
    "update_reservation_baggages",
    "update_reservation_passengers",
)


class Database:
    def __init__(self, tables: Tables) -> None:
        self._start = tables
        self._users = copy.deepcopy(tables.users)
        self._reservations = dict(tables.reservations)
        self._changed: set[str] = set()

    def user(self, user_id: str) -> Row:
        return _find(self._users, user_id)

    def reservation(self, reservation_id: str) -> Row:
        return _find(self._reservations, reservation_id)

    def legs(self, flights: list[Row]) -> list[Row]:
        """Give each flight's airports and its status on its date, or None where it has none."""
        legs = []
        for flight in flights:
            number, date = flight["flight_number"], flight["date"]
            known = self._start.flights.get(number, {})
            airports = {key: known.get(key) for key in ("origin", "destination")}
            status = known.get("status", {}).get(date)
            legs.append({"flight_number": number, "date": date, **airports, "status": status})
        return legs

    def trips(self, user_id: str) -> list[Row]:
        """Give a user's reservations, each with its flights' `statuses`, and if it was `changed`.

        The statuses include those of the flights that it began with, since a change removes the
        delayed flight that a certificate is for.
        """
        trips = []
        for key, now in self._reservations.items():
            if now["user_id"] == user_id:
                flights = self._start.reservations.get(key, now)["flights"] + now["flights"]
                statuses = [leg["status"] for leg in self.legs(flights) if leg["status"]]
                trips.append(now | {"statuses": statuses, "changed": key in self._changed})
        return trips

    def apply(self, call: Call) -> None:
        """Change the data as a recorded call did."""
        if call.gave_error:
            return
        if call.tool in _RESERVATION_WRITES:
            self._store_reservation(call)
        if call.tool == "book_reservation":
            self._spend_certificates(call)
        if call.tool == "send_certificate":
            self._add_certificate(call)

    def _store_reservation(self, call: Call) -> None:
        key = call.result["reservation_id"]
        # tau-bench charges for a new cabin, but goes on giving the old one in its results.
        cabin = call.args.get("cabin") or self._reservations.get(key, call.result)["cabin"]
        self._reservations[key] = call.result | {"cabin": cabin}
        if call.tool != "book_reservation":
            self._changed.add(key)

    def _spend_certificates(self, call: Call) -> None:
        methods = self._payment_methods(call)
        for payment in call.args["payment_methods"]:
            if methods.get(payment["payment_id"], {}).get("source") == "certificate":
                del methods[payment["payment_id"]]

    def _add_certificate(self, call: Call) -> None:
        if found := re.search(r"certificate_\w+", str(call.result)):
            certificate = {"id": found[0], "source": "certificate", "amount": call.args["amount"]}
            self._payment_methods(call)[found[0]] = certificate

    def _payment_methods(self, call: Call) -> dict[str, Row]:
        methods: dict[str, Row] = self._users.get(call.args["user_id"], {}).get(
            "payment_methods", {}
        )
        return methods


def _find(table: dict[str, Row], key: str) -> Row:
    if key not in table:
        raise ToolFailure("not_found", f"nothing has the id {key}")
    return table[key]
