"""The graph's tools: the airline's, which answer as recorded, and the reads behind the rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from rolegraph import ToolFailure, tool

from .database import Database
from .recordings import Call, Row

RECORDED_ERROR = "recorded_error"

# Each write, with the arguments that its rules read.
_WRITES = {
    "book_reservation": (
        "user_id cabin flights passengers payment_methods total_baggages nonfree_baggages"
    ),
    "cancel_reservation": "reservation_id",
    "update_reservation_flights": "reservation_id flights payment_id",
    "update_reservation_baggages": "reservation_id total_baggages nonfree_baggages payment_id",
    "update_reservation_passengers": "reservation_id passengers",
    "send_certificate": "user_id amount",
}


def recorded_tools(names: Iterable[str], current: Callable[[], Call]) -> list[Any]:
    """Make the airline's tools, and any others in `names`. Each answers as `current()` did."""

    def make(name: str) -> Any:
        async def answer(**args: Any) -> Any:
            call = current()
            if call.gave_error:
                raise ToolFailure(RECORDED_ERROR, call.result)
            return call.result

        properties: Row = {argument: {} for argument in _WRITES.get(name, "").split()}
        schema = {"type": "object", "properties": properties, "additionalProperties": True}
        declare = tool(name=name, effect="write" if name in _WRITES else "read", parameters=schema)
        return declare(answer)

    return [make(name) for name in sorted({*_WRITES, "get_reservation_details", *names})]


def given_reads(database: Callable[[], Database]) -> list[Any]:
    """Make the reads that the rules name under `given`."""

    @tool(effect="read")
    async def read_user(user_id: str) -> Row:
        return database().user(user_id)

    @tool(effect="read")
    async def read_reservation(reservation_id: str) -> Row:
        return database().reservation(reservation_id)

    @tool(effect="read")
    async def read_legs(flights: list[Row]) -> list[Row]:
        return database().legs(flights)

    @tool(effect="read")
    async def read_trips(user_id: str) -> list[Row]:
        return database().trips(user_id)

    return [read_user, read_reservation, read_legs, read_trips]
