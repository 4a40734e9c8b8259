"""The tools of the held-out tasks. A write gives a receipt, and no more."""

from typing import TypeVar

from typing_extensions import TypedDict

from rolegraph import ToolFailure, tool

T = TypeVar("T")


class Trip(TypedDict):
    van_id: str
    site_id: str
    state: str
    crates: int


class Van(TypedDict):
    model: str
    mileage: int
    tank_litres: int


class Site(TypedDict):
    town: str
    phone: str
    gate_code: str


TRIPS: dict[str, Trip] = {
    "T-204": {"van_id": "V7", "site_id": "S1", "state": "delayed", "crates": 46},
    "T-318": {"van_id": "V2", "site_id": "S5", "state": "finished", "crates": 19},
    "T-455": {"van_id": "V9", "site_id": "S8", "state": "planned", "crates": 73},
}
VANS: dict[str, Van] = {
    "V2": {"model": "Courier", "mileage": 912, "tank_litres": 55},
    "V7": {"model": "Hauler", "mileage": 438, "tank_litres": 80},
    "V9": {"model": "Runabout", "mileage": 675, "tank_litres": 42},
}
SITES: dict[str, Site] = {
    "S1": {"town": "Ghent", "phone": "555-0141", "gate_code": "K72"},
    "S5": {"town": "Turku", "phone": "555-0178", "gate_code": "M19"},
    "S8": {"town": "Graz", "phone": "555-0126", "gate_code": "P40"},
}


def _row(table: dict[str, T], key: str) -> T:
    if key not in table:
        raise ToolFailure("not_found", f"There is no {key}.")
    return table[key]


@tool(effect="read")
def find_trip(trip_id: str) -> Trip:
    """Give the details of a trip."""
    return _row(TRIPS, trip_id)


@tool(effect="read")
def find_van(van_id: str) -> Van:
    """Give the details of a van."""
    return _row(VANS, van_id)


@tool(effect="read")
def find_site(site_id: str) -> Site:
    """Give the details of a delivery site."""
    return _row(SITES, site_id)


@tool(effect="write", key="service:{van_id}")
def book_service(van_id: str) -> str:
    """Book a van in at the workshop."""
    _row(VANS, van_id)
    return "Booked."


@tool(effect="write", key="fuel:{van_id}")
def order_fuel(van_id: str, litres: int) -> str:
    """Order fuel for a van."""
    _row(VANS, van_id)
    return f"Ordered {litres} litres."


@tool(effect="write", key="text:{phone}")
def send_text(phone: str, message: str) -> str:
    """Send a text message to a phone number."""
    return f"Sent {len(message)} characters to {phone}."
