"""Confidence intervals for a pass rate, and for the paired difference between two.

Trials come in groups, such as the repeats of one case. Only groups are taken to be independent.
A few made-up groups at the extremes are added before any spread is measured, as Agresti and Coull
do, because a small sample that happens to agree with itself is no proof that there is none.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

RISK = 0.05

Groups = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def rate(groups: Groups) -> Estimate:
    """Give the share of ones, with Wilson's interval for the effective number of trials.

    That is the number of groups where each agrees with itself, and at most the number of trials.
    """
    share, trials = fmean(x for group in groups for x in group), sum(map(len, groups))
    middle, variance, count = _spread(groups, [0, 0, 1, 1])
    n, z = min(count * middle * (1 - middle) / variance, trials), _z(RISK)
    centre = (share + z * z / (2 * n)) / (1 + z * z / n)
    reach = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return _within(0, share, centre, reach)


def difference(groups: Groups, comparisons: int = 1) -> Estimate:
    """Give the mean of paired differences, each -1, 0 or 1. `comparisons` share the risk.

    With one pair in each group, the interval is Bonett and Price's.
    """
    middle, variance, count = _spread(groups, [-1, 1])
    reach = _z(RISK / comparisons) * math.sqrt(variance / (count + 2))
    return _within(-1, fmean(x for group in groups for x in group), middle, reach)


def _spread(groups: Groups, padding: list[float]) -> tuple[float, float, float]:
    """Give the padded mean and variance of the groups' means, and how many groups they weigh."""
    sizes = [len(group) for group in groups]
    count = sum(sizes) ** 2 / sum(size * size for size in sizes)  # Kish's, for unequal groups.
    means = [*map(fmean, groups), *padding]
    weights = [size * count / sum(sizes) for size in sizes] + [1.0] * len(padding)
    middle = fmean(means, weights)
    return middle, fmean([(mean - middle) ** 2 for mean in means], weights), count


def _z(risk: float) -> float:
    return NormalDist().inv_cdf(1 - risk / 2)


def _within(least: float, value: float, centre: float, reach: float) -> Estimate:
    return Estimate(
        value, max(least, min(centre - reach, value)), min(1, max(centre + reach, value))
    )
