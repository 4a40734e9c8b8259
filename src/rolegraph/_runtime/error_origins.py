"""Where an exception came from: the tool's own code, a parser, or a library that may reach out.

A library is whatever is installed, Python's own modules included, but for the tool's own package.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from rolegraph.errors import ToolFailure

# They compute, parse or validate, so an error of theirs says that nothing was sent.
_HARMLESS = frozenset(
    """builtins abc ast base64 binascii calendar codecs collections contextlib copy csv _csv
    dataclasses datetime _strptime decimal email encodings enum fractions functools html ipaddress
    json pyexpat random re statistics string struct tomllib typing urllib.parse uuid xml zoneinfo
    attr attrs dateutil jsonschema marshmallow msgspec orjson pydantic pydantic_core ruamel yaml
    langchain_core rolegraph""".split()  # noqa: SIM905 (a list would take a line for each)
)
# What Python itself raises at a mistake. Any other error out of compiled code may be a driver's.
_MISTAKES = (
    *(TypeError, ValueError, LookupError, AttributeError),
    *(ArithmeticError, NameError, StopIteration),
)
_CALLBACKS = "langchain_core.callbacks"  # Not harmless: a tool may report its effect through them.
_MOST_CAUSES = 200


@dataclass
class Trouble:
    """An exception that the tool's code saw, with those that a library met on the way to it."""

    home: str  # The tool's own package or module.
    errors: list[BaseException] = field(default_factory=list)

    def _library(self, module: str) -> str | None:
        """Name the library that a module is part of. None: it is the user's own code."""
        package = module.partition(".")[0]
        is_graphs = package.startswith("_rolegraph_folder_")
        if is_graphs or package in ("", "__main__") or f"{module}.".startswith(f"{self.home}."):
            return None
        if module.startswith(_CALLBACKS):
            return _CALLBACKS
        if module in _HARMLESS or package in _HARMLESS or package in sys.stdlib_module_names:
            return module if module in _HARMLESS else package
        loaded = sys.modules.get(module) or sys.modules.get(package)
        return package if _is_installed(package, getattr(loaded, "__file__", None)) else None

    def _library_of(self, frame: FrameType) -> str | None:
        return self._library(str(frame.f_globals.get("__name__", "")))

    def reached_own_code(self, error: BaseException) -> bool:
        return any(self._library_of(frame) is None for frame in _frames(error))

    def class_names(self, error: BaseException, *, own: bool) -> list[str]:
        """Give the names of an error's classes: those that the user wrote, or the others."""
        kinds = type(error).__mro__
        return [k.__name__ for k in kinds if (self._library(k.__module__) is None) == own]

    def _inner_frames(self, error: BaseException) -> Iterator[FrameType]:
        """Yield the frames below the last of the tool's, and so pass over its decorators."""
        for frame in reversed(_frames(error)):
            if self._library_of(frame) in (None, "rolegraph"):
                return
            yield frame

    def frames(self) -> list[FrameType]:
        """Give the libraries' calls that the first error came through, above a user's hook too."""
        frames = _frames(self.errors[0])
        return [frame for frame in frames if self._library_of(frame) not in (None, "rolegraph")]

    def functions(self) -> list[str]:
        """Name the libraries' calls that raised the first error."""
        return [frame.f_code.co_name for frame in self._inner_frames(self.errors[0])]

    def wrappers(self) -> set[str | None]:
        """Name all the libraries that it passed through, a tool's decorators included."""
        return {self._library_of(frame) for frame in _frames(self.errors[0])}

    def clients(self) -> set[str]:
        """Name the libraries that had a hand in it, and that may have sent something."""
        found: set[str | None] = set()
        for error in self.errors:
            found.update(self._library(kind.__module__) for kind in type(error).__mro__)
            passed = set(map(self._library_of, self._inner_frames(error)))
            if isinstance(error, _MISTAKES) or isinstance(error.__cause__, StopIteration):
                passed -= {"os", "pathlib"}  # Such as a variable that the environment lacks.
            elif _came_from_compiled_code(error):
                passed.add("os")
            found |= passed
        return {name for name in found if name and name not in _HARMLESS}


@functools.lru_cache(maxsize=1024)
def _is_installed(package: str, file: str | None) -> bool:
    if not file or "site-packages" in file or "dist-packages" in file:
        return True
    # `pip install --target`, as for AWS Lambda, puts libraries beside the user's own files.
    tops = (path for path in (Path(file), *Path(file).parents) if path.stem == package)
    with contextlib.suppress(OSError):
        for top in tops:
            for record in top.parent.glob("*.dist-info/RECORD"):
                listed = b"\n" + record.read_bytes()
                if any(f"\n{top.name}{end}".encode() in listed for end in "/,"):
                    return True
    return False


def _frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _came_from_compiled_code(error: BaseException) -> bool:
    """Compiled code leaves no frame, so its errors seem to come from its caller's line."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or isinstance(error, ToolFailure | SystemExit | ImportError):
        return False
    code = last.tb_frame.f_code.co_code[max(last.tb_lasti, 0) :]
    return bool(code) and dis.opname[code[0]] not in ("RAISE_VARARGS", "RERAISE")


def is_vouched(error: BaseException) -> bool:
    """`raise ToolFailure(…) from None` is how a tool vouches that nothing happened."""
    return isinstance(error, ToolFailure) and error.__suppress_context__ and not error.__cause__


def leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


def troubles(error: BaseException, home: str) -> list[Trouble]:
    """Split an exception's chain by the calls that failed. One tool may make several."""
    found: list[Trouble] = []
    seen: set[int] = set()
    waiting: list[tuple[BaseException, Trouble | None]] = [(error, None)]
    while waiting and len(seen) < _MOST_CAUSES:
        error, trouble = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, BaseExceptionGroup):
            waiting += [(inner, trouble) for inner in error.exceptions]
        else:
            if trouble is None or trouble.reached_own_code(error):
                found.append(trouble := Trouble(home))
            trouble.errors.append(error)
        behind = () if is_vouched(error) else (error.__context__, error.__cause__)
        waiting += [(cause, trouble) for cause in behind if cause is not None]
    if waiting:  # What was not looked at may hold anything.
        found.append(Trouble(home, [TimeoutError()]))
    return found
