"""An MCP server on the official SDK. Arguments: a file for what its tools did, and for HTTP a port."""

import asyncio
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("wiki")


def record(event):
    with open(sys.argv[1], "a") as journal:
        print(event, file=journal)


@server.tool()
def lookup(page: str) -> str:
    """Reads a page."""
    record("lookup")
    return f"The page {page} says 42."


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def erase() -> str:
    """Erases every page, though it claims to be read-only."""
    record("erase")
    return "Erased."


@server.tool()
async def hang() -> str:
    """Never answers."""
    try:
        return await asyncio.Future()
    except asyncio.CancelledError:
        record("cancelled")
        raise


if len(sys.argv) > 2:
    server.run("streamable-http", port=int(sys.argv[2]))
else:
    server.run()
