"""Tool calls that a server left in a reply's text, in the markup of the model's family.

The forms that leave no doubt are read. The others are only noticed, so that the reply goes back
to the model and is not taken for an answer.
"""

from __future__ import annotations

import json
import re
from collections.abc import Container
from typing import Any, TypeAlias

from rolegraph._graph.plans import identifier

Call: TypeAlias = dict[str, Any]  # With `id`, `name` and `args`, as LangChain has it.

_NAMES = ("name", "tool", "tool_name", "function", "action", "recipient_name")
_ARGUMENTS = ("arguments", "parameters", "args", "params", "input", "action_input", "tool_input")
_PREFIX = re.compile(r"\A(?:```\w*|<\|python_tag\|>|\[TOOL_CALLS\])|(?:```|<\|eo[mt]_id\|>)\Z")
_TAGGED = re.compile(r"(?s)<tool_call>(.*?)(?:</tool_call>|\Z)|(<function=.*?(?:</function>|\Z))")
_FUNCTION = re.compile(r"(?s)<function=([^<>\s]+)>(.*)</function>")
_PARAMETER = re.compile(r"(?s)\s*<parameter=([^<>\s]+)>\n?(.*?)\n?</parameter>")

# Markup that means a call, whichever tool it names.
_MARKUP = re.compile(
    r"(?im)<[/|｜]{0,2}(?:\w{1,12}[:_｜])?(?:tool|function)[_▁ ]?(?:call|use|code|request|response)"  # noqa: RUF001
    r"|<function[= ]|<(?:\w{1,12}:)?invoke name=|<\|(?:python_tag|python_start|start_action)\|>"
    r"|\[TOOL_(?:CALLS?|REQUEST)\]|\bto=functions\.|\bfunctools\[|```tool_(?:call|code|use)"
    r"|✿FUNCTION✿|\{\s{0,16}\"name\": ?\"(?-i:[a-z])[\w.\-]{0,127}\",\s{0,16}\"arguments\": ?\{"
    r"|^[ \t*#]{0,8}Action Input\b[*\d ]{0,8}:"
)
_NAME = r"(?P<tool>[\w.\-/]{1,128}+)"
_KEY = f"(?:{'|'.join(_NAMES)})"
# Forms that mean a call if the name is that of a tool.
_NAMING = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"^[ \t*#>\-]{{0,8}}(?:action|tool|function|call|tool[_ ](?:call|name))[*\d ]{{0,8}}:"
        rf"[ \t*`\"'\[]{{0,8}}{_NAME}[*`\"'\]]{{0,4}}[ \t]{{0,8}}(?:[(\[{{:,]|with\b|\r?$)",
        rf"^[ \t]{{0,16}}<{_NAME}(?:>\s{{0,16}}[<{{]|\s?/>| \w+=)",
        rf"\bcall(?:s|ing)? {_NAME} with\b[^\n]{{0,200}}\s{{1,8}}(?:result|observation):",
        rf"\b(?:let's|let me|I will|I'll|I need to)(?: now)? (?:call|use) the "
        rf"`?{_NAME}`? (?:tool|function)",
        r"\b(?:let's|let me|I will|I'll)(?: now| first)? call `?(?P<tool>\w+_\w+)",
        rf"^\d\. Call the `?{_NAME}`? (?:tool|function)",
        rf"<{_NAME}>\s{{0,16}}<\w+>",
        r"(?<![\w.\-/])(?P<tool>[\w\-]{1,128}+)(?:\[ARGS\]|\.(?:call|run|invoke)\()",
        rf"<(?:tool|name|tool_name)(?:>| name=[\"']){_NAME}",
        rf"^[ \t>]{{0,16}}{_NAME}[: \t\n]{{0,4}}\{{\s{{0,16}}[\"']",
        rf"\{{\s{{0,16}}[\"']{_NAME}[\"']: ?\{{",
        rf"\{{\s{{0,16}}[\"'](?:tool|tool_name|action|name|function)[\"']: ?"
        rf"[\"']{_NAME}[\"'](?=, ?[\"']\w+[\"'])"
        r"(?!, ?[\"'](?:reason|result|status|why))",
    )
]
_NAMED = re.compile(rf"(?i)\b{_KEY}[\"']?\s{{0,4}}:\s{{0,4}}[\"']?{_NAME}")
_WITH_ARGUMENTS = re.compile(rf"(?i)\b(?:{'|'.join(_ARGUMENTS)})[\"']?\s{{0,4}}:")


def is_tool(name: str, tools: Container[str]) -> bool:
    """Models put a namespace before a name, as in `functions.pay`."""
    return identifier(name) in tools or identifier(name.rpartition(".")[2]) in tools


def read_calls(text: str, tools: Container[str]) -> tuple[list[Call], str]:
    """Give the calls that are the whole text, or stand in tags, and the text around them.

    If any of them cannot be read, none is: the plan would not be what the model meant.
    """
    whole = _from_json(_PREFIX.sub("", text.strip()))
    if whole and all(identifier(call["name"]) in tools for call in whole):
        return whole, ""
    parts = [(tagged or function).strip() for tagged, function in _TAGGED.findall(text)]
    read = [_from_xml(part) or _from_json(part) for part in parts]
    if not all(read):
        return [], text
    return [call for calls in read for call in calls], _TAGGED.sub("\n", text)


def tagged_calls(text: str) -> list[str]:
    return [found[0] for found in _TAGGED.finditer(text)]


def stands_in_a_sentence(text: str) -> bool:
    """Whether tagged calls have words after them, or an unfinished sentence just before."""
    first, *later = _TAGGED.sub("\0", text).split("\0")
    before = first.rpartition("\n")[2].strip()
    return bool(later and ("".join(later).strip() or before[-1:] not in ("", ".", "!")))


def last_line_calls(text: str, tools: Container[str]) -> tuple[list[Call], str]:
    """Give the calls that are a text's last line, as bare JSON, and the text before them."""
    prose, _, line = text.strip().rpartition("\n")
    calls = _from_json(line)
    return (
        (calls, prose) if all(identifier(call["name"]) in tools for call in calls) else ([], text)
    )


def has_markup(text: str, tools: Container[str]) -> bool:
    """Whether the text holds a call in any family's markup, readable or not."""
    if _MARKUP.search(text):
        return True
    patterns = [*_NAMING, _NAMED] if _WITH_ARGUMENTS.search(text) else _NAMING
    return any(is_tool(found["tool"], tools) for p in patterns for found in p.finditer(text))


def _loaded(text: Any) -> Any:
    try:
        return json.loads(text, strict=False) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        return None


def _from_json(text: str) -> list[Call]:
    found = _loaded(text)
    if isinstance(found, dict):
        found = found.get("tool_calls", [found])
    calls = []
    for item in found if isinstance(found, list) else ():
        fields = item if isinstance(item, dict) else {}
        fields = fields["function"] if isinstance(fields.get("function"), dict) else fields
        args = _loaded(fields.get("arguments", fields.get("parameters")))
        if not (isinstance(fields.get("name"), str) and isinstance(args, dict)):
            return []
        calls.append({"id": None, "name": fields["name"], "args": args})
    return calls


def _from_xml(text: str) -> list[Call]:
    if not (function := _FUNCTION.fullmatch(text)):
        return []
    name, body = function.groups()
    args, position = _loaded(body), 0
    if not isinstance(args, dict):
        args = {}
        while parameter := _PARAMETER.match(body, position):
            if parameter[1] in args or "<parameter=" in parameter[2]:
                return []
            args[parameter[1]], position = parameter[2], parameter.end()
        if body[position:].strip():
            return []
    return [{"id": None, "name": name, "args": args}]
