"""PostgreSQL as it is run in earnest: narrow roles, timeouts, old encodings and other addresses."""

import asyncio
import contextlib
import re
import socket
import threading
import time
import uuid

import psycopg
import pytest
from langgraph.store.base import BaseStore
from support import APPROVE, Bank, cli, plan, scripted, write
from support.postgres import PASSWORD, sql

from rolegraph import JournalError, load, tool

PAYING = plan("a = pay(5)")


def unique():
    return f"n{uuid.uuid4().hex}"


def hang_up(url, application):
    sessions = f"pg_stat_activity WHERE application_name = '{application}'"
    assert set(sql(url, f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}")) == {(True,)}


@tool(effect="write")
def note(store: BaseStore, text: str):
    store.put(("notes",), "last", {"text": text})
    return store.get(("notes",), "last").value["text"]


def narrow_role(postgres, schema):
    """Give the address of a role that may only read and change rows."""
    sql(
        postgres.url(),
        f"""CREATE ROLE {schema} LOGIN PASSWORD '{PASSWORD}';
        GRANT USAGE ON SCHEMA {schema} TO {schema};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {schema};
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {schema}""",
    )
    return postgres.url().replace("tester", schema)  # Its own name is first on its search path.


def test_a_role_that_may_not_create_tables_uses_a_journal_and_its_store(postgres):
    graph, tools = plan("a = pay(5)\nb = note('kept')"), [Bank().keyless(), note]
    with load(graph, tools=tools, journal=postgres.new_database(schema := unique())) as agent:
        assert list(agent.runs()) == []
    with load(graph, tools=tools, journal=narrow_role(postgres, schema)) as agent:
        assert agent.run().results["b"] == "kept"


def test_such_a_role_is_told_who_must_make_the_journal(postgres):
    postgres.new_database(schema := unique())
    with pytest.raises(JournalError, match="Open it once as a role that may create tables"):
        load(PAYING, tools=[Bank().keyless()], journal=narrow_role(postgres, schema)).run()


def test_a_new_journal_neither_waits_for_an_apps_transaction_nor_touches_its_table(postgres):
    empty, shop = (postgres.new_database(unique()) for _ in range(2))
    sql(shop, "CREATE TABLE store (city TEXT); INSERT INTO store VALUES ('Oslo')")
    with psycopg.connect(shop) as app:
        app.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        app.execute("SELECT 1")
        for url in (empty, shop):
            with load(PAYING, tools=[Bank().keyless()], journal=url) as agent:
                assert agent.run().status == "done"
    assert sql(shop, "SELECT * FROM store") == [("Oslo",)]


def test_a_store_that_is_behind_is_brought_up_to_date(postgres):
    url, graph = postgres.new_database(unique()), plan("a = note('kept')")
    for change in (
        "DROP TABLE store, store_migrations",
        "DELETE FROM store_migrations WHERE v > 1",
    ):
        with load(graph, tools=[note], journal=url) as agent:
            agent.run()
        versions = sql(url, "SELECT v FROM store_migrations ORDER BY v")
        sql(url, change)
        with load(graph, tools=[note], journal=url) as agent:
            assert agent.run().results == {"a": "kept"}
        assert sql(url, "SELECT v FROM store_migrations ORDER BY v") == versions


@pytest.mark.slow
def test_the_servers_idle_timeout_does_not_end_a_run_during_a_long_call(postgres):
    url = postgres.new_database(unique()) + "%20-cidle_session_timeout%3D300"
    slow = tool(name="pay", effect="write")(lambda amount: time.sleep(0.8))
    with load(PAYING, tools=[slow], journal=url) as agent:
        assert agent.run().status == "done"


def test_an_idle_connection_that_was_closed_is_opened_again(postgres):
    url, bank = f"{postgres.new_database(name := unique())}&application_name={name}", Bank()
    with load(PAYING, tools=[bank.keyless(approve=True)], journal=url) as agent:
        first = agent.run()
        for use in (
            agent.run,
            lambda: list(agent.runs()),
            lambda: agent.resume(first.id, {first.pending[0].id: APPROVE}),
            lambda: agent.cancel(first.id),
        ):
            hang_up(postgres.url(), name)
            use()
    assert bank.paid == [5]


def test_a_connection_that_held_a_run_is_not_quietly_replaced(postgres):
    url, bank = f"{postgres.new_database(name := unique())}&application_name={name}", Bank()
    cut = tool(name="cut", effect="read")(lambda: hang_up(postgres.url(), name))
    with load(plan("a = cut()\nb = pay(5)"), tools=[cut, bank.keyless()], journal=url) as agent:
        with pytest.raises(JournalError, match="resume run r"):
            agent.run(run_id="r")
        assert (agent.get("r").status, bank.paid) == ("interrupted", [])


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_values_come_back_whole_whatever_the_databases_encoding(postgres, encoding):
    name, text = unique(), "\0 € 😀"
    sql(postgres.url(), f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
    graph = plan("a = pay(input.text)\nb = note('é')", input={"text": "str"}, name="café")
    tools = [scripted("pay", effect="write", key="€{x}"), note]
    with load(graph, tools=tools, journal=postgres.url(name)) as agent:
        agent.run({"text": text}, run_id="été")
        [run] = agent.runs()
    assert (run.id, run.results) == ("été", {"a": text, "b": "é"})


def keywords(postgres, schema, password=PASSWORD):
    place = f"host=127.0.0.1 port={postgres.port} dbname=postgres options=-csearch_path={schema}"
    return f"{place} password = {password} user=tester"


def test_an_address_of_keywords_is_the_same_journal_as_its_url(postgres, folder):
    url = postgres.new_database(schema := unique())
    with load(PAYING, tools=[Bank().keyless()], journal=keywords(postgres, schema)) as agent:
        run = agent.run()
    with load(PAYING, tools=[Bank().keyless()], journal=url) as agent:
        assert agent.get(run.id).status == "done"
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("password", ["hunter2", r"'a \' hunter2'", "a hunter2", "a://hunter2"])
def test_a_password_among_keywords_is_in_no_error(postgres, password):
    with pytest.raises(JournalError) as caught:
        load(PAYING, tools=[Bank().keyless()], journal=keywords(postgres, "x", password)).run()
    assert "hunter2" not in str(caught.value)


def test_a_password_among_keywords_is_not_in_the_command_to_resume(postgres, folder):
    postgres.new_database(schema := unique())
    write(folder, "t.py", "from rolegraph import tool\n@tool\ndef pay(amount: int): ...")
    write(folder, "g.json", plan({"a": {"call": "pay(5)", "approve": True}}, tools=["t.py"]))
    shown = cli("run", "g.json", "--journal", keywords(postgres, schema), cwd=folder)
    said = re.sub(r"\s+", " ", shown.stdout + shown.stderr)
    assert "password = *** user=tester" in said
    assert PASSWORD not in said


@contextlib.contextmanager
def proxy(port, before_sending):
    """Give the port of a relay for one connection, which shows what the client is sending."""

    def relay(source, sink, look):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                look(data)
                sink.sendall(data)

    def serve():
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            back = threading.Thread(target=relay, args=(far, near, len), daemon=True)
            back.start()
            relay(near, far, before_sending)
            back.join()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        yield listener.getsockname()[1]
        thread.join(10)


async def test_a_keys_holder_that_finishes_while_it_is_looked_at_is_not_taken_for_dead(postgres):
    url, paid = postgres.new_database(unique()), []
    is_paying, may_finish, has_finished = asyncio.Event(), threading.Event(), threading.Event()

    @tool(effect="write", key="pay:{amount}")
    async def pay(amount: int):
        paid.append(amount)
        is_paying.set()
        await asyncio.to_thread(may_finish.wait, 10)
        return "receipt"

    sent = []

    def hold_back(data):
        """The holder ends between the reading of its claim and the look at its lock."""
        if sent and b"FROM rolegraph_claims WHERE key" in sent[-1]:
            may_finish.set()
            has_finished.wait(10)
        sent.append(data)

    with proxy(postgres.port, hold_back) as port:
        by_proxy = url.replace(f":{postgres.port}/", f":{port}/")
        with (
            load(PAYING, tools=[pay], journal=url) as holder,
            load(PAYING, tools=[pay], journal=by_proxy) as other,
        ):
            first = asyncio.create_task(holder.arun())
            first.add_done_callback(lambda _: has_finished.set())
            await is_paying.wait()
            second = await other.arun()
            await first
    assert may_finish.is_set()
    assert (second.reason, second.results, paid) == ("finished", {"a": "receipt"}, [5])
