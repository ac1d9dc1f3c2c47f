"""The few kinds of call that all others go through."""

import asyncio
import re
from collections.abc import Mapping
from secrets import token_urlsafe
from typing import TypeVar

from .._errors import InvalidRequestError
from .._models import Sent
from .._replies import Messages, Page
from .._wire import BATCH_MAX, Fields, encode, query
from .config import PATIENCE_MAX, Config
from .joiner import Joiner
from .listing import Listing
from .nodes import Nodes, Request
from .retry import call

T = TypeVar("T")

# A larger send is a batch already, and gains nothing from company.
JOINED_MAX = BATCH_MAX // 10


class Remote:
    def __init__(self, config: Config) -> None:
        self._config = config
        # Connections belong to an event loop, and a client may outlive one, or be inherited by a fork.
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[Nodes, Joiner]] = {}
        self.is_closed = False

    def _here(self) -> tuple[Nodes, Joiner]:
        if self.is_closed:
            raise InvalidRequestError("this client is closed; make a new one")
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for ended in [other for other in list(self._by_loop) if other.is_closed()]:
                self._by_loop.pop(ended, None)
            self._by_loop[loop] = (Nodes(self._config), Joiner(self._post_messages))
        return self._by_loop[loop]

    async def close(self) -> None:
        self.is_closed = True
        if here := self._by_loop.pop(asyncio.get_running_loop(), None):
            await here[0].close()

    async def call(self, request: Request[T]) -> T:
        return await call(self._here()[0], request)

    async def get(self, path: str, reply: type[T]) -> T:
        return await self.call(Request("GET", path, reply))

    def listing(self, path: str, page: type[Page[T]], selector: Mapping[str, object]) -> Listing[T]:
        return Listing(lambda paging: self.get(path + query({**selector, **paging}), page))

    async def write(
        self, method: str, path: str, reply: type[T], body: object, key: str | None, *, is_long: bool = False
    ) -> T:
        """A write keeps one idempotency key through its retries, so it has at most one effect."""
        json = None if body is None else encode(body)
        return await self.call(Request(method, path, reply, json, _or_new(key), PATIENCE_MAX if is_long else 0))

    async def send(self, path: str, messages: list[Fields], key: str | None) -> list[Sent]:
        json = encode(messages)[1:-1]
        if key is None and 0 < len(messages) <= JOINED_MAX:
            return await self._here()[1].send(path, json, len(messages))
        return await self._post_messages(path, json, key)

    async def _post_messages(self, path: str, json: bytes, key: str | None = None) -> list[Sent]:
        body = b'{"messages":[%b]}' % json
        return (await self.call(Request("POST", path, Messages[Sent], body, _or_new(key)))).messages


def _or_new(key: str | None) -> str:
    if key is None:
        return token_urlsafe(16)
    # HTTP drops spaces at either end, which would make two keys one.
    if not re.fullmatch(r"(?! )[^\x00-\x1f\x7f\ud800-\udfff]+(?<! )", key):
        raise InvalidRequestError("idempotency_key: give text with no control characters, and no space at either end")
    return key
