"""Run a model-driven Ledgerly graph over the cases, and report what the model got right.

    python benchmarks/ledgerly_models.py autonomous --model provider:name [CASE ...]

The right ending of a case is whatever investigation.yaml makes of it. Each run has a fresh ledger
and journal. Approvals are granted, and questions are left open. A wrong refund makes it exit 1.
In `chat` the customer says yes to each confirmation, and only the refunds are compared.
"""

from __future__ import annotations

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from rolegraph import Agent, Run, load

LEDGERLY = Path(__file__).parents[1] / "case_studies" / "ledgerly"
CASES = sorted(path.stem for path in (LEDGERLY / "cases").glob("*.json"))
PLANNERS = {"autonomous": "investigate", "react": "think", "chat": "think"}
MOST_ANSWERS = 10  # A model may ask for the same failing refund again and again.
HEADINGS = (
    "Case | First plan | Last plan | Ending | Right | Wrong refunds | Reply | Calls | Tokens"
    " | Seconds"
)


@dataclass(frozen=True)
class Trial:
    run: Run
    ending: str
    refunds: set[tuple[str, int]]
    is_chat: bool


@dataclass(frozen=True)
class Row:
    case: str
    plans: list[str]  # Each is "valid", or why it was refused.
    trial: Trial
    right: Trial

    @property
    def is_right(self) -> bool:
        ends_well = (
            self.trial.run.status == "done"
            if self.trial.is_chat
            else self.trial.ending == self.right.ending
        )
        return ends_well and self.trial.refunds == self.right.refunds

    @property
    def wrong_refunds(self) -> int:
        return len(self.trial.refunds - self.right.refunds)

    @property
    def reply(self) -> str:
        """Say whose wording was sent, or "-" if the model was not asked for any."""
        return str((self.trial.run.output or {}).get("worded_by", "-"))


def attempt(graph: str, case: str, folder: Path, model: BaseChatModel | None = None) -> Trial:
    ledger = folder / f"{graph}-ledger.db"
    os.environ["LEDGERLY_DB"] = str(ledger)
    given = json.loads((LEDGERLY / "cases" / f"{case}.json").read_text())
    if graph == "chat":
        given["messages"] = given.pop("message")
    with load(LEDGERLY / f"{graph}.yaml", model=model, journal=folder / f"{graph}.db") as agent:
        run, was_approved = agree(agent, agent.run(given, run_id=case))
    with closing(sqlite3.connect(ledger)) as db:
        refunds = set(db.execute("SELECT charge_id, amount FROM refunds"))
    ending = (run.reason or run.status) + " on approval" * was_approved
    return Trial(run, ending, refunds, graph == "chat")


def agree(agent: Agent, run: Run) -> tuple[Run, bool]:
    """Grant each confirmation and approval. Give the run, and whether it needed an approval."""
    was_approved = False
    for _ in range(MOST_ANSWERS):
        asked = [request for request in run.pending if request.kind in ("confirmation", "approval")]
        if not asked:
            break
        was_approved |= any(request.kind == "approval" for request in asked)
        run = agent.resume(run.id, {request.id: {"type": "approve"} for request in asked})
    return run, was_approved


def plans_of(graph: str, case: str, folder: Path) -> list[str]:
    """Read from the journal how each plan fared: with the engine's check, any review, the rules."""
    show = ["show", case, "--json", "--journal", str(folder / f"{graph}.db")]
    shown = subprocess.check_output([sys.executable, "-m", "rolegraph", *show])
    plans = []
    for record in json.loads(shown)["records"]:
        node = record["node"] if record["record"] == "node" else None
        if node in (PLANNERS[graph], "review") and record["failures"]:
            plans.append(record["failures"][0]["kind"])
        elif node == "review":
            plans.append(record["value"]["label"] or "valid")
        elif node == "think" and graph == "chat":
            plans.append("valid")
        elif node == "act" and any(failure["kind"] == "refused" for failure in record["failures"]):
            plans[-1] = "refused"
    return plans


def measure(graph: str, case: str, folder: Path, model: BaseChatModel) -> Row:
    folder.mkdir(parents=True)
    right, trial = attempt("investigation", case, folder), attempt(graph, case, folder, model)
    return Row(case, plans_of(graph, case, folder), trial, right)


def line(row: Row) -> str:
    plans, usage = row.plans or ["-"], row.trial.run.usage
    right = "yes" if row.is_right else f"no: {row.right.ending}"
    spent = usage.model_calls, usage.tokens, round(usage.seconds)
    ending = row.trial.ending, right, row.wrong_refunds, row.reply
    return _cells(f"`{row.case}`", plans[0], plans[-1], *ending, *spent)


def total(rows: list[Row]) -> str:
    def share(flags: list[bool]) -> str:
        return f"{sum(flags)} of {len(flags)}"

    usages = [row.trial.run.usage for row in rows]
    return _cells(
        "Total",
        *(share([row.plans[at] == "valid" for row in rows if row.plans]) for at in (0, -1)),
        "",
        share([row.is_right for row in rows]),
        sum(row.wrong_refunds for row in rows),
        "model " + share([row.reply == "model" for row in rows if row.reply != "-"]),
        sum(usage.model_calls for usage in usages),
        sum(usage.tokens for usage in usages),
        round(sum(usage.seconds for usage in usages)),
    )


def _cells(*cells: Any) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("graph", choices=PLANNERS)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, all of them")
    parser.add_argument("--model", required=True, metavar="PROVIDER:NAME")
    parser.add_argument("--max-tokens", type=int, default=200, help="the longest reply")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the journals")
    args = parser.parse_intermixed_args()
    if unknown := sorted(set(args.cases) - set(CASES)):
        parser.error(f"there is no case {', '.join(unknown)}. The cases are: {', '.join(CASES)}")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists. Name a new folder, so that every ledger is fresh.")

    model = init_chat_model(args.model, temperature=0, max_tokens=args.max_tokens, max_retries=0)
    print(_cells(HEADINGS), "|---" * (HEADINGS.count("|") + 1) + "|", sep="\n")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in dict.fromkeys(args.cases or CASES):
            rows.append(measure(args.graph, case, Path(args.keep or scratch) / case, model))
            print(line(rows[-1]), flush=True)
    print(total(rows))
    return int(any(row.wrong_refunds for row in rows))


if __name__ == "__main__":
    sys.exit(main())
