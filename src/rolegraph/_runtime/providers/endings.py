"""Say whether a reply is whole and, if it is not, whether another try may bring one."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

from rolegraph._runtime.classify_errors import outcome_of
from rolegraph._runtime.client_errors import http_status
from rolegraph._runtime.providers.clients import clients_of, fields_of, packages_of
from rolegraph._state.records import Outcome

CUT_OFF = "the reply was cut off by its limit of tokens; it must be shorter"

_REASONS = ("finish_reason", "stop_reason", "done_reason", "stopReason", "status")
_UNDECIDED = {"in_progress", "finish_reason_unspecified"}
_CUT_OFF = {
    *("length", "max_tokens", "model_length", "incomplete"),
    *("context_exceeded", "model_context_window_exceeded"),
}
_REFUSED = {
    *("refusal", "content_filter", "content_filtered", "safety", "guardrail_intervened"),
    *("escalation", "model_armor"),
}
# A reason is a proper end only if all its words are these. Servers join them in many ways.
_FINISHED = re.compile(
    r"(?:stop(?:ped)?|end(?:ed)?|eos|completed?|finish(?:ed)?|success|normal|ok|tools?"
    r"|function|calls?|use|turn|sequence|token|word|criteria|reason|of|text|[\W_])+"
)
# An error inside a stream has no status, since 200 has been sent. These are the providers' words.
_PASSING = re.compile(
    r"overloaded|rate.?limit|throttl|unavailable|(?:server|api|timeout|internal)_error"
    r"|internal.?server|model(?:StreamError|Timeout)|ChecksumMismatch|UnknownApiResponse",
    re.IGNORECASE,
)


def fault_in(message: AIMessage, parts: list[BaseMessage], model: Any) -> Outcome | None:
    """Give the failure that a reply amounts to, or None. `parts` is how it arrived."""
    facts = [part.response_metadata for part in parts]
    told = {str(fact[key]).lower() for fact in facts for key in _REASONS if fact.get(key)}
    reasons = told | {fact.get("normalized_finish_reason") for fact in facts}
    refusals = [b.get("refusal") for b in message.content_blocks if b["type"] == "refusal"]
    refusals += filter(None, [message.additional_kwargs.get("refusal")])
    refusals += filter(None, [(f.get("prompt_feedback") or {}).get("block_reason") for f in facts])
    if refusals or reasons & _REFUSED:
        why = next(filter(None, refusals), message.text) or " ".join(sorted(told - {"refusal"}))
        why = getattr(why, "value", why)
        return Outcome(kind="invalid", message=f"the model refused: {why}".removesuffix(": "))
    if reasons & _CUT_OFF:
        return Outcome(kind="invalid", message=CUT_OFF)
    told = told - _UNDECIDED or told
    if odd := " ".join(sorted(reason for reason in told if not _FINISHED.fullmatch(reason))):
        return Outcome(kind="transient", message=f"the provider broke the reply off: {odd}")
    if not told and not any(fact.get("done") for fact in facts) and _must_tell(message, model):
        return Outcome(kind="transient", message="the reply's stream ended before the reply did")
    return None


def _must_tell(message: AIMessage, model: Any) -> bool:
    """Whether a whole reply would have said why it ended."""
    if author := message.response_metadata.get("model_provider"):
        return isinstance(message, AIMessageChunk) or author == "google_genai"
    # Ollama's client signs only the last piece, and streams even what it gives whole.
    return any("num_predict" in fields_of(client) for client in clients_of(model))


def failure_of(error: Exception, model: Any) -> Outcome:
    """Give the failure that a client's exception amounts to."""
    name = type(error).__name__
    if isinstance(error, ModelRefusalError) or name == "ContentFilterFinishReasonError":
        return Outcome(kind="invalid", message=f"the model refused: {error}")
    if name == "LengthFinishReasonError":
        return Outcome(kind="invalid", message=CUT_OFF)
    outcome = replace(outcome_of(error), unsure=False)
    is_passing = (
        getattr(error, "is_retryable", False)
        or "No generation chunks" in str(error)
        or (packages_of(model) and _broke_off(error))
    )
    return replace(outcome, kind="transient") if is_passing else outcome


def _broke_off(error: Exception) -> bool:
    """Whether a reply that had begun was ended by a fault that may pass."""
    if http_status(error) or (error.__cause__ and http_status(error.__cause__)):
        return False
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):  # It ended in mid-line.
        return True
    if type(error).__module__.startswith("ollama") or "from Ollama stream" in str(error):
        return type(error).__name__ != "RequestError"
    code = getattr(error, "code", None)
    is_status = re.fullmatch(r"408|429|5\d\d", str(code))  # As gateways report their provider's.
    words = f"{type(error).__name__} {code} {getattr(error, 'type', '')} {error}"
    return bool(is_status or _PASSING.search(words))
