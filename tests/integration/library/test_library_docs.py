import re

import pytest
from support import ROOT

from rolegraph import load

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/reference/library.md").read_text().partition("## What was measured")[0]
BOUNDS = dict(re.findall(r"^\| `(\w+)` \|.*\| ([\d,]+) \|$", PAGE, re.MULTILINE))
GRAPHS = sorted(path for path in (ROOT / "graphs").glob("*.yaml") if ".test" not in path.name)


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_a_graph_checks_with_nothing_supplied_and_the_page_has_its_bound(path):
    report = load(path).check()
    assert f"{report.bounds.model_calls:,}" == BOUNDS[path.stem]
    assert None not in (report.bounds.visits, report.bounds.tool_calls)
    assert [p.code for p in report.problems] == ["model-judged"] * (path.stem == "self_refine")
    assert path.read_text().startswith("# ")
