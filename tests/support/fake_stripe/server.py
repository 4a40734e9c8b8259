"""The fake's HTTP side: authentication, idempotency keys, faults and signed webhooks."""

import hashlib
import hmac
import json
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import parse_qsl, urlsplit

from support.fake_stripe import api
from support.fake_stripe.books import Books, Refusal

REFUND = "POST /v1/refunds"
# Met before any work, and never stored under an idempotency key.
TURNED_AWAY = {
    403: Refusal(403, "The provided key does not have the required permissions."),
    429: Refusal(429, "Request rate limit exceeded.", code="rate_limit"),
    503: Refusal(503, "The service is unavailable.", "api_error"),
}
BROKEN = Refusal(500, "An unknown error occurred.", "api_error")
FAULTS = (*TURNED_AWAY, 500, "500_after", "drop_before", "drop_after", "garble")


@dataclass
class Request:
    route: str  # Such as "GET /v1/charges".
    params: dict
    headers: dict
    status: int | None = None  # None until it is answered, and if it is dropped before any work.
    replayed: bool = False

    @property
    def key(self):
        return self.headers.get("idempotency-key")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get_content_type() != "application/x-www-form-urlencoded":
            form = ""
        params = dict(parse_qsl(form or url.query, keep_blank_values=True))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(f"{self.command} {url.path}", params, headers)
        body = self.server.fake.serve(request)
        if body is None:
            self.close_connection = True
            return
        self.send_response(request.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Request-Id", self.server.fake.new_id("req"))
        if request.replayed:
            self.send_header("Idempotent-Replayed", "true")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # A client may give up and go.
            super().handle_error(*details)


class FakeStripe(Books):
    """Serves while it is entered. Any process may call it; only its own can steer it."""

    api_key = "sk_test_fake"
    webhook_secret = "whsec_fake"

    def __init__(self):
        super().__init__()
        self.page_size = 100  # Lower it to make every list come in pages.
        self.requests = []
        self._faults = []
        self._chaos = 0, (), Random()
        self._keys = {}  # key: (parameters, the stored answer or None while in flight)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        """The environment that points Ledgerly's Stripe tools here."""
        return {
            "STRIPE_API_BASE": self.url,
            "STRIPE_API_KEY": self.api_key,
            "STRIPE_WEBHOOK_SECRET": self.webhook_secret,
            "LEDGERLY_TODAY": self.today.isoformat(),
        }

    def inject(self, *faults, on=REFUND):
        """Give the next requests whose route begins with `on` one fault each.

        403, 429 and 503 turn a request away. 500 is stored under its key, with no refund made, and
        "500_after" with one made. "drop_before" and "drop_after" close the connection before or
        after the work, and "garble" cuts the answer short. A function is no fault: it is called
        while the request is in flight, before the work.
        """
        assert all(callable(fault) or fault in FAULTS for fault in faults), faults
        with self.lock:
            self._faults += [(on, fault) for fault in faults]

    def chaos(self, rate, faults=(429, 503, "drop_before", "drop_after"), seed=1):
        """Give this share of all requests one of `faults`."""
        assert set(faults) <= set(FAULTS), faults
        self._chaos = rate, faults, Random(seed)

    def delivery(self, event, age=0, secret=None):
        """Give the body and headers of an event's webhook, signed `age` seconds ago."""
        body, moment = json.dumps(event, indent=2).encode(), int(time.time() - age)
        key = (secret or self.webhook_secret).encode()
        digest = hmac.new(key, b"%d.%s" % (moment, body), hashlib.sha256).hexdigest()
        signature = f"t={moment},v1={digest}"
        return body, {"content-type": "application/json", "stripe-signature": signature}

    def serve(self, request):
        """Set the request's status and give the body, or `None` to drop the connection."""
        self.requests.append(request)
        fault = self._next_fault(request.route)
        if fault == "drop_before":
            return None
        try:
            request.status, answer = self._answer(request, fault)
        except Refusal as refusal:
            request.status, answer = refusal.status, refusal.body
        body = json.dumps(answer).encode()
        return {"drop_after": None, "garble": body[:-20]}.get(fault, body)

    def _next_fault(self, route):
        with self.lock:
            for place, (on, _) in enumerate(self._faults):
                if route.startswith(on):
                    return self._faults.pop(place)[1]
            rate, faults, random = self._chaos
            return random.choice(faults) if random.random() < rate else None

    def _answer(self, request, fault):
        if request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise Refusal(401, "Invalid API Key provided.")
        if fault in TURNED_AWAY:
            return TURNED_AWAY[fault].status, TURNED_AWAY[fault].body
        method, path = request.route.split()
        if request.route == REFUND:
            arguments = api.refund_arguments(request.params)
            return self._once(request, fault, lambda: self.refund_by_api(*arguments))
        if method != "GET":
            raise api.unknown(method, path)

        def read():
            with self.lock:
                return api.read(self, path, dict(request.params), self.page_size)

        return _work(fault, read)

    def _once(self, request, fault, work):
        if request.key is None:
            return _work(fault, work)
        with self.lock:
            if request.key in self._keys:
                return self._replay(request)
            self._keys[request.key] = request.params, None
        answer = _work(fault, work)
        self._keys[request.key] = request.params, answer
        return answer

    def _replay(self, request):
        params, answer = self._keys[request.key]
        if params != request.params:
            message = "Keys for idempotent requests can only be used with the same parameters."
            raise Refusal(400, message, "idempotency_error")
        if answer is None:
            message = "There is currently another in-progress request using this key."
            raise Refusal(409, message, code="idempotency_key_in_use")
        request.replayed = True
        return answer


def _work(fault, work):
    if callable(fault):
        fault()
    try:
        answer = None if fault == 500 else work()
    except Refusal as refusal:
        return refusal.status, refusal.body
    return (BROKEN.status, BROKEN.body) if fault in (500, "500_after") else (200, answer)
