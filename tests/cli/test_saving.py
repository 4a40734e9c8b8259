"""`draw -o` and `show --html` replace only a file of the kind that they write."""

import pytest
from support import cli, plan, write
from support.reports import history_in, nap, recorded

pytestmark = pytest.mark.slow

DRAW = "draw", "g.json", "--format", "svg", "-o"
SHOW = "show", "r", "--journal", "j.db", "--html"


@pytest.fixture(autouse=True)
def run(folder):
    recorded(folder, write(folder, "g.json", plan("a = nap(0)", needs="nap")), tools=[nap])


@pytest.mark.parametrize(("command", "suffix"), [(DRAW, ".svg"), (SHOW, ".html")])
def test_what_is_of_another_kind_is_left_whatever_its_name(folder, command, suffix):
    write(folder, "notes" + suffix, "my notes")
    (folder / f"folder{suffix}").mkdir()
    (folder / f"link{suffix}").symlink_to("j.db")
    (folder / "lock").touch()
    causes = {
        "j.db": "does not hold",
        "lock": "does not hold",
        f"notes{suffix}": "does not hold",
        f"folder{suffix}": "is a folder",
        f"link{suffix}": "is a link to",
    }
    for name, cause in causes.items():
        result = cli(*command, name)
        assert (result.returncode, cause in result.stderr) == (2, True)
    assert (folder / f"notes{suffix}").read_text() == "my notes"
    assert history_in("j.db").outcome.status == "done"


@pytest.mark.parametrize("format", ["svg", "dot", "mermaid", "html"])
def test_each_replaces_its_own_output_through_a_link_and_a_dash_prints_it(folder, format):
    command = SHOW if format == "html" else ("draw", "g.json", "--format", format, "-o")
    (folder / "link").symlink_to("out")
    assert [cli(*command, name).returncode for name in ("out", "link")] == [0, 0]
    assert (folder / "link").is_symlink()
    assert cli(*command, "-").stdout == (folder / "out").read_text()
    assert not (folder / "-").exists()
