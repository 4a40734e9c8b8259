"""Write a task out: as PDDL for a planner, or in words for a prompt."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction

from rolegraph._strips.strips import EQUALS, ROOT_TYPE, Action, Atom, Task, typed, written


def domain_pddl(task: Task) -> str:
    constants = {name: kind for name, kind in task.objects.items() if name in task.constants}
    functions = [f"{text} - number" for text in _declarations(task.functions)]
    if task.has_costs:
        functions.append("(total-cost) - number")
    sections = [
        _section(":requirements", _requirements(task)),
        _section(":types", typed(task.types)),
        _section(":constants", typed(constants)),
        _section(":predicates", _declarations(task.predicates)),
        _section(":functions", functions),
        *(_action_pddl(action, task.has_costs) for action in task.actions.values()),
    ]
    return _define(f"domain {task.domain}", sections)


def problem_pddl(task: Task) -> str:
    objects = {name: kind for name, kind in task.objects.items() if name not in task.constants}
    init = [written(atom) for atom in task.init]
    init += [f"(= {written(atom)} {_amount(value)})" for atom, value in task.values.items()]
    sections = [
        f"(:domain {task.domain})",
        _section(":objects", typed(objects)),
        written([":init", *init, *["(= (total-cost) 0)"] * task.has_costs]),
        f"(:goal {written(['and', *map(str, task.goal)])})",
        "(:metric minimize (total-cost))" if task.has_costs else "",
    ]
    return _define(f"problem {task.problem}", sections)


def _requirements(task: Task) -> list[str]:
    conditions = [*task.goal, *(need for a in task.actions.values() for need in a.needs)]
    used = {
        ":strips": True,
        ":typing": bool(task.types),
        ":negative-preconditions": any(not condition.wanted for condition in conditions),
        ":equality": any(condition.atom[0] == EQUALS for condition in conditions),
        ":action-costs": task.has_costs,
    }
    return [name for name, is_used in used.items() if is_used]


def _action_pddl(action: Action, has_costs: bool) -> str:
    effects = [*map(written, action.adds), *(f"(not {written(atom)})" for atom in action.deletes)]
    if has_costs:
        effects.append(f"(increase (total-cost) {_amount(action.cost)})")
    return (
        f"(:action {action.name}\n"
        f"    :parameters {written(typed(action.parameters))}\n"
        f"    :precondition {written(['and', *map(str, action.needs)])}\n"
        f"    :effect {written(['and', *effects])})"
    )


def _declarations(table: Mapping[str, Mapping[str, str]]) -> list[str]:
    return [written([name, *typed(parameters)]) for name, parameters in table.items()]


def _section(key: str, items: list[str]) -> str:
    return written([key, *items]) if items else ""


def _define(title: str, sections: list[str]) -> str:
    return "\n  ".join([f"(define ({title})", *filter(None, sections)]) + ")\n"


def _amount(cost: Fraction | Atom) -> str:
    if isinstance(cost, tuple):
        return written(cost)
    return f"{Decimal(cost.numerator) / cost.denominator:f}"


def in_words(task: Task) -> str:
    lines = ["Actions:"]
    for action in task.actions.values():
        lines.append(f"- {written([action.name, *action.parameters])}")
        kinds = [f"{v} is of type {k}" for v, k in action.parameters.items() if k != ROOT_TYPE]
        lines += _listed("  where", kinds)
        lines += _listed("  needs:", map(str, action.needs))
        lines += _listed("  makes true:", map(written, action.adds))
        deletes = (atom for atom in action.deletes if atom not in action.adds)
        lines += _listed("  makes false:", map(written, deletes))
        if task.has_costs:
            lines.append(f"  costs: {_amount(action.cost)}")
    lines.append("")
    lines += _listed("Objects:", (n for n, kind in task.objects.items() if kind == ROOT_TYPE))
    for kind in task.types:
        lines += _listed(f"Objects of type {kind}:", task.members[kind])
    lines += _listed("Costs:", (f"{written(f)} = {_amount(v)}" for f, v in task.values.items()))
    lines.append(f"True at the start: {', '.join(map(written, task.init)) or 'nothing'}")
    lines.append("Every other fact is false at the start.")
    lines.append(f"Goal, all true at the end: {', '.join(map(str, task.goal)) or 'nothing'}")
    return "\n".join(lines)


def _listed(label: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return [f"{label} {text}"] if text else []
