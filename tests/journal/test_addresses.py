"""What is taken for a file's path, and what is not."""

import pytest
from support import plan, scripted

from rolegraph import JournalError, load


def run_in(journal):
    with load(plan("a = echo(1)"), tools=[scripted("echo")], journal=journal) as agent:
        return agent.run()


@pytest.mark.parametrize(
    "address",
    [
        "postgres:/me:hunter2@db.invalid/shop",
        "postgresql//me:hunter2@db.invalid/shop",
        "jdbc:postgresql://db.invalid/shop?password=hunter2",
        '"postgresql://me:hunter2@db.invalid/shop"',
        "Host=db.invalid;Database=shop;Password=hunter2",
        "host=db.invalid;password=hunter2",
        "Data Source=shop",
        "hots=db.invalid password=a://hunter2",
        "me:hunter2@db.invalid/shop",
        "me@db.invalid/shop",
        "db.invalid:5432",
        "db.invalid:5432/shop",
        "sqlite:j.db",
        "file:j.db?mode=ro",
        "${DATABASE_URL}",
    ],
)
def test_an_address_that_is_not_read_makes_no_file_and_is_not_quoted(address, folder):
    with pytest.raises(JournalError, match="postgresql://") as caught:
        run_in(address)
    assert ("hunter2" in str(caught.value), list(folder.iterdir())) == (False, [])


@pytest.mark.parametrize(
    "path",
    [
        "journal",
        "day=1/j.db",
        "user=ada/j.db",
        "me@work.db",
        "12:30",
        "a b.db",
        "./db:5432",
        "file",
    ],
)
def test_a_path_that_is_only_odd_is_a_file(path, folder):
    assert (run_in(path).status, (folder / path).is_file()) == ("done", True)


@pytest.mark.parametrize("name", ["db.invalid:5432", "host=db.invalid dbname=shop"])
def test_a_journal_that_was_made_under_the_name_of_an_address_still_opens(name, folder):
    run = run_in(f"./{name}")
    with load(plan("a = echo(1)"), tools=[scripted("echo")], journal=name) as agent:
        assert agent.get(run.id).status == "done"
