"""A model server on loopback that plays a script, in the dialects of the three agent programs."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

RESET_SECS = 7200


def claude_events(tool, value):
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(value)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": value}
    usage = {"input_tokens": 100, "output_tokens": 10}
    start = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": start | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def codex_events(tool, value):
    item = {"name": tool, "call_id": uuid4().hex}
    if not tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": value}]}
    elif isinstance(value, str):
        item |= {"type": "custom_tool_call", "input": value}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(value)}
    yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {"id": uuid4().hex, "usage": usage}}


def gemini_events(tool, value):
    part = {"functionCall": {"name": tool, "args": value}} if tool else {"text": value}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}


def refusal(program, trouble):
    """The status, the headers and the error with which that program's service says no."""
    reset, rpc = int(time.time()) + RESET_SECS, "type.googleapis.com/google.rpc."
    window = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": reset}
    window |= {"anthropic-ratelimit-unified-representative-claim": "five_hour", "retry-after": RESET_SECS}
    spent = {"code": 429, "status": "RESOURCE_EXHAUSTED"}
    quota = [{"@type": rpc + "ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}]
    return {
        "claude key": (401, {}, {"type": "authentication_error", "message": "invalid x-api-key"}),
        "claude credit": (400, {}, {"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        "claude throttle": (429, {}, {"type": "rate_limit_error", "message": "Too many requests."}),
        "claude limit": (429, window, {"type": "rate_limit_error", "message": "Over the account's rate limit."}),
        "claude plan": (400, {}, {"type": "invalid_request_error", "message": "This organization has been disabled."}),
        "claude outage": (500, {}, {"type": "api_error", "message": "Internal server error"}),
        "codex key": (401, {}, {"code": "invalid_api_key", "message": "Incorrect API key provided."}),
        "codex credit": (429, {}, {"type": "insufficient_quota", "code": "insufficient_quota", "message": "No quota."}),
        "codex throttle": (429, {}, {"code": "rate_limit_exceeded", "message": "Slow down."}),
        "codex limit": (429, {}, {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}),
        "codex plan": (429, {}, {"type": "usage_not_included"}),
        "codex outage": (500, {}, {"type": "server_error", "message": "Internal server error"}),
        "gemini plan": (403, {}, {"code": 403, "status": "PERMISSION_DENIED", "message": "The caller does not have permission"}),
        "gemini outage": (500, {}, {"code": 500, "status": "INTERNAL", "message": "An internal error has occurred."}),
        "gemini key": (401, {}, {"code": 401, "status": "UNAUTHENTICATED", "message": "Invalid authentication credentials."}),
        "gemini credit": (429, {}, spent | {"message": "Your prepayment credits are depleted."}),
        "gemini throttle": (429, {}, spent | {"message": "Resource has been exhausted (e.g. check quota)."}),
        "gemini limit": (429, {}, spent | {"message": "Your quota will reset after 2h0m0s.", "details": quota}),
    }[f"{program} {trouble}"]


class Model(ThreadingHTTPServer):
    """`script` holds a (tool, input) for each turn; no tool is a final text, and "refuse" goes on for ever."""

    def __init__(self, program):
        super().__init__(("127.0.0.1", 0), Turn)
        self.program, self.script, self.requests = program, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Turn(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        model, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        tool, value = None, "{}"
        # The programs also ask for titles and token counts, which are no turns.
        if model.script and "count" not in self.path and (model.program in ("codex", "aider") or json.loads(body).get("tools")):
            model.requests.append(body)
            tool, value = model.script[0] if model.script[0][0] == "refuse" else model.script.pop(0)
        if tool == "refuse":
            status, headers, error = refusal(model.program, value)
            return self.answer(status, headers | {"content-type": "application/json"}, json.dumps({"error": error}))
        events = list({"codex": codex_events, "gemini": gemini_events}.get(model.program, claude_events)(tool, value))
        if model.program == "gemini" and "stream" not in self.path:
            return self.answer(200, {"content-type": "application/json"}, json.dumps(events[0]))
        frames = [(f"event: {it['type']}\n" if "type" in it else "") + f"data: {json.dumps(it)}\n\n" for it in events]
        self.answer(200, {"content-type": "text/event-stream"}, "".join(frames))

    def answer(self, status, headers, text):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(text.encode())}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())
