"""A real MCP server for the tests. It notes the id of each of its processes in `pids`."""

import asyncio
import os
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_headers
from mcp.types import CallToolResult, TextContent
from pydantic import TypeAdapter

with Path("pids").open("a") as pids:
    print(os.getpid(), file=pids)

server = FastMCP("shop")


@server.tool(annotations={"readOnlyHint": True})
def whoami(n: int = 0) -> dict:
    token = os.environ.get("TOKEN") or get_http_headers().get("x-token")
    return {"pid": os.getpid(), "token": token}


@server.tool(annotations={"readOnlyHint": True})
def price(sku: str) -> int:
    return len(sku)


@server.tool(annotations={"readOnlyHint": False}, output_schema=None)
def buy(sku: str):
    text = [TextContent(type="text", text="Sold out.")]
    return CallToolResult(
        content=text, is_error=True, structured_content={"kind": "sold_out", "left": 0}
    )


@server.tool(annotations={"readOnlyHint": False})
def pay(then: str) -> int:
    with Path("paid").open("a") as paid:
        paid.write("x")
    if then == "raises":
        raise TimeoutError("the bank is silent")
    return TypeAdapter(int).validate_python("one") if then == "misparses" else "one"


@server.tool
def die():
    os._exit(1)


@server.tool(annotations={"readOnlyHint": True})
async def hang():
    await asyncio.Event().wait()


if sys.argv[1:]:
    server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    server.run(show_banner=False)
