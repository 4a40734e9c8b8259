"""Simulate many runs, and print the smallest form of each kind of failure."""

import argparse
import gc
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from support.simulation.cases import RUNS, shrink, try_seed
from support.simulation.conversations import try_conversations
from support.simulation.outside import Broken


def _try(seed):
    seen, failed = try_seed(seed)
    try:
        seen += try_conversations(seed) if seed % 4 == 0 else Counter()
    except Broken as broken:
        sys.exit(f"the conversations of seed {seed}: {broken}")
    return seed, seen, failed and repr(failed[1].args)[:400]


def main():
    parser = argparse.ArgumentParser(prog="make simulate", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--shrink", type=int, default=1, help="how many failures to shrink")
    args, seen, failed = parser.parse_args(), Counter(), []
    with ProcessPoolExecutor(args.processes, initializer=gc.freeze) as pool:
        first = args.first
        while (left := args.runs - seen["runs"]) > 0 and not failed:
            seeds = range(first, first := first + -(-left // RUNS))
            for seed, counts, fault in pool.map(_try, seeds):
                seen += counts
                if fault:
                    failed.append(seed)
                    print(f"seed {seed}: {fault}", flush=True)
    for seed in failed[: args.shrink]:
        case, fault = shrink(*try_seed(seed)[1])
        print(f"\n{case}\n{fault.args}")
        if fault.__cause__:
            traceback.print_exception(fault.__cause__)
    print(", ".join(f"{count:,} {what}" for what, count in seen.most_common() if what))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
