"""Run the command in a real pseudo-terminal of 80 columns, and read its screen."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from functools import cached_property

import pyte

from support import command, warm

COLUMNS, ROWS = 80, 24
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios;"
    "fcntl.ioctl(2, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


def _line(args):
    if warm.is_on():
        return warm.python("-m", "rolegraph", *args, terminal=True)
    return [sys.executable, "-c", _TAKE_TERMINAL, *command(*args)]


class Terminal:
    def __init__(self, *args, env=None, **streams):
        self.raw, self._screen = b"", pyte.HistoryScreen(COLUMNS, ROWS, history=10_000)
        self._stream = pyte.ByteStream(self._screen)
        self._keys, self._tty = os.openpty()
        fcntl.ioctl(self._tty, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        inherited = {
            k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")
        }
        utf8 = {} if warm.is_on() else {"PYTHONUTF8": "1"}
        self.process = subprocess.Popen(
            _line(args),
            env=inherited | {"TERM": "xterm"} | utf8 | (env or {}),
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._tty) | streams,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)
        os.close(self._tty)

    @cached_property
    def lines(self):
        """What has scrolled off the top, then the screen."""
        past = ["".join(row[x].data for x in range(COLUMNS)) for row in self._screen.history.top]
        return "\n".join(map(str.rstrip, [*past, *self._screen.display])).rstrip().split("\n")

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def is_as_found(self):
        echoes = termios.tcgetattr(self._tty)[3] & termios.ECHO
        return bool(echoes) and not self._screen.cursor.hidden

    def _read(self, wait):
        while select.select([self._keys], [], [], wait)[0]:
            data, wait = os.read(self._keys, 65536), 0
            self.raw += data
            self._stream.feed(data)
            vars(self).pop("lines", None)

    def _until(self, holds):
        deadline = time.monotonic() + 90
        while not holds():
            has_ended = self.process.poll() is not None
            self._read(0.05)
            assert holds() or not (has_ended or time.monotonic() > deadline), self.text

    def see(self, *texts):
        """Wait until all of `texts` are shown at once."""
        self._until(lambda: all(text in self.text for text in texts))

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def answer(self, prompt, keys):
        """Wait for a prompt with nothing typed at it, type, and wait for it to be taken."""
        self._until(lambda: prompt in self.lines[-1] and self.lines[-1].endswith(":"))
        self._until(lambda: self._screen.cursor.x > 0)
        self.type(keys)
        shown = len(self.raw)
        self._until(lambda: b"\n" in self.raw[shown:])

    def end(self):
        self._until(lambda: self.process.poll() is not None)
        self._read(0)
        assert "Traceback" not in self.text
        assert "Internal fault" not in self.text
        return self.process.returncode
