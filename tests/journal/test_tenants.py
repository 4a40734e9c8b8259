"""What a tenant has to itself, what `release` frees, and what `forget` erases."""

import contextlib
import sqlite3
from pathlib import Path

import pytest
from langgraph.store.base import BaseStore
from support import APPROVE, Bank, cli, plan
from support.temporal import until
from support.waiting import approved, event

from rolegraph import RunError, RunNotFound, load, tool

PAYING = plan("paid = pay(5)")


@pytest.fixture
def bank():
    return Bank()


def test_each_tenant_has_its_own_ids_keys_and_quotas(bank, journal):
    graph = PAYING | {"policies": {"pay": {"quota": {"max": 1, "per": "1d"}}}}
    agent = load(graph, tools=bank.keyed(key="pay:{to}"), journal=journal)
    runs = [agent.run(run_id="t", tenant=tenant) for tenant in ("a", "b", None, "a")]
    assert [(run.id, run.status) for run in runs] == [("t", "done")] * 4
    assert (len(bank.paid), len(set(bank.keys))) == (3, 3)
    assert [run.tenant for run in agent.runs()] == ["a", "b", None]
    assert [[run.tenant for run in agent.runs(tenant=it)] for it in ("b", None)] == [["b"], [None]]


def test_a_run_is_found_without_its_tenant_only_while_that_is_unambiguous(bank):
    agent = load(approved(True), tools=bank.keyless())
    [request] = agent.run(run_id="t", tenant="a").pending
    assert agent.get("t").tenant == "a"
    for other in (None, "b"):
        with pytest.raises(RunNotFound) as refusal:
            agent.resume("t", {request.id: APPROVE}, tenant=other)
        assert "Did you mean" not in str(refusal.value)
    with pytest.raises(RunNotFound):
        agent.get("t\xa0(tenant\xa0a)", tenant=None)
    agent.run(run_id="t", tenant="b")
    with pytest.raises(RunError, match="Several tenants"):
        agent.cancel("t")
    assert agent.resume("t", {request.id: APPROVE}, tenant="a").status == "done"


def test_tenants_share_no_thread_and_a_threads_labels_pass_on():
    graph = plan(
        "x = f()", {"stop": "ok", "when": True, "set": {"n": "state.n + 1"}, "output": "state.n"}
    )
    agent = load(graph | {"state": {"n": 0}, "keep": "n"}, tools={"f": lambda: 1})
    agent.run(thread="t", tenant="a", labels={"customer": 7})
    runs = [agent.run(thread="t", tenant=tenant) for tenant in ("a", "b")]
    assert [(run.output, run.labels) for run in runs] == [(2, {"customer": "7"}), (1, {})]
    assert len(list(agent.runs(labels={"customer": "7"}))) == 2


@pytest.mark.parametrize(
    "whose",
    [
        {"tenant": ""},
        {"tenant": 7},
        {"labels": ["a"]},
        {"labels": {"a": None}},
        {"labels": {"a=b": "c"}},
    ],
)
def test_a_bad_tenant_or_label_starts_nothing(bank, whose):
    agent = load(PAYING, tools=bank.keyless())
    with pytest.raises(RunError):
        agent.run(**whose)
    assert list(agent.runs()) == []


def test_release_frees_a_finished_key_and_its_share_of_a_quota(bank, journal):
    graph = PAYING | {"policies": {"pay": {"quota": {"max": 1, "per": "1d"}}}}
    agent = load(graph, tools=bank.keyed(key="pay:{to}"), journal=journal)
    agent.run(run_id="first")
    for key, tenant in (("pay:eve", None), ("pay:ada", "other")):
        with pytest.raises(RunError, match="no write has had it"):
            agent.release(key, tenant=tenant)
    assert [agent.release("pay:ada", by="ann") for _ in range(2)] == [True, False]
    assert (agent.run().status, bank.paid, len(set(bank.keys))) == ("done", [5, 5], 2)
    assert agent.replay("first").difference is None
    if journal:
        assert "pay:ada was released by ann" in cli("show", "first", "--journal", journal).stdout


def test_a_key_in_doubt_is_settled_and_not_released():
    agent = load(PAYING, tools=Bank(TimeoutError()).keyless(key="pay:{to}"))
    agent.run()
    with pytest.raises(RunError, match="Settle that"):
        agent.release("pay:ada")


def releasing(steps):
    graph = plan(steps, input={"pays": {"type": "bool", "default": True}})
    graph["nodes"]["after"] = {"role": "controller"}
    graph["edges"]["decide"] = {"wait": "after", "event": "failed:{meta.id}", "timeout": "1d"}
    graph["edges"]["after"] = {"escalate": "failed", "release": "pay:ada"}
    return graph


def test_an_edge_frees_only_the_write_that_its_run_made_or_found(bank, journal):
    graph = releasing({"paid": {"call": "pay(5)", "when": "input.pays"}})
    agent = load(graph, tools=bank.keyed(key="pay:{to}"), journal=journal)

    def fail(run):
        agent.signal(f"failed:{run}")
        assert [it.reason for it in agent.tick()] == ["failed"]

    for id in ("maker", "finder", "stranger"):
        agent.run({"pays": id != "stranger"}, run_id=id)
    fail("stranger")
    assert (agent.run().status, bank.paid) == ("waiting", [5])
    fail("finder")
    assert (agent.run().status, bank.paid) == ("waiting", [5, 5])
    fail("maker")
    assert (agent.run().status, bank.paid) == ("waiting", [5, 5])


def stored_bytes(journal):
    """Give all that the database's files hold, once it is vacuumed."""
    if "://" not in journal:
        with contextlib.closing(sqlite3.connect(journal)) as db:
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return b"".join(
            file.read_bytes() for file in Path(journal).parent.glob(f"{Path(journal).name}*")
        )
    import psycopg

    with psycopg.connect(journal, autocommit=True) as db:
        [(now,)] = db.execute("SELECT pg_current_xact_id()::text::bigint")
        older = "SELECT 1 FROM pg_stat_activity WHERE backend_xmin::text::bigint < %s"
        until(lambda: not db.execute(older, [now]).fetchall())  # They keep dead rows alive.
        db.execute("VACUUM FULL ANALYZE")
        db.execute("CHECKPOINT")
        ours = "FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
        sql = (  # Other tests' journals are other schemas of this database.
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
            f"WHERE oid IN (SELECT oid {ours} UNION SELECT reltoastrelid {ours})"
        )
        return b"".join(row[0] or b"" for row in db.execute(sql))


@pytest.mark.parametrize("is_pruned", [False, True])
def test_forget_leaves_none_of_a_customers_text_and_their_key_stays_spent(durable, is_pruned):
    paid = []

    @tool(effect="write", key="refund:{who}")
    def pay(who: str, store: BaseStore):
        paid.append(who)
        store.put(("customers", who), who, {"said": who})
        return f"paid {who}"

    graph = event("landed:{input.who}", steps="paid = pay(input.who)", input={"who": "str"})
    agent = load(graph, tools=pay, journal=durable)
    for who in ("Zebedee", "Quentin"):
        whose = {"tenant": "acme", "labels": {"customer": who}}
        agent.run({"who": who}, run_id=f"ticket-{who}", thread=who, **whose)
        for _ in range(2):
            agent.signal(f"landed:{who}", {"note": who}, tenant="acme")
        agent.tick()
    if is_pruned:
        assert (
            cli("runs", "--prune", "0s", "--tenant", "acme", "--journal", durable).returncode == 0
        )
    agent.close()
    assert b"Zebedee" in stored_bytes(durable)
    forgotten = cli("forget", "--label", "customer=Zebedee", "--journal", durable, "--json").data
    left = stored_bytes(durable)
    assert (forgotten, b"Zebedee" in left, b"Quentin" in left) == (
        {"forgotten": ["ticket-Zebedee"]},
        False,
        True,
    )
    with pytest.raises(RunError, match="forgotten"):
        agent.run({"who": "Zebedee"}, run_id="ticket-Zebedee", tenant="acme")
    agent.signal("landed:Zebedee", tenant="acme")
    assert (agent.run({"who": "Zebedee"}, tenant="acme").reason, paid) == (
        "conflict",
        ["Zebedee", "Quentin"],
    )


def test_forget_erases_nothing_while_one_of_the_runs_goes_on_or_is_in_doubt():
    agent = load(approved(True), tools=Bank(TimeoutError()).keyless())
    runs = [agent.run(run_id=id, labels={"customer": "c"}) for id in "ab"]
    agent.cancel("a")
    with pytest.raises(RunError, match="b has not ended"):
        agent.forget({"customer": "c"})
    [doubt] = agent.resume("b", {runs[1].pending[0].id: APPROVE}).pending
    with pytest.raises(RunError, match="unknown outcome"):
        agent.forget({"customer": "c"})
    with pytest.raises(RunError, match="at least one label"):
        agent.forget({})
    agent.resume("b", {doubt.id: "happened"})
    assert agent.forget({"customer": "c"}, tenant="other") == []
    assert (agent.forget({"customer": "c"}), list(agent.runs())) == (["a", "b"], [])


def test_forget_takes_a_whole_thread_and_gives_no_share_back(bank):
    graph = PAYING | {"policies": {"pay": {"quota": {"max": 2, "per": "1d"}}}}
    agent = load(graph, tools=bank.keyless())
    agent.run(run_id="a", thread="t")
    agent.run(run_id="b", thread="t", labels={"customer": "c"})
    assert (agent.forget({"customer": "c"}), agent.run(thread="t").reason) == (
        ["a", "b"],
        "refused",
    )


def test_no_run_finds_a_tenants_items_and_forget_takes_those_of_a_whole_thread(journal):
    @tool(effect="write")
    def note(who: str, store: BaseStore):
        store.put(("notes", who), "k", {})
        return [
            [it.namespace[-1] for it in store.search((), limit=2)],
            len(store.list_namespaces()),
        ]

    agent = load(plan("x = note(meta.id)"), tools=note, journal=journal)
    for id in "abc":
        agent.run(run_id=id, tenant="acme")
    assert agent.run(run_id="d", thread="t").results["x"] == [["d"], 1]
    agent.run(run_id="e", thread="t", labels={"customer": "c"})
    agent.forget({"customer": "c"})
    assert agent.run(run_id="f").results["x"] == [["f"], 1]
