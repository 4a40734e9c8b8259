"""Hold the terminal, so that neither what tools print nor what is typed disturbs the live view.

Output is caught at the file descriptors, which also covers loggers, C libraries and child
processes. However the command ends, short of being killed, the terminal is left as it was found.
"""

from __future__ import annotations

import contextlib
import os
import select
import sys
import termios
from collections.abc import Iterator

from rich.console import Console
from rich.segment import Segment, Segments

from rolegraph._base.secrets import mask_urls
from rolegraph._views.terminal.output import safe

_FLAGS = 3  # Where a terminal's local modes are, among its attributes.
_LONGEST_PRINTED = 2**16


class Screen:
    def __init__(self, console: Console, printed: int) -> None:
        self.console, self._printed, self._unended = console, printed, b""
        self._modes = termios.tcgetattr(0)

    def set_echo(self, is_on: bool) -> None:
        modes = list(self._modes)
        modes[_FLAGS] = (modes[_FLAGS] | termios.ICANON) & ~termios.ECHO
        modes[_FLAGS] |= termios.ECHO if is_on else 0
        with contextlib.suppress(termios.error):  # The terminal may have hung up.
            termios.tcsetattr(0, termios.TCSANOW, modes)

    def restore(self) -> None:
        """Give the terminal its modes back. Keys typed blind must not reach the shell."""
        with contextlib.suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)
            termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def abandon(self, last_words: str) -> None:
        """Tidy up from a signal handler, which can take no lock."""
        self.restore()
        os.write(self.console.file.fileno(), f"\x1b[0m\n{safe(last_words)}\n".encode())

    def printed(self, *, is_last: bool = False) -> str:
        """Give the whole lines that tools have printed, as text."""
        data = self._unended
        while len(data) < 4 * _LONGEST_PRINTED and select.select([self._printed], [], [], 0)[0]:
            if not (more := os.read(self._printed, _LONGEST_PRINTED)):
                break
            data += more
        lines, newline, self._unended = data.rpartition(b"\n")
        if self._unended and (is_last or len(self._unended) > _LONGEST_PRINTED):
            lines, newline, self._unended = data, b"\n", b""
        text = (lines + newline).decode(errors="backslashreplace")
        # A progress bar writes each state over the one before.
        last_states = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        return safe(mask_urls("\n".join(last_states)))

    def write(self, text: str) -> None:
        """Write text whole, and leave its wrapping to the terminal, so that it can be copied."""
        self.console.print(Segments([Segment(safe(text))]), crop=False)

    def read_line(self, prompt: str, *, is_secret: bool = False) -> str:
        """Read a line that was typed after all before `prompt` was shown, or raise `EOFError`."""
        line = b""
        try:
            termios.tcdrain(self.console.file.fileno())
            termios.tcflush(0, termios.TCIFLUSH)
            self.set_echo(not is_secret)
            self.write(prompt)
            while not line.endswith(b"\n"):  # Not sys.stdin, whose buffer no flush empties.
                if not (more := os.read(0, 4096)):
                    raise EOFError
                line += more
        except (OSError, termios.error):
            raise EOFError from None
        finally:
            self.set_echo(False)
            if is_secret or not line.endswith(b"\n"):
                with contextlib.suppress(OSError):
                    self.write("\n")
        return line[:-1].decode(errors="replace")


@contextlib.contextmanager
def held_screen() -> Iterator[Screen]:
    caught = [fd for fd in (1, 2) if os.isatty(fd)]  # Errors that go to a file still do.
    sys.stdout.flush()
    sys.stderr.flush()
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(os.fdopen(os.dup(1), "w", encoding="utf-8"))
        # The end that is read stays open, so that a child which outlives the view can still write.
        printed, printing = os.pipe()
        stack.callback(os.close, printing)
        screen = Screen(Console(file=file, force_terminal=True, force_interactive=True), printed)
        stack.callback(lambda: screen.write(screen.printed(is_last=True)))
        for fd in caught:
            original = os.dup(fd)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, fd)
            os.dup2(printing, fd)
        stack.callback(screen.restore)
        screen.set_echo(False)
        yield screen
