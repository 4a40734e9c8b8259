"""Run Python in a fork of a server that has already imported Rolegraph and LangGraph.

Those imports are most of the cost of a short command. `python(...)` gives a command line that
starts this file, which hands its arguments, streams, folder and environment to the server, and
exits with the fork's code.

A fork gets no signals and no terminal, and its imports and hash seed are the server's. A test of
any of those needs a fresh interpreter.
"""

import contextlib
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
from pathlib import Path

ADDRESS = "ROLEGRAPH_WARM_SERVER"  # The variable that holds the path of the server's socket.
READ_AT_START = ("PYTHON", "LC_ALL", "LC_CTYPE")  # A fork cannot take other values.


def python(*args):
    """Give the command line for `-m MODULE` or a script. It is warm if there is a server."""
    through = ["-I", "-S", __file__] if ADDRESS in os.environ else []
    return [sys.executable, *through, *map(str, args)]


@contextlib.contextmanager
def server():
    """Serve this process and its children. The imports wait for the first request."""
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/socket"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            process = subprocess.Popen([sys.executable, "-P", __file__], stdin=listener)
        os.environ[ADDRESS] = path
        try:
            yield
        finally:
            del os.environ[ADDRESS]
            process.kill()
            process.wait()


def _ask(args):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ[ADDRESS])
        socket.send_fds(link, [b"."], [0, 1, 2])
        link.sendall(json.dumps([args, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
        return int(link.recv(16))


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
    link, _ = listener.accept()
    import_everything()
    signal.signal(signal.SIGCHLD, lambda *_: os.wait())
    while os.fork():
        link.close()
        link, _ = listener.accept()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with link, link.makefile("rb") as lines:
        _, streams, _, _ = socket.recv_fds(link, 1, 3)
        request = json.loads(lines.readline())
        if worker := os.fork():
            _watch(worker, link)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return request


def _watch(worker, link):
    """Send the worker's exit code, or kill it if the client goes first, as after a timeout."""
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if select.select([link], [], [], 0.005)[0]:
            os.kill(worker, signal.SIGKILL)
    with contextlib.suppress(OSError):
        link.sendall(str(os.waitstatus_to_exitcode(ended[1])).encode())
    os._exit(0)


def _run(args, folder, env):
    os.chdir(folder)
    names = {name for name in (*env, *os.environ) if name.startswith(READ_AT_START)}
    if any(env.get(name) != os.environ.get(name) for name in names):
        os.execve(sys.executable, [sys.executable, *args], env)
    os.environ.clear()
    os.environ.update(env)
    if args[0] == "-m":
        sys.argv, sys.path = args[1:], [folder, *sys.path]
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path = args, [str(Path(args[0]).resolve().parent), *sys.path]
        runpy.run_path(args[0], run_name="__main__")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(_ask(sys.argv[1:]))
    _run(*_serve())
