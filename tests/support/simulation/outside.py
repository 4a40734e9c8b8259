"""The world outside a simulated run: its tools, its model, and their own log of effects."""

import asyncio
import contextvars
import datetime as dt
import random
import re
import time
import zlib
from dataclasses import dataclass, field
from decimal import Decimal
from uuid import UUID

from langchain_core.messages import AIMessage
from pydantic import SecretStr

from rolegraph import ToolFailure, tool
from rolegraph.testing import ScriptedModel
from support.simulation.functions import statements

ODD = [
    None,
    Decimal("0.10"),
    float("nan"),
    -(10**30),
    b"\0\xff",
    "a\0b \u2028 \U0001f600 <b>{x}",
    {"$decimal": "1"},
    {"link": "https://help.example/1", "body": "Server=db;Password=abc"},
    dt.datetime(2024, 2, 29, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    [dt.timedelta(days=-1), UUID(int=7), [[]], {}],
    "x" * 700,
]
CARDS = {"str": "4111-1111-1111", "int": 4111111111111111, "bytes": b"signing-key-123"}
DAY = 24 * 3600

process = contextvars.ContextVar("process")  # Which one is calling: a killed one has no effect.


class Broken(Exception):
    """A promise was broken. The first argument names it."""


def occasion(tag):
    """Give a tag without its visits, which count those that a settlement added."""
    return re.sub(r"#\{.*?\}", "#", tag)


@dataclass
class Outside:
    seed: int
    tick: object  # Called at each moment at which something may go wrong. It gives a tool's fault.
    run: int = 0
    version: int = 0  # Of what reads give. It changes only while a run stands still.
    live: dict = field(default_factory=dict)  # The writes that stand.
    log: list = field(default_factory=list)
    approved: dict = field(default_factory=dict)
    under_way: set = field(default_factory=set)  # Writes that are seen through with no recheck.
    keys: dict = field(default_factory=dict)  # The provider's memory of idempotency keys.
    tokens: list = field(default_factory=lambda: ["tok-0-9f8e7d6c"])
    broken: list = field(default_factory=list)
    is_comparable: bool = True  # Nothing has happened that may rightly change the run's way.
    is_closed: bool = False  # The run was cancelled.

    def __post_init__(self):
        self._delays = random.Random(self.seed)

    def choose(self, name, options):
        """Choose alike in every run of a case."""
        return options[zlib.crc32(f"{self.seed} {name}".encode()) % len(options)]

    def name(self, tool, tag):
        """Name a write. A keyed one is the same in every run."""
        return (None if tool == "pay" else self.run), tag

    def stands(self, tag):
        return next((name for name in ((None, tag), (self.run, tag)) if name in self.live), None)

    async def pause(self):
        if delay := self._delays.choice([0, 0, 0.01, 0.1, 0.5]):
            await asyncio.sleep(delay)
        fault = self.tick()
        if process.get().is_dead:
            raise ToolFailure("dead") from None
        return fault

    async def read(self):
        if await self.pause():
            self.is_comparable = False
            raise TimeoutError

    async def write(self, tool, args, key=None):
        tag, is_late = args["tag"], self.is_closed
        is_stale = args.get("saw", self.version) != self.version
        if is_stale and not process.get().is_dead and tag not in self.under_way:
            self.broken.append(("fresh", f"{tag} rests on an old recheck"))
        self.under_way.add(tag)
        if fault := await self.pause():
            self.is_comparable = False
            self._fail("transient" if fault == "lost" else "odd", args)
        if self.choose((tool, occasion(tag)), range(12)) == 0:
            self._fail("declined", args)
        if key is None or time.time() - self.keys.get(key, -DAY) >= DAY:
            self.keys[key] = time.time()
            self._effect(tool, args)
            self.broken += [("cancel", f"{tag} began after the cancel")] * is_late
        if fault := await self.pause():
            self.is_comparable &= key is None
            await asyncio.sleep(0 if fault == "lost" else 10)
            raise ConnectionResetError(self._said(args))
        return {"tag": tag}

    def _said(self, args):
        return (
            f"no, for Bearer {self.tokens[-1]}" if args.get("holds") else f"no {args.get('note')}"
        )

    def _fail(self, kind, args):
        raise ToolFailure(kind, self._said(args)) from None

    def _effect(self, tool, args):
        tag = args["tag"]
        self.log.append((tool, occasion(tag), repr(args.get("note"))))
        if tool == "unput":
            if not self.live.pop(self.stands(tag), None):
                self.broken.append(("once", f"{tag} was undone, and did not stand"))
            return
        if (name := self.name(tool, tag)) in self.live:
            self.broken.append(("once", f"{tool} {tag} was made twice"))
        if args["guarded"] and (args["note"] == "edited") not in self.approved.get(tag, ()):
            self.broken.append(("approval", f"{tool} {tag} was made without its approval"))
        if re.search(r"<secret:|\*\*\*", repr(args)):
            self.broken.append(("text", f"{tool} was given {args}"))
        self.live[name] = args


def _outside():
    return process.get().outside


@tool(effect="read")
async def get(key, odd: int):
    await (outside := _outside()).read()
    key = occasion(str(key))
    if outside.choose(("get", key), range(20)) == 0:
        raise ToolFailure(outside.choose(key, ["transient", "declined"]))
    return {"n": outside.choose(key, range(6)), "version": outside.version, "odd": ODD[odd]}


@tool(effect="read")
async def login(rotates: bool) -> SecretStr:
    await (outside := _outside()).read()
    if rotates:
        outside.tokens.append(f"tok-{len(outside.tokens)}-9f8e7d6c")
    return SecretStr(outside.tokens[-1])


@tool(effect="read")
async def config():
    await _outside().read()
    return "postgresql://app:billing@db/main"


@tool(effect="read")
async def echo(x):
    await _outside().read()
    return {"x": x}


def _args(tag, note, guarded, more):
    return {"tag": tag, "note": note, "guarded": guarded, **more}


@tool(effect="write", timeout=6)
async def put(tag: str, note, guarded: bool = False, **more):
    return await _outside().write("put", _args(tag, note, guarded, more))


@tool(effect="write", timeout=6, idempotent_for="23h")
async def send(tag: str, note, idempotency_key: str, guarded: bool = False, **more):
    return await _outside().write("send", _args(tag, note, guarded, more), idempotency_key)


@tool(effect="write", timeout=6, key="pay:{tag}")
async def pay(tag: str, note, guarded: bool = False, **more):
    return await _outside().write("pay", _args(tag, note, guarded, more))


@tool(timeout=6)
async def poke(tag: str, note, guarded: bool = False, **more):
    return await _outside().write("poke", _args(tag, note, guarded, more))


@tool(effect="write", timeout=6)
async def spill(tag: str, note, guarded: bool = False, **more):
    yield await _outside().write("spill", _args(tag, note, guarded, more))


@tool(effect="write", timeout=6)
async def unput(tag: str):
    return await _outside().write("unput", {"tag": tag})


TOOLS = [get, login, config, echo, put, send, pay, poke, spill, unput]


async def _reply(messages):
    await _outside().read()
    form, at = re.search(r"\[\[(\w+) ?(.*?)\]\]", "\n".join(m.text for m in messages)).groups()
    if form == "text":
        return [f"{line}\n" for line in statements(at)]
    if form == "native":
        calls = [("get", {"key": at, "odd": 1}), ("pay", {"tag": at, "note": 1, "guarded": True})]
        return AIMessage("", tool_calls=[{"id": n, "name": n, "args": args} for n, args in calls])
    return {"ok": True} if form == "fields" else "So it is."


def model():
    return ScriptedModel(_reply)
