"""Joining concurrent sends to one queue into one request.

A send never waits for company. It leaves as soon as a courier is free, with whatever else has gathered by then.
Couriers are tasks of their own, so a caller that is cancelled harms no other.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field

from .._errors import ErelongError, UnauthenticatedError, UnknownOutcomeError
from .._models import Sent
from .._wire import BATCH_MAX

# For each queue. With two, one request is written or read while the server works on the other.
COURIERS_MAX = 2
# After this many seconds a request is left to finish by itself, so that its retries hold up no later send.
COURIER_PATIENCE = 0.25
# Joining more would save nothing, and the server's other callers must wait while it stores a request.
LOAD_BYTES_MAX = 1 << 20


@dataclass(slots=True)
class Parcel:
    """One caller's messages, as JSON objects with commas between them."""

    json: bytes
    count: int
    reply: asyncio.Future[list[Sent]]


@dataclass(slots=True)
class Lane:
    waiting: deque[Parcel] = field(default_factory=deque)
    couriers: int = 0

    def load(self) -> list[Parcel]:
        """The oldest sends that fit in one request, without those whose callers have gone."""
        load: list[Parcel] = []
        count = size = 0
        while self.waiting:
            parcel = self.waiting[0]
            if not parcel.reply.cancelled():
                count, size = count + parcel.count, size + len(parcel.json) + 1
                if load and (count > BATCH_MAX or size > LOAD_BYTES_MAX):
                    break
                load.append(parcel)
            self.waiting.popleft()
        return load


class Joiner:
    def __init__(self, post: Callable[[str, bytes], Awaitable[list[Sent]]]) -> None:
        self._post = post
        self._lanes: dict[str, Lane] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def send(self, path: str, json: bytes, count: int) -> Awaitable[list[Sent]]:
        parcel = Parcel(json, count, asyncio.get_running_loop().create_future())
        lane = self._lanes.get(path) or self._lanes.setdefault(path, Lane())
        lane.waiting.append(parcel)
        if lane.couriers < COURIERS_MAX:
            lane.couriers += 1
            self._spawn(self._carry(path, lane))
        return parcel.reply

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _carry(self, path: str, lane: Lane) -> None:
        try:
            while load := lane.load():
                await asyncio.wait([self._spawn(self._deliver(path, load))], timeout=COURIER_PATIENCE)
        finally:
            lane.couriers -= 1
            if lane.couriers == 0:
                del self._lanes[path]

    async def _deliver(self, path: str, load: list[Parcel]) -> None:
        try:
            sent = await self._post(path, b",".join([parcel.json for parcel in load]))
            if len(sent) != sum(parcel.count for parcel in load):
                raise UnknownOutcomeError("the server's reply does not name every message that was sent")
        except Exception as error:
            # A refused request stored nothing. If one message can be the cause, each half is sent again by itself.
            if len(load) > 1 and _may_concern_one_message(error):
                half = len(load) // 2
                await asyncio.gather(self._deliver(path, load[:half]), self._deliver(path, load[half:]))
                return
            for parcel in load:
                if not parcel.reply.cancelled():
                    parcel.reply.set_exception(error)
        else:
            start = 0
            for parcel in load:
                if not parcel.reply.cancelled():
                    parcel.reply.set_result(sent[start : start + parcel.count])
                start += parcel.count


def _may_concern_one_message(error: Exception) -> bool:
    return isinstance(error, ErelongError) and not error.is_transient and not isinstance(error, UnauthenticatedError)
