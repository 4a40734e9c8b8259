"""Fill the fake from a Ledgerly ledger, so that Stripe is held to the ledger's known endings.

Charges keep their ids, and `acct_1001` becomes `cus_1001`. The ledger's `faults` are not copied.
"""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

from support import LEDGERLY
from support.fake_stripe.books import timestamp

# Scenarios whose ending comes from the ledger's `faults`.
OUTAGES = {"lagging_history", "refund_outage", "read_outage"}


def populate(fake, ledger, customers, seed=1):
    """Generate a ledger at a new path and copy it. Point LEDGERLY_DB at it, for its policy.

    Gives a dict for each customer: `email`, `message`, `scenario`, the `reason` that the run must
    end with, the `refunds` due in minor units by charge id, and `needs_approval`.
    """
    accounts = customers * 5 // 4 + len(OUTAGES)
    command = [LEDGERLY / "generate.py", ledger, f"--accounts={accounts}", f"--seed={seed}"]
    lines = subprocess.check_output([sys.executable, *command], text=True).splitlines()
    copy_ledger(fake, ledger)
    return [
        each | {"account_id": _customer(each["account_id"])}
        for each in map(json.loads, lines)
        if each["scenario"] not in OUTAGES
    ][:customers]


def copy_ledger(fake, ledger):
    """Give the fake every customer of the ledger at this path, and its date."""
    with closing(sqlite3.connect(ledger)) as db:
        db.row_factory = sqlite3.Row

        def rows(table):
            return db.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()

        fake.today = date.fromisoformat(rows("clock")[0]["today"])
        for row in rows("accounts"):
            fields = {"name": row["name"], "email": row["email"]}
            fake.add("customer", _customer(row["id"]), currency=row["currency"].lower(), **fields)
        for row in rows("subscriptions"):
            _subscribe(fake, row)
        changes = {row["id"]: _change_plan(fake, row) for row in rows("plan_changes")}
        for row in rows("invoices"):
            _invoice(fake, row, changes.get(row["change_id"]))
        for row in rows("charges"):
            _charge(fake, row)
        for row in rows("refunds"):
            fake.refund_by_staff(row["charge_id"], row["amount"], row["refunded_on"])
        for row in rows("tickets"):
            if row["kind"] == "chargeback":
                fake.objects[row["charge_id"]]["disputed"] = True
            elif row["charge_id"]:
                fake.objects[row["charge_id"]]["metadata"][f"support_{row['kind']}"] = row["text"]


def _customer(account_id):
    return account_id.replace("acct_", "cus_")


def _subscribe(fake, row):
    customer, product = fake.objects[_customer(row["account_id"])], f"prod_{row['product']}"
    if product not in fake.objects:
        fake.add("product", product, name=row["product"])
    interval, count = ("year", 1) if row["months"] == 12 else ("month", row["months"])
    price = {
        "id": fake.new_id("price"),
        "object": "price",
        "nickname": row["plan"],
        "unit_amount": row["price"],
        "product": product,
        "recurring": {"interval": interval, "interval_count": count},
    }
    item = {"id": fake.new_id("si"), "object": "subscription_item", "price": price, "quantity": 1}
    fake.add(
        "subscription",
        row["id"],
        customer=customer["id"],
        currency=customer["currency"],
        status="active",
        created=timestamp(row["started_on"]),
        billing_cycle_anchor=timestamp(row["started_on"]),
        items={"object": "list", "data": [item], "has_more": False},
    )


def _change_plan(fake, row):
    """Swap the price, and note the change as Ledgerly's app does. Gives its moment."""
    subscription = fake.objects[row["subscription_id"]]
    plans, price = subscription["metadata"], subscription["items"]["data"][0]["price"]
    if not plans:
        plans[f"plan_{subscription['created']}"] = f"{price['unit_amount']} {price['nickname']}"
    moment = timestamp(row["changed_on"]) + len(plans)
    plans[f"plan_{moment}"] = f"{row['price']} {row['plan']}"
    price.update(id=fake.new_id("price"), nickname=row["plan"], unit_amount=row["price"])
    return moment


def _invoice(fake, row, changed):
    subscription = fake.objects[row["subscription_id"]]
    start = changed or timestamp(row["period_start"])
    renewal = "subscription_create" if start == subscription["created"] else "subscription_cycle"
    details = {"subscription": subscription["id"]}
    fake.add(
        "invoice",
        row["id"],
        customer=subscription["customer"],
        currency=subscription["currency"],
        created=start,
        amount_due=row["amount"],
        billing_reason="subscription_update" if changed else renewal,
        parent={"type": "subscription_details", "subscription_details": details},
    )
    credit = row["amount"] // 2  # A proration has two lines. Only their sum is the ledger's.
    period = {"start": start, "end": timestamp(row["period_end"])}
    for amount in [-credit, row["amount"] + credit] if changed else [row["amount"]]:
        fake.add("line_item", fake.new_id("il"), invoice=row["id"], amount=amount, period=period)


def _charge(fake, row):
    intent, is_settled = fake.new_id("pi"), row["status"] == "settled"
    fake.add(
        "charge",
        row["id"],
        customer=fake.objects[row["invoice_id"]]["customer"],
        payment_intent=intent,
        created=timestamp(row["charged_on"]),
        status="succeeded" if is_settled else row["status"],
        captured=row["status"] != "failed",
        amount=row["amount"],
        currency=row["currency"].lower(),
        amount_refunded=0,
        refunded=False,
        disputed=False,
    )
    fake.add(
        "invoice_payment",
        fake.new_id("inpay"),
        invoice=row["invoice_id"],
        status="paid" if is_settled else "open",
        payment={"type": "payment_intent", "payment_intent": intent},
    )
