"""The `@tool` decorator. It imports nothing heavy, since every tools file imports it."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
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
    certain: type[BaseException] | Sequence[type[BaseException]] | None = None,
    idempotent_for: float | str | dt.timedelta | None = None,
    approve: bool | str | Mapping[str, Any] | None = None,
    timeout: float | None = None,
    retry: int | None = None,
    backoff: float | None = None,
    concurrency: int | None = None,
    rate: str | None = None,
    hedge: float | None = None,
) -> Callable[[F], F]: ...


def tool(function: Any = None, /, **options: Any) -> Any:
    """Declare a sync or async function as a tool, with `@tool` or `@tool(effect="read", …)`.

    Gives back the same function, which can still be called as before.

    These options say how plans and models see the tool:

    - `name`: what plans call it. The default is the function's name.
    - `description`: what models are told of it. The default is its docstring.
    - `parameters`, `returns`: JSON Schemas to use in place of its annotations.

    `certain` names the only exceptions that prove that a write did not happen. With it any other
    leaves the write in doubt, but for `raise ToolFailure(…) from None`.

    These are its policy, which a graph's `policies` can add to or override:

    - `effect`: `"read"` or `"write"`. It decides which steps wait for which.
    - `touches`: the resources that it reads or changes. The default is all of them.
    - `key`: text with `{argument}` in it. The write is made once for each key, in all runs.
    - `idempotent_for`: how long its provider keeps an idempotency key, such as `"23h"`. A write
      that has been in doubt for longer is not sent again. The default is `"forever"`.
    - `approve`: `True`, or a condition on its arguments, under which a person must approve a
      call. A graph cannot take this away.
    - `timeout`: the seconds allowed for one try.
    - `retry`: the number of further tries after a transient failure.
    - `backoff`: the seconds before the first further try. The wait doubles each time.
    - `concurrency`: the most calls of it at once, in one run.
    - `rate`: the most calls that one process starts in a period, such as `"5/second"`.
    - `hedge`: the seconds after which a slow read is made again, beside the first try.

    Raises `TypeError` if an option is given without its name. The options themselves are checked
    when a graph loads the tool, and a wrong one raises `GraphError` there.
    """

    def declare(function: F) -> F:
        if not callable(function):
            raise TypeError("@tool takes its options by name, as in @tool(name='search')")
        setattr(function, MARK, {key: value for key, value in options.items() if value is not None})
        return function

    return declare if function is None else declare(function)
