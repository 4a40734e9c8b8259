"""Make a project from the starter, or from a shipped graph or case study and all it names."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rolegraph._base.diagnostics import suggest
from rolegraph._cli.editors import schema_files, with_modeline
from rolegraph._graph.source import read_file
from rolegraph._graph.source.files import library
from rolegraph.errors import RunError

# A graph names `../nodes/x.py` or a graph beside it; a case study, `rolegraph:nodes/x.py`.
_PREFIX = re.compile(r"(?:\.\./|rolegraph:)(?=(?:nodes|plans)/)|rolegraph:graphs/")
_NAMED = re.compile(r"(?:\.\./|rolegraph:)((?:nodes|plans|graphs)/[\w/.-]*\w)")
_BESIDE = re.compile(r"\bgraph: *([\w-]+\.yaml)")
_SHIPPED = re.compile(r"rolegraph:(?=(?:nodes|plans|graphs)/)")
_STUDY = re.compile(r"rolegraph:case_studies/(\w+/)")  # As an app names the one that it embeds.
_STARTER = ("agent.yaml", "tools.py", "agent.test.yaml")
_NOT_COPIED = ("__pycache__", ".rolegraph", ".langgraph_api")


@dataclass(frozen=True)
class Template:
    name: str
    kind: str
    description: str
    path: Path  # A graph's file, or a case study's folder.


def templates() -> dict[str, Template]:
    found = [Template(p.stem, "graph", _about(p), p) for p in _graphs(library() / "graphs")]
    for folder in sorted((library() / "case_studies").iterdir()):
        if tested := [path for path in _graphs(folder) if _scenarios_of(path).exists()]:
            found.append(Template(folder.name, "case study", _about(tested[0]), folder))
        elif (app := folder / "app.py").is_file():
            about = ast.get_docstring(ast.parse(app.read_text(encoding="utf-8"))) or ""
            found.append(Template(folder.name, "case study", about.partition("\n")[0], folder))
    return {template.name: template for template in found}


def create(folder: Path, name: str) -> list[Path]:
    """Fill a new or empty folder, and give the graphs to begin with. It replaces no file."""
    known = templates()
    template = known.get(Path(name).stem.replace("-", "_").lower())
    if template is None:
        raise RunError(f"Nothing shipped is called '{name}'. {suggest(name, known, 'names')}")
    files = _of_graph(template.path) if template.kind == "graph" else _of_study(template.path)
    _write(folder, files)
    if template.kind == "graph":
        return [folder / template.path.name]
    tested = [path for path in files if path.suffix == ".yaml" and _scenarios_of(path) in files]
    return [folder / path for path in sorted(tested)]


def create_starter(folder: Path) -> Path:
    """Write the starter agent into a folder, and give its graph. It replaces no file."""
    starter = Path(__file__).with_name("starter")
    _write(folder, {Path(name): (starter / name).read_bytes() for name in _STARTER})
    return folder / _STARTER[0]


def _write(folder: Path, files: dict[Path, bytes]) -> None:
    """Schemas that are there already are kept, so that one folder can take several agents."""
    try:
        if taken := [str(path) for path in files if (folder / path).exists()]:
            raise RunError(f"Nothing was copied, since {folder} already has {', '.join(taken)}.")
        schemas = {path: it for path, it in schema_files().items() if not (folder / path).exists()}
        for path, content in (files | schemas).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(with_modeline(path, content))
    except OSError as error:
        raise RunError(f"{folder} cannot be written: {error.strerror}.") from None


def _graphs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.yaml") if not path.name.endswith(".test.yaml"))


def _scenarios_of(graph: Path) -> Path:
    return graph.with_suffix(".test.yaml")


def _about(graph: Path) -> str:
    return " ".join(str(read_file(graph).data.get("description", "")).split())


def _of_graph(graph: Path) -> dict[Path, bytes]:
    """The graphs go at the top, with `nodes/` and `plans/` beside them."""
    files = {}
    for path in _closure([graph, _scenarios_of(graph)]):
        text, is_graph = path.read_text(encoding="utf-8"), path.parent == graph.parent
        target = Path(path.name) if is_graph else path.relative_to(library())
        files[target] = (_PREFIX.sub("", text) if is_graph else text).encode()
    return files


def _of_study(study: Path) -> dict[Path, bytes]:
    """What it uses of the library goes under `library/`, so that it too can be edited."""
    own = [
        p
        for p in study.rglob("*")
        if p.is_file() and not set(_NOT_COPIED) & set(p.parts[len(study.parts) :])
    ]
    files = {path.relative_to(study): path.read_bytes() for path in own}
    graphs = _graphs(study)
    for path in graphs:
        files[Path(path.name)] = _SHIPPED.sub("library/", path.read_text(encoding="utf-8")).encode()
    for path in _closure(graphs):
        if not path.is_relative_to(study):
            files["library" / path.relative_to(library())] = path.read_bytes()
    if (app := study / "app.py").is_file():
        text = app.read_text(encoding="utf-8")
        files[Path(app.name)] = _STUDY.sub(r"\1", text).encode()
        for name in _STUDY.findall(text):
            files |= {name / path: part for path, part in _of_study(study.parent / name).items()}
    return files


def _closure(files: list[Path]) -> list[Path]:
    found = [path for path in files if path.is_file()]
    for path in found:
        found += [p for p in dict.fromkeys(_named_in(path)) if p.is_file() and p not in found]
    return found


def _named_in(path: Path) -> Iterator[Path]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".yaml":
        yield from (library() / name for name in _NAMED.findall(text))
        yield from (path.with_name(name) for name in _BESIDE.findall(text))
    for node in ast.walk(ast.parse(text)) if path.suffix == ".py" else ():
        if isinstance(node, ast.ImportFrom):
            yield path.with_name(f"{node.module}.py")
        elif isinstance(node, ast.Import):
            yield from (path.with_name(f"{alias.name}.py") for alias in node.names)
