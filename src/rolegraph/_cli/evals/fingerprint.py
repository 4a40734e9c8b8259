"""Digest all that decides how a graph behaves, so that no trial outlives a change to it."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rolegraph import __version__
from rolegraph._base.codec import digest
from rolegraph._graph.graph import Graph
from rolegraph._graph.spec.nodes import Thinker
from rolegraph._graph.spec.servers import ServerTools
from rolegraph._graph.tools.imports import import_reference, split_reference


def fingerprint(graph: Graph) -> str:
    """Digest a graph's files, its tools, its Python, and its models with their addresses."""
    family = graph.family()
    tools = [[name, tool.description] for g in family for name, tool in g.tools.items()]
    supplied = [reference for reference in graph.tool_files if not _is_python(reference)]
    models = [str(g.models.source(alias)) for g in family for _, alias in g.model_users()]
    code = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in _python_of(graph))
    picked = [split_reference(reference)[1] for reference in graph.tool_files]
    parts = graph.all_files(), tools, supplied, picked, code, models, _addresses(models)
    return digest(__version__, *parts)


def _is_python(reference: str) -> bool:
    return not reference.lower().endswith((".yaml", ".yml", ".json"))


def _addresses(models: list[str]) -> dict[str, str]:
    """Give variables such as OPENAI_BASE_URL: behind another address, a name is another model."""
    providers = tuple(f"{name.partition(':')[0].upper()}_" for name in models)
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(providers) and name.endswith(("_URL", "_BASE", "_HOST", "_ENDPOINT"))
    }


def _python_of(graph: Graph) -> set[Path]:
    """Find the files that a graph names, and those of the project that they import."""
    found, waiting = set[Path](), list(_named_by(graph))
    while waiting:
        if (file := waiting.pop().resolve()) not in found and file.is_file():
            found.add(file)
            with contextlib.suppress(SyntaxError, ValueError):  # Then it imports nothing.
                waiting += _imported_by(file)
    return found


def _named_by(graph: Graph) -> Iterator[Path]:
    supplied = filter(_is_python, graph.tool_files)
    references: list[tuple[str, Path | None]] = [(re.sub(r"^\w+=", "", r), None) for r in supplied]
    for member in graph.family():
        for name, node in member.spec.nodes.items():
            if isinstance(node, Thinker) and node.uses:
                references.append((node.uses, member.folder_at("nodes", name, "uses") or Path()))
        for index, entry in enumerate(member.spec.tools):
            folder = member.folder_at("tools", index) or Path()
            if isinstance(entry, str):
                references.append((entry, folder))
            elif isinstance(entry, ServerTools):
                scripts = (arg for arg in entry.mcp.args if arg.endswith(".py"))
                yield from (folder / (entry.mcp.cwd or "") / script for script in scripts)
    for reference, where in references:
        module = import_reference(split_reference(reference)[0], where)
        if file := getattr(module, "__file__", None):
            yield Path(file)


def _imported_by(file: Path) -> Iterator[Path]:
    """Yield each file that an import may mean, beside this one or under the working folder."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            folders = file.parents[level - 1 : level] if level else (file.parent, Path())
            for path in folders:
                for name in node.names:
                    place = path
                    for part in filter(None, f"{module}.{name.name}".split(".")):
                        yield from (place / f"{part}.py", place / part / "__init__.py")
                        place /= part
