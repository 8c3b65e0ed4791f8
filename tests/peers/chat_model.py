"""A Chat Completions server on loopback that plays a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
BAD_KEY = {"type": "invalid_request_error", "code": "invalid_api_key", "message": "Incorrect API key provided."}


class Model(ThreadingHTTPServer):
    """A step of `script` is a text, a (tool, arguments) call, a function that gives one, or 401, which lasts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Turn)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_step(self, request):
        # A request without tools asks for a title, and is no turn.
        if not request.get("tools"):
            return "A title"
        self.requests.append(request)
        if not self.script:
            return "The script has ended."
        step = self.script[0] if self.script[0] == 401 else self.script.pop(0)
        return step() if callable(step) else step

    def offered(self, turn):
        return {tool["function"]["name"] for tool in self.requests[turn]["tools"] if "function" in tool}

    def last_message(self, turn):
        return json.dumps(self.requests[turn]["messages"][-1])


class Turn(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = self.server.next_step(request)
        if step == 401:
            return self.answer(step, "application/json", json.dumps({"error": BAD_KEY}))
        if isinstance(step, str):
            message, reason = {"role": "assistant", "content": step}, "stop"
        else:
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
            message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        head = {"id": uuid4().hex, "created": 1, "model": request["model"]}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            reply = head | {"object": "chat.completion", "choices": [choice], "usage": USAGE}
            return self.answer(200, "application/json", json.dumps(reply))
        chunks = [
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {"choices": [], "usage": USAGE},
        ]
        frames = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks] + ["[DONE]"]
        self.answer(200, "text/event-stream", "".join(f"data: {frame}\n\n" for frame in frames))

    def answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
