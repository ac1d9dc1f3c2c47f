from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self, TypeVar, Unpack, overload

from .._models import QueueInfo
from .._remote.config import ClientOptions, Config
from .._remote.listing import Listing
from .._remote.remote import Remote
from .._replies import Clock, Page
from .._time import Duration
from .._wire import fields
from .commit import Commit, Result, apply
from .leases import Leases
from .principals import AsyncPrincipals
from .queue import AsyncQueue
from .sagas import AsyncSagas
from .schedules import AsyncSchedules

T = TypeVar("T")


class AsyncClient:
    """A client for asyncio. It connects at its first call; close it, or use it in `async with`.

    `url` is one server or every node of a cluster, and by default `ERELONG_URL` or `http://127.0.0.1:7420`.
    `key` is by default `ERELONG_KEY`, or is read from `ERELONG_KEY_FILE` or `erelong-data/admin.key`.
    """

    def __init__(
        self, url: str | Iterable[str] | None = None, key: str | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        self._remote = Remote(Config(url, key, **options))
        self.sagas = AsyncSagas(self._remote)
        self.schedules = AsyncSchedules(self._remote)
        self.principals = AsyncPrincipals(self._remote)

    @overload
    def queue(self, name: str) -> AsyncQueue[Any]: ...
    @overload
    def queue(self, name: str, payload_type: type[T]) -> AsyncQueue[T]: ...
    def queue(self, name: str, payload_type: Any = Any) -> AsyncQueue[Any]:
        """A queue. With a `payload_type` such as a dataclass, the payloads that it reads are checked and converted."""
        return AsyncQueue(Leases(self._remote, name, payload_type))

    def queues(self) -> Listing[QueueInfo]:
        """The queues, by name."""
        return self._remote.listing("/v1/queues", Page[QueueInfo], {})

    async def commit(self, commit: Commit, *, idempotency_key: str | None = None) -> list[Result]:
        """Applies the operations of `commit`, all or none, and returns the result of each."""
        return await apply(self._remote, commit, key=idempotency_key)

    async def now(self) -> datetime:
        """The store's time."""
        return (await self._remote.get("/v1/clock", Clock)).now

    async def advance_clock(self, by: Duration) -> datetime:
        """Moves a manual clock on, and returns its time once all that fell due has taken effect."""
        return await self._move_clock(advance=by)

    async def set_clock(self, to: datetime) -> datetime:
        """Sets a manual clock, and returns its time once all that fell due has taken effect."""
        return await self._move_clock(set=to)

    async def _move_clock(self, **move: object) -> datetime:
        return (await self._remote.write("POST", "/v1/clock", Clock, fields(move), None, is_long=True)).now

    async def close(self) -> None:
        """Closes the connections. Stop workers first."""
        await self._remote.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
