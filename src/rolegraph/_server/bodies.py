"""What programs send, read with its numbers exact, and what they are sent."""

from __future__ import annotations

import json
from typing import Annotated, Any, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rolegraph._base.values import Written
from rolegraph._views.terminal.output import json_text
from rolegraph.errors import (
    InputError,
    Malformed,
    NotAllowed,
    RolegraphError,
    RunError,
    RunNotFound,
)
from rolegraph.run import RunInfo

_STATUSES = {RunNotFound: 404, NotAllowed: 403, Malformed: 422, InputError: 422, RunError: 409}

B = TypeVar("B", bound=BaseModel)
_Name = Annotated[str, Field(min_length=1, max_length=200)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewRun(_Body):
    input: dict[str, Any] = {}
    id: _Name | None = Field(None, description="The same id again gives the same run.")
    thread: _Name | None = None
    labels: dict[str, _Name | int] = {}


class Message(_Body):
    text: str = Field(min_length=1)
    id: _Name | None = Field(None, description="The same id again gives the same turn.")
    input: dict[str, Any] = Field({}, description="The graph's other inputs.")
    labels: dict[str, _Name | int] = {}


class Answers(_Body):
    answers: dict[str, Any] = Field(description="By the ids of requests. With none, it resumes.")


class Handled(_Body):
    note: str = Field(min_length=1)


class Event(_Body):
    name: str = Field(min_length=1, max_length=1000)
    data: Any = None
    id: _Name | None = Field(None, description="An event whose id has come before is dropped.")


class HookEvent(Event):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # Some providers number their events.

    tenant: _Name | None = None


def parsed(text: str | bytes) -> Any:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    try:
        return json.loads(text, parse_float=Written, parse_constant=refuse)
    except (ValueError, RecursionError, ArithmeticError) as error:
        raise Malformed(f"This is not JSON: {error}.") from None


async def read(request: Request, kind: type[B]) -> B:
    data = parsed(await request.body())
    if not isinstance(data, dict):
        raise Malformed("The body must be a JSON object.")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise Malformed(worded(error.errors())) from None


def worded(errors: Any) -> str:
    return " ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}." for it in errors[:5])


def described(kind: type[BaseModel]) -> dict[str, Any]:
    """Give a body's part of the OpenAPI document."""
    content = {"application/json": {"schema": kind.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def as_json(data: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(json_text(data), status, headers, "application/json")


def shown(run: RunInfo) -> dict[str, Any]:
    has_reply = run.status in ("done", "escalated", "waiting")
    return vars(run) | {"reply": run.reply if has_reply else None}


def status_of(error: RolegraphError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)


def message_of(error: RolegraphError) -> str:
    if isinstance(error, InputError):
        text = " ".join(f"{it.message} {it.hint}".strip() for it in error.problems)
        return text[:1].upper() + text[1:]
    return str(error)
