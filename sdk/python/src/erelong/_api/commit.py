from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

from msgspec import Struct

from .._models import Delivery, Message, Saga, Sent
from .._options import SagaChange, SendOptions, Timeout
from .._remote.remote import Remote
from .._replies import Messages, Results, read
from .._wire import Fields, fields, message_fields, target

Result = Sent | Message[Any] | Saga | None


class Commit:
    """Several writes that happen all or none. Pass it to `client.commit`, or return it from a handler."""

    def __init__(self) -> None:
        self.operations: list[tuple[str, Fields]] = []

    def send(self, queue: str, payload: object, **options: Unpack[SendOptions]) -> Self:
        """Sends a message. Its result is a `Sent`."""
        return self._add("send", {"queue": queue, **message_fields(payload, options)})

    def cancel(
        self,
        queue: str,
        id: str | None = None,
        *,
        key: str | None = None,
        force: bool = False,
        if_pending: bool = False,
    ) -> Self:
        """Cancels a message, which is its result.

        With `if_pending`, one that is leased or finished is left alone, and one that is missing gives `None`.
        """
        return self._add("cancel", dict([target(id, key)], queue=queue, force=force, if_pending=if_pending))

    def complete(self, message: Delivery[Any]) -> Self:
        """Completes a leased message, or fails the commit with `StaleLeaseError`. Its result is `None`."""
        return self._add("complete", {"queue": message.queue, "token": message.token})

    def start_saga(self, id: str, state: object = None, *, timeout: Timeout | None = None) -> Self:
        """Starts a saga, which is its result."""
        return self._add("saga", {"id": id, **saga_write(0, {"state": state, "timeout": timeout})})

    def update_saga(self, saga: Saga, **change: Unpack[SagaChange]) -> Self:
        """Changes a saga, if it is still as it was read. Its result is the new saga."""
        return self._add("saga", {"id": saga.id, **saga_write(saga.revision, change)})

    def _add(self, kind: str, operation: Fields) -> Self:
        self.operations.append((kind, operation))
        return self


def saga_write(revision: int, change: Mapping[str, object]) -> Fields:
    return {**fields(change), "revision": revision}


class _Status(Struct):
    status: str


_READERS: dict[str, Callable[[bytes], Result]] = {
    "send": lambda json: read(json, Messages[Sent]).messages[0],
    "cancel": lambda json: None if read(json, _Status).status == "missing" else read(json, Message[Any]),
    "complete": lambda _: None,
    "saga": lambda json: read(json, Saga),
}


async def apply(remote: Remote, *commits: Commit, key: str | None = None) -> list[Result]:
    operations = [operation for commit in commits for operation in commit.operations]
    body = {"operations": [{kind: operation} for kind, operation in operations]}
    reply = await remote.write("POST", "/v1/commit", Results, body, key)
    return [_READERS[kind](bytes(json)) for (kind, _), json in zip(operations, reply.results, strict=True)]
