"""Tools: functions with a name and a policy, gathered from files and from the caller."""

from __future__ import annotations

import copy
import inspect
import math
import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic import BaseModel, Field, ValidationError

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.expressions import Expression
from rolegraph._graph.models import Models
from rolegraph._graph.plans import Effect, identifier
from rolegraph._graph.source import Source, locate
from rolegraph._graph.source.files import portable, shipped_hint
from rolegraph._graph.spec import GraphSpec, Policy
from rolegraph._graph.spec.approvals import Approve
from rolegraph._graph.spec.models import PromptTool, reply_model
from rolegraph._graph.spec.outputs import schema_of
from rolegraph._graph.spec.policies import RULES
from rolegraph._graph.tools.conditions import holds
from rolegraph._graph.tools.declaration import MARK
from rolegraph._graph.tools.described import DescribedFunction
from rolegraph._graph.tools.function import Function, Parameter
from rolegraph._graph.tools.imports import import_reference, split_reference
from rolegraph._graph.tools.schemas import Shape

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

ToolSource: TypeAlias = "Callable[..., Any] | BaseTool | str | os.PathLike[str]"
Tools: TypeAlias = "Iterable[ToolSource] | Mapping[str, ToolSource] | ToolSource"


_NO_RULES = {key: Policy.model_fields[key].default for key in RULES}  # They add up, in `rules`.
_OPTIONS = {"name", "description", "parameters", "returns", "certain"}
_OPTIONS |= Policy.model_fields.keys() - RULES


def _is_langchains(thing: Any) -> bool:
    return any(kind.__name__ == "BaseTool" for kind in type(thing).__mro__)


def _exceptions(given: Any, tool: str) -> tuple[type[BaseException], ...]:
    kinds = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            message = f"in the @tool of {tool}, `certain` holds {kind!r}, not an exception's class."
            raise Fault("wrong-type", message, "Write it as certain=[CardError, …].")
    return kinds


@dataclass(frozen=True)
class Tool:
    name: str
    function: Function
    policy: Policy
    approve: tuple[Approve, ...] = ()  # Any one of these that holds asks for approval.
    description: str = ""
    result_schema: dict[str, Any] | None = None  # Where the function's annotation is not to say.
    prompt: PromptTool | None = None
    reply: type[BaseModel] | None = None  # The fields that the prompt asks for.
    is_graph: bool = False
    max_depth: int | None = None
    rules: tuple[Policy, ...] = ()  # The policies with rules: its graph's, then its callers'.

    @classmethod
    def of(cls, function: Any, name: str | None = None) -> Tool:
        if _is_langchains(function):
            from rolegraph._graph.tools.langchain import as_function

            function = as_function(function)
        options = dict(getattr(function, MARK, {}))
        declared = options.pop("name", getattr(function, "__name__", None))
        own = inspect.getdoc(function) if inspect.isroutine(function) else None
        about = options.pop("description", own or "")
        parameters, returns = options.pop("parameters", None), options.pop("returns", None)
        certain = options.pop("certain", None)
        if rule := next((key for key in RULES if key in options), None):
            hint = "Put it under the graph's `policies`."
            raise Fault("unknown-key", f"`{rule}` reads a graph's names, so @tool lacks it.", hint)
        if not callable(function) or not (name or declared):
            hint = "Give a function, or a mapping of names to callables."
            raise Fault("import", f"{function!r} cannot be a tool.", hint)
        name = identifier(name or declared)
        for key in (key for key in options if key not in _OPTIONS):
            message = f"in the @tool of {name}, '{key}' is not an option."
            raise Fault("unknown-key", message, suggest(key, _OPTIONS, "options"))
        try:
            policy = Policy.model_validate(options)
        except ValidationError as error:
            [problem, *_] = Source("", options).problems(error)
            message = f"in the @tool of {name}, {problem.message}"
            raise Fault(problem.code, message, problem.hint) from None
        injected = ["idempotency_key"]
        seen = (
            Function(function, name, injected)
            if parameters is None
            else DescribedFunction(function, name, injected, parameters)
        )
        seen.certain = None if certain is None else _exceptions(certain, name)
        return cls(name, seen, Policy(), (), about, returns).under(policy)

    @classmethod
    def of_model(cls, models: Models, alias: str, timeout: float | None = None) -> Tool:
        """Give the tool that a node's question to a model is a call of: a read of no resource."""
        spec = models.spec(alias)
        policy = Policy(
            effect="read",
            touches=[],
            timeout=timeout or spec.timeout,
            retry=models.retries(alias),
            backoff=spec.backoff,
        )
        return cls(f"model {alias}", Function(lambda: None, alias), policy)

    @classmethod
    def of_prompt(cls, models: Models, spec: PromptTool) -> Tool:
        name, reply = identifier(spec.name), reply_model(spec.returns) if spec.returns else None
        function = Function(lambda: None, name)
        function.parameters = {
            n: Parameter(n, Any, inspect.Parameter.empty) for n in spec.prompt.names
        }
        returns = reply.model_json_schema() if reply else {"type": "string"}
        policy = cls.of_model(models, models.alias(spec.model)).policy
        return cls(name, function, policy, (), spec.description, returns, spec, reply)

    @classmethod
    def of_graph(cls, name: str, spec: GraphSpec, description: str, max_depth: int | None) -> Tool:
        function = Function(lambda: None, identifier(name))
        for key, given in spec.input.items():
            default = ... if given.required else given.default
            about = Field(default, description=given.description or None)
            function.parameters[key] = Parameter(key, given.type.annotation, about)
        goals = (getattr(node, "goal", "") for node in spec.nodes.values())
        about_it = (
            description or spec.description or next(filter(None, goals), f"Run the agent {name}.")
        )
        tool = cls(
            function.name, function, Policy(), (), about_it, is_graph=True, max_depth=max_depth
        )
        return tool if spec.output is None else replace(tool, result_schema=schema_of(spec.output))

    @cached_property
    def returns(self) -> Shape:
        return Shape.of(self.result_schema or self.function.result.value_schema())

    def under(self, policy: Policy) -> Tool:
        """Lay `policy` over this tool's own. It can add a need for approval, never remove one."""
        approve = (*self.approve, policy.approve) if policy.approve else self.approve
        rules = (*self.rules, policy) if policy.has_rules else self.rules
        laid = self.policy.overlaid(policy).model_copy(update=_NO_RULES)
        return replace(self, policy=laid, approve=approve, rules=rules)

    @cached_property
    def bound(self) -> frozenset[str]:
        return frozenset(name for policy in self.rules for name in policy.bind)

    @cached_property
    def planned(self) -> Function:
        """Its function as a plan sees it, which is without the arguments that rules bind."""
        if not self.bound:
            return self.function
        seen, schema = copy.copy(self.function), dict(self.function.schema)
        seen.parameters = {k: v for k, v in seen.parameters.items() if k not in self.bound}
        seen.injected = seen.injected | dict.fromkeys(sorted(self.bound), "bound")
        schema["properties"] = {
            k: v for k, v in schema["properties"].items() if k not in self.bound
        }
        schema["required"] = [name for name in schema.get("required", ()) if name not in self.bound]
        seen.schema = schema
        return seen

    def check_planned(self, args: Mapping[str, Any], admit: Callable[[Any], Any]) -> dict[str, Any]:
        """Give a plan's arguments as values, or raise an `invalid` failure."""
        # A schema's rules over all the arguments must wait for the bound ones.
        return (
            Function.check(self.planned, args, admit)
            if self.bound
            else self.function.check(args, admit)
        )

    @cached_property
    def effect(self) -> Effect:
        touches = self.policy.touches
        kind = self.policy.effect or ("write" if self.policy.key else None)
        return Effect(kind, None if touches is None else frozenset(touches))

    @property
    def idempotent(self) -> bool:
        return "idempotency_key" in self.function.injected

    @property
    def repeatable_for(self) -> float:
        """The seconds for which a write in doubt can safely be sent again."""
        lifetime = self.policy.idempotent_for
        return (math.inf if lifetime is None else lifetime) if self.idempotent else 0

    def with_defaults(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Give what a policy's `key` and `approve` read: every argument, given or not."""
        return {name: p.fallback for name, p in self.function.parameters.items()} | dict(args)

    def meets(self, condition: Expression, args: dict[str, Any], names: dict[str, Any]) -> bool:
        """Whether a call meets one of its `approve` conditions. Raises `EvaluationError`."""
        return holds(condition, self.function, args, ChainMap(self.with_defaults({}), names))


def tools_at(reference: str, folder: Path | None) -> list[Tool]:
    """Give the tools of a file or module, or the one that `file.py:name` names."""
    found = import_reference(reference, folder)
    if not isinstance(found, ModuleType):
        return [Tool.of(found)]
    marked = [
        v
        for v in vars(found).values()
        if _is_langchains(v) or isinstance(getattr(v, MARK, None), dict)
    ]
    if not marked:
        hint = "Put @tool (from rolegraph) above each function, or name one as file.py:name."
        raise Fault("import", f"{reference} has no tools.", hint)
    return [Tool.of(function) for function in marked]


@dataclass
class Supplied:
    """What a caller passed as `tools=`."""

    tools: list[Tool] = field(default_factory=list)
    graphs: dict[str, Path] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)  # As another process can load them.

    def add(self, given: Any, name: str | None = None) -> None:
        if isinstance(given, Supplied):
            self.tools += given.tools
            self.graphs |= given.graphs
            self.references += given.references
        elif isinstance(given, Mapping) and name is None:
            for key, part in given.items():
                self.add(part, key)
        elif isinstance(given, str | os.PathLike):
            self._add_reference(os.fspath(given), name)
        elif name or callable(given) or _is_langchains(given) or not isinstance(given, Iterable):
            self.tools.append(Tool.of(given, name))
        else:
            for part in given:
                self.add(part)

    def _add_reference(self, text: str, name: str | None) -> None:
        before, equals, after = text.partition("=")
        if name is None and equals and before.isidentifier():
            name, text = before, after
        place, part = split_reference(text)
        if text.lower().endswith((".yaml", ".yml", ".json")):
            path = locate(text)
            name, text = identifier(name or path.stem), portable(path)
            self.graphs[name] = path
        elif name and not part:
            hint = shipped_hint(text) or f"Write {name}=FILE.py:function, or name a graph file."
            raise Fault("import", f"'{text}' is not one tool.", hint)
        else:
            found = [Tool.of(import_reference(text, None), name)] if name else tools_at(text, None)
            self.tools += found
            place = portable(locate(place)) if place.endswith(".py") else place
            text = f"{place}:{part}" if part else place
        self.references.append(f"{name}={text}" if name else text)
