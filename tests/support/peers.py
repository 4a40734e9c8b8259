"""Servers on loopback that misbehave as they are told: HTTP, Redis, mail, and a relay that cuts."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler


class Peer:
    """Gives each connection to `serve(peer, connection)`, in a thread of its own."""

    def __init__(self, serve):
        self.effects = 0
        self.closing = threading.Event()
        self._serve, self._listener = serve, socket.socket()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._listener.bind(("127.0.0.1", self.port))  # By number, so it is kept after `die`.
        self._listener.listen()
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._talk, args=[connection], daemon=True).start()

    def _talk(self, connection):
        with connection, contextlib.suppress(OSError):
            self._serve(self, connection)

    def die(self):
        """Refuse all further connections."""
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.closing.set()
        self.die()
        self._listener.close()


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_GET = do_DELETE = do_POST

    def reply(self, status, body="", headers=()):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        self.send_response(status)
        for name, value in (usual | {"Connection": "close"} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def http(answer):
    """Call `answer(request)` for each request. The peer is `request.server`."""

    def serve(peer, connection):
        peer.answer = answer
        Request(connection, ("127.0.0.1", 0), peer)

    return serve


def redis(reply):
    """Answer INCRBY with `reply`. With None, count it and hang up."""

    def serve(peer, connection):
        with connection.makefile("rb") as lines:
            while head := lines.readline():
                words = [lines.readline().strip() for _ in range(2 * int(head[1:]))][1::2]
                if words[0] == b"INCRBY" and reply is None:
                    peer.effects += 1
                    return peer.die()
                connection.sendall(reply if words[0] == b"INCRBY" else b"+OK\r\n")
        return None

    return serve


def mail(**codes):
    """Answer each command, or the message's `END`, with its code. With None, hang up."""

    def serve(peer, connection):
        connection.sendall(b"220 ready\r\n")
        with connection.makefile("rb") as lines:
            while command := lines.readline()[:4].decode().upper():
                if command == "DATA":
                    connection.sendall(b"354 go on\r\n")
                    while lines.readline() not in (b".\r\n", b""):
                        command = "END"
                code = codes.get(command, 221 if command == "QUIT" else 250)
                peer.effects += command == "END" and code in (250, None)
                if code is None:
                    return
                connection.sendall(b"%d so it is\r\n" % code)

    return serve


def relay(port, word):
    """Pass all on to `port`, but hang up instead of giving its answer to `word`."""

    def serve(peer, client):
        said = threading.Event()

        def pass_on():
            with contextlib.suppress(OSError):
                while data := client.recv(65536):
                    if word in data:
                        said.set()
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

        with socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=pass_on, daemon=True).start()
            while (data := server.recv(65536)) and not said.is_set():
                client.sendall(data)
            peer.effects += said.is_set()
            client.shutdown(socket.SHUT_RDWR)

    return serve
