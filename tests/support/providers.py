"""A loopback server that follows OpenAI's chat completions API and Anthropic's messages API."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    pieces: list = field(default_factory=list)  # Text, or an Event to wait for in mid-stream.
    calls: list = field(default_factory=list)  # (id, name, arguments as JSON text)
    thinking: str = ""
    end: str = "stop"  # Or length, refusal, or how the stream drops: close or reset.
    status: int = 200
    retry_after: str | None = None


def _openai_stream(reply):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {
            "id": "c",
            "object": "chat.completion.chunk",
            "model": "m",
            "created": 1,
            "choices": [choice],
        }

    yield chunk({"role": "assistant", "content": ""})
    for piece in reply.pieces:
        key = "refusal" if reply.end == "refusal" else "content"
        yield chunk({key: piece}) if isinstance(piece, str) else piece
    for index, (id, name, text) in enumerate(reply.calls):
        head = {"id": id, "type": "function", "function": {"name": name, "arguments": text[:3]}}
        for part in (head, {"function": {"arguments": text[3:]}}):
            yield chunk({"tool_calls": [{"index": index, **part}]})
    if reply.end not in ("close", "reset"):
        yield chunk(
            {}, "length" if reply.end == "length" else "tool_calls" if reply.calls else "stop"
        )
        yield chunk({}) | {"choices": [], "usage": _OPENAI_USAGE}
        yield "[DONE]"


_OPENAI_USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


def _openai_whole(reply, _):
    key = "refusal" if reply.end == "refusal" else "content"
    message = {"role": "assistant", "content": None, key: "".join(reply.pieces)}
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "length" if reply.end == "length" else "stop",
    }
    return {
        "id": "c",
        "object": "chat.completion",
        "model": "m",
        "created": 1,
        "choices": [choice],
        "usage": _OPENAI_USAGE,
    }


def _anthropic_message(content, reason):
    usage = {"input_tokens": 100, "output_tokens": 20}
    head = {"id": "m", "type": "message", "role": "assistant", "model": "m"}
    return head | {"content": content, "stop_reason": reason, "stop_sequence": None, "usage": usage}


def _anthropic_reason(reply):
    usual = "tool_use" if reply.calls else "end_turn"
    return {"length": "max_tokens", "refusal": "refusal"}.get(reply.end, usual)


def _anthropic_stream(reply):
    blocks = []
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": reply.thinking}]
        deltas.append({"type": "signature_delta", "signature": "signed"})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.pieces:
        deltas = [
            {"type": "text_delta", "text": p} if isinstance(p, str) else p for p in reply.pieces
        ]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for id, name, text in reply.calls:
        deltas = [
            {"type": "input_json_delta", "partial_json": part} for part in (text[:3], text[3:])
        ]
        blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, deltas))
    yield {"type": "message_start", "message": _anthropic_message([], None)}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            is_delta = isinstance(delta, dict)
            yield (
                {"type": "content_block_delta", "index": index, "delta": delta}
                if is_delta
                else delta
            )
        yield {"type": "content_block_stop", "index": index}
    if reply.end not in ("close", "reset"):
        delta = {"stop_reason": _anthropic_reason(reply), "stop_sequence": None}
        yield {
            "type": "message_delta",
            "delta": delta,
            "usage": {"input_tokens": 100, "output_tokens": 20},
        }
        yield {"type": "message_stop"}


def _anthropic_whole(reply, request):
    text = "".join(reply.pieces)
    block = {"type": "text", "text": text}
    if request.get("tools") and reply.end == "stop":  # Structured output, as a forced tool call.
        block = {
            "type": "tool_use",
            "id": "t",
            "name": request["tools"][0]["name"],
            "input": json.loads(text),
        }
    return _anthropic_message([block], _anthropic_reason(reply))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply, is_openai = self.server.replies.pop(0), "chat/completions" in self.path
        self.send_response(reply.status)
        self.send_header("Connection", "close")
        if reply.retry_after:
            self.send_header("Retry-After", reply.retry_after)
        if reply.status != 200:
            self._send({"type": "error", "error": {"type": "error", "message": "Not now."}})
        elif request.get("stream"):
            self._stream((_openai_stream if is_openai else _anthropic_stream)(reply), reply)
        else:
            self._send((_openai_whole if is_openai else _anthropic_whole)(reply, request))

    def _send(self, data):
        body = json.dumps(data).encode()
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events, reply):
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if isinstance(event, threading.Event):
                if not event.wait(20):
                    return
                continue
            name = (
                f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            )
            line = (
                f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            )
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        if reply.end != "reset":
            self.wfile.write(b"0\r\n\r\n")


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
