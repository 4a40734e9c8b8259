"""A loopback server that follows the providers' APIs, for their real clients to call."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire_formats import BROKEN, format_at


@dataclass
class Reply:
    """`end` is stop, length, refusal, a provider's own reason, or a way to break off.

    Those are close (with no last event), torn (inside an event), reset (the connection), hangup
    (before any reply), and overloaded or rejected (an error inside the stream). A tuple holds
    the stream's last event, as the provider words it.
    """

    pieces: list = field(default_factory=list)  # Text, or an Event to wait for in mid-stream.
    calls: list = field(default_factory=list)  # (id, name, arguments as JSON text)
    thinking: str = ""
    end: str = "stop"
    status: int = 200
    retry_after: str | None = None
    cached: tuple = (0, 0)  # Of its 100 tokens in: those read from a cache, and written to it.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply, wire = self.server.replies.pop(0), format_at(self.path)
        reply = reply(request) if callable(reply) else reply
        self.close_connection = True
        if reply.end == "hangup":
            return
        self.send_response(reply.status)
        self.send_header("Connection", "close")
        if reply.retry_after:
            self.send_header("Retry-After", reply.retry_after)
        if reply.status != 200:
            self._send(wire.error(reply.status))
        elif request.get("stream") or "stream" in self.path:
            self._stream(wire, reply)
        else:
            self._send(wire.whole(reply, request), reply.end)

    def _send(self, data, end="stop"):
        whole = json.dumps(data).encode()
        body = {"close": b"", "torn": whole[:-20], "reset": whole[:-20]}.get(end, whole)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(whole if end == "reset" else body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, wire, reply):
        self.send_header("Content-Type", wire.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in wire.body(reply):
            if not isinstance(event, threading.Event):
                self._write(wire.encoded(event))
            elif not event.wait(20):
                return
        if reply.end in ("overloaded", "rejected"):
            self._write(wire.encoded(wire.stream_error(is_passing=reply.end == "overloaded")))
        elif isinstance(reply.end, tuple):
            self._write(wire.encoded(reply.end[0]))
        elif reply.end == "torn":
            self._write(wire.encoded(wire.ending(Reply())[0])[:-20])
        elif reply.end not in BROKEN:
            self._write(b"".join(map(wire.encoded, wire.ending(reply))))
        if reply.end != "reset":
            self._write(b"")

    def _write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Provider(ThreadingHTTPServer):
    """Gives each of `replies`, a `Reply` or a function of the request, and notes the `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # A client may give up and go.
            super().handle_error(*details)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
