"""The fake's objects, and what refunding does to them. It knows nothing of HTTP."""

import copy
import itertools
import threading
from collections import Counter, defaultdict
from datetime import UTC, date, datetime

API_VERSION = "2026-12-16.endive"
# The field by which each kind of object is listed.
OWNERS = {
    "customer": "email",
    "subscription": "customer",
    "invoice": "customer",
    "charge": "customer",
    "line_item": "invoice",
    "invoice_payment": "invoice",
    "refund": "charge",
}
ENDED_BADLY = ("failed", "canceled")


def timestamp(day):
    return int(datetime.fromisoformat(str(day)).replace(tzinfo=UTC).timestamp())


class Refusal(Exception):
    """An error as Stripe words it."""

    def __init__(self, status, message, type="invalid_request_error", **details):
        self.status = status
        self.body = {"error": {"type": type, "message": message, **details}}


class Books:
    """Stripe's objects as dicts. A test may change those in `objects` in place."""

    def __init__(self):
        self.today = date(2024, 3, 20)
        self.objects = {}
        self.new_refund_status = "succeeded"  # Or a function from the charge's id to a status.
        self.on_event = None  # Called with each event, before the request that caused it ends.
        self.lock = threading.RLock()
        self._lists = defaultdict(list)
        self._events = defaultdict(list)
        self._made = []
        self._numbers = itertools.count(1)

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):08}"

    def add(self, kind, id, **fields):
        made = {"id": id, "object": kind, "livemode": False, "metadata": {}, **fields}
        made.setdefault("created", timestamp(self.today))
        with self.lock:
            self.objects[id] = made
            self._lists[kind, None].append(made)
            if owner := made.get(OWNERS.get(kind)):
                self._lists[kind, owner].append(made)
        return made

    def get(self, kind, id, status=404, param="id"):
        found = self.objects.get(id)
        if found is None or found["object"] != kind:
            raise Refusal(status, f"No such {kind}: '{id}'", code="resource_missing", param=param)
        return found

    def listed(self, kind, owner=None):
        """List objects as Stripe does, newest first."""
        return sorted(self._lists.get((kind, owner), []), key=lambda each: each["created"])[::-1]

    def refunds(self):
        """List the refunds that were made through the API, oldest first, failed ones too."""
        with self.lock:
            return copy.deepcopy(self._made)

    def paid(self):
        """Give the minor units that the API refunded, or is refunding, by charge id."""
        totals = Counter()
        for refund in self.refunds():
            if refund["status"] not in ENDED_BADLY:
                totals[refund["charge"]] += refund["amount"]
        return dict(totals)

    def events(self, refund_id=None):
        """List the events of one refund, or of all, oldest first."""
        with self.lock:
            return list(self._events.get(refund_id, []))

    def refund_by_staff(self, charge_id, amount=None, day=None):
        """Refund as in the Dashboard, with no event. `refunds()` and `paid()` leave it out."""
        with self.lock:
            return self._refund(charge_id, amount, "succeeded", None, day or self.today)

    def refund_by_api(self, charge_id, amount, reason):
        status = self.new_refund_status
        status = status(charge_id) if callable(status) else status
        with self.lock:
            refund = self._refund(charge_id, amount, status, reason, self.today)
            self._made.append(refund)
            answer = copy.deepcopy(refund)
            events = [
                self._event("refund.created", refund, refund),
                self._event("charge.refunded", self.objects[charge_id], refund),
            ]
        self._announce(events)
        return answer

    def settle(self, refund_id):
        """Let a pending refund succeed. Gives the event that says so."""
        return self._end(refund_id, ["refund.updated"], status="succeeded")

    def fail(self, refund_id, reason="expired_or_canceled_card"):
        """Fail a refund, even one that had succeeded. Gives the last of the two events."""
        types = ["refund.updated", "refund.failed"]
        return self._end(refund_id, types, status="failed", failure_reason=reason)

    def _end(self, refund_id, types, **changes):
        with self.lock:
            refund = self.get("refund", refund_id)
            assert refund["status"] not in (*ENDED_BADLY, changes["status"]), refund
            refund.update(changes)
            self._total(self.objects[refund["charge"]])
            events = [self._event(type, refund, refund) for type in types]
        self._announce(events)
        return events[-1]

    def _refund(self, charge_id, amount, status, reason, day):
        charge = self.get("charge", charge_id, param="charge")
        left = charge["amount"] - charge["amount_refunded"]
        amount = left if amount is None else amount
        if charge["status"] == "failed":
            raise Refusal(400, f"Charge {charge_id} has failed.", code="charge_not_refundable")
        if charge["disputed"]:
            raise Refusal(400, f"Charge {charge_id} has been charged back.", code="charge_disputed")
        if not left:
            message = f"Charge {charge_id} has already been refunded."
            raise Refusal(400, message, code="charge_already_refunded")
        if amount > left:
            message = f"Refund amount ({amount}) is greater than unrefunded amount on charge"
            raise Refusal(400, f"{message} ({left})", param="amount")
        refund = self.add(
            "refund",
            self.new_id("re"),
            amount=amount,
            charge=charge_id,
            payment_intent=charge["payment_intent"],
            currency=charge["currency"],
            created=timestamp(day),
            reason=reason,
            status=status,
        )
        self._total(charge)
        return refund

    def _total(self, charge):
        refunds = self.listed("refund", charge["id"])
        total = sum(each["amount"] for each in refunds if each["status"] not in ENDED_BADLY)
        charge.update(amount_refunded=total, refunded=total == charge["amount"])

    def _event(self, type, subject, refund):
        event = {
            "id": self.new_id("evt"),
            "object": "event",
            "api_version": API_VERSION,
            "created": timestamp(self.today),
            "livemode": False,
            "type": type,
            "data": {"object": copy.deepcopy(subject)},
        }
        self._events[None].append(event)
        self._events[refund["id"]].append(event)
        return event

    def _announce(self, events):
        for event in events if self.on_event else []:
            self.on_event(event)
