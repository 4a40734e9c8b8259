"""Refuse a scenario file whose mistakes would let a scenario pass without testing anything."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator

from rolegraph._base.diagnostics import Fault, suggest
from rolegraph._checks.likely_mistakes import KINDS
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import Source, Trail
from rolegraph._graph.tools.registry import Tool
from rolegraph._scenarios.matching import typed
from rolegraph._scenarios.spec import Scenario, ScenarioFile, Setting
from rolegraph.errors import Problem

_KINDS = (*KINDS, "lost", "timeout")


def mistakes_in(
    file: ScenarioFile, source: Source, graph_for: Callable[[Setting], Graph]
) -> Iterator[Problem]:
    settings: list[tuple[Trail, Setting]] = [((), file)]
    settings += [(("scenarios", name), scenario) for name, scenario in file.scenarios.items()]
    for trail, setting in settings:
        graph = graph_for(setting)
        yield from (source.problem(trail, fault) for fault in _faults(setting, graph))
        yield from (source.problem((*trail, *at), it) for at, it in _stub_faults(setting, graph))


def _plain_tools(graph: Graph) -> dict[str, Tool]:
    tools = {name: tool for member in graph.family() for name, tool in member.tools.items()}
    return {name: tool for name, tool in tools.items() if not (tool.prompt or tool.is_graph)}


def _stub_faults(setting: Setting, graph: Graph) -> Iterator[tuple[Trail, Fault]]:
    plain = _plain_tools(graph)
    for name, stub in setting.tools.items():
        for fault in _unknown([name], plain, "tools that can be stubbed"):
            yield ("tools", name), fault
        for index, rule in enumerate(stub if name in plain else ()):
            for fault in plain[name].function.name_faults(rule.args, complete=False):
                yield ("tools", name, index, "args"), fault


def _faults(setting: Setting, graph: Graph) -> Iterator[Fault]:
    tools = {name: tool for member in graph.family() for name, tool in member.tools.items()}
    plain = _plain_tools(graph)
    nodes = (pair for member in graph.family() for pair in member.spec.nodes.items())
    prompting = [name for name, it in (*nodes, *tools.items()) if getattr(it, "prompt", None)]
    rules = [(name, rule) for name, stub in setting.tools.items() for rule in stub]
    real = setting.real if isinstance(setting.real, list) else []

    yield from _unknown(real, plain, "tools that can be stubbed")
    for name in setting.env:
        if not name or "=" in name or "\0" in name + setting.env[name]:
            yield Fault("bad-name", f"'{name}' cannot be an environment variable.")
    kinds = [rule.fails for _, rule in rules if rule.fails]
    values = [[rule.args, rule.returns, rule.data] for _, rule in rules]
    if isinstance(setting, Scenario):
        expected, faults, replies = setting.expectations, setting.faults, setting.replies
        called = [tool for expect in expected for tool in expect.tools]
        called += [fault.tool for fault in faults]
        yield from _unknown(called, [*plain, *prompting], "tools and prompts")
        yield from _unknown(replies if isinstance(replies, dict) else (), prompting, "prompts")
        kinds += [fault.kind for fault in faults]
        values += [[setting.input, setting.answers], *([t.input, t.answers] for t in setting.turns)]
        values += [
            it.data for it in (*setting.events, *(e for t in setting.turns for e in t.events))
        ]
        values += [[it.output, it.reply, it.calls, it.writes] for it in expected]
    for kind in set(kinds) - set(_KINDS):
        if near := difflib.get_close_matches(kind, _KINDS, n=1, cutoff=0.85):
            yield Fault("unknown-kind", f"'{kind}' is no kind.", f"Did you mean '{near[0]}'?")
    try:
        typed(values)
    except (ValueError, TypeError, ArithmeticError):
        hint = 'Write it as {$decimal: "1.50"} or {$date: "2024-02-29"}.'
        yield Fault("wrong-type", "a tagged value here cannot be read.", hint)


def _unknown(names: Iterable[str], known: Collection[str], plural: str) -> Iterator[Fault]:
    for name in sorted(set(names).difference(known)):
        yield Fault(
            "unknown-tool", f"'{name}' is not among the {plural}.", suggest(name, known, plural)
        )
