"""A loopback stand-in for the part of Stripe's API that Ledgerly uses, for the real SDK to call.

It is written from Stripe's documentation and the SDK's types, and imports neither the SDK nor the
tools that it tests.
"""

from support.fake_stripe.seeding import copy_ledger, populate
from support.fake_stripe.server import FakeStripe

__all__ = ["FakeStripe", "copy_ledger", "populate"]
