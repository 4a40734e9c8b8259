"""Count the recorded airline calls that the policy's rules refuse.

    ROLEGRAPH_DATA=FOLDER python -m benchmarks.airline [--json]

The folder holds airline_db.json and airline_runs.jsonl.
docs/measurements/airline.md has the method.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
from pathlib import Path

from . import recordings, report
from .replay import replay


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.airline", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--json", action="store_true", help="print the counts as a JSON object")
    options = parser.parse_args()
    advice = "ROLEGRAPH_DATA must name a folder with airline_db.json and airline_runs.jsonl"
    if not (folder := os.environ.get("ROLEGRAPH_DATA")):
        parser.error(advice)
    try:
        tables, conversations = recordings.read(Path(folder))
    except recordings.DataError as error:
        parser.error(f"{error}\n{advice}")
    judgements = asyncio.run(replay(tables, conversations))
    print(json.dumps(report.counts(judgements)) if options.json else report.text(judgements))


if __name__ == "__main__":
    main()
