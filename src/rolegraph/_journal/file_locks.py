"""Locks that the system frees when their process dies: single bytes of one file.

POSIX gives such locks to the process, and drops them all when it closes any descriptor of the
file. So the process keeps one descriptor for each file, and tracks its own holders here. A
forked child inherits none of the locks, so the holders are listed by process.
"""

from __future__ import annotations

import errno
import os
import sys
from pathlib import Path

from rolegraph._base.forks import ForkSafeLock

_mutex = ForkSafeLock()
_files: dict[tuple[int, Path], tuple[int, set[int]]] = {}

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, byte: int, held: bool) -> None:
        os.lseek(descriptor, byte % 2**31, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if held else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set(descriptor: int, byte: int, held: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN, 1, byte)


def try_lock(file: Path, byte: int) -> bool:
    key = os.getpid(), file
    with _mutex:
        if key not in _files:
            _files[key] = os.open(file, os.O_RDWR | os.O_CREAT, 0o600), set()
        descriptor, held = _files[key]
        if byte in held:
            return False
        try:
            _set(descriptor, byte, True)
        except OSError as error:
            if not held:
                os.close(_files.pop(key)[0])
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        held.add(byte)
        return True


def unlock(file: Path, byte: int) -> None:
    key = os.getpid(), file
    with _mutex:
        descriptor, held = _files[key]
        held.remove(byte)
        _set(descriptor, byte, False)
        if not held:
            os.close(_files.pop(key)[0])
