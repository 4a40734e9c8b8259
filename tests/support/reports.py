"""Runs to make pages of, and a way to read a page without a browser."""

import asyncio
from html.parser import HTMLParser

from rolegraph import load, tool
from rolegraph._base.concurrency import block_on
from rolegraph._journal import Journal
from rolegraph._views.report.page import page_of
from rolegraph._views.report.run_diagram import find_graph
from support import graph

REPAIRING = graph("""
    input: {task: str | None}
    nodes:
      think: {role: planner, prompt: "Do this: {input.task}"}
      act: {role: executor}
      decide: {role: controller}
    edges:
      think: act
      act: decide
      decide:
        - {repair: think, catch: any, max: 1}
        - {stop: finished, output: act.results}
    """)


@tool(effect="read")
async def nap(seconds: float, after=None):
    await asyncio.sleep(seconds)
    return seconds


def history_in(path, run="r"):
    journal = Journal(path, create=False)
    try:
        return block_on(journal.history(run))
    finally:
        journal.close()


def recorded(folder, source, input=None, answers=None, run="r", **options):
    """Run a graph, answer its first request if `answers` is given, and read the journal."""
    with load(source, journal=folder / "j.db", **options) as agent:
        result = agent.run(input, run_id=run)
        if answers is not None:
            agent.resume(run, {result.pending[0].id: answers}, by="dana")
    return history_in(folder / "j.db", run)


def page(history):
    return page_of(history, find_graph(history), "rolegraph resume r")


class _Sections(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found, self._into = {"": []}, [""]

    def handle_starttag(self, tag, attrs):
        if tag in ("section", "style"):
            self._into.append(dict(attrs).get("id", "style"))

    def handle_endtag(self, tag):
        if tag in ("section", "style"):
            self._into.pop()

    def handle_data(self, data):
        self.found.setdefault(self._into[-1], []).append(data)


def sections(html):
    """Give the words of each section of a page, by its id, in order."""
    parser = _Sections()
    parser.feed(html)
    del parser.found["style"]
    return {id: " ".join(" ".join(parts).split()) for id, parts in parser.found.items()}
