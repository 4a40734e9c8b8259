"""Import the Python files that a graph names, keeping each folder apart from the others.

Many agents have a `tools.py`, so a folder's files cannot be top-level modules. Each folder becomes
a private package, in which `import sibling` finds the sibling. A folder that is on `sys.path` is
imported in the ordinary way, so that the application and its agent share one module.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import itertools
import linecache
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rolegraph._base.diagnostics import Fault, describe, suggest
from rolegraph._base.forks import ForkSafeLock
from rolegraph._base.secrets import mask_urls
from rolegraph._graph.plans import identifier
from rolegraph._graph.source.files import display_name, locate
from rolegraph.errors import GraphError, Problem

_lock = ForkSafeLock()
_numbers = itertools.count()
_latest: dict[Path, _Folder] = {}
_packages: dict[str, _Folder] = {}


@dataclass
class _Folder:
    path: Path
    package: str
    texts: dict[Path, bytes] = field(default_factory=dict)

    def edited(self) -> bool:
        return any(not f.exists() or f.read_bytes() != text for f, text in self.texts.items())

    def import_(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self._holds(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]

    def _holds(self, name: str) -> bool:
        if name in sys.stdlib_module_names or name == "rolegraph":
            return False
        for file in (self.path / f"{name}.py", self.path / name / "__init__.py"):
            if file.is_file():
                return not _importable(name, file)
        return (self.path / name).is_dir() and _spec(name) is None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self.folder = _packages[name.partition(".")[0]]

    def get_code(self, fullname: str) -> CodeType:
        # Never from a .pyc, whose check misses an edit of the same size within one second.
        text = self.folder.texts[Path(self.path)] = self.get_data(self.path)
        return compile(text, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self.folder.import_}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _packages:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _spec(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


def _importable(name: str, file: Path) -> bool:
    spec = _spec(name) if name.isidentifier() else None
    return bool(spec and spec.origin and Path(spec.origin).resolve() == file.resolve())


def _import_file(file: Path) -> ModuleType:
    if _importable(file.stem, file):
        return importlib.import_module(file.stem)
    folder = _latest.get(file.parent)
    if folder is None or folder.edited():
        folder = _Folder(file.parent, f"_rolegraph_folder_{next(_numbers)}")
        _latest[file.parent] = _packages[folder.package] = folder
        spec = ModuleSpec(folder.package, None, is_package=True)
        spec.submodule_search_locations = [str(file.parent)]
        sys.modules[folder.package] = importlib.util.module_from_spec(spec)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
    name = f"{folder.package}.{identifier(file.stem)}"
    if name not in sys.modules:
        sys.path_importer_cache.pop(str(file.parent), None)  # It may not know of new files.
        loader = _Loader(name, str(file))
        found = importlib.util.spec_from_loader(name, loader)
        assert found is not None
        sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def split_reference(reference: str) -> tuple[str, str | None]:
    """Split `file.py:name` or `package.module:name`. The name may be absent."""
    place, colon, name = reference.rpartition(":")
    return (place, name) if colon and name.isidentifier() else (reference, None)


def import_reference(reference: str, folder: Path | None) -> Any:
    """Give the module or the object that `reference` names.

    Raises a `Fault` where the reference is wrong, and `GraphError` where the Python is.
    """
    place, name = split_reference(reference)
    is_module = not place.endswith(".py") and all(map(str.isidentifier, place.split(".")))
    file = None if is_module else locate(place, folder)
    if file and file.suffix != ".py":
        raise Fault("import", f"'{place}' is not a Python file.", "Name a .py file or a module.")
    try:
        with _lock:
            module = _import_file(file) if file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if not file and isinstance(error, ImportError) and f"{place}.".startswith(f"{error.name}."):
            raise _no_module(place) from None
        raise GraphError([_import_problem(error, file, place)]) from error
    if name is None:
        return module
    if not hasattr(module, name):
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise Fault("import", f"{place} has no '{name}'.", suggest(name, own, "names in it"))
    return getattr(module, name)


def _no_module(place: str) -> Fault:
    if place.lower().endswith((".yaml", ".yml", ".json")):
        hint = f"To call a graph as a tool, list it as {{graph: {place}}}."
        return Fault("import", f"'{place}' is not a Python file.", hint)
    hint = "Install its package. To name a file, end it with .py."
    if "." not in place:
        hint += f" To name a function, write FILE.py:{place}."
    return Fault("import", f"there is no module '{place}'.", hint)


def _import_hint(error: BaseException, line: str) -> str:
    if isinstance(error, ModuleNotFoundError):
        return "Install the package."
    if isinstance(error, NameError) and error.name in ("tool", "ToolFailure"):
        return f"Add `from rolegraph import {error.name}`."
    if isinstance(error, NameError) and re.search(r"""\bkey=f["']""", line):
        return "Remove the f. A key's braces are filled in for each call."
    if isinstance(error, TypeError) and str(error).startswith("tool() got an unexpected keyword"):
        return (
            "This `tool` is another library's. For that option, use `from rolegraph import tool`."
        )
    return "Fix the Python."


def _import_problem(error: BaseException, file: Path | None, place: str) -> Problem:
    """Place an error that an import raised at the deepest line of the user's own folder."""
    spots = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        spots.append((error.filename, error.lineno))
    own = [(Path(name), line) for name, line in spots if file and Path(name).parent == file.parent]
    name, line = (display_name(own[-1][0]), own[-1][1]) if own else (place, None)
    hint = _import_hint(error, linecache.getline(str(own[-1][0]), line or 0) if own else "")
    message = mask_urls(f"importing it raised {describe(error)}")
    return Problem(name, line, None, "import", message, hint)
