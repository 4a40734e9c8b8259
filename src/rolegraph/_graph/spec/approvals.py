"""What `approve` may hold: a condition alone, or one with terms that say who must approve."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from rolegraph._base.diagnostics import Fault
from rolegraph._base.expressions import Expression
from rolegraph._graph.spec.base import Expr, Model, Template, listed, parsed_by, without_blanks
from rolegraph._graph.spec.times import Duration

MOST_EDITS = 5  # Of one request. Its call's rules are judged after each, and that has a bound.


def _count(data: Any) -> Expression:
    count = Expression.of(data)
    if not count.names and not (count.text.isdecimal() and int(count.text)):
        raise Fault("wrong-type", f"`count` is {count.text}, not a whole number from 1.")
    return count


_Count = Annotated[Expression, parsed_by(_count), WithJsonSchema({"type": ["integer", "string"]})]
_Decisions = Annotated[list[Literal["approve", "edit", "reject"]], listed]


class Panel(Model):
    """Who answers a request, and for how long."""

    group: Annotated[Template | None, "Only its members may answer."] = None
    count: Annotated[_Count | None, "How many different people must approve."] = None
    decisions: Annotated[_Decisions | None, "What they may answer."] = None
    expires: Annotated[Duration | None, "How long they have, such as 48h."] = None
    then: Annotated[Panel | None, "Who is asked once it has expired."] = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_blanks(cls, data: Any) -> Any:
        return without_blanks(data, tuple(cls.model_fields))

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.then and not self.expires:
            raise Fault("missing-key", "`then` follows an expiry.", "Give `expires` beside it.")
        if self.decisions and self.decisions == ["reject"] * len(self.decisions):
            raise Fault("wrong-type", "nobody could approve.", "Add approve to `decisions`.")
        return self

    def chain(self) -> Iterator[Panel]:
        yield self
        yield from self.then.chain() if self.then else ()


class Terms(Panel):
    when: Annotated[Expr, "The condition under which it is asked."] = Field(
        default_factory=lambda: Expression.of(True)
    )
    say: Annotated[Template | None, "The request, in words."] = None

    @property
    def parts(self) -> list[Expression]:
        """All its expressions but the condition."""
        found = (part for it in self.chain() for part in (it.group, it.count, it.expires))
        return [part for part in (self.say, *found) if part]

    @property
    def worded(self) -> str:
        """Say who must approve, as `2 of leads within 48h, then managers`."""
        stages = []
        for it in self.chain():
            words = [it.count and it.count.text, it.count and it.group and "of"]
            words += [it.group.text if it.group else "people" if it.count else "someone"]
            words += [it.expires and f"within {it.expires.text}"]
            stages.append(" ".join(word for word in words if isinstance(word, str)))
        return ", then ".join(stages)


@dataclass(frozen=True)
class Approve(Expression):
    """The condition. Its `paths` are also those of its terms, which are worked out with it."""

    terms: Terms | None = None
    strays: tuple[str, ...] = ()  # The keys for which a mapping was read as an expression.

    @property
    def who(self) -> str:
        """Say in brackets who must approve, if it is not just anyone at any time."""
        return f" ({self.terms.worded})" if self.terms and self.terms.worded != "someone" else ""

    @property
    def worded(self) -> str:
        return self.text + self.who

    @classmethod
    def parse(cls, data: Any) -> Approve:
        keys = [*map(str, data)] if isinstance(data, Mapping) else []
        strays = tuple(key for key in keys if key not in Terms.model_fields)
        # Release 0.1 took any mapping for a condition, so only a slip among terms is an error.
        slips = (get_close_matches(key, Terms.model_fields, cutoff=0.75) for key in strays)
        is_misspelt = len(strays) < len(keys) and any(slips)
        if not keys or (strays and not is_misspelt and _is_expression(data)):
            when = Expression.of(data)
            return cls(when.text, when.paths, when.code, strays=strays)
        terms = Terms.model_validate(data)
        paths = dict.fromkeys(path for part in (terms.when, *terms.parts) for path in part.paths)
        return cls(terms.when.text, tuple(paths), terms.when.code, terms=terms)


def _is_expression(data: Any) -> bool:
    with contextlib.suppress(Fault):
        return bool(Expression.of(data))
    return False


Approval = Annotated[Approve, parsed_by(Approve.parse)]
