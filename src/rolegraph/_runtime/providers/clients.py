"""Which providers' clients stand behind a chat model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

WRAPPED = ("bound", "runnable")  # Where bind(), with_retry() and with_fallbacks() keep a model.


def fields_of(model: Any) -> Mapping[str, Any]:
    return getattr(type(model), "model_fields", {})


def clients_of(model: Any) -> list[Any]:
    """List the models that a request may reach, without their wrappers."""
    fields = fields_of(model)
    inner = [getattr(model, name) for name in WRAPPED if name in fields]
    inner += model.fallbacks if "fallbacks" in fields else []
    return [client for part in inner for client in clients_of(part)] or [model]


def packages_of(model: Any) -> set[str]:
    """Name the LangChain packages of its clients, such as `aws`. A user's own class has none."""
    kinds = (kind for client in clients_of(model) for kind in type(client).__mro__)
    tops = {kind.__module__.partition(".")[0] for kind in kinds} - {"langchain_core"}
    return {top.removeprefix("langchain_") for top in tops if top.startswith("langchain_")}


def profile_of(client: Any) -> Mapping[str, Any]:
    """Give what LangChain knows of a model's limits and abilities, which may be nothing."""
    return getattr(client, "profile", None) or {}


def speaks_responses(client: Any, tools: list[dict[str, Any]]) -> bool:
    """Whether it calls OpenAI's Responses API, as some models and options make it do unasked."""
    decide = getattr(client, "_use_responses_api", None)
    return bool(decide and decide({"tools": tools}))
