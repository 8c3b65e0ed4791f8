"""A small ACP agent. Its argument is a JSON file with a list of turns, of which the last repeats.

A turn may `ask` for a kind of tool at a `path`, which it then writes, `say` something, and end with an `error`, an `exit`
or a `hang` until it is cancelled.
"""

import json
import os
import sys
from pathlib import Path

NOTES = Path(os.environ["NOTES"]) / "acp"
TURNS = json.loads(Path(sys.argv[1]).read_text())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with NOTES.open("a") as notes:
        notes.write(line)
    return json.loads(line)


def update(name, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": name, **fields}})


def take(turn):
    if "ask" in turn:
        update("tool_call", toolCallId="c", title="Change it", kind=turn["ask"])
        options = [{"optionId": kind, "kind": kind, "name": kind} for kind in ("allow_always", "allow_once", "reject_once")]
        call = {"toolCallId": "c", "locations": [{"path": os.path.abspath(turn["path"])}]}
        send(id=0, method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
        if receive()["result"]["outcome"]["optionId"] != "allow_once":
            return {"result": {"stopReason": "cancelled"}}
        Path(turn["path"]).write_text("made\n")
    for chunk in turn.get("say", []):
        update("agent_message_chunk", content={"type": "text", "text": chunk})
    update("usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
    if "exit" in turn:
        sys.exit(0)
    if "hang" in turn:
        receive()
        return {"result": {"stopReason": "cancelled"}}
    usage = {"inputTokens": 100, "outputTokens": 10}
    return {"error": turn["error"]} if "error" in turn else {"result": {"stopReason": turn.get("stop", "end_turn"), "usage": usage}}


print("A banner that is no JSON", flush=True)
while message := receive():
    if message["method"] == "session/prompt":
        send(id=message["id"], **take(TURNS.pop(0) if len(TURNS) > 1 else TURNS[0]))
    elif "id" in message:
        send(id=message["id"], result={"protocolVersion": 1, "sessionId": "s"})
