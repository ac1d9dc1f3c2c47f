"""Leasing and settling, which a queue and its workers share."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from msgspec.json import Decoder

from .._models import Carrier, Delivery, QueueInfo
from .._remote.nodes import Request
from .._remote.remote import Remote
from .._replies import Messages, Settled
from .._time import Duration, to_timedelta
from .._wire import encode, fields, segment

T = TypeVar("T")
C = TypeVar("C", bound=Carrier[Any])


class Leases(Generic[T]):
    def __init__(self, remote: Remote, queue: str, payload_type: Any) -> None:
        self.remote = remote
        self.queue = queue
        self.path = f"/v1/queues/{segment('queue', queue)}"
        self._decoder: Decoder[T] = Decoder(payload_type)

    def typed(self, message: C) -> C:
        """Makes a message decode its payload as this queue's type."""
        message._decoder = self._decoder
        return message

    async def info(self) -> QueueInfo:
        return await self.remote.get(self.path, QueueInfo)

    async def take(self, max: int, lease: Duration | None, wait: Duration) -> list[Delivery[T]]:
        body = {"max": max, **fields({"wait": wait} if lease is None else {"wait": wait, "lease": lease})}
        seconds = to_timedelta("wait", wait).total_seconds()
        request = Request("POST", f"{self.path}/lease", Messages[Delivery[Any]], encode(body), extra_seconds=seconds)
        return list(map(self.typed, (await self.remote.call(request)).messages))

    async def settle(self, settlement: Mapping[str, object]) -> set[str]:
        """Returns the tokens that were stale."""
        return (await self.remote.write("POST", f"{self.path}/settle", Settled, settlement, None)).stale
