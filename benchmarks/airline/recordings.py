"""Read the recorded conversations, and the data that each of them began with."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ValidationError

Label = Literal["read", "failed", "expected", "passed", "unexpected"]
LABELS: tuple[Label, ...] = get_args(Label)
Row = dict[str, Any]
_Model = TypeVar("_Model", bound=BaseModel)


class DataError(Exception):
    """The data folder lacks a file, or holds one that cannot be read."""


class Call(BaseModel, frozen=True):
    tool: str
    args: Row
    result: Any
    label: Label

    @property
    def gave_error(self) -> bool:
        return isinstance(self.result, str) and self.result.startswith("Error")


class Conversation(BaseModel, frozen=True):
    task: int | str | None = None
    trial: int | str | None = None
    user_id: str
    calls: list[Call]


class Tables(BaseModel, frozen=True):
    users: dict[str, Row]
    reservations: dict[str, Row]
    flights: dict[str, Row]


def read(folder: Path) -> tuple[Tables, list[Conversation]]:
    """Give the folder's data and conversations, or raise `DataError`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    db, runs = folder / "airline_db.json", folder / "airline_runs.jsonl"
    tables = _parse(Tables, _content(db), str(db))
    lines = enumerate(_content(runs).splitlines(), 1)
    return tables, [_parse(Conversation, line, f"{runs}:{n}") for n, line in lines if line.strip()]


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None


def _parse(model: type[_Model], text: bytes, where: str) -> _Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise DataError(": ".join(filter(None, [where, field, first["msg"]]))) from None
