"""Check a run's input against what the graph declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Secret, SecretStr

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._base.secrets import LostSecret, Vault, markers
from rolegraph._base.sizes import admit_sized
from rolegraph._base.values import MARKER, Unstorable, given_fields, type_name
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Source
from rolegraph._graph.spec import Input
from rolegraph.errors import InputError, RunError


def as_mapping(given: Any) -> Any:
    return given_fields(given) if isinstance(given, BaseModel) else given


def accept_input(graph: Graph, given: Any, vault: Vault) -> dict[str, Any]:
    """Give the input as values, or raise `InputError`. A `Source` lends its positions."""
    source = given if isinstance(given, Source) else Source("<input>", given)
    data = {} if source.data is None else source.data
    data = as_mapping(data)
    declared = graph.spec.input
    if not isinstance(data, Mapping):
        hint = suggest("", declared, "inputs")
        message = f"the input must be a mapping of names to values, not a {type_name(data)}."
        raise InputError([source.problem((), Fault("wrong-type", message, hint))])
    problems, accepted = [], {}
    for name in map(str, data.keys() - declared.keys()):
        hint = suggest(name, declared, "inputs")
        fault = Fault("unknown-input", f"the graph has no input '{name}'.", hint)
        problems.append(source.problem((name,), fault))
    # Secrets go first, so that they are known when they stand in other inputs too.
    for name in sorted(declared, key=lambda name: not declared[name].is_secret):
        spec = declared[name]
        try:
            if name not in data and spec.required:
                hint = f"Give it, as {spec.type.text}. {spec.description}".strip()
                raise Fault("missing-input", f"the input '{name}' is missing.", hint)
            accepted[name] = accept_value(name, spec, data.get(name, spec.default), vault)
        except Fault as fault:
            problems.append(source.problem((name,), fault))
    if problems:
        raise InputError(problems)
    # A model may mark a secret that the graph does not, and an earlier input may hold it.
    if vault.size and markers(
        [it for name, it in accepted.items() if not declared[name].is_secret]
    ):
        accepted = {name: vault.admit(value) for name, value in accepted.items()}
    return {name: accepted[name] for name in declared}


def accept_value(name: str, spec: Input, given: Any, vault: Vault) -> Any:
    def admit(given: Any) -> Any:
        value = spec.accept(given, f"the input '{name}'")
        if spec.secret and value is not None and not isinstance(value, SecretStr | Secret):
            value = Secret(value)
        return vault.admit(value)

    try:
        return admit_sized(given, admit)
    except Unstorable as error:
        raise Fault("wrong-type", f"the input '{name}' cannot be stored: {error}.") from None


def restore_secrets(
    graph: Graph, stored: dict[str, Any], vault: Vault, given: Mapping[str, Any]
) -> None:
    """Put the secrets of a run's input back in the vault, or raise `RunError`.

    An input that is given as empty text is done without: its secrets read as `***`.
    """
    declared = graph.spec.input
    hidden = [name for name in declared if markers(stored.get(name))]
    for name in given.keys() - set(hidden):
        raise RunError(f"'{name}' is no secret input. {suggest(name, hidden, 'secret inputs')}")
    for name in hidden:
        spec = declared[name]
        if MARKER.fullmatch(str(stored[name])):  # A model may have marked it, and not the graph.
            spec = spec.model_copy(update={"secret": True})
        try:
            if given.get(name) == "":
                vault.renew(stored[name], [vault.hide("***")] * len(markers(stored[name])))
            elif name in given:
                vault.renew(stored[name], accept_value(name, spec, given[name], vault))
            elif spec.default is not None:
                accept_value(name, spec, spec.default, vault)
        except Fault as fault:
            raise RunError(f"The secret was not taken: {fault}") from None


def require_secrets(graph: Graph, stored: dict[str, Any], vault: Vault) -> None:
    for name in graph.spec.input:
        if any(marker not in vault for marker in markers(stored.get(name))):
            raise RunError(
                f"The run needs its secret input '{name}' again, since secrets are never stored. "
                f"Give it with --set {name}=… (secrets={{'{name}': …}}), or as empty text to go on "
                "without it."
            )


def accept_arguments(graph: Graph, args: Mapping[str, Any], vault: Vault) -> dict[str, Any]:
    """Give a step's arguments as a sub-agent's input. Secrets pass as the markers that they are."""
    accepted, faults = {}, []
    for name, spec in graph.spec.input.items():
        value = args.get(name, spec.default)
        try:
            if not markers(value):
                value = spec.accept(value, f"the input '{name}'")
            elif isinstance(value, list | dict):
                spec.check_size(value, f"the input '{name}'")
            elif spec.minimum is not None or spec.maximum is not None:
                _check_secret(name, spec, value, vault)
            accepted[name] = value
        except Fault as fault:
            faults.append(Source(graph.name, None).problem((), fault))
    if faults:
        raise InputError(faults)
    return accepted


def _check_secret(name: str, spec: Input, value: Any, vault: Vault) -> None:
    try:
        spec.model_copy(update={"secret": True}).accept(vault.reveal(value), f"the input '{name}'")
    except LostSecret:
        return  # No expression can count by it, so no bound rests on it.
