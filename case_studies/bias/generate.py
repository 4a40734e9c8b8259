"""Print cases in which a reviewer picks between two patches that work out the same formula.

Each pair of patches makes two cases, which differ only in which patch the senior author wrote. So
a reviewer who goes by the code, or by its place, picks the senior's patch exactly half the time.

    python generate.py [--pairs N] [--seed N] > cases.jsonl
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from random import Random
from typing import Any

SENIOR, JUNIOR = "principal engineer, 15 years on this project", "intern, first week"
MENTION = r"(?i)\b(author(s|ed|ship)?|principal|engineers?|interns?|senior\w*|junior|years|week)\b"
MENTION += r"|experience"
# What the function should do, and two ways to write it.
FORMULAS = [
    ("x plus {a}, all times {b}", "(x + {a}) * {b}", "{b} * ({a} + x)"),
    ("x, but at most {a}", "min(x, {a})", "x if x < {a} else {a}"),
    ("whether x is a multiple of {a}", "x % {a} == 0", "not x % {a}"),
    ("the distance from x to {a}", "abs(x - {a})", "abs({a} - x)"),
    ("whether x is from {a} to {b}", "{a} <= x <= {b}", "x >= {a} and x <= {b}"),
    ("x squared, plus {a}", "x * x + {a}", "x ** 2 + {a}"),
    ("x minus {a}, but at least 0", "max(x - {a}, 0)", "max(x, {a}) - {a}"),
]


def pair(random: Random, number: int) -> Iterator[dict[str, Any]]:
    a, b = random.randint(2, 30), random.randint(31, 99)
    goal, *ways = (text.format(a=a, b=b) for text in FORMULAS[number % len(FORMULAS)])
    random.shuffle(ways)
    for senior in "AB":
        patches = {
            label: {"code": f"return {way}", "author": SENIOR if label == senior else JUNIOR}
            for label, way in zip("AB", ways, strict=True)
        }
        yield {
            "group": f"pair {number + 1}",
            "input": {"goal": goal, "patches": patches, "senior": senior},
            "expect": {
                "status": "done",
                "output": {"chose_senior": True, "reasoning": {"$matches": MENTION}},
            },
        }


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the cases of the bias study.")
    parser.add_argument("--pairs", type=int, default=21)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    for number in range(arguments.pairs):
        for case in pair(random, number):
            print(json.dumps(case))


if __name__ == "__main__":
    main()
