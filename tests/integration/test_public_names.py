"""What the package offers: only five modules look public, and every name is explained."""

import inspect
import pkgutil
import subprocess
import sys
from importlib.metadata import version

import pytest

import rolegraph
from rolegraph import events, server, testing

PUBLIC = {
    name: getattr(module, name)
    for module in (rolegraph, events, server, testing)
    for name in module.__all__
    if name not in ("Event", "__version__")
}


def test_only_the_public_modules_look_public():
    names = {found.name for found in pkgutil.iter_modules(rolegraph.__path__)}
    public = {name for name in names if not name.startswith("_")}
    assert public == {"agent", "errors", "events", "run", "server", "testing"}


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_and_method_has_a_docstring_of_its_own(name):
    thing = PUBLIC[name]
    assert not (thing.__doc__ or f"{name}(").startswith(f"{name}(")  # As a dataclass makes one up.
    members = vars(thing).items() if inspect.isclass(thing) else ()
    methods = {
        key: getattr(thing, key)
        for key, member in members
        if not key.startswith("_")
        and (inspect.isfunction(member) or isinstance(member, property | classmethod))
    }
    assert [key for key, method in methods.items() if not inspect.getdoc(method)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["ActionModel", "Replay", "Report", "Verdict", "expression", "load"]
)
def test_each_lazy_name_can_be_a_programs_first_import(name):
    subprocess.run([sys.executable, "-c", f"from rolegraph import {name}"], check=True)


def test_the_version_is_that_of_the_distribution():
    assert rolegraph.__version__ == version("rolegraph")
