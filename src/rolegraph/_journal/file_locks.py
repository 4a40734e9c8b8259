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

    _OWN, _SHARE, _FREE = msvcrt.LK_NBLCK, msvcrt.LK_NBRLCK, msvcrt.LK_UNLCK

    def _set(descriptor: int, byte: int, how: int) -> None:
        os.lseek(descriptor, byte % 2**31, os.SEEK_SET)
        msvcrt.locking(descriptor, how, 1)

else:
    import fcntl

    _OWN, _SHARE = fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_SH | fcntl.LOCK_NB
    _FREE = fcntl.LOCK_UN

    def _set(descriptor: int, byte: int, how: int) -> None:
        fcntl.lockf(descriptor, how, 1, byte)


def try_lock(file: Path, byte: int, *, keep: bool = True) -> bool:
    """Without `keep`, only look, in a way that others who look cannot take for a holder."""
    key = os.getpid(), file
    with _mutex:
        if key not in _files:
            _files[key] = os.open(file, os.O_RDWR | os.O_CREAT, 0o600), set()
        descriptor, held = _files[key]
        if byte in held:
            return False
        try:
            _set(descriptor, byte, _OWN if keep else _SHARE)
            held.add(byte) if keep else _set(descriptor, byte, _FREE)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        finally:
            if not held:
                os.close(_files.pop(key)[0])
        return True


def unlock(file: Path, byte: int) -> None:
    key = os.getpid(), file
    with _mutex:
        descriptor, held = _files[key]
        held.remove(byte)
        _set(descriptor, byte, _FREE)
        if not held:
            os.close(_files.pop(key)[0])
