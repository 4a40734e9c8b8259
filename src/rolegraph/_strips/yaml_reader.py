"""Read an action model from YAML, JSON or a dict."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._graph.source import Source, Trail
from rolegraph._strips.builder import Builder, Draft, Place, Refusal, Word, name_of, number_of
from rolegraph._strips.strips import EQUALS, Task

_KEYS = ("version", "name", "description", "types", "objects", "predicates")
_REQUIRED = ("actions", "init", "goal")
_ACTION_KEYS = ("description", "parameters", "needs", "adds", "deletes", "cost")

_CALL = re.compile(r"([^\s(),]+)\s*(?:\(([^()]*)\))?")
_BRACKETED = re.compile(r"\(([^()]*)\)")
_NEGATION = re.compile(r"not\b(?![.-])(.+)|\(\s*not\b(?![.-])(.+)\)", re.IGNORECASE | re.DOTALL)
_COMPARISON = re.compile(r"([^=!]*[^=!\s(])\s*(==|!=|=)([^=]+)")
_MAX_FACT = 2000


class _Statement(NamedTuple):
    """`on(a, b)`, `not on(a, b)`, `a != b` or `distance(a, b) = 3`."""

    words: list[Word]
    is_true: bool = True
    value: Word | None = None


def read_mapping(source: Source) -> Task:
    """Read a file's data, or raise `GraphError`."""
    return _Reader(source).read()


class _Reader(Builder):
    def __init__(self, source: Source) -> None:
        super().__init__(
            declare_objects="Add a new one to `objects`.",
            declare_predicates="If it is meant to be false at first, say so in `init`, with `not`.",
        )
        self._source = source
        self._infers = True  # With no `predicates`, they are those in `init` and `adds`.

    def read(self) -> Task:
        data: Mapping[str, Any] = {}
        name = "model"
        with self.part():
            data = self._mapping(self._source.data, (), (*_KEYS, *_REQUIRED))
            self._check_header(data)
            name = re.sub(r"\W+", "-", str(data.get("name") or "").lower()).strip("-") or name
            self._declarations(data)
        self.stop_if_wrong()
        bodies = self._actions(data["actions"])
        for words, is_true, value in self._statements(data["init"], ("init",)):
            with self.part():
                self._infer(words, is_function=value is not None)
                if value:
                    self.add_value(words, value)
                else:
                    self.add_initial(words, is_true)
        for action, body, trail in bodies:
            self._effects(action, body, (*trail, "adds"))
        for action, body, trail in bodies:
            self._effects(action, body, (*trail, "deletes"))
            self._conditions(action, body.get("needs"), (*trail, "needs"))
            with self.part():
                self._cost(action, body.get("cost", 1), (*trail, "cost"))
        self._conditions(None, data["goal"], ("goal",))
        return self.task(name, name)

    def _check_header(self, data: Mapping[str, Any]) -> None:
        if str(data.get("version", 1)) != "1":
            raise Refusal(self._at(("version",)), "version", "the version must be 1.")
        for key in _REQUIRED:
            if key not in data or (key == "goal" and data[key] is None):
                fault = Fault("missing-key", f"'{key}' is missing.", f"Add `{key}:`.")
                self.problems.append(self._source.problem((), fault))

    def _declarations(self, data: Mapping[str, Any]) -> None:
        self.add_types(self._typed(data.get("types"), ("types",)))
        objects = self._typed(data.get("objects"), ("objects",))
        self.add_objects(objects)
        for word, _ in objects:
            if self.spelling.setdefault(("object", word.text), word.spelling) != word.spelling:
                message = f"'{word.spelling}' differs from another object only in letter case."
                raise Refusal(word.place, "name-clash", message, "Rename one.")
        if (predicates := data.get("predicates")) is None:
            return
        self._infers, self._declare_predicates = False, ""
        if isinstance(predicates, list):  # Names alone.
            predicates = {word.spelling: [] for word in self._list(predicates, ("predicates",))}
        for name, parameters in self._mapping(predicates, ("predicates",)).items():
            with self.part():
                trail = ("predicates", name)
                self.declare(self._word(name, trail), self._variables(parameters, trail))

    def _actions(self, data: Any) -> list[tuple[Draft, Mapping[str, Any], Trail]]:
        bodies: list[tuple[Draft, Mapping[str, Any], Trail]] = []
        with self.part():
            for name, given in self._mapping(data, ("actions",)).items():
                with self.part():
                    trail = ("actions", name)
                    head, body = self._word(name, trail), self._mapping(given, trail, _ACTION_KEYS)
                    parameters = self._variables(body.get("parameters"), (*trail, "parameters"))
                    bodies.append((self.add_action(head, parameters), body, trail))
                    self.spelling["action", head.text] = head.spelling
                    for word, _ in parameters:
                        self.spelling["parameter", head.text, word.text] = word.spelling[1:]
        self.stop_if_wrong()
        return bodies

    def _infer(self, words: list[Word], *, is_function: bool = False) -> None:
        head, *terms = words
        known = self.functions if is_function else self.predicates
        if (is_function or self._infers) and head.text not in known and head.text != EQUALS:
            parameters = [(Word(f"?x{n}", head.place), None) for n in range(1, len(terms) + 1)]
            self.declare(head, parameters, is_function=is_function)

    def _effects(self, action: Draft, body: Mapping[str, Any], trail: Trail) -> None:
        key = str(trail[-1])
        for words, is_true, value in self._statements(body.get(key), trail):
            with self.part():
                if value or not is_true:
                    hint = "List what becomes true under `adds`, and false under `deletes`."
                    message = f"`{key}` takes plain facts only."
                    raise Refusal(words[0].place, "syntax", message, hint)
                if key == "adds":
                    self._infer(words)
                atom = self.fact(_scoped(words, action), action)
                (action.adds if key == "adds" else action.deletes).append(atom)

    def _conditions(self, action: Draft | None, data: Any, trail: Trail) -> None:
        for words, is_true, value in self._statements(data, trail):
            with self.part():
                if value:
                    hint = "Numbers serve only as costs. To compare objects, write == or !=."
                    message = "a condition with '=' is not supported."
                    raise Refusal(value.place, "unsupported", message, hint)
                condition = self.condition(_scoped(words, action), is_true, action)
                (action.needs if action else self.goal).append(condition)

    def _cost(self, action: Draft, data: Any, trail: Trail) -> None:
        word = self._word(data, trail)
        if re.match(r"[^\W\d]|\(", word.text):
            action.cost = self.function(_scoped(_words(word), action), action)
        else:
            action.cost = number_of(word)

    def _statements(self, data: Any, trail: Trail) -> list[_Statement]:
        statements = []
        with self.part():
            for word in _rejoined(self._list(data, trail)):
                with self.part():
                    statements.append(_statement(word))
        return statements

    def _variables(self, data: Any, trail: Trail) -> list[tuple[Word, Word | None]]:
        pairs = []
        for word, kind in self._typed(data, trail):
            name = word.spelling.removeprefix("?")
            name_of(Word(name, word.place))
            pairs.append((Word(f"?{name}", word.place), kind))
        return pairs

    def _typed(self, data: Any, trail: Trail) -> list[tuple[Word, Word | None]]:
        """Read a list of names, or a mapping from each name to its type."""
        if not isinstance(data, Mapping):
            return [(word, None) for word in self._list(data, trail)]
        pairs = []
        for name, kind in data.items():
            at = (*trail, name)
            if isinstance(kind, list):
                hint = "Map each name to one type, as in `a: block`."
                raise Refusal(self._at(at), "wrong-type", f"'{name}' is given a list.", hint)
            pairs.append((self._word(name, at), None if kind is None else self._word(kind, at)))
        return pairs

    def _list(self, data: Any, trail: Trail) -> list[Word]:
        if isinstance(data, set | frozenset):
            data = sorted(data, key=str)
        if isinstance(data, list | tuple):
            return [self._word(item, (*trail, index)) for index, item in enumerate(data)]
        return [] if data is None else [self._word(data, trail)]

    def _word(self, data: Any, trail: Trail) -> Word:
        if isinstance(data, bool) or not isinstance(data, str | int | float):
            what = "a mapping" if isinstance(data, Mapping) else f"`{str(data)[:40]}`"
            message = f"a name, a fact or a number belongs here, not {what}."
            raise Refusal(self._at(trail), "wrong-type", message)
        return Word(str(data).strip(), self._at(trail))

    def _mapping(self, data: Any, trail: Trail, keys: tuple[str, ...] = ()) -> Mapping[str, Any]:
        if not isinstance(data, Mapping):
            subject = f"'{trail[-1]}'" if trail else "an action model"
            hint = suggest("", keys, "keys") if keys else "Write `name: …` for each."
            raise Refusal(self._at(trail), "wrong-type", f"{subject} must be a mapping.", hint)
        for key in data if keys else ():
            with self.part():
                if key not in keys:
                    hint = suggest(str(key), keys, "keys")
                    message = f"'{key}' is not a key here."
                    raise Refusal(self._at((*trail, key)), "unknown-key", message, hint)
        return data

    def _at(self, trail: Trail) -> Place:
        return partial(self._source.problem, trail)


def _rejoined(words: list[Word]) -> list[Word]:
    """Mend `[on(a, b)]`, which YAML splits at the comma."""
    whole: list[Word] = []
    for word in words:
        last = whole[-1].spelling if whole else ""
        if len(last) < _MAX_FACT and last.count("(") > last.count(")"):
            whole[-1] = Word(f"{last}, {word.spelling}", whole[-1].place)
        else:
            whole.append(word)
    return whole


def _statement(word: Word) -> _Statement:
    if len(word.spelling) > _MAX_FACT:
        raise Refusal(word.place, "limit", f"a fact is over {_MAX_FACT:,} characters long.")

    def piece(text: str) -> Word:
        return Word(text.strip(), word.place)

    negation = _NEGATION.fullmatch(word.spelling)
    rest = piece(negation[1] or negation[2]) if negation else word
    if not (comparison := _COMPARISON.fullmatch(rest.spelling)):
        return _Statement(_words(rest), not negation)
    left, sign, right = comparison.groups()
    if sign != "=":
        return _Statement(
            [piece(EQUALS), piece(left), piece(right)], (sign == "==") != bool(negation)
        )
    return _Statement(_words(piece(word.spelling.partition("=")[0])), value=piece(right))


def _words(word: Word) -> list[Word]:
    names: list[str] = []
    if bracketed := _BRACKETED.fullmatch(word.spelling):
        names = bracketed[1].split()
    elif call := _CALL.fullmatch(word.spelling):
        names = [call[1], *(call[2] or "").replace(",", " ").split()]
    if not names:
        hint = "Write one fact to an item, as `ready`, `on(a, b)`, `not on(a, b)` or `a != b`."
        raise Refusal(word.place, "syntax", f"`{word.spelling[:80]}` is not a fact.", hint)
    return [Word(name, word.place) for name in names]


def _scoped(words: list[Word], action: Draft | None) -> list[Word]:
    """Mark as variables the arguments that name one of the action's parameters."""
    parameters = action.parameters if action else {}
    head, *terms = words
    args = (Word(f"?{t.text}", t.place) if f"?{t.text}" in parameters else t for t in terms)
    return [head, *args]
