"""Put one request to the person at the terminal.

Nothing is approved by default or by a key typed ahead, and a call is shown whole, so that what is
approved is what was seen.
"""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rich.padding import Padding
from rich.text import Text

from rolegraph._base.codec import show
from rolegraph._base.secrets import Vault, markers
from rolegraph._engine.answers import check_answers, waits_by_agent
from rolegraph._graph.graph import Graph
from rolegraph._graph.source import read_text
from rolegraph._graph.spec.inputs import Typed
from rolegraph._state.frame import Frame
from rolegraph._state.waits import Question
from rolegraph._views.terminal.output import one_line, safe
from rolegraph._views.terminal.screen import Screen
from rolegraph._views.wording import terms_line
from rolegraph.errors import GraphError, RunError
from rolegraph.run import Request

_LONGEST_LINE = 1000  # Bytes. Some terminals silently drop what follows the 1,024th.


def _value(text: str, old: Any) -> Any:
    """Read an edited argument: text stays text, and an amount keeps its digits."""
    if isinstance(old, str | Decimal):
        return text
    try:
        return read_text(text, "the value", is_json=True).data
    except GraphError:
        return text


def _edit_of(args: dict[str, Any]) -> dict[str, Any]:
    return {"type": "edit", "edited_action": {"args": args}}


@dataclass(frozen=True)
class Asker:
    screen: Screen
    graph: Graph
    frame: Frame

    def ask(self, request: Request, left: int) -> Any:
        """Give an answer that has passed its check, or None for later. Raises `EOFError`."""
        more = f", {left:,} more after it" if left else ""
        self.screen.write("\n")
        self._tell(
            f"{request.kind.replace('_', ' ').capitalize()} ({request.id}{more})", "bold yellow", 0
        )
        if request.kind == "question":
            return self._answer(request)
        self._tell(one_line(f"Step {request.step}: {request.why}"))
        if request.say:
            self._tell(request.say)
        if request.group or request.expires or request.count > 1:
            self._tell(one_line(terms_line(request)))
        if request.kind == "approval":
            return self._decide(request)
        self._tell_call(request, request.args or {})
        if request.kind == "confirmation":
            self._tell(request.question or "")
            choice = self._choose("Confirm?", "yes", "no", "later")
            return (
                None if choice == "later" else {"type": "approve" if choice == "yes" else "reject"}
            )
        choice = self._choose("Did it happen?", "happened", "not happened", "later")
        return None if choice == "later" else {"type": choice.replace(" ", "_")}

    def _tell(self, text: str, style: str = "", indent: int = 2) -> None:
        line = Text.assemble((safe(text), style))
        self.screen.console.print(Padding(line, (0, 0, 0, indent), expand=False))

    def _tell_call(self, request: Request, args: dict[str, Any]) -> None:
        lines = [f"    {name}={show(value)}," for name, value in args.items()]
        lines = [f"  {request.tool}(", *lines, "  )"] if args else [f"  {request.tool}()"]
        self.screen.write("".join(f"{one_line(line)}\n" for line in lines))

    def _read(self, prompt: str, *, is_secret: bool = False) -> str:
        prompt = one_line(f"{prompt}{' (hidden)' if is_secret else ''}: ")
        while True:
            text = self.screen.read_line(prompt, is_secret=is_secret)
            if len(text.encode()) > _LONGEST_LINE:
                self._tell("That is too long for a prompt. Give it to `rolegraph resume`.", "red")
            elif safe(text) != text:
                self._tell("That holds an arrow or another control key. Type it again.", "red")
            else:
                return text if is_secret else text.strip()

    def _choose(self, question: str, *words: str) -> str:
        choices = {key: word for word in words for key in (word, word[0])}
        prompt = f"{question} {', '.join(f'[{word[0]}]{word[1:]}' for word in words)}"
        while (typed := self._read(prompt).lower().replace("_", " ")) not in choices:
            self._tell(f"Type one of {', '.join(word[0] for word in words)}, then Enter.", "red")
        return choices[typed]

    def _checked(self, request: Request, answer: Any) -> list[Any]:
        """Give the answer as it would be stored, or nothing, having said what is wrong."""
        try:
            given = {request.id: answer}
            return [*check_answers(self.graph, self.frame, given, Vault(self.frame.id)).values()]
        except RunError as error:
            self._tell(str(error), "red")
            return []

    def _answer(self, request: Request) -> Typed | None:
        [(name, spec)] = [
            (wait.input, asker.spec.input[wait.input])
            for asker, wait in waits_by_agent(self.graph, self.frame)
            if wait.id == request.id and isinstance(wait, Question)
        ]
        self._tell(request.question or "")
        self._tell("Enter alone leaves it for later.", "dim")
        while text := self._read(name, is_secret=spec.is_secret):
            if self._checked(request, Typed(text)):
                return Typed(text)
        return None

    def _decide(self, request: Request) -> dict[str, Any] | None:
        args = shown = request.args or {}
        answer: dict[str, Any] = {"type": "approve"}
        while True:
            self._tell_call(request, shown)
            words = [
                it for it in ("approve", "reject", "edit") if it in (request.decisions or [it])
            ]
            choice = self._choose(f"Call {request.tool}?", *words, "later")
            if choice == "reject":
                why = self._read("Why (optional)")
                return {"type": "reject"} | ({"message": why} if why else {})
            if choice != "edit":
                return answer if choice == "approve" else None
            self._tell("Type each new value. Enter alone keeps the old one.", "dim")
            for name in list(args):
                if edited := self._edit(request, name, args, shown[name]):
                    args, shown = edited
                    answer = _edit_of(args)

    def _edit(
        self, request: Request, name: str, args: dict[str, Any], old: Any
    ) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """Ask for one argument until it passes. Give all, as typed and as shown, if it changed."""
        while text := self._read(f"{name} [{show(old, 40)}]", is_secret=bool(markers(old))):
            edited = args | {name: _value(text, old)}
            if checked := self._checked(request, _edit_of(edited)):
                return None if edited == args else (edited, checked[0]["edited_action"]["args"])
        return None
