"""The chat models of an agent: which one a name means, and getting each ready before a run."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rolegraph._base.diagnostics import Fault, describe, suggest
from rolegraph._base.forks import ForkSafeLock
from rolegraph._base.secrets import mask_urls
from rolegraph._base.values import to_value
from rolegraph._graph.spec.models import REPLY_LIMITS, ModelSpec

DEFAULT = "default"

# Any other client is built twice: first to see whose it is, and whether it retries.
_KNOWN = ("openai", "azure_openai", "anthropic", "google_genai", "bedrock", "bedrock_converse")
_LEAST_PATIENCE = 300  # Seconds, as a call has by default.


@dataclass
class Models:
    declared: Mapping[str, ModelSpec]
    supplied: Any = None  # A model or a name for all of them, or a mapping of these by alias.
    renamed: Mapping[str, str] = field(default_factory=dict)  # A sub-agent's alias -> its caller's.
    _ready: dict[tuple[int, str], Any] = field(default_factory=dict)
    _lock: ForkSafeLock = field(default_factory=ForkSafeLock)

    def __post_init__(self) -> None:
        self.first = DEFAULT if DEFAULT in self.declared else next(iter(self.declared), DEFAULT)

    def alias(self, written: str | None) -> str:
        """Give the alias that a node's `model` means: by default `default`, or else the first."""
        alias = written or self.first
        return self.renamed.get(alias, alias)

    def for_subagent(self, own: Mapping[str, ModelSpec], default: str | None) -> Models:
        """Give a sub-agent's models. Those that it declares with no name are its caller's."""
        declared = dict(self.declared)
        for alias, spec in own.items():
            theirs = self.declared.get(alias) if spec.name is None else None
            declared[alias] = spec.overlaid(theirs) if theirs else spec
        renamed = {a: to for a, to in self.renamed.items() if not (a in own and own[a].name)}
        first = Models(own).first if own else self.first
        if default:
            renamed[first] = self.alias(default)
        models = Models(declared, self.supplied, renamed)
        if first == DEFAULT and models.source(DEFAULT) is None and self.first != DEFAULT:
            renamed.setdefault(DEFAULT, self.alias(None))
        models.first = first
        return models

    def identity(self, alias: str) -> tuple[str, str]:
        """Give the provider and the model's own name, for traces."""
        source = self.source(alias)
        if isinstance(source, str):
            provider, _, name = source.partition(":")
            return (provider, name) if name else ("unknown", source)
        name = getattr(source, "model_name", None) or getattr(source, "model", None) or alias
        return type(source).__module__.partition(".")[0].removeprefix("langchain_"), str(name)

    def spec(self, alias: str) -> ModelSpec:
        return self.declared.get(alias) or ModelSpec(name=alias if ":" in alias else None)

    def source(self, alias: str) -> Any:
        """Give the model or the name that stands for `alias`, or None."""
        given = self.supplied
        if isinstance(given, Mapping):
            given = given.get(alias, given.get("*"))
        return self.spec(alias).name if given is None else given

    def is_absent(self, alias: str) -> bool:
        """Whether this is an optional model that nobody has supplied."""
        return self.spec(alias).optional and self.source(alias) is None

    def retries(self, alias: str) -> int:
        """A client that is built here makes no retries of its own, so that every try is counted."""
        retry = self.spec(alias).retry
        return 2 if retry is None else retry

    def names(self) -> dict[str, str]:
        """Give what the caller supplied by name, which another process can supply again."""
        given = self.supplied if isinstance(self.supplied, Mapping) else {"*": self.supplied}
        return {alias: name for alias, name in given.items() if isinstance(name, str)}

    def check_alias(self, alias: str) -> None:
        if alias != DEFAULT and alias not in self.declared and ":" not in alias:
            hint = f"Declare it under `models`. {suggest(alias, self.declared, 'models')}"
            raise Fault("unknown-model", f"there is no model '{alias}'.", hint)

    def get(self, alias: str) -> Any:
        """Give the LangChain chat model, or raise a `Fault` that says what to install or set."""
        key = os.getpid(), alias  # A forked child must not use its parent's open connections.
        with self._lock:
            if key not in self._ready:
                self._ready[key] = self._build(alias)
            return self._ready[key]

    def _build(self, alias: str) -> Any:
        source, spec = self.source(alias), self.spec(alias)
        if source is None:
            which = "" if alias == DEFAULT else f"{alias}="
            hint = f"Name it under `models`, or pass --model {which}provider:name (model=)."
            raise Fault("missing-model", f"no model is given for '{alias}'.", hint)
        if not isinstance(source, str):
            if not hasattr(source, "astream"):
                message = f"a {type(source).__name__} is not a LangChain chat model."
                raise Fault("missing-model", message, "Pass one, or a name as provider:name.")
            return source
        from langchain.chat_models import init_chat_model

        # Options are a provider's own, so they do not carry over to a model of another.
        is_alike = spec.name is None or spec.name.partition(":")[0] == source.partition(":")[0]
        options = to_value(spec.options) if is_alike else {}
        provider = options.get("model_provider") or source.partition(":")[0]
        try:
            defaults = _defaults(provider, spec, options) if provider in _KNOWN else {}
            model = init_chat_model(source, **defaults | options)
            if provider not in _KNOWN and "max_retries" in getattr(type(model), "model_fields", ()):
                provider = type(model).__module__.partition(".")[0].removeprefix("langchain_")
                model = init_chat_model(source, **_defaults(provider, spec, options) | options)
        except Exception as error:
            raise _explained(source, error) from None
        _require_key(model, source)
        return model


def _defaults(provider: str, spec: ModelSpec, options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options with which a client makes one request for each try, and keeps the limits."""
    defaults: dict[str, Any] = {} if "retries" in options else {"max_retries": 0}
    if provider in ("aws", "bedrock", "bedrock_converse"):
        # Setting its retries takes its timeout away, and nothing else can end its thread.
        defaults["timeout"] = math.ceil(max(spec.timeout or 0, _LEAST_PATIENCE))
    has_limit = options.keys() & {*REPLY_LIMITS, "max_tokens_to_sample"}
    if provider == "anthropic" and spec.longest_reply and not has_limit:
        defaults["max_tokens"] = spec.longest_reply  # Its own default may be lower.
    return defaults


def _explained(name: str, error: Exception) -> Fault:
    message = f"the model '{name}' cannot be set up."
    if isinstance(error, ImportError):
        return Fault("missing-model", message, str(error))
    if variable := re.search(r"\b[A-Z][A-Z_]+_(API_KEY|TOKEN)\b", str(error)):
        return Fault("missing-model", message, f"Set the environment variable {variable[0]}.")
    if "infer model provider" in str(error) or "Unsupported" in str(error):
        hint = (
            "Write it as provider:name, with a provider of LangChain's such as openai or anthropic."
        )
        return Fault("missing-model", message, hint)
    return Fault("missing-model", message, mask_urls(describe(error).partition("[type=")[0]))


def _require_key(model: Any, name: str) -> None:
    """Anthropic's client finds that it has no key only at its first call, after tools have run."""
    key = getattr(model, "anthropic_api_key", None)
    others = os.environ.get("ANTHROPIC_AUTH_TOKEN") or getattr(model, "default_headers", None)
    if (
        name.startswith("anthropic:")
        and key is not None
        and not key.get_secret_value()
        and not others
    ):
        hint = "Set the environment variable ANTHROPIC_API_KEY."
        raise Fault("missing-model", f"the model '{name}' cannot be set up.", hint)
