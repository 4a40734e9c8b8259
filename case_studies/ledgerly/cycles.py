"""The billing calendar: on which days a subscription renews.

Every renewal is counted from the first day, never from the last renewal. Otherwise a subscription
begun on 31 January would slip to the 29th for good after February.
"""

from __future__ import annotations

import calendar
from datetime import date

from records import Subscription


def renewal_day(subscription: Subscription, number: int) -> date:
    """Give the day on which cycle `number` begins. The first cycle is number 0."""
    first = subscription.started_on
    year, month = divmod(first.year * 12 + first.month - 1 + number * subscription.months, 12)
    return date(year, month + 1, min(first.day, calendar.monthrange(year, month + 1)[1]))


def cycle_number(subscription: Subscription, day: date) -> int:
    """Give the number of the cycle that holds `day`: negative before the subscription began."""
    first = subscription.started_on
    number = ((day.year - first.year) * 12 + day.month - first.month) // subscription.months
    return number if renewal_day(subscription, number) <= day else number - 1


def is_cycle(subscription: Subscription, start: date, end: date) -> bool:
    """Tell whether `start` up to, but not including, `end` is exactly one cycle."""
    number = cycle_number(subscription, start)
    expected = renewal_day(subscription, number), renewal_day(subscription, number + 1)
    return number >= 0 and (start, end) == expected


def review_start(subscriptions: list[Subscription], today: date) -> date:
    """Give the first day of the earliest of the subscriptions' previous cycles."""
    starts = [renewal_day(each, max(cycle_number(each, today) - 1, 0)) for each in subscriptions]
    return min([today, *starts])
