"""The site leaves out no page and no public name. Its strict build checks the links within it."""

import importlib
import inspect
import re
import tomllib
from typing import get_args

import pytest
from support import ROOT

from rolegraph import Agent

DOCS = ROOT / "docs"


def pages_in(entry):
    if isinstance(entry, str):
        return [entry]
    parts = entry.values() if isinstance(entry, dict) else entry
    return [page for part in parts for page in pages_in(part)]


def test_the_navigation_has_each_page_once():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    pages = [page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")]
    assert sorted(pages_in(nav)) == sorted(pages)


@pytest.mark.parametrize(
    "module", ["rolegraph", "rolegraph.events", "rolegraph.server", "rolegraph.testing"]
)
def test_the_python_reference_has_each_public_name_once(module):
    page = (DOCS / "reference" / "api.md").read_text()
    listed = re.findall(rf"^::: {re.escape(module)}\.(\w+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(importlib.import_module(module).__all__)


def test_a_methods_docstring_names_each_keyword_behind_its_options():
    unnamed = {}
    for name, method in inspect.getmembers(Agent, inspect.isfunction):
        options = method.__annotations__.get("options")
        if options and not name.startswith("_") and "The async form" not in method.__doc__:
            [keywords] = get_args(eval(options, method.__globals__))
            unnamed[name] = [k for k in keywords.__annotations__ if f"`{k}`" not in method.__doc__]
    assert "run" in unnamed
    assert unnamed == {name: [] for name in unnamed}


def test_no_link_leads_out_of_the_site():  # The build lets these pass.
    outside = [
        (page.name, path)
        for page in DOCS.rglob("*.md")
        for path in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        if not (page.parent / path).resolve().is_relative_to(DOCS.resolve())
    ]
    assert outside == []
