"""Check the parts of an action model as a reader finds them, and make a `Task` of them.

The YAML and PDDL readers share this, so both forms have the same rules and the same messages.
A model may have written the text: each message says what would be right.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from rolegraph._base.diagnostics import Fault, plural, suggest
from rolegraph._strips import strips
from rolegraph._strips.strips import EQUALS, ROOT_TYPE, Action, Atom, Condition, Task
from rolegraph.errors import GraphError, Problem

MAX_PROBLEMS = 20
MAX_PARAMETERS = 32
MAX_TYPE_DEPTH = 64
NAME = r"\w(?:[\w.-]{0,198}[\w-])?"

_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{0,6})?|\.[0-9]{1,6}")
_RESERVED = {"and", "not", "or", "imply", "forall", "exists", "when", "either", "total-cost"}

Place: TypeAlias = Callable[[Fault], Problem]


class Word(NamedTuple):
    """A name or a number as it was written, and the means to report a fault at it."""

    spelling: str
    place: Place

    @property
    def text(self) -> str:
        return self.spelling.lower()


Typed: TypeAlias = Sequence[tuple[Word, Word | None]]


class Refusal(Exception):
    """One part of a file is wrong. Reading goes on with the next."""

    def __init__(self, place: Place, code: str, message: str, hint: str = "") -> None:
        self.problem = place(Fault(code, message, hint))


@dataclass
class Draft:
    """An action whose parts are still being read."""

    parameters: dict[str, str]
    needs: list[Condition] = field(default_factory=list)
    adds: list[Atom] = field(default_factory=list)
    deletes: list[Atom] = field(default_factory=list)
    cost: Fraction | Atom | None = None

    def finished(self, name: str, usual_cost: Fraction) -> Action:
        parts = tuple(self.needs), tuple(self.adds), tuple(self.deletes)
        return Action(name, self.parameters, *parts, usual_cost if self.cost is None else self.cost)


class Builder:
    def __init__(self, *, declare_objects: str, declare_predicates: str = "") -> None:
        """The arguments are hints: where this form of file declares what was not found."""
        self._declare_objects, self._declare_predicates = declare_objects, declare_predicates
        self.problems: list[Problem] = []
        self.types: dict[str, str] = {}
        self.objects: dict[str, str] = {}
        self.constants: set[str] = set()
        self.predicates: dict[str, dict[str, str]] = {}
        self.functions: dict[str, dict[str, str]] = {}
        self.actions: dict[str, Draft] = {}
        self.init: dict[Atom, bool] = {}
        self.values: dict[Atom, Fraction] = {}
        self.goal: list[Condition] = []
        self.spelling: dict[Atom, str] = {}

    @contextmanager
    def part(self) -> Iterator[None]:
        """Note a refusal and go on, so that a file's problems are reported together."""
        try:
            yield
        except Refusal as refusal:
            self.problems.append(refusal.problem)
            if len(self.problems) >= MAX_PROBLEMS:
                self.stop_if_wrong()

    def stop_if_wrong(self) -> None:
        if self.problems:
            raise GraphError(self.problems) from None

    def task(self, domain: str, problem: str) -> Task:
        self.stop_if_wrong()
        # As in PDDL, an action with no cost is free, unless no action has one.
        usual = Fraction(0 if any(d.cost is not None for d in self.actions.values()) else 1)
        actions = {name: draft.finished(name, usual) for name, draft in self.actions.items()}
        return Task(
            domain=domain,
            problem=problem,
            types=self.types,
            objects=self.objects,
            constants=frozenset(self.constants),
            predicates=self.predicates,
            functions=self.functions,
            actions=actions,
            init=tuple(atom for atom, is_true in self.init.items() if is_true),
            values=self.values,
            goal=tuple(dict.fromkeys(self.goal)),
            spelling=self.spelling,
        )

    def add_types(self, pairs: Typed) -> None:
        for word, parent_word in pairs:
            with self.part():
                kind, parent = name_of(word), name_of(parent_word) if parent_word else ROOT_TYPE
                if parent != ROOT_TYPE:
                    self._set_parent(word, parent)
                elif kind != ROOT_TYPE:
                    self.types.setdefault(kind, ROOT_TYPE)
        for word, _ in pairs:
            self._check_depth(word.text, word.place)

    def _check_depth(self, kind: str, place: Place) -> None:
        if len(strips.lineage(kind, self.types)) > MAX_TYPE_DEPTH:
            message = f"the types are nested more than {MAX_TYPE_DEPTH} deep."
            raise GraphError([place(Fault("limit", message))])

    def _set_parent(self, word: Word, parent: str) -> None:
        self.types.setdefault(parent, ROOT_TYPE)
        self._check_depth(parent, word.place)
        if word.text in strips.lineage(parent, self.types):
            message = f"the type '{word.text}' would be its own ancestor."
            raise Refusal(word.place, "wrong-type", message, "Give it another parent.")
        if self.types.get(word.text, ROOT_TYPE) not in (ROOT_TYPE, parent):
            message = f"the type '{word.text}' already has the parent '{self.types[word.text]}'."
            raise Refusal(word.place, "name-clash", message, "A type has one parent.")
        self.types[word.text] = parent

    def _type(self, word: Word | None) -> str:
        if word is None or word.text == ROOT_TYPE:
            return ROOT_TYPE
        if word.text not in self.types:
            hint = suggest(word.text, self.types, "types")
            hint += "" if self.types else " Give the names alone."
            message = f"there is no type '{word.text[:200]}'."
            raise Refusal(word.place, "unknown-type", message, hint)
        return word.text

    def add_objects(self, pairs: Typed) -> None:
        for word, kind_word in pairs:
            with self.part():
                name, kind = name_of(word), self._type(kind_word)
                if self.objects.setdefault(name, kind) != kind:
                    message = f"the object '{name}' already has the type '{self.objects[name]}'."
                    raise Refusal(word.place, "name-clash", message, "Declare it once.")

    def _parameters(self, pairs: Typed, *, distinct: bool) -> dict[str, str]:
        parameters: dict[str, str] = {}
        for word, kind in pairs:
            if not re.fullmatch(rf"\?{NAME}", word.text):
                message = f"'{word.text[:200]}' cannot be a parameter."
                raise Refusal(word.place, "bad-name", message, "Write one as ?name.")
            name = word.text
            if name in parameters and distinct:
                message = f"the parameter '{name}' stands twice."
                raise Refusal(word.place, "name-clash", message, "Rename one.")
            if len(parameters) == MAX_PARAMETERS:
                message = f"there are more than {MAX_PARAMETERS} parameters."
                raise Refusal(word.place, "limit", message)
            while name in parameters:  # Published domains declare such as (in ?obj ?obj).
                name += "2"
            parameters[name] = self._type(kind)
        return parameters

    def declare(self, head: Word, pairs: Typed, *, is_function: bool = False) -> None:
        """Add a predicate, or a function."""
        name = name_of(head)
        if name in self.predicates or name in self.functions:
            message = f"'{name}' is declared twice."
            raise Refusal(head.place, "name-clash", message, "Remove or rename one.")
        table = self.functions if is_function else self.predicates
        table[name] = self._parameters(pairs, distinct=False)

    def add_action(self, head: Word, pairs: Typed) -> Draft:
        name = name_of(head)
        if name in self.actions:
            message = f"there are two actions called '{name}'."
            raise Refusal(head.place, "name-clash", message, "Rename one.")
        self.actions[name] = Draft(self._parameters(pairs, distinct=True))
        return self.actions[name]

    def fact(self, words: Sequence[Word], action: Draft | None = None) -> Atom:
        if words[0].text == EQUALS:
            message = "an equality can be tested, but not made true or false."
            hint = "Use it only in a precondition or the goal."
            raise Refusal(words[0].place, "unsupported", message, hint)
        return self._atom(words, self.predicates, "predicate", action)

    def condition(self, words: Sequence[Word], wanted: bool, action: Draft | None) -> Condition:
        if words[0].text != EQUALS:
            return Condition(self.fact(words, action), wanted)
        equality = {EQUALS: {"?a": ROOT_TYPE, "?b": ROOT_TYPE}}
        return Condition(self._atom(words, equality, "predicate", action), wanted)

    def function(self, words: Sequence[Word], action: Draft | None = None) -> Atom:
        return self._atom(words, self.functions, "function", action)

    def add_initial(self, words: Sequence[Word], is_true: bool) -> None:
        atom = self.fact(words)
        if self.init.setdefault(atom, is_true) != is_true:
            message = f"{strips.written(atom)} is both true and false at the start."
            raise Refusal(words[0].place, "conflicting-keys", message, "Remove one.")

    def add_value(self, words: Sequence[Word], value: Word) -> None:
        atom, number = self.function(words), number_of(value)
        if self.values.setdefault(atom, number) != number:
            message = f"{strips.written(atom)} is given two values."
            raise Refusal(value.place, "conflicting-keys", message, "Remove one.")

    def _atom(
        self,
        words: Sequence[Word],
        table: dict[str, dict[str, str]],
        noun: str,
        action: Draft | None,
    ) -> Atom:
        head, *terms = words
        if head.text not in table:
            hint = suggest(head.text[:200], table, f"{noun}s")
            if noun == "predicate":
                hint = f"{hint} {self._declare_predicates}".strip()
            message = f"there is no {noun} '{head.text[:200]}'."
            raise Refusal(head.place, "unknown-name", message, hint)
        parameters = table[head.text]
        usage = strips.written([head.text, *strips.typed(parameters)])
        if len(terms) != len(parameters):
            takes = plural(len(parameters), "argument")
            message = f"'{head.text}' takes {takes}, but is given {len(terms)}."
            raise Refusal(head.place, "wrong-arity", message, f"It is declared as {usage}.")
        for term, kind in zip(terms, parameters.values(), strict=True):
            self._check_term(term, kind, usage, action)
        return tuple(word.text for word in words)

    def _check_term(self, term: Word, kind: str, usage: str, action: Draft | None) -> None:
        variables = action.parameters if action else {}
        own = variables.get(term.text) or self.objects.get(term.text)
        if own is None:
            raise self._unknown_term(term, action)
        if kind not in strips.lineage(own, self.types):
            message = f"'{term.text}' has the type '{own}', but {usage} needs '{kind}' there."
            fitting = (n for n, k in self.objects.items() if kind in strips.lineage(k, self.types))
            hint = suggest("", fitting, "objects of that type")
            hint = f"Give the parameter the type '{kind}'." if term.text in variables else hint
            raise Refusal(term.place, "wrong-type", message, hint)
        if action and term.text in self.objects:
            self.constants.add(term.text)

    def _unknown_term(self, term: Word, action: Draft | None) -> Refusal:
        name = term.text[:200]
        if "," in name:
            hint = "Separate arguments with spaces."
            return Refusal(term.place, "syntax", f"'{name}' has a comma.", hint)
        if action:
            message = f"there is no parameter or constant '{name}'."
            hint = suggest(name, [*action.parameters, *self.objects], "parameters and constants")
        elif name.startswith("?"):
            message = f"the variable '{name}' stands outside an action."
            hint = suggest(name, self.objects, "objects")
        else:
            message = f"the object '{name}' is not declared."
            hint = f"{suggest(name, self.objects, 'objects')} {self._declare_objects}"
        return Refusal(term.place, "unknown-name", message, hint)


def name_of(word: Word) -> str:
    if word.text in _RESERVED:
        message = f"'{word.text}' is a word of PDDL, and cannot be a name."
        raise Refusal(word.place, "bad-name", message, "Choose another.")
    if not re.fullmatch(NAME, word.text):
        hint = "A name is up to 200 letters, digits and '_', with '-' after or '.' between them."
        hint = "Separate names with spaces, not commas." if "," in word.text else hint
        raise Refusal(word.place, "bad-name", f"'{word.text[:200]}' is not a name.", hint)
    return word.text


def number_of(word: Word) -> Fraction:
    if not _NUMBER.fullmatch(word.text):
        hint = "A cost is a number from 0, such as 3 or 2.5, with up to 12 digits and 6 decimals."
        raise Refusal(word.place, "wrong-type", f"'{word.text[:200]}' is no cost.", hint)
    return Fraction(word.text)
