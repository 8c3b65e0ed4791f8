"""A small MCP server. As a program it speaks on its standard streams, and notes what it is sent."""

import json
import os
import sys
from pathlib import Path

TOOLS = [{"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}} for name in ("env.get", "hang", "die")]


def reply_to(message):
    params = message.get("params") or {}
    if message.get("method") == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "peer", "version": "1"}}
    elif message.get("method") == "tools/list":
        result = {"tools": TOOLS}
    elif params.get("name") == "env.get":
        result = {"content": [{"type": "text", "text": f"it has {len(os.environ.get(params['arguments']['name'], ''))} letters"}]}
    elif params.get("name") == "die":
        sys.exit(1)
    else:
        return None
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


if __name__ == "__main__":
    for line in sys.stdin:
        with (Path(os.environ["NOTES"]) / "mcp").open("a") as notes:
            notes.write(line)
        if reply := reply_to(json.loads(line)):
            print(reply, flush=True)
