"""The official MCP client, behind blocking calls."""

import json
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from erelong.testing import find_binary


class Refusal(Exception):
    def __init__(self, code, detail):
        super().__init__(f"{code}: {detail}")
        self.code, self.detail = code, detail


class Session:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def result(self, tool, /, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def call(self, tool, /, **arguments):
        return structured(self.result(tool, **arguments))


def structured(result):
    """The reply, which the client has checked against the tool's schema."""
    if result.is_error:
        raise Refusal(**json.loads(result.content[0].text))
    return result.structured_content


@contextmanager
def over_http(url, key, mode="auto"):
    @asynccontextmanager
    async def connect():
        async with AsyncExitStack() as stack:
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=90, trust_env=False)
            transport = streamable_http_client(f"{url}/mcp", http_client=await stack.enter_async_context(http))
            yield await stack.enter_async_context(Client(transport, mode=mode))

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as client:
        yield Session(portal, client)


@contextmanager
def over_stdio(url, key, mode="auto"):
    command = StdioServerParameters(command=find_binary(), args=["mcp"], env={"ERELONG_URL": url, "ERELONG_KEY": key})
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(command, mode=mode)) as client:
        yield Session(portal, client)
