"""Most tests share one server, and each has a queue of its own there."""

import asyncio
import inspect
from secrets import token_hex

import pytest

from erelong import AsyncClient, Client
from erelong.testing import Server
from support import PATIENCE, Proxy


@pytest.fixture(scope="session")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as client:
        yield client


@pytest.fixture
def name():
    return f"t{token_hex(6)}"


@pytest.fixture
def queue(client, name):
    return client.queue(name)


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def aio(server, proxy):
    """An asyncio client that goes through the proxy. It is closed as its test ends."""
    return AsyncClient(proxy.url, server.key)


def pytest_pyfunc_call(pyfuncitem):
    """Runs async tests."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}

    async def run():
        async with asyncio.timeout(PATIENCE), arguments["aio"]:
            await test(**arguments)

    asyncio.run(run())
    return True
