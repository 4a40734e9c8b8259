"""What the Ledgerly tests share: the cases, and a look into the ledger."""

import json
from pathlib import Path

import ledger
import tools

FOLDER = Path(ledger.__file__).parent
GRAPH = FOLDER / "investigation.yaml"


def case(name):
    return json.loads((FOLDER / "cases" / f"{name}.json").read_text())


def sql(statement, *values):
    with ledger.connect() as db:
        return [tuple(row) for row in db.execute(statement, values)]


def refunds():
    """List every refund as (charge id, minor units)."""
    return sql("SELECT charge_id, amount FROM refunds ORDER BY charge_id")


def evidence(name):
    """Fetch the validator's arguments for a case, without the engine."""
    account = tools.find_account(case(name)["email"])
    return {
        "account": account,
        "period": tools.billing_period(account.id),
        "charges": tools.list_charges(account.id),
        "history": tools.plan_history(account.id),
        "policy": tools.refund_policy(account.currency),
        "support": tools.support_history(account.id),
    }
