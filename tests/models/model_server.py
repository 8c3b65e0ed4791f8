"""A scripted model that streams in each provider's dialect. The last step repeats.

A step has `tool` and `input`, or `text`, or `status` with `body` and `headers`. With `cut` its stream lacks its end, with
`drop` there is no reply, and with `hold` it waits for `go`.
"""

import json
import threading
from http.server import ThreadingHTTPServer

from project import serve

KEY = "made-up-key-123456789"
THOUGHT = "c2VhbGVk"
PROVIDERS = ["anthropic", "openai", "openai-chat", "azure", "google"]


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


WRITE = call("write", path="a.txt", content="made\n")
DONE = call("report", outcome="done")


def messages(step, arguments, number):
    if "tool" in step:
        block = {"type": "tool_use", "id": f"call{number}", "name": step["tool"], "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in arguments]
    else:
        block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": step["text"]}]
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": THOUGHT}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": block},
        *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": step.get("stop", "end_turn")}, "usage": {"output_tokens": 50}},
        {"type": "message_stop"},
    ]


def responses(step, arguments, number):
    if "tool" in step:
        item = {"type": "function_call", "call_id": f"call{number}", "name": step["tool"], "arguments": "".join(arguments)}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["text"]}]}
    output = [{"type": "reasoning", "encrypted_content": THOUGHT, "summary": []}, item]
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 50}
    response = {"id": "r", "model": "m", "status": "completed", "output": output, "usage": usage}
    done = [{"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(output)]
    return [*done, {"type": "response.completed", "response": response}]


def completions(step, arguments, number):
    deltas = [{"reasoning_content": THOUGHT}]
    if "tool" in step:
        deltas.append({"tool_calls": [{"index": 0, "id": f"call{number}", "function": {"name": step["tool"], "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": part}}]} for part in arguments]
    else:
        deltas.append({"content": step["text"]})
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens": 50}
    ends = [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": usage}, "[DONE]"]
    return [{"choices": [{"delta": delta}]} for delta in deltas] + ends


def gemini(step, _arguments, _number):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 20, "thoughtsTokenCount": 30}
    return [
        {"candidates": [{"content": {"parts": [{**part, "thoughtSignature": THOUGHT}]}}]},
        {"candidates": [{"content": {"parts": [{"text": ""}]}, "finishReason": "STOP"}], "usageMetadata": usage},
    ]


DIALECTS = {
    "/v1/messages": (messages, "x-api-key", KEY),
    "/v1/responses": (responses, "authorization", f"Bearer {KEY}"),
    "/v1/chat/completions": (completions, "authorization", f"Bearer {KEY}"),
    "/openai/v1/responses": (responses, "api-key", KEY),
    "/v1beta/models/coder-4.5-max:streamGenerateContent?alt=sse": (gemini, "x-goog-api-key", KEY),
}


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class ModelServer:
    def __init__(self, steps):
        self.steps, self.requests, self.go = list(steps), [], threading.Event()
        self.server = serve(self.answer, ThreadingHTTPServer)

    def answer(self, _method, target, headers, body):
        dialect, header, key = DIALECTS[target]
        if headers[header] != key:
            return 401, {}, b'{"error":{"message":"wrong key"}}'
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        self.requests.append(body.decode())
        if step.get("hold"):
            self.go.wait(60)
        if step.get("drop"):
            return None
        if "status" in step:
            return step["status"], step.get("headers", {}), json.dumps({"error": step.get("body", {})}).encode()
        text = step["input"] if isinstance(step.get("input"), str) else json.dumps(step.get("input"))
        events = dialect(step, [text[:5], text[5:]], len(self.requests))
        return 200, {"Content-Type": "text/event-stream"}, "".join(map(frame, events[: -1 if step.get("cut") else None])).encode()

    def request(self, number):
        return json.loads(self.requests[number])
