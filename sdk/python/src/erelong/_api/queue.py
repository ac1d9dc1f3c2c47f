from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar, Unpack

from .._errors import StaleLeaseError
from .._models import Delivery, Message, QueueInfo, Sent
from .._options import NewMessage, PurgeOptions, RedriveOptions, Selector, SendOptions, SettingsChange, When
from .._remote.listing import Listing
from .._replies import Count, Page
from .._time import Duration
from .._wire import fields, message_fields, query, segment, target
from .._worker.worker import AsyncWorker, WorkerOptions
from .leases import Leases

T = TypeVar("T")


class AsyncQueue(Generic[T]):
    """A queue whose payloads are `T`. A write returns once it is on disk."""

    def __init__(self, leases: Leases[T]) -> None:
        self.name = leases.queue
        self._leases, self._remote, self._path = leases, leases.remote, leases.path

    async def send(self, payload: T, *, idempotency_key: str | None = None, **options: Unpack[SendOptions]) -> Sent:
        """Sends a message: `bytes` as they are, and anything else as JSON. Concurrent sends share requests."""
        messages = [message_fields(payload, options)]
        return (await self._remote.send(f"{self._path}/messages", messages, idempotency_key))[0]

    async def send_batch(
        self, messages: Iterable[T | NewMessage[T]], *, idempotency_key: str | None = None
    ) -> list[Sent]:
        """Sends up to 1,000 messages, all or none. Each is a payload, or a `NewMessage` with options."""
        batch = [item.fields if isinstance(item, NewMessage) else message_fields(item, {}) for item in messages]
        return await self._remote.send(f"{self._path}/messages", batch, idempotency_key) if batch else []

    def worker(self, handler: Callable[[Delivery[T]], object], **options: Unpack[WorkerOptions]) -> AsyncWorker:
        """A worker that calls `handler` for each message: as a task if it is async, and otherwise in a thread."""
        return AsyncWorker(self._leases, handler, options)

    async def get(self, id: str | None = None, *, key: str | None = None) -> Message[T]:
        """The message with this id or key."""
        return self._leases.typed(await self._remote.get(self._path_of(id, key), Message[Any]))

    def messages(self, **selector: Unpack[Selector]) -> Listing[Message[T]]:
        """The messages that match, in order of creation. Pages are fetched as they are needed."""

        async def fetch(paging: dict[str, str]) -> Page[Message[T]]:
            page = await self._remote.get(f"{self._path}/messages{query({**selector, **paging})}", Page[Message[Any]])
            page.messages = list(map(self._leases.typed, page.messages))
            return page

        return Listing(fetch)

    async def reschedule(
        self, id: str | None = None, *, key: str | None = None, idempotency_key: str | None = None, **when: Unpack[When]
    ) -> Message[T]:
        """Moves a pending message to `at` or `after`."""
        path = self._path_of(id, key)
        return self._leases.typed(await self._remote.write("PATCH", path, Message[Any], fields(when), idempotency_key))

    async def cancel(
        self, id: str | None = None, *, key: str | None = None, force: bool = False, idempotency_key: str | None = None
    ) -> Message[T]:
        """Cancels a pending message, or with `force` a leased one."""
        path = self._path_of(id, key) + query({"force": force})
        return self._leases.typed(await self._remote.write("DELETE", path, Message[Any], None, idempotency_key))

    async def redrive(self, *, idempotency_key: str | None = None, **options: Unpack[RedriveOptions]) -> int:
        """Gives the dead messages that match a fresh set of attempts, and counts them."""
        return await self._change_many("redrive", options, idempotency_key)

    async def purge(self, *, idempotency_key: str | None = None, **options: Unpack[PurgeOptions]) -> int:
        """Removes the messages that match and are not leased, and counts them."""
        return await self._change_many("purge", options, idempotency_key)

    async def info(self) -> QueueInfo:
        """The queue's settings and counts."""
        return await self._leases.info()

    async def configure(self, *, idempotency_key: str | None = None, **settings: Unpack[SettingsChange]) -> QueueInfo:
        """Changes the settings given, and creates the queue if it is new. `None` restores a default."""
        return await self._remote.write("PATCH", self._path, QueueInfo, fields(settings), idempotency_key)

    async def delete(self, *, idempotency_key: str | None = None) -> QueueInfo:
        """Deletes the queue, which must have no pending, leased or dead messages."""
        return await self._remote.write("DELETE", self._path, QueueInfo, None, idempotency_key, is_long=True)

    async def lease(self, max: int = 1, *, lease: Duration | None = None, wait: Duration = "0s") -> list[Delivery[T]]:
        """Takes up to `max` due messages, for the caller to settle. A worker does all of this for you."""
        return await self._leases.take(max, lease, wait)

    async def complete(self, message: Delivery[T]) -> None:
        """Marks a leased message done. This and the four below raise `StaleLeaseError` if the lease is gone."""
        await self._settle(message, "complete", None)

    async def fail(self, message: Delivery[T], error: str | None = None, *, after: Duration | None = None) -> None:
        """Has a leased message retried after the queue's backoff, or after `after`."""
        await self._settle(message, "fail", {"error": error, "after": after})

    async def extend(self, message: Delivery[T], lease: Duration) -> None:
        """Makes the lease end this long from now."""
        await self._settle(message, "extend", {"lease": lease})

    async def release(self, message: Delivery[T], *, after: Duration | None = None) -> None:
        """Gives a leased message back, and its attempt too."""
        await self._settle(message, "release", {"after": after})

    async def dead_letter(self, message: Delivery[T], error: str | None = None) -> None:
        """Makes a leased message dead, with no more retries."""
        await self._settle(message, "dead_letter", {"error": error})

    async def _settle(self, message: Delivery[T], action: str, details: Mapping[str, object] | None) -> None:
        entry: object = message.token
        if details is not None:
            entry = fields({"token": entry} | {name: value for name, value in details.items() if value is not None})
        if await self._leases.settle({action: [entry]}):
            raise StaleLeaseError(f"the lease no longer holds message {message.id}; stop working on it")

    async def _change_many(self, action: str, options: Mapping[str, object], key: str | None) -> int:
        path = f"{self._path}/{action}"
        return (await self._remote.write("POST", path, Count, fields(options), key, is_long=True)).count

    def _path_of(self, id: str | None, key: str | None) -> str:
        kind, text = target(id, key)
        return f"{self._path}/{'keys' if kind == 'key' else 'messages'}/{segment(kind, text)}"
