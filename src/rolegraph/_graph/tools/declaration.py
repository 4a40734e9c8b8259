"""The `@tool` decorator. It imports nothing heavy, since every tools file imports it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

MARK = "__rolegraph_tool__"


@overload
def tool(function: F, /) -> F: ...


@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    parameters: dict[str, Any] | None = None,
    returns: dict[str, Any] | None = None,
    effect: Literal["read", "write"] | None = None,
    touches: str | Sequence[str] | None = None,
    key: str | None = None,
    approve: bool | str | None = None,
    timeout: float | None = None,
    retry: int | None = None,
    backoff: float | None = None,
    concurrency: int | None = None,
    rate: str | None = None,
    hedge: float | None = None,
) -> Callable[[F], F]: ...


def tool(function: Any = None, /, **options: Any) -> Any:
    """Declare a sync or async function a tool. The function stays callable as it was.

    Models are shown its docstring and annotations, unless `description` and the JSON Schemas
    `parameters` and `returns` say otherwise. The other options are those of a policy.
    """

    def declare(function: F) -> F:
        if not callable(function):
            raise TypeError("@tool takes its options by name, as in @tool(name='search')")
        setattr(function, MARK, {key: value for key, value in options.items() if value is not None})
        return function

    return declare if function is None else declare(function)
