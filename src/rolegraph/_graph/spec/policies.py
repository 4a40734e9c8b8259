"""A tool's policy: its effect, its limits, and the rules that every call of it must pass."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import model_validator

from rolegraph._base.codec import show
from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import seconds_of
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._graph.spec.approvals import Approval
from rolegraph._graph.spec.base import (
    Backoff,
    Expr,
    Model,
    Name,
    Names,
    Positive,
    Retry,
    Seconds,
    Template,
    Timeout,
    one_or_more,
    parsed_by,
    without_blanks,
)
from rolegraph._graph.spec.steps import ToolCall
from rolegraph._graph.spec.times import duration, text_or_number

RULES = ("bind", "given", "require", "confirm", "quota")

_PERIODS = {
    name: seconds
    for names, seconds in {
        "s sec second seconds": 1,
        "min minute minutes": 60,
        "h hour hours": 3600,
        "d day days": 86400,
    }.items()
    for name in names.split()
}


class Rate(NamedTuple):
    calls: int
    seconds: float

    @classmethod
    def of(cls, data: Any) -> Rate:
        found = re.fullmatch(r"(\d{1,9}) */ *(\d{0,9}) *([a-z]+)", str(data).strip().lower())
        if not (found and int(found[1]) and int(found[2] or 1) and found[3] in _PERIODS):
            hint = "Write it as 5/second, 100/minute, 1000/hour, 20/day or 3/10s."
            raise Fault("wrong-type", f"`{data}` is not a rate.", hint)
        return cls(int(found[1]), int(found[2] or 1) * _PERIODS[found[3]])


def _lifetime(data: Any) -> float:
    if data == "forever":
        return math.inf
    with contextlib.suppress(Fault, EvaluationError):
        if isinstance(data, str) and not (expression := Expression.of(data)).names:
            data = expression({})
    try:
        return seconds_of(data)
    except Fault:
        hint = "Write seconds, text such as 30m, 23h or 3d, or forever."
        message = f"`idempotent_for` is {show(data, 60)}, which is not a duration."
        raise Fault("wrong-type", message, hint) from None


def _period(data: Any) -> Expression:
    period = duration(data)
    if not period.names and not seconds_of(period({})):
        raise Fault("wrong-type", "a period of no length limits nothing.", "Write one, as 1d.")
    return period


_Period = Annotated[Expression, parsed_by(_period), text_or_number]
_Call = Annotated[ToolCall, parsed_by(ToolCall.of)]
_Rate = Annotated[Rate, parsed_by(Rate.of)]
_Lifetime = Annotated[float, parsed_by(_lifetime), text_or_number]


class Quota(Model):
    """A limit on a tool's writes, over all the runs in a journal."""

    sum: Annotated[Expr | None, "What each call adds. Without it, calls are counted."] = None
    max: Annotated[Expr, "The most that the period may hold."]
    per: Annotated[_Period, "The length of the sliding period, such as 1d."]
    by: Annotated[Expr | None, "Count separately for each value of this."] = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_blanks(cls, data: Any) -> Any:
        return without_blanks(data, ("sum", "by"))

    @property
    def sentence(self) -> str:
        what = f"the sum of {self.sum.text}" if self.sum else "the number of calls"
        each = f" for each {self.by.text}" if self.by else ""
        return f"{what}{each} is at most {self.max.text} in {self.per.text}"


class Confirm(Model):
    """A question for the person in the conversation. The short form is `say` alone."""

    short_form = "say"

    say: Annotated[Template, "The question, with {expression} in it."]
    when: Annotated[Expr | None, "Ask only if this holds."] = None

    @property
    def sentence(self) -> str:
        condition = f"if {self.when.text}, " if self.when else ""
        return f"{condition}the user confirms: {self.say.text}"


class Policy(Model):
    """Rules for every call of one tool, whoever wrote the plan."""

    effect: Annotated[Literal["read", "write"] | None, "What the tool does to the world."] = None
    touches: Annotated[Names | None, "The resources that it reads or changes."] = None
    key: Annotated[
        Template | None, "Text with {argument} in it. A write is made once for each key."
    ] = None
    idempotent_for: Annotated[
        _Lifetime | None, "How long its provider keeps an idempotency key, such as 23h, or forever."
    ] = None
    approve: Annotated[
        Approval | None, "A condition over its arguments, under which a person must approve."
    ] = None
    timeout: Timeout | None = None
    retry: Retry | None = None
    backoff: Backoff | None = None
    concurrency: Annotated[Positive | None, "Calls of it at once."] = None
    rate: Annotated[_Rate | None, "The most calls of it in this process, such as 5/second."] = None
    hedge: Annotated[
        Seconds | None, "Seconds after which a read is made again, beside the first try."
    ] = None

    bind: Annotated[dict[str, Expr], "Arguments that the graph fills in, unseen by a model."] = {}
    given: Annotated[dict[Name, _Call], "Reads that the rules need, made afresh each time."] = {}
    require: Annotated[dict[str, Expr], "Conditions by sentence. A false one refuses a call."] = {}
    confirm: Annotated[Confirm | None, "A question for the person in the conversation."] = None
    quota: Annotated[list[Quota], one_or_more, "Limits on its writes, over all runs."] = []

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_would_fail_open(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "certain" in data:
            message = "`certain` holds Python classes, so a policy cannot give it."
            raise Fault("unknown-key", message, "Write it as @tool(certain=[CardError, …]).")
        return without_blanks(data, ("idempotent_for", *RULES))

    @cached_property
    def has_rules(self) -> bool:
        """Whether it judges a call. An `approve` that looks back is judged as rules are."""
        looks_back = self.approve and any(p[:2] == ("meta", "calls") for p in self.approve.paths)
        return bool(looks_back) or any(getattr(self, key) for key in RULES)

    @property
    def sentences(self) -> list[str]:
        """Say what each of its rules asks of a call."""
        found = [f"its {name} is {value.text}" for name, value in self.bind.items()]
        found += [*self.require, *(quota.sentence for quota in self.quota)]
        return found + ([self.confirm.sentence] if self.confirm else [])

    def expressions(self) -> Iterator[tuple[tuple[str | int, ...], Expression]]:
        """Yield the expressions of its rules, each with the keys that lead to it."""
        yield from ((("bind", name), value) for name, value in self.bind.items())
        for name, call in self.given.items():
            yield from ((("given", name), part) for part in call.parts)
        yield from ((("require", name), value) for name, value in self.require.items())
        for key in ("say", "when") if self.confirm else ():
            yield from [(("confirm", key), part)] if (part := getattr(self.confirm, key)) else ()
        for index, quota in enumerate(self.quota):
            for key in ("sum", "max", "per", "by"):
                yield from [(("quota", index, key), part)] if (part := getattr(quota, key)) else ()

    def givens_behind(self, names: list[str]) -> list[str]:
        """List the `given` reads that these names need, at first hand or through another."""
        found = [name for name in dict.fromkeys(names) if name in self.given]
        for name in found:
            read = dict.fromkeys(path[0] for path in self.given[name].paths)
            found += [other for other in read if other in self.given and other not in found]
        return found

    @cached_property
    def givens_of_bind(self) -> list[str]:
        return self.givens_behind([name for value in self.bind.values() for name in value.names])

    def fixes(self, argument: str) -> bool:
        """Whether an argument is bound, or a bound one rests on it. No edit may change it."""
        paths = [path for value in self.bind.values() for path in value.paths]
        paths += [path for name in self.givens_of_bind for path in self.given[name].paths]
        return argument in self.bind or any(
            path[0] == argument or path[:2] in (("args",), ("args", argument)) for path in paths
        )
