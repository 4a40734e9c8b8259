"""Connect to Stripe as the environment says, with the SDK's own retries and telemetry off.

The graph decides what is tried again. A retry inside the SDK would hide a first try that may have
paid behind a second that was refused.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime

import stripe

from rolegraph import ToolFailure

SECONDS = 20

stripe.enable_telemetry = False  # The SDK has this switch only for the whole process.


@contextmanager
def connect() -> Iterator[stripe.StripeClient]:
    """Give a client, and close its connection afterwards."""
    key = os.environ.get("STRIPE_API_KEY")
    if not key:
        raise ToolFailure("bad_setting", "Set STRIPE_API_KEY to a Stripe key.") from None
    with closing(stripe.RequestsClient(timeout=SECONDS)) as http:
        yield stripe.StripeClient(
            key,
            base_addresses={"api": os.environ.get("STRIPE_API_BASE") or stripe.DEFAULT_API_BASE},
            max_network_retries=0,
            http_client=http,
        )


def today() -> date:
    """Give today's date in UTC, unless LEDGERLY_TODAY fixes another."""
    setting = os.environ.get("LEDGERLY_TODAY")
    try:
        return date.fromisoformat(setting) if setting else datetime.now(UTC).date()
    except ValueError:
        message = f"LEDGERLY_TODAY is {setting!r}. Set it to a date, such as 2024-03-20."
        raise ToolFailure("bad_setting", message) from None
