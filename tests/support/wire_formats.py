"""How each provider's API words a reply. A whole one always reports 100 tokens in and 20 out."""

import functools
import json
import struct
import zlib

BROKEN = ("close", "torn", "reset", "hangup", "overloaded", "rejected")
SIGNATURE = "c2lnbmVk"
REDACTED = "Thinking that the provider sends only in encrypted form."


def _each(reply, event):
    return [event(piece) if isinstance(piece, str) else piece for piece in reply.pieces]


class _Format:
    """`body` and `ending` give the events of a stream, and `whole` a reply that is not streamed."""

    content_type = "text/event-stream"

    def reason(self, reply):
        end = "calls" if reply.end == "stop" and reply.calls else reply.end
        return dict(zip(("stop", "calls", "length", "refusal"), self.reasons, strict=True)).get(
            end, None if end in BROKEN else end
        )

    def encoded(self, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()

    def error(self, status):
        return {"type": "error", "error": {"type": "error", "message": "Not now."}}


class ChatCompletions(_Format):
    reasons = "stop", "tool_calls", "length", "stop"
    head = {"id": "c", "object": "chat.completion.chunk", "model": "m", "created": 1}

    def usage(self, reply):
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        return usage | {"prompt_tokens_details": {"cached_tokens": reply.cached[0]}}

    def _chunk(self, delta, finish=None):
        return self.head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    def body(self, reply):
        yield self._chunk({"role": "assistant", "content": ""})
        key = "refusal" if reply.end == "refusal" else "content"
        yield from _each(reply, lambda text: self._chunk({key: text}))
        for index, (id, name, text) in enumerate(reply.calls):
            head = {"id": id, "type": "function", "function": {"name": name, "arguments": text[:3]}}
            for part in (head, {"function": {"arguments": text[3:]}}):
                yield self._chunk({"tool_calls": [{"index": index, **part}]})

    def ending(self, reply):
        usage = self.head | {"choices": [], "usage": self.usage(reply)}
        return [self._chunk({}, self.reason(reply)), usage, "[DONE]"]

    def stream_error(self, is_passing):
        kind = "server_error" if is_passing else "invalid_request_error"
        return {"error": {"type": kind, "message": "No."}}

    def whole(self, reply, _):
        key = "refusal" if reply.end == "refusal" else "content"
        message = {"role": "assistant", "content": None, key: "".join(reply.pieces)}
        choice = {"index": 0, "message": message, "finish_reason": self.reason(reply)}
        return self.head | {
            "object": "chat.completion",
            "choices": [choice],
            "usage": self.usage(reply),
        }


class Responses(_Format):
    reasons = "completed", "completed", "incomplete", "completed"
    head = {"id": "resp_1", "object": "response", "model": "m", "created_at": 1, "output": []}

    def _items(self, reply):
        if reply.thinking:
            summary = [{"type": "summary_text", "text": reply.thinking}]
            item = {"type": "reasoning", "id": "rs_1", "summary": summary}
            yield item | {"encrypted_content": SIGNATURE}
        if text := "".join(piece for piece in reply.pieces if isinstance(piece, str)):
            part = {"type": "output_text", "text": text, "annotations": []}
            part = {"type": "refusal", "refusal": text} if reply.end == "refusal" else part
            yield {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
        for place, (id, name, text) in enumerate(reply.calls):
            item = {"type": "function_call", "id": f"fc_{place}", "call_id": id}
            yield item | {"name": name, "arguments": text}

    def _event(self, kind, **fields):
        return {"type": f"response.{kind}", "content_index": 0} | fields

    def body(self, reply):
        yield {"type": "response.created", "response": self.head | {"status": "in_progress"}}
        for index, item in enumerate(self._items(reply)):
            event = functools.partial(self._event, output_index=index, item_id=item["id"])
            empty = {"summary": [], "content": [], "arguments": "", "encrypted_content": None}
            yield event("output_item.added", item={k: empty.get(k, v) for k, v in item.items()})
            if item["type"] == "reasoning":
                part = {"type": "summary_text", "text": ""}
                yield event("reasoning_summary_part.added", summary_index=0, part=part)
                yield event("reasoning_summary_text.delta", summary_index=0, delta=reply.thinking)
            elif item["type"] == "function_call":
                yield event("function_call_arguments.delta", delta=item["arguments"])
            elif reply.end == "refusal":
                yield event("refusal.done", refusal=item["content"][0]["refusal"])
            else:
                yield from _each(reply, lambda text, e=event: e("output_text.delta", delta=text))
            yield event("output_item.done", item=item)

    def ending(self, reply):
        whole = self.whole(reply, None)
        kind = "incomplete" if whole["status"] == "incomplete" else "completed"
        return [{"type": f"response.{kind}", "response": whole}]

    def stream_error(self, is_passing):
        error = {"code": "server_error" if is_passing else "invalid_prompt", "message": "No."}
        failed = self.head | {"status": "failed", "error": error}
        return {"type": "response.failed", "response": failed}

    def whole(self, reply, _):
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        usage["input_tokens_details"] = {"cached_tokens": reply.cached[0]}
        why = {"reason": "max_output_tokens"} if reply.end == "length" else None
        ended = {"status": self.reason(reply), "incomplete_details": why, "usage": usage}
        return self.head | ended | {"output": list(self._items(reply))}


class Anthropic(_Format):
    reasons = "end_turn", "tool_use", "max_tokens", "refusal"

    def head(self, reply):
        read, written = reply.cached
        usage = {"input_tokens": 100 - read - written, "output_tokens": 20}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}

    def _blocks(self, reply):
        if reply.thinking == REDACTED:
            yield {"type": "redacted_thinking", "data": SIGNATURE}, []
        elif reply.thinking:
            deltas = [{"type": "thinking_delta", "thinking": reply.thinking}]
            deltas.append({"type": "signature_delta", "signature": SIGNATURE})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if reply.pieces:
            deltas = _each(reply, lambda text: {"type": "text_delta", "text": text})
            yield {"type": "text", "text": ""}, deltas
        for id, name, text in reply.calls:
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in (text[:3], text[3:])]
            yield {"type": "tool_use", "id": id, "name": name, "input": {}}, deltas

    def body(self, reply):
        message = self.head(reply) | {"content": [], "stop_reason": None}
        yield {"type": "message_start", "message": message}
        for index, (block, deltas) in enumerate(self._blocks(reply)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                event = {"type": "content_block_delta", "index": index, "delta": delta}
                yield event if isinstance(delta, dict) else delta
            yield {"type": "content_block_stop", "index": index}

    def ending(self, reply):
        delta = {"stop_reason": self.reason(reply), "stop_sequence": None}
        last = {"type": "message_delta", "delta": delta, "usage": self.head(reply)["usage"]}
        return [last, {"type": "message_stop"}]

    def stream_error(self, is_passing):
        kind = "overloaded_error" if is_passing else "invalid_request_error"
        return {"type": "error", "error": {"type": kind, "message": "No."}}

    def whole(self, reply, request):
        text = "".join(reply.pieces)
        block = {"type": "text", "text": text}
        if request.get("tools") and reply.end == "stop":  # Structured output, as a forced call.
            name = request["tools"][0]["name"]
            block = {"type": "tool_use", "id": "t", "name": name, "input": json.loads(text)}
        return self.head(reply) | {"content": [block], "stop_reason": self.reason(reply)}


class Gemini(_Format):
    reasons = "STOP", "STOP", "MAX_TOKENS", "SAFETY"
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}

    def _event(self, part, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}} | more]}

    def body(self, reply):
        signed = {"thoughtSignature": SIGNATURE} if reply.thinking else {}
        if reply.thinking:
            yield self._event({"text": reply.thinking, "thought": True})
        yield from _each(reply, lambda text: self._event({"text": text}))
        for _, name, text in reply.calls:
            yield self._event({"functionCall": {"name": name, "args": json.loads(text)}} | signed)
            signed = {}  # Only the first call is signed or, with none, the end of the text.
        if signed:
            yield self._event({"text": ""} | signed)

    def ending(self, reply, text=""):
        last = self._event({"text": text}, finishReason=self.reason(reply))
        return [last | {"usageMetadata": self.usage | {"cachedContentTokenCount": reply.cached[0]}}]

    def error(self, status):
        return {"error": {"code": status, "status": "FAULT", "message": "Not now."}}

    def stream_error(self, is_passing):
        return self.error(503 if is_passing else 400)

    def whole(self, reply, _):
        return self.ending(reply, "".join(reply.pieces))[0]


class Converse(_Format):
    content_type = "application/vnd.amazon.eventstream"
    reasons = "end_turn", "tool_use", "max_tokens", "guardrail_intervened"

    def facts(self, reply):
        read, written = reply.cached
        usage = {"inputTokens": 100 - read - written, "outputTokens": 20, "totalTokens": 120}
        usage |= {"cacheReadInputTokens": read, "cacheWriteInputTokens": written}
        return {"usage": usage, "metrics": {"latencyMs": 1}}

    def encoded(self, event):
        name, payload = event[0], json.dumps(event[1]).encode()
        kind = "exception" if name.endswith("Exception") else "event"
        headers = b"".join(
            struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
            for k, v in {":message-type": kind, f":{kind}-type": name}.items()
        )
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        return frame + struct.pack(">I", zlib.crc32(frame))

    def body(self, reply):
        def delta(index, **delta):
            return "contentBlockDelta", {"contentBlockIndex": index, "delta": delta}

        yield "messageStart", {"role": "assistant"}
        if reply.thinking == REDACTED:
            yield delta(0, reasoningContent={"redactedContent": SIGNATURE})
        elif reply.thinking:
            yield delta(0, reasoningContent={"text": reply.thinking})
            yield delta(0, reasoningContent={"signature": SIGNATURE})
        yield from _each(reply, lambda text: delta(1, text=text))
        for index, (id, name, text) in enumerate(reply.calls, 2):
            start = {"toolUse": {"toolUseId": id, "name": name}}
            yield "contentBlockStart", {"contentBlockIndex": index, "start": start}
            yield from (delta(index, toolUse={"input": part}) for part in (text[:3], text[3:]))
            yield "contentBlockStop", {"contentBlockIndex": index}

    def ending(self, reply):
        return [
            ("messageStop", {"stopReason": self.reason(reply)}),
            ("metadata", self.facts(reply)),
        ]

    def error(self, status):
        return {"message": "Not now."}

    def stream_error(self, is_passing):
        name = "modelStreamErrorException" if is_passing else "validationException"
        return name, {"message": "No."}

    def whole(self, reply, request):
        block = {"text": "".join(reply.pieces)}
        if "toolConfig" in request and reply.end == "stop":  # Structured output, as a forced call.
            name = request["toolConfig"]["tools"][0]["toolSpec"]["name"]
            block = {
                "toolUse": {"toolUseId": "t", "name": name, "input": json.loads(block["text"])}
            }
        output = {"message": {"role": "assistant", "content": [block]}}
        return self.facts(reply) | {"output": output, "stopReason": self.reason(reply)}


class Ollama(_Format):
    content_type = "application/x-ndjson"
    reasons = "stop", "stop", "length", None

    def encoded(self, event):
        return json.dumps(event).encode() + b"\n"

    def _line(self, **message):
        return {"model": "m", "message": {"role": "assistant", "content": ""} | message}

    def body(self, reply):
        if reply.thinking:
            yield self._line(thinking=reply.thinking)
        yield from _each(reply, lambda text: self._line(content=text))
        for _, name, text in reply.calls:
            call = {"function": {"name": name, "arguments": json.loads(text)}}
            yield self._line(tool_calls=[call])

    def ending(self, reply):
        usage = {"prompt_eval_count": 100, "eval_count": 20}
        return [self._line() | usage | {"done": True, "done_reason": self.reason(reply)}]

    def error(self, status):
        return {"error": "Not now."}

    def stream_error(self, is_passing):
        return {"error": "an error was encountered while running the model"}


_PATHS = {
    "/chat/completions": ChatCompletions,
    "/responses": Responses,
    "/messages": Anthropic,
    "/models/": Gemini,
    "/converse": Converse,
    "/api/chat": Ollama,
}


def format_at(path):
    return next(kind() for part, kind in _PATHS.items() if part in path)
