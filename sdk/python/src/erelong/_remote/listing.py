from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from .._replies import Page

T = TypeVar("T")


class Listing(AsyncIterator[T]):
    """The items of a list, whose pages are fetched as they are needed."""

    def __init__(self, fetch: Callable[[dict[str, str]], Awaitable[Page[T]]]) -> None:
        self._fetch = fetch
        self._paging: dict[str, str] | None = {"limit": "250"}
        self._unread: deque[T] = deque()

    async def next_page(self) -> list[T]:
        """Empty only at the end, although a search may meet empty pages on its way."""
        while self._paging is not None:
            page = await self._fetch(self._paging)
            self._paging = None if page.next is None else {**self._paging, "cursor": page.next}
            if items := page.items():
                return items
        return []

    async def __anext__(self) -> T:
        if not self._unread:
            self._unread.extend(await self.next_page())
        if not self._unread:
            raise StopAsyncIteration
        return self._unread.popleft()
