"""Hold a call to the rules of its tool: those of its own agent, and of each that it works for.

A rule with no value is no permission. After a crash, what the rules had decided stands: an attempt
that had begun is seen through, and one that was refused stays so.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from rolegraph._base.codec import digest, show
from rolegraph._base.diagnostics import Fault
from rolegraph._base.durations import seconds_of
from rolegraph._base.expressions import EvaluationError, Expression
from rolegraph._base.expressions.operations import exact
from rolegraph._base.expressions.readings import readings
from rolegraph._base.secrets import markers, mask_urls
from rolegraph._base.values import Unstorable, to_value
from rolegraph._engine.calls.evidence import Evidence, Read
from rolegraph._engine.calls.site import CallSite, Judgement
from rolegraph._engine.calls.subagents import next_child
from rolegraph._engine.context import Context
from rolegraph._graph.spec.policies import Confirm, Quota
from rolegraph._state.frame import CallState, Share
from rolegraph._state.records import AttemptRecord, RefusalRecord, StepRecord
from rolegraph.errors import ToolFailure

_UNREAD = "what its rules need can be read"
_ASKED = "the user can be asked to confirm"
_NO_VALUE = (EvaluationError, Unstorable, Fault)


@dataclass
class Refusal(Exception):
    sentence: str
    read: dict[str, Any] = field(default_factory=dict)
    why: str = ""  # It had no value. This may tell of a `given` read, so no model is shown it.
    kind: str = "refused"


class Rulebook:
    """The rules of one visit."""

    def __init__(self, context: Context, earlier: list[StepRecord], read: Read) -> None:
        self._context, self._earlier, self._read = context, earlier, read
        self.tools = {name for above in context.upwards() for name in above.graph.rules}

    def bound(self, tool: str) -> list[str]:
        rules = (above.graph.rules.get(tool) for above in self._context.upwards())
        return [name for policy in rules if policy for name in policy.bind]

    def _evidence(self, site: CallSite, args: dict[str, Any]) -> list[Evidence]:
        """Give that of each policy, the top agent's first."""
        places = [*self._context.places(site.order(self._context.frame))][::-1]
        rulers = ((above, order) for above, order in places if site.tool.name in above.graph.rules)
        return [Evidence.of(ruler, order, site, args) for ruler, order in rulers]

    async def bind(self, site: CallSite, args: dict[str, Any]) -> dict[str, Any]:
        """Add the bound arguments. One that has no value is left out, and `judge` then refuses."""
        frame, function = self._context.frame, site.tool.function
        names = self.bound(site.tool.name)
        args, found = {k: v for k, v in args.items() if k not in names}, dict[str, list[Any]]()
        seed = digest(frame.seed, frame.visit, site.step, site.item, site.purpose)
        for evidence in self._evidence(site, args):
            policy = evidence.policy
            await evidence.gather(policy.givens_of_bind, self._read, site, seed, afresh=True)
            for failure in evidence.failures.values():
                if failure.kind == "transient":
                    raise ToolFailure("transient", "what its rules need cannot be read just now")
            for name, expression in policy.bind.items():
                parameter = function.parameter(name)
                for world in evidence.worlds():
                    try:
                        value = to_value(expression(world))
                    except _NO_VALUE:
                        value = ...
                    is_unset = value is ... or (value is None and expression.names)
                    fits = not is_unset and (
                        not parameter or markers(value) or parameter.takes(value)
                    )
                    found.setdefault(name, []).append(value if fits else ...)
        agreed = {k: v[0] for k, v in found.items() if ... not in v and v.count(v[0]) == len(v)}
        if len(agreed) < len(found):
            return dict(self._context.vault.admit(args | agreed))
        return function.check(args | agreed, self._context.vault.admit)

    async def judge(self, call: CallState, site: CallSite) -> Judgement:
        """Raise a `ToolFailure` unless every rule allows the call's next attempt."""
        context, attempt = self._context, (call.id, call.attempts + 1)
        binds = not context.world.is_replay
        refused = self._refusals.get(attempt)
        has_begun = attempt in self._begun or next_child(call) in self._writing_agents
        judgement, shares = Judgement(), []
        try:
            for evidence in self._evidence(site, call.args):
                policy, seed = evidence.policy, digest(call.id, context.frame.lap)
                afresh = not (has_begun or refused)
                await evidence.gather(list(policy.given), self._read, site, seed, afresh=afresh)
                _require(evidence, call)
                shares += [_share(evidence, quota, call, context.tenant) for quota in policy.quota]
                if policy.confirm and (question := _question(evidence, policy.confirm, call)):
                    judgement.questions.append(context.vault.admit(question))
                judgement.scopes.append((policy, evidence.names))
        except Refusal as refusal:
            if not (binds and (has_begun or refused)):
                raise self.refuse(call, site, refusal) from None
        if binds and refused:
            raise ToolFailure(refused.kind, refused.sentence)
        call.shares = shares or None
        return judgement

    def refuse(self, call: CallState, site: CallSite, refusal: Refusal) -> ToolFailure:
        """Record a refusal, and give its failure."""
        admit = self._context.vault.admit
        record = RefusalRecord(
            visit=self._context.visit,
            call=call.id,
            attempt=call.attempts + 1,
            step=site.step,
            item=site.item,
            purpose=site.purpose,
            tool=call.tool,
            args=call.args,
            plan=call.plan,
            slot=call.slot,
            kind=refusal.kind,
            sentence=refusal.sentence,
            read=admit(refusal.read),
            why=admit(mask_urls(refusal.why)),
        )
        self._context.world.record(record)
        return ToolFailure(refusal.kind, refusal.sentence)

    @cached_property
    def _refusals(self) -> dict[tuple[str, int], RefusalRecord]:
        return {(r.call, r.attempt): r for r in self._earlier if isinstance(r, RefusalRecord)}

    @cached_property
    def _begun(self) -> set[tuple[str, int]]:
        return {record.id for record in self._earlier if isinstance(record, AttemptRecord)}

    @cached_property
    def _writing_agents(self) -> set[str]:
        writes = (r for r in self._earlier if isinstance(r, AttemptRecord) and r.effect != "read")
        return {part.partition("@")[0] for r in writes for part in r.visit.scope.split("/")}


def _refusal(evidence: Evidence, sentence: str, expression: Expression, why: str) -> Refusal:
    refusal = Refusal(sentence, readings(expression, evidence.names), why)
    if why and (cause := evidence.cause(expression.names)):
        refusal.why = f"a `given` read failed: {cause}"
        if cause.kind == "transient":
            refusal.kind, refusal.sentence = (
                "transient",
                f"it cannot be seen just now if {sentence}",
            )
    return refusal


def _value(evidence: Evidence, expression: Expression, sentence: str) -> Any:
    try:
        return expression(evidence.names)
    except _NO_VALUE as error:
        raise _refusal(evidence, sentence, expression, str(error)) from None


def _question(evidence: Evidence, confirm: Confirm, call: CallState) -> str | None:
    """A call that was asked about once is never made without a yes, whatever has changed since."""
    if confirm.when and call.question is None:
        try:
            is_odd = any(_is_nan(evidence.names.get(name)) for name in confirm.when.names)
            if not is_odd and not any(map(confirm.when, evidence.worlds())):
                return None
        except _NO_VALUE as error:
            raise _refusal(evidence, _ASKED, confirm.when, str(error)) from None
    question: str = _value(evidence, confirm.say, _ASKED)
    if not question.strip():
        raise _refusal(evidence, _ASKED, confirm.say, "the question is empty: give it a `when`")
    return question


def _is_nan(value: Any) -> bool:
    """It fails every comparison, and so would pass a rule such as `not amount > 100`."""
    return isinstance(value, float | Decimal) and Decimal(value).is_nan()


def _require(evidence: Evidence, call: CallState) -> None:
    policy = evidence.policy
    for sentence, condition in policy.require.items():
        for place, names in enumerate(evidence.worlds()):
            try:
                if odd := next((n for n in condition.names if _is_nan(names.get(n))), None):
                    raise EvaluationError(f"'{odd}' is not a number")
                if condition(names):
                    continue
                why = "a write that it looks up may have happened" if place else ""
                why = why or "its read failed" * bool(evidence.cause(condition.names))
            except _NO_VALUE as error:
                why = str(error)
            raise _refusal(evidence, sentence, condition, why)
    for name, expression in policy.bind.items():
        if name not in call.args:
            why = f"`{expression.text}` has no value that fits, or two policies differ on it"
            raise _refusal(evidence, f"its {name} is known", expression, why)
    for name in policy.given:
        if name not in evidence.names:
            raise _refusal(evidence, _UNREAD, Expression.of(name), f"'{name}' cannot be read")


def _share(evidence: Evidence, quota: Quota, call: CallState, tenant: str | None) -> Share:
    def number(expression: Expression) -> Decimal:
        value = _value(evidence, expression, quota.sentence)
        is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
        if not (is_number and Decimal(exact(value)).is_finite() and 0 <= value < 10**30):
            sentence = f"{expression.text} is a finite number that is not negative"
            raise _refusal(evidence, sentence, expression, f"it is {show(value, 60)}")
        return Decimal(exact(value))

    by = _value(evidence, quota.by, quota.sentence) if quota.by else None
    if quota.by and (by is None or markers(by)):
        raise _refusal(evidence, quota.sentence, quota.by, "`by` is None, or a secret")
    try:
        seconds = seconds_of(_value(evidence, quota.per, quota.sentence) or None)
    except Fault:
        raise _refusal(evidence, quota.sentence, quota.per, "`per` is no period") from None
    # Neither the limit nor the period is in the name, so that changing them keeps the count.
    name = digest(tenant, call.tool, quota.sum and quota.sum.text, quota.by and quota.by.text, by)
    amount = number(quota.sum) if quota.sum else Decimal(1)
    return Share(
        name=name, amount=amount, most=number(quota.max), seconds=seconds, sentence=quota.sentence
    )
