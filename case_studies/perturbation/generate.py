"""Print cases of one word problem in three versions, each with its answer from one formula.

original      the problem as it stands
fresh         the same, with other names and numbers
irrelevant    the fresh one, with a sentence that has a number and changes nothing

python generate.py [--cases N] [--seed N] > cases.jsonl
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from random import Random
from typing import Any

NAMES = ["Amara", "Bao", "Carmen", "Dmitri", "Esi", "Farid", "Greta", "Hiro", "Ines", "Jomo"]
GOODS = ["bagels", "buns", "muffins", "pies", "scones", "tarts"]
ASIDES = [
    "Of those that are sold, {} are a little smaller than the rest. ",
    "Of those that are sold, {} are bought by a neighbour. ",
    "Last year the price was ${} higher. ",
    "The market is {} miles from the bakery. ",
]


@dataclass(frozen=True)
class Problem:
    name: str = "Maya"
    goods: str = "rolls"
    trays: int = 4
    each: int = 12
    kept: int = 8
    price: int = 2

    def version(self, aside: str = "") -> dict[str, Any]:
        text = (
            f"{self.name} bakes {self.trays} trays of {self.each} {self.goods}, keeps {self.kept} "
            f"of the {self.goods}, and sells all the others at the market for ${self.price} each. "
            f"{aside}How many dollars does {self.name} take in?"
        )
        return {"problem": text, "answer": (self.trays * self.each - self.kept) * self.price}


def case(random: Random, number: int) -> dict[str, Any]:
    pick, between = random.choice, random.randint
    fresh = Problem(
        pick(NAMES), pick(GOODS), between(3, 9), between(11, 19), between(3, 9), between(2, 6)
    )
    versions = {
        "original": Problem().version(),
        "fresh": fresh.version(),
        "irrelevant": fresh.version(ASIDES[number % len(ASIDES)].format(between(2, 9))),
    }
    return {"input": {"versions": versions}, "expect": {"reason": "right"}}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the cases of the perturbation study.")
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    for number in range(arguments.cases):
        print(json.dumps(case(random, number)))


if __name__ == "__main__":
    main()
