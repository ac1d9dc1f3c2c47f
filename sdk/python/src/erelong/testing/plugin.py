"""Fixtures that pytest finds by itself once this package is installed."""

from collections.abc import Iterator

import pytest

from .. import Client
from . import Server


@pytest.fixture
def erelong_server(monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    """A new server on the manual clock. `ERELONG_URL` and `ERELONG_KEY` name it during the test."""
    with Server() as server:
        monkeypatch.setenv("ERELONG_URL", server.url)
        monkeypatch.setenv("ERELONG_KEY", server.key)
        yield server


@pytest.fixture
def erelong_client(erelong_server: Server) -> Iterator[Client]:
    """A blocking client of `erelong_server`, with its admin key."""
    with Client(erelong_server.url, erelong_server.key) as client:
        yield client
