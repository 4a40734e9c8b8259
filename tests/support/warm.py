"""Run Python in a fork of a server that has already imported Rolegraph and LangGraph.

Those imports are most of the cost of a short command. `python(...)` gives a command line that
starts this file, which hands its arguments, streams, folder and environment to the server, and
exits with the fork's code.

SIGINT and SIGTERM are passed on. A fork's imports and hash seed are the server's, its process id is
not that of the command, and it outlives a killed command by a moment. A test that rests on any of
those needs a fresh interpreter.
"""

import contextlib
import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import termios
from pathlib import Path

ADDRESS = "ROLEGRAPH_WARM_SERVER"  # The variable that holds the path of the server's socket.
READ_AT_START = ("PYTHON", "LC_ALL", "LC_CTYPE")  # A fork cannot take other values.


def is_on():
    return ADDRESS in os.environ


def python(*args, preload=(), terminal=False):
    """Give the line for `-m MODULE`, `-c CODE` or a script. It is warm if there is a server.

    The server imports the modules in `preload` for this and all later forks. With `terminal`, the
    fork takes its standard error as its controlling terminal.
    """
    options = json.dumps({"preload": preload, "terminal": terminal})
    through = ["-I", "-S", __file__, options] if is_on() else []
    return [sys.executable, *through, *map(str, args)]


@contextlib.contextmanager
def server():
    """Serve this process and its children. The imports wait for the first request."""
    import subprocess
    import tempfile
    from unittest.mock import patch

    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/socket"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            process = subprocess.Popen([sys.executable, "-P", __file__], stdin=listener)
        try:
            with patch.dict(os.environ, {ADDRESS: path}):
                yield
        finally:
            process.kill()
            process.wait()


def _ask(options, *args):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ[ADDRESS])
        socket.send_fds(link, [b"."], [0, 1, 2])
        request = {"args": args, "folder": str(Path.cwd()), "env": dict(os.environ)}
        link.sendall(json.dumps(request | json.loads(options)).encode() + b"\n")
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: link.send(bytes([number])))
        code = int(link.recv(16))
    if code == -signal.SIGKILL:
        signal.raise_signal(signal.SIGKILL)
    return code


def import_everything():
    """Import what forks of this process will need."""
    import pkgutil

    import langgraph.checkpoint.sqlite
    import langgraph.store.sqlite  # noqa: F401 - imported for the forks

    import rolegraph.agent

    for module in pkgutil.walk_packages(rolegraph.__path__, "rolegraph."):
        if not module.name.endswith(("__main__", "pytest_plugin")):
            __import__(module.name)
    gc.freeze()  # Or each fork would copy all those pages to collect garbage.


def _serve():
    """Fork for each request. Only the forks return, each with its request."""
    listener = socket.socket(fileno=os.dup(0))
    select.select([listener], [], [])
    import_everything()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the forks.
    while True:
        link, _ = listener.accept()
        _, streams, _, _ = socket.recv_fds(link, 1, 3)
        with link.makefile("rb") as lines:
            line = lines.readline()
        if line.endswith(b"\n"):  # Or else the client was killed as it asked.
            request = json.loads(line)
            for name in request.pop("preload"):
                __import__(name)
            gc.freeze()
            if not os.fork():
                break
        link.close()
        for stream in streams:
            os.close(stream)
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with link:
        if worker := os.fork():
            _watch(worker, link)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return request


def _watch(worker, link):
    """Pass on signals and send the worker's exit code. Kill it if the client goes first."""
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if select.select([link], [], [], 0.005)[0]:
            [number] = link.recv(1) or [signal.SIGKILL]
            os.kill(worker, number)
    with contextlib.suppress(OSError):
        link.sendall(str(os.waitstatus_to_exitcode(ended[1])).encode())
    os._exit(0)


def _take_terminal():
    os.setsid()
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, name in enumerate(("stdin", "stdout", "stderr")):  # The server's were no terminals.
        mode, errors = "w" if number else "r", getattr(sys, name).errors
        stream = os.fdopen(number, mode, encoding="utf-8", errors=errors, closefd=False)
        vars(sys).update({name: stream, f"__{name}__": stream})


def _run(args, folder, env, terminal):
    os.chdir(folder)
    if terminal:
        _take_terminal()
    names = {name for name in (*env, *os.environ) if name.startswith(READ_AT_START)}
    if any(env.get(name) != os.environ.get(name) for name in names):
        os.execve(sys.executable, [sys.executable, *args], env)
    os.environ.clear()
    os.environ.update(env)
    if args[0] == "-m":
        sys.argv, sys.path = args[1:], [folder, *sys.path]
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
    elif args[0] == "-c":
        sys.argv, sys.path = ["-c", *args[2:]], ["", *sys.path]
        exec(args[1], {"__name__": "__main__"})
    else:
        sys.argv, sys.path = args, [str(Path(args[0]).resolve().parent), *sys.path]
        runpy.run_path(args[0], run_name="__main__")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(_ask(*sys.argv[1:]))
    _run(**_serve())
