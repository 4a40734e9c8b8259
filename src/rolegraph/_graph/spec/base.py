"""The building blocks of every file's pydantic models.

`rolegraph schema` is derived from the models. Text in `Annotated` describes a key to editors, and
`WithJsonSchema` says what a file may write where the Python type does not.
"""

import difflib
import keyword
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from rolegraph._base.diagnostics import Fault, python_object, suggest
from rolegraph._base.expressions import CONSTANTS, Expression
from rolegraph._base.values import Written
from rolegraph._graph.spec.habits import advice_on

RESERVED = ("input", "state", "failures", "meta")
DEFAULT_TIMEOUT = 300.0
MOST_DOUBLINGS = 10  # Of a back-off.


def _unknown(marked: tuple[str, type["Model"]]) -> None:
    key, model = str(marked[0]), marked[1]
    known, advice = _keys(model), advice_on(model.__name__, key)
    hint = suggest("" if advice else key, known, "keys", most=len(known))
    if key.endswith(")") or "=" in key:
        hint = "YAML splits {...} at each comma. Put the whole call in quotes."
    elif not difflib.get_close_matches(key, known, cutoff=0.8):
        advice = advice or model.other_keys
    raise Fault("unknown-key", f"'{key}' is not a key here.", f"{advice} {hint}".strip())


@cache
def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


class Model(BaseModel):
    """A frozen part of a file, in which an unknown key is an error that names the known ones."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_unknown)]] = Field(init=False)
    short_form: ClassVar[str | None] = None  # The key whose value may stand for the whole part.
    other_keys: ClassVar[str] = ""  # Advice on a key that is like none of its own.

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return {cls.short_form: data} if cls.short_form else data
        known = _keys(cls)
        for key in ("approve", "when", "max"):  # Left blank, each would fail open.
            if key in known and data.get(key, ...) is None:
                raise Fault("wrong-type", f"`{key}` is empty.", "Give it a value, or remove it.")
        return {key: value if key in known else (key, cls) for key, value in data.items()}

    def overlaid(self, other: Self) -> Self:
        """Give a copy in which the keys that `other` sets have its values."""
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})


def without_blanks(data: Any, keys: tuple[str, ...]) -> Any:
    """Left blank, each of these keys would fail open."""
    for key in keys if isinstance(data, Mapping) else ():
        if data.get(key, ...) in (None, "", [], {}):
            raise Fault("wrong-type", f"`{key}` is empty.", "Give it a value, or remove it.")
    return data


def parsed_by(parse: Callable[[Any], Any]) -> GetPydanticSchema:
    """Mark a field whose value is whatever `parse` makes of the file's data."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(parse))


def _text(data: Any) -> str:
    if isinstance(data, Written):
        return str(data.exact)
    if isinstance(data, str) or type(data) in (int, float):
        return str(data)
    if what := python_object(data):
        hint = "Write text, with {expression} where a value goes in."
        raise Fault("wrong-type", f"this must be text, but it is {what}.", hint)
    hint = "Put it in quotes."
    if isinstance(data, dict):
        hint = "YAML reads a leading '{', or ': ' inside text, as a mapping. Put it in quotes."
    raise Fault("wrong-type", "this must be text.", hint)


def _name(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)  # As the parser of expressions does.
    if not name.isidentifier() or name.startswith("__"):
        hint = "Use letters, digits and underscores, and begin with a letter."
        raise Fault("bad-name", f"'{name}' cannot be a name.", hint)
    return name


def _free_name(name: str) -> str:
    if keyword.iskeyword(name) or name in CONSTANTS or name in RESERVED:
        raise Fault("bad-name", f"'{name}' is a reserved word.", "Choose another name.")
    return name


listed = BeforeValidator(lambda data: [data] if isinstance(data, str) else data)
one_or_more = BeforeValidator(lambda data: data if isinstance(data, list | tuple) else [data])
_prose = WithJsonSchema({"type": ["string", "number"]})
from_one = WithJsonSchema({"type": "integer", "minimum": 1})
not_negative = WithJsonSchema({"type": "number", "minimum": 0})

Text = Annotated[str, BeforeValidator(_text), _prose]
Names = Annotated[list[str], listed]
Key = Annotated[str, AfterValidator(_name)]
Name = Annotated[Key, AfterValidator(_free_name)]
Expr = Annotated[Expression, parsed_by(Expression.of)]
Template = Annotated[Expression, parsed_by(lambda data: Expression.template(_text(data))), _prose]
Flag = StrictBool
Count = Annotated[int, Field(strict=True, ge=0), WithJsonSchema({"type": "integer", "minimum": 0})]
Positive = Annotated[int, Field(strict=True, ge=1), from_one]
Seconds = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False), not_negative]
Pause = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False), not_negative]
Retry = Annotated[Count, "Further tries after a transient failure."]
Backoff = Annotated[Pause, "Seconds before the first further try. It doubles."]
Timeout = Annotated[Seconds, "Seconds for one try."]
