"""Write a drawing or a page. A file is replaced whole, and only by one of its own kind."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from rolegraph.errors import RunError

DRAWINGS = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid"}
_SUFFIXES = DRAWINGS | {".html": "html", ".htm": "html"}
_NAMES = {"svg": "SVG", "dot": "DOT", "mermaid": "Mermaid", "html": "HTML"}
_OPENINGS = {
    "svg": r"(<[?!][^>]*>\s*)*<svg\b",
    "dot": r"(strict\s+)?(di)?graph(\s+(\w+|\"[^\n]*\"))?\s*\{",
    "mermaid": r"(flowchart|graph) +(TB|TD|BT|LR|RL)\b",
    "html": r"<!doctype html|<html\b",
}


def save(file: str, text: str, kind: str, *, is_private: bool = False) -> None:
    """A link is followed. Close any journal first: a look into its file drops SQLite's locks."""
    named = _SUFFIXES.get(Path(file).suffix.lower())
    if named not in (None, kind):
        wanted = next(suffix for suffix in _SUFFIXES if _SUFFIXES[suffix] == kind)
        raise RunError(
            f"'{file}' is a name for {_NAMES[str(named)]}, not {_NAMES[kind]}. End it in {wanted}."
        )
    try:
        path = Path(file).expanduser().resolve()
        if path.exists() and (why := _why_keep(path, kind)):
            what = f"is a link to '{path}', which" if Path(file).is_symlink() else "exists and"
            raise RunError(f"'{file}' {what} {why}, so it was left. Name another file.")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".rolegraph-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(text.encode())
            if is_private:
                draft.chmod(0o600)
            elif path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise RunError(f"'{file}' cannot be written: {error.strerror}.") from None
    except RuntimeError as error:  # Links in a circle, or the home of a user who does not exist.
        raise RunError(f"'{file}' cannot be written: {error}") from None


def _why_keep(path: Path, kind: str) -> str:
    if not path.is_file():
        return "is a folder" if path.is_dir() else "is not a regular file"
    with path.open("rb") as old:
        start = old.read(4096).decode("utf-8-sig", "replace")
    if start:
        is_alike = bool(re.match(_OPENINGS[kind], start.lstrip(), re.IGNORECASE))
    else:  # An empty file may be a lock or a marker, so its name must speak for it.
        is_alike = _SUFFIXES.get(path.suffix.lower()) == kind
    return "" if is_alike else f"does not hold {_NAMES[kind]}"
