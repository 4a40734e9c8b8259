"""Let an editor complete and check a project's files, by way of the YAML language server.

Each file names its schema in a comment on its first line. That needs no editor's settings, and
leaves the file's data as it was. The server looks for the schema from the file's own folder.
"""

from __future__ import annotations

import json
from pathlib import Path

from rolegraph._cli.json_schema import FILES, file_schema
from rolegraph._graph.source import read_text
from rolegraph._graph.spec import PlanFile


def schema_files() -> dict[Path, bytes]:
    """Give each schema by its path in a project."""
    return {_path(kind): f"{json.dumps(file_schema(kind), indent=2)}\n".encode() for kind in FILES}


def with_modeline(path: Path, content: bytes) -> bytes:
    """Give a project's file with the comment that names its schema, if it has a schema."""
    if path.suffix != ".yaml" or not (kind := _kind_of(content)):
        return content
    schema = "../" * (len(path.parts) - 1) + _path(kind).as_posix()
    return f"# yaml-language-server: $schema={schema}\n".encode() + content


def _path(kind: str) -> Path:
    return Path("schemas", f"{kind}.json")


def _kind_of(content: bytes) -> str | None:
    """A project's other YAML files are inputs and action models."""
    data = read_text(content.decode(), "", is_json=False).data
    keys = {key for key in data if not key.startswith("x-")} if isinstance(data, dict) else set()
    if "scenarios" in keys:
        return "scenario"
    if keys & {"nodes", "extends"}:
        return "graph"
    return "plan" if "steps" in keys and keys <= PlanFile.model_fields.keys() else None
