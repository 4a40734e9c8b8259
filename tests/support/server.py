"""The server on a loopback port, in a thread of this process, and people who call it."""

import contextlib
import json
import socket
import subprocess
import threading

import httpx
import uvicorn

from rolegraph._base.concurrency import block_on
from rolegraph.server import Person, create_app
from support import command
from support.temporal import until


@contextlib.contextmanager
def running(app):
    """Give the URL of any ASGI application."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        config = uvicorn.Config(
            app, log_config=None, timeout_graceful_shutdown=1, proxy_headers=False, ws="none"
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listening]])
        thread.start()
        try:
            until(lambda: server.started or not thread.is_alive())
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Site(contextlib.ExitStack):
    def __init__(self, *agents, **options):
        super().__init__()
        self.agent = agents[0]
        for agent in agents:
            self.enter_context(agent)
        self.url = self.enter_context(running(create_app(*agents, **options)))

    def token(self, name="ann", groups=(), tenant=None, **options):
        return block_on(self.agent._journal.tokens.issue(Person(name, groups, tenant), **options))

    def client(self, *who, **more):
        """Give a client with a new token or, for nobody, with none."""
        headers = {"Authorization": f"Bearer {self.token(*who, **more)}"} if who else {}
        return self.enter_context(httpx.Client(base_url=self.url, headers=headers, timeout=60))

    def link(self, *who, **more):
        return f"{self.url}/signin?token={self.token(*who, is_link=True, **more)}"


def at_rest(client, id):
    """Give a run as the API has it, once it waits or has ended."""

    def look():
        run = client.get(f"/api/runs/{id}").json()
        return run["status"] not in ("queued", "running", "interrupted") and run

    return until(look)


@contextlib.contextmanager
def served_by_command(*args, **options):
    """Give a process of `rolegraph serve`, with what it announced as `.said`. Kill it after."""
    line = command("serve", *args, "--json")
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            text = ""
            while not text.rstrip().endswith("}"):
                text += (more := process.stdout.readline())
                assert more, "the server ended"
            process.said = json.loads(text)
            yield process
        finally:
            process.kill()
