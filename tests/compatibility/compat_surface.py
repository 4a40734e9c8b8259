"""Describe the public surface as facts, each a line of text.

The facts are worded so that an addition only adds lines, while a removal or a change takes one
away. So a version keeps a release's surface if it has all of that release's lines.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
from inspect import Parameter
from pathlib import Path
from typing import get_overloads

from compat_support import PROJECT, batch_arguments, rolegraph

import rolegraph as package
from rolegraph import events, testing

# What `**options` stands for, with the defaults. A signature may also spell these out.
SETTINGS = {"config": None, "context": None}
RESUMING = SETTINGS | {"by": None, "secrets": None, "allow_changed": False}
_OPTIONS = {
    f"rolegraph.Agent.{prefix}{method}": options
    for method, options in {"run": SETTINGS, "resume": RESUMING, "stream": RESUMING}.items()
    for prefix in ("", "a")
}
_MADE_BY_A_FUNCTION = {"Agent", "ActionModel"}  # Their constructors are internal.
_SPECIAL_METHODS = {"__enter__", "__exit__", "_repr_svg_", "_repr_html_"}
_NAMED_BY_THE_USER = {"args", "by_node", "files", "input", "output", "read", "results", "value"}
_LOOP = {
    "tools": ["payments.py"],
    "budget": {"visits": 20},
    "nodes": {
        "plan": {"role": "planner", "goal": "Find a bill.", "steps": {"bill": "look('ada')"}},
        "act": {"role": "executor"},
        "judge": {"role": "evaluator", "require": {"is_due": "bill.due > 0"}},
        "decide": {"role": "controller"},
    },
    "edges": {
        "plan": "act",
        "act": "judge",
        "judge": "decide",
        "decide": [{"continue": "plan", "when": "not judge.ok", "max": 1}, {"stop": "found"}],
    },
}


def python_facts():
    """Describe the public names, and the types that `Run.usage`, `check` and `replay` give."""
    for module in (package, events, testing):
        for name in module.__all__:
            yield from facts_of(f"{module.__name__}.{name}", getattr(module, name))
    with package.load(_stopping("one")) as agent:
        report, run = agent.check(), agent.run()
    yield from _field_facts("Run.usage", run.usage)
    yield from _field_facts("Agent.check()", report)
    yield from _field_facts("Agent.check().bounds", report.bounds)
    with package.load(_stopping("one"), journal="replayed.db") as agent:
        run = agent.run()
    with package.load(_stopping("other"), journal="replayed.db") as agent:
        replay = agent.replay(run.id)
    yield from _field_facts("Agent.replay()", replay)
    yield from _field_facts("Agent.replay().difference", replay.difference)


def _stopping(reason):
    return {"nodes": {"end": {"role": "controller"}}, "edges": {"end": [{"stop": reason}]}}


def facts_of(name, thing):
    """Describe a class, a function or any other value."""
    yield f"{name} exists"
    if inspect.isclass(thing):
        yield from _class_facts(name, thing)
    elif inspect.isroutine(thing):
        yield f"{name} is {'async' if inspect.iscoroutinefunction(thing) else 'sync'}"
        yield from _parameter_facts(name, _parameters(name, thing))


def _class_facts(name, cls):
    for base in cls.__mro__[1:-1]:
        is_public = base.__name__ in package.__all__ or base.__module__ == "builtins"
        if is_public or base.__name__ in ("BaseModel", "BaseChatModel"):
            yield f"{name} is a {base.__name__}"
    if dataclasses.is_dataclass(cls):
        yield from _field_facts(name, cls)
    inherits_builtin = issubclass(cls, Exception) and not inspect.isfunction(cls.__init__)
    if cls.__name__ not in _MADE_BY_A_FUNCTION and not inherits_builtin:
        yield from _parameter_facts(name, _parameters(name, cls))
    for member in _own_members(cls):
        yield from facts_of(f"{name}.{member}", getattr(cls, member))
    for field in getattr(cls, "model_fields", {}):
        if not any(field in getattr(base, "model_fields", {}) for base in cls.__bases__):
            yield f"{name} has the field {field}"


def _own_members(cls):
    """Name the methods and properties that do not come from another library's base class."""
    home = cls.__module__.partition(".")[0]
    return {
        name
        for base in cls.__mro__
        if base.__module__.partition(".")[0] == home
        for name, member in vars(base).items()
        if not name.startswith(("_", "model_")) or name in _SPECIAL_METHODS
        if inspect.isroutine(member) or isinstance(member, property)
    }


def _field_facts(name, dataclass):
    if dataclass.__dataclass_params__.frozen:
        yield f"{name} is frozen"
    for place, field in enumerate(dataclasses.fields(dataclass)):
        yield f"{name} has the field {field.name} at {place}"


def _parameters(name, function):
    """List the parameters, with the keywords that `**options` stands for in its place."""
    found = dict(inspect.signature(function).parameters)
    found.pop("self", None)
    options = dict(_OPTIONS.get(name, {}))
    for overload in get_overloads(function):
        declared = inspect.signature(overload).parameters.values()
        options |= {p.name: p.default for p in declared if p.kind is p.KEYWORD_ONLY}
    if options and any(p.kind is p.VAR_KEYWORD for p in found.values()):
        found = {key: p for key, p in found.items() if p.kind is not p.VAR_KEYWORD}
        for key, default in options.items():
            found.setdefault(key, Parameter(key, Parameter.KEYWORD_ONLY, default=default))
    return list(found.values())


def _parameter_facts(name, parameters):
    if name.rpartition(".")[2] in _SPECIAL_METHODS:
        return
    required = []
    for place, parameter in enumerate(parameters):
        label, how = {
            Parameter.POSITIONAL_ONLY: (f"argument {place}", "by position"),
            Parameter.POSITIONAL_OR_KEYWORD: (parameter.name, f"by name or at {place}"),
            Parameter.KEYWORD_ONLY: (parameter.name, "by name"),
            Parameter.VAR_POSITIONAL: ("any others", "by position"),
            Parameter.VAR_KEYWORD: ("any others", "by name"),
        }[parameter.kind]
        if parameter.default is not Parameter.empty:
            how += f", with the default {parameter.default!r}"
        elif label != "any others":
            required.append(label)
        yield f"{name} takes {label} {how}"
    yield f"{name} requires {', '.join(sorted(required)) or 'nothing'}"


def command_facts():
    """Describe each command's arguments and flags, as its `--help` gives them."""
    commands = rolegraph("--help").out.partition("Commands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\w+)", commands, re.MULTILINE):
        yield from help_facts(f"rolegraph {command}", rolegraph(command, "--help").out)


def help_facts(name, text):
    """Describe one command from its help. Descriptions and the names of values do not count."""
    required = []
    for place, word in enumerate(text.partition("\n")[0].partition("[OPTIONS]")[2].split()):
        amount = "any number of arguments" if "..." in word else "an argument"
        yield f"{name} takes {amount} at {place}"
        required += [] if word.startswith("[") else [f"argument {place}"]
    for entry in re.split(r"^  (?=-)", text.partition("\nOptions:\n")[2], flags=re.MULTILINE)[1:]:
        flags, value = re.match(r"(-[\w-]+(?:, -[\w-]+)*)( \S+)?", entry).groups()
        said = " ".join(entry.split())
        for flag in flags.split(", "):
            yield f"{name} takes {flag} {'with a value' if value else 'alone'}"
        for setting, given in re.findall(r"(?:\[|; )(env var|default): ([^;\]]+)", said):
            yield f"{name} {flag} has the {setting} {given}"
        if choices := re.search(r"\[([a-z]+(?:\|[a-z]+)+)\]", value or ""):
            yield from (f"{name} {flag} accepts {choice}" for choice in choices[1].split("|"))
        required += [flag] if "required]" in said else []
    yield f"{name} requires {', '.join(required) or 'nothing'}"


def field_facts(name, data, path=""):
    """Name each field of some JSON, with its type. A record is known by its kind."""
    if path and data is not None:
        kind = {dict: "object", list: "array", str: "string", bool: "boolean"}
        yield f"{name} prints {path} as {kind.get(type(data), 'number')}"
    if isinstance(data, list):
        for item in data:
            kind = item.get("record", "") if isinstance(item, dict) else ""
            yield from field_facts(name, item, f"{path}[{kind}]")
    elif isinstance(data, dict):
        for key, value in data.items():
            yield f"{name} prints {path}.{key}"
            if key not in _NAMED_BY_THE_USER or (key == "files" and isinstance(value, list)):
                yield from field_facts(name, value, f"{path}.{key}")


def json_facts():
    """Use each command but `worker` in the working directory, and describe its JSON."""
    for name, printed in (*_journal_commands(), *_graph_commands()):
        yield f"rolegraph {name} exits with {printed.code}"
        data = printed.lines if "--each" in name else printed.data
        if name == "schema":  # The rest of it is the graph file's format, not the command's.
            data = dict.fromkeys(data) | {"properties": dict.fromkeys(data["properties"])}
        yield from field_facts(f"rolegraph {name}", data)


def _json(*args):
    return rolegraph(*args, "--json")


def _journal_commands():
    def run(who):
        return _json("run", PROJECT / "pay.yaml", "--set", f"who={who}", "--run-id", who or "ask")

    yield "run (done)", run("done")
    yield "run (escalated)", run("unsure")
    yield "run (question)", run("")
    yield "run (approval)", (waiting := run("large"))
    yield "run (wrong input)", _json("run", PROJECT / "pay.yaml")
    yield "runs", _json("runs")
    yield "show (waiting)", _json("show", "large")
    approval = waiting.data["pending"][0]["id"]
    yield "resume", _json("resume", "large", "--approve", approval, "--by", "ada")
    yield "resume (refused)", _json("resume", "large", "--approve", approval)
    yield "cancel", _json("cancel", "ask")
    yield "show (done)", _json("show", "large")
    yield "show (escalated)", _json("show", "unsure")
    yield "show --html", _json("show", "large", "--html", "page.html")
    yield "replay", _json("replay", "done")
    changed = ("--graph", PROJECT / "pay_and_tip.yaml")
    yield "replay (differing)", _json("replay", "done", *changed)
    yield "replay --all", _json("replay", "--all", *changed)
    yield "run --each", _json(*batch_arguments("pay", PROJECT))
    yield "runs --prune", _json("runs", "--prune", "0s")


def _graph_commands():
    scenarios = {
        "graph": "pay.yaml",
        "tools": {"look": {"returns": {"due": 1}}}
        | {write: {"returns": "made"} for write in ("stamp", "charge", "pay")},
        "scenarios": {"pays": {"input": {"who": "ada"}, "expect": {"reason": "settled"}}},
    }
    for name in ("pay.yaml", "payments.py"):
        Path(name).write_bytes((PROJECT / name).read_bytes())
    Path("pay.test.yaml").write_text(json.dumps(scenarios))
    Path("loop.json").write_text(json.dumps(_LOOP))
    Path("wrong.yaml").write_text("nodes: 5\n")
    yield "new (listing)", _json("new")
    yield "new", _json("new", "mine", "--from", "direct")
    yield "check", _json("check", "pay.yaml")
    yield "check (failing)", _json("check", "wrong.yaml")
    yield "plan", _json("plan", "pay.yaml")
    yield "plan (with a loop)", _json("plan", "loop.json")
    yield "draw", _json("draw", "pay.yaml", "-o", "pay.svg")
    yield "schema", _json("schema")
    yield "test", _json("test", "pay.test.yaml", "--faults")


def worker_facts(address):
    """Start a worker for the Temporal server at `address`, and describe its JSON."""
    arguments = ["worker", PROJECT / "pay.yaml", "--temporal", address, "--json"]
    command = [sys.executable, "-m", "rolegraph", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        said = ""
        try:
            for line in worker.stdout:
                said += line
                if line.endswith("}\n"):
                    break
        finally:
            worker.kill()
    return field_facts("rolegraph worker", json.loads(said))
