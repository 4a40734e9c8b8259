"""Get each argument through LangChain to its tool.

Left alone, LangChain shows a field by its name and reads it by its alias, loses a field that is not
dumped, and writes over an argument that is named like one of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool
from pydantic import AliasChoices, BaseModel, Field
from pydantic.fields import FieldInfo

OVERWRITTEN = ("config", "run_manager", "callbacks")


def shown_fields(shown: type[BaseModel], whole: type[BaseModel]) -> dict[str, FieldInfo]:
    """Give the fields that a plan fills. LangChain overlooks some that have an alias."""
    found = dict(shown.model_fields)
    for name, field in whole.model_fields.items():
        if name not in found and field.validation_alias and not _is_injected(field):
            factory: Any = field.default_factory
            default = {"default_factory": factory} if factory else {"default": field.default}
            found[name] = Field(description=field.description, **default)
            found[name].annotation, found[name].metadata = field.annotation, field.metadata
    return found


def _is_injected(field: FieldInfo) -> bool:
    return any(it is InjectedToolArg or isinstance(it, InjectedToolArg) for it in field.metadata)


def aliases_of(model: type[BaseModel]) -> dict[str, str]:
    """Give the name of the field that each alias stands for."""
    found = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias
        for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            if isinstance(choice, str):
                found[choice] = name
    return found


def by_name(model: type[BaseModel]) -> type[BaseModel]:
    """Give a model that takes fields by their names, as plans give them, and dumps every one."""
    is_read = model.model_config.get("validate_by_alias", True)
    aliases = {name: alias for alias, name in reversed(aliases_of(model).items()) if is_read}

    def validate(kind: type[BaseModel], given: Mapping[str, Any]) -> Any:
        args = {aliases.get(name, name): value for name, value in given.items()}
        for name in args.keys() & kind.model_fields.keys() - given.keys():  # It is another's alias.
            default = kind.model_fields[name].get_default(call_default_factory=True)
            args[aliases.get(name, name)] = default
        if any("model_validate" in vars(it) for it in model.__mro__ if it is not BaseModel):
            return model.model_validate(args)  # It has a way of its own.
        return kind.__pydantic_validator__.validate_python(args, strict=False, by_name=True)

    def dump(self: BaseModel) -> dict[str, Any]:
        return dict(self)

    members = {"model_validate": classmethod(validate), "model_dump": dump}
    return type(model.__name__, (model,), members | {"__module__": model.__module__})


def validated(
    model: type[BaseModel], hidden: Collection[str], args: Mapping[str, Any]
) -> dict[str, Any]:
    """Give arguments as the model's own validators leave them, unless some are yet to be filled."""
    made = {} if hidden else dict(model.model_validate(args))
    return {name: value for name, value in made.items() if name in args}


def keeping(tool: BaseTool, args: Mapping[str, Any]) -> BaseTool:
    """Give a tool whose function gets those of `args` that LangChain would write over."""
    kept = {name: args[name] for name in OVERWRITTEN if name in args}
    if not kept or not isinstance(tool, StructuredTool):
        return tool

    def wrapped(inner: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(inner)(lambda *first, **named: inner(*first, **named | kept))

    functions = {"func": tool.func, "coroutine": tool.coroutine}
    return tool.model_copy(update={key: wrapped(it) for key, it in functions.items() if it})
