"""Read the STRIPS part of PDDL, and refuse the rest by name.

Nothing is skipped: a planner that ignored a `when` would prove things of another model. But
`:requirements` only says what a file might use, and published ones often claim more than they do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._strips.builder import Builder, Draft, Refusal, Word, name_of, number_of
from rolegraph._strips.sexpr import Group, read_brackets
from rolegraph._strips.strips import EQUALS, Condition, Task

Item: TypeAlias = Word | Group
Sections: TypeAlias = dict[str, list[Group]]

TOTAL = "total-cost"

_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":metric"),
}
_ACTION_KEYS = (":parameters", ":precondition", ":effect")
_SUPPORTED = "Only STRIPS is, with typing, negative preconditions, equality and action costs."
_NUMERIC = "The only use of numbers is (increase (total-cost) …) in an effect."
_INSTEAD = {
    "forall": "Write the fact out for each object, inside (and …).",
    "exists": "Name one object, or add a parameter to the action.",
    "or": "Choose one alternative, or write an action for each.",
    "imply": "Write an action for each case.",
    "when": "Write an action for each case, with the condition in its precondition.",
    "either": "Give the types a common parent, and use that.",
    ":durative-action": "Write it as an :action, with no duration.",
    **dict.fromkeys(("<", "<=", ">", ">=", "+", "-", "*", "/"), _NUMERIC),
    **dict.fromkeys(("increase", "decrease", "assign", "scale-up", "scale-down"), _NUMERIC),
    **dict.fromkeys(("oneof", "probabilistic", "unknown", "preference"), _SUPPORTED),
    **dict.fromkeys((":derived", ":axiom", ":constraints", ":process", ":event"), _SUPPORTED),
    **dict.fromkeys((":task", ":method", ":htn", ":timeless", ":length"), _SUPPORTED),
    **dict.fromkeys((":duration", ":vars", ":observe"), _SUPPORTED),
}


def read_pddl(domain: str, problem: str, names: tuple[str, str] = ("domain", "problem")) -> Task:
    """Read two texts, called `names` in messages, or raise `GraphError`."""
    reader = _Reader(declare_objects="Add a new one to (:objects …).")
    domain_name = reader.domain(read_brackets(domain, names[0]))
    reader.stop_if_wrong()
    return reader.task(domain_name, reader.problem(read_brackets(problem, names[1]), domain_name))


class _Reader(Builder):
    _is_open_world = False

    def domain(self, form: Group) -> str:
        name, sections = self._sections(form, "domain")
        known = len(self.problems)
        with self.part():
            self.add_types(_typed(_body(sections, ":types")))
        with self.part():
            self.add_objects(_typed(_body(sections, ":constants")))
        self.constants.update(self.objects)
        for item in _body(sections, ":predicates"):
            with self.part():
                head, rest = _headed(item, "a predicate, such as (on ?x ?y)")
                self.declare(head, _typed(rest))
        with self.part():
            self._functions(_body(sections, ":functions"))
        if len(self.problems) > known:  # Each use of a broken declaration would be reported too.
            self.stop_if_wrong()
        for action in sections.get(":action", []):
            with self.part():
                self._action(action)
        return name

    def problem(self, form: Group, domain: str) -> str:
        name, sections = self._sections(form, "problem")
        for section in sections.get(":domain", []):
            if [item.text for item in section.items[1:] if isinstance(item, Word)] != [domain]:
                message, hint = "it names another domain.", f"Write (:domain {domain})."
                self.problems.append(section.place(Fault("unknown-name", message, hint)))
        known = len(self.problems)
        with self.part():
            self.add_objects(_typed(_body(sections, ":objects")))
        if len(self.problems) > known:
            self.stop_if_wrong()
        for item in _conjuncts(_body(sections, ":init")):
            with self.part():
                self._initial(item)
        for item in _conjuncts(_body(sections, ":goal")):
            with self.part():
                self.goal.append(self._condition(item, None))
        for key, given in ((":init", ":init" in sections), (":goal", _body(sections, ":goal"))):
            if not given:
                fault = Fault("missing-key", f"the problem has no {key}.", f"Add ({key} …).")
                self.problems.append(form.place(fault))
        for section in sections.get(":metric", []):
            with self.part():
                _check_metric(section)
        return name

    def _sections(self, form: Group, kind: str) -> tuple[str, Sections]:
        name, sections = "", Sections()
        with self.part():
            match form.items:
                case [Word(), Group([Word(), Word() as word]) as title, *_] if (
                    form.head == "define" and title.head == kind
                ):
                    name = name_of(word)
                case _:
                    message = f"a {kind} must begin with (define ({kind} NAME)."
                    raise Refusal(form.place, "syntax", message)
        self.stop_if_wrong()
        for item in form.items[2:]:
            with self.part():
                head, rest = _headed(item, f"a section, such as ({_SECTIONS[kind][3]} …)")
                _check_key(head, _SECTIONS[kind], f"sections of a {kind}")
                if head.text in sections and head.text != ":action":
                    message = f"there are two {head.text} sections."
                    raise Refusal(head.place, "repeated-key", message, "Join them.")
                sections.setdefault(head.text, []).append(Group([head, *rest], item.place))
        for item in _body(sections, ":requirements"):
            with self.part():
                self._is_open_world |= _word(item, "a requirement").text == ":open-world"
        return name, sections

    def _functions(self, items: Sequence[Item]) -> None:
        stream = iter(items)
        for item in stream:
            if isinstance(item, Word) and item.text == "-":
                kind = _word(next(stream, item), "'number'")
                if kind.text != "number":
                    raise _unsupported(
                        kind, "A function gives a number.", "a function of the type "
                    )
            elif not _is_total(item):
                head, rest = _headed(item, "a function, such as (distance ?a ?b)")
                self.declare(head, _typed(rest), is_function=True)

    def _action(self, form: Group) -> None:
        name = _word(form.items[1] if form.items[1:] else Group([], form.place), "a name")
        parts: dict[str, Group] = {}
        stream = iter(form.items[2:])
        for item in stream:
            key = _word(item, ":parameters, :precondition or :effect")
            _check_key(key, _ACTION_KEYS, "parts of an action")
            if key.text in parts:
                message = f"{key.text} stands twice."
                raise Refusal(key.place, "repeated-key", message, "Join them with (and …).")
            if not isinstance(value := next(stream, key), Group):
                raise _expected(value, f"(…) after {key.text}")
            parts[key.text] = value
        parameters, needs, effects = (parts.get(k, Group([], form.place)) for k in _ACTION_KEYS)
        action = self.add_action(name, _typed(parameters.items))
        for item in _conjuncts([needs]):
            with self.part():
                action.needs.append(self._condition(item, action))
        for item in _conjuncts([effects]):
            with self.part():
                self._effect(item, action)

    def _condition(self, item: Item, action: Draft | None) -> Condition:
        words, is_true = self._literal(item)
        if self._is_open_world and not is_true and words[0].text != EQUALS:
            message = "a negative condition is not supported under ':open-world'."
            hint = "Remove that requirement, if a fact that is not listed is false."
            raise Refusal(item.place, "unsupported", message, hint)
        return self.condition(words, is_true, action)

    def _effect(self, item: Item, action: Draft) -> None:
        match item:
            case Group([_, target, amount]) if item.head == "increase" and _is_total(target):
                if action.cost is not None:
                    message = "a second 'increase' is not supported."
                    raise Refusal(item.place, "unsupported", message, "Sum them.")
                if isinstance(amount, Word):
                    action.cost = number_of(amount)
                else:
                    action.cost = self.function(self._words(amount), action)
            case _:
                words, is_true = self._literal(item)
                (action.adds if is_true else action.deletes).append(self.fact(words, action))

    def _initial(self, item: Item) -> None:
        match item:
            case Group([_, Group() as target, Word() as value]) if item.head == EQUALS:
                if not _is_total(target):
                    self.add_value(self._words(target), value)
                elif number_of(value):
                    raise _unsupported(value, "Start it at 0.", "a total-cost that starts at ")
            case Group([_, Word() as time, Group()]) if (
                item.head == "at" and time.text[0].isdigit()
            ):
                raise _unsupported(time, _SUPPORTED, "a timed initial literal, at ")
            case _:
                self.add_initial(*self._literal(item))

    def _literal(self, item: Item) -> tuple[list[Word], bool]:
        """Give a fact's words, and whether it stands without `not`."""
        if not isinstance(item, Group) or item.head != "not":
            return self._words(item), True
        if len(item.items) != 2:
            raise _expected(item, "one fact inside (not …)")
        if isinstance(inner := item.items[1], Group) and inner.head in ("and", "not"):
            head, _ = _headed(inner, "a fact")
            raise _unsupported(head, "Negate single facts only.", "'not' around ")
        return self._words(inner), False

    def _words(self, item: Item) -> list[Word]:
        head, rest = _headed(item, "a fact in brackets, as (predicate object …)")
        is_declared = head.text in self.predicates or head.text in self.functions
        if head.text in _INSTEAD and not is_declared:
            raise _unsupported(head, _INSTEAD[head.text])
        if head.text == EQUALS and any(isinstance(term, Group) for term in rest):
            raise _unsupported(head, _NUMERIC, "comparing numbers with ")
        return [head, *(_word(term, f"an argument of '{head.text[:40]}'") for term in rest)]


def _body(sections: Sections, key: str) -> list[Item]:
    return [item for section in sections.get(key, []) for item in section.items[1:]]


def _conjuncts(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Group) and (item.head == "and" or not item.items):
            yield from _conjuncts(item.items[1:])
        else:
            yield item


def _typed(items: Sequence[Item]) -> list[tuple[Word, Word | None]]:
    """Read `a b - kind c` as pairs."""
    pairs: list[tuple[Word, Word | None]] = []
    waiting: list[Word] = []
    stream = iter(items)
    for item in stream:
        if (word := _word(item, "a name")).text != "-":
            waiting.append(word)
        elif waiting and (kind := next(stream, None)):
            pairs += [(name, _word(kind, "a type")) for name in waiting]
            waiting = []
        else:
            raise _expected(word, "names, then '-', then one type")
    return [*pairs, *((name, None) for name in waiting)]


def _is_total(item: Item) -> bool:
    return isinstance(item, Group) and item.head == TOTAL and len(item.items) == 1


def _check_metric(section: Group) -> None:
    match section.items:
        case [_, Word() as way, what] if way.text == "minimize" and _is_total(what):
            return
    message = "this :metric is not supported."
    hint = "Remove it, or write (:metric minimize (total-cost))."
    raise Refusal(section.place, "unsupported", message, hint)


def _check_key(key: Word, choices: Sequence[str], plural: str) -> None:
    if key.text in _INSTEAD:
        raise _unsupported(key, _INSTEAD[key.text])
    if key.text not in choices:
        message = f"'{key.text[:200]}' does not belong here."
        hint = suggest(key.text[:200], choices, plural)
        raise Refusal(key.place, "unknown-key", message, hint)


def _headed(item: Item, what: str) -> tuple[Word, list[Item]]:
    match item:
        case Group([Word() as head, *rest]):
            return head, rest
    raise _expected(item, what)


def _word(item: Item, what: str) -> Word:
    if isinstance(item, Word):
        return item
    if item.head in _INSTEAD:
        raise _unsupported(_headed(item, what)[0], _INSTEAD[item.head])
    raise _expected(item, what)


def _expected(item: Item, what: str) -> Refusal:
    found = f"'{item.spelling[:40]}'" if isinstance(item, Word) else f"({item.head[:40]} …)"
    return Refusal(item.place, "syntax", f"expected {what}, but found {found}.")


def _unsupported(word: Word, hint: str, lead: str = "") -> Refusal:
    return Refusal(word.place, "unsupported", f"{lead}'{word.text[:200]}' is not supported.", hint)
