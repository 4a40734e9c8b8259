"""Run the README's example, and save its timeline as the README's picture."""

import asyncio
import contextlib
import re
import tempfile
from pathlib import Path

from rolegraph import load
from rolegraph._journal import Journal
from rolegraph._views.report.timeline import timeline_svg

DOCS = Path(__file__).resolve().parent
FILE = re.compile(r'^```\w+ title="(.+?)"\n(.*?)^```', re.DOTALL | re.MULTILINE)

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for name, text in FILE.findall((DOCS.parent / "README.md").read_text()):
        Path(name).write_text(text)
    with load("refund.yaml", journal="runs.db") as agent:
        run = agent.run({"order": "A-17"})
        agent.resume(run.id, {run.pending[0].id: "approve"})
    (DOCS / "refund.svg").write_text(
        timeline_svg(asyncio.run(Journal("runs.db").history(run.id))) + "\n"
    )
