from typing import Unpack

from .._models import Schedule
from .._options import ScheduleOptions
from .._remote.listing import Listing
from .._remote.remote import Remote
from .._replies import Page
from .._wire import message_fields, segment


class AsyncSchedules:
    """Messages that recur."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    async def put(
        self, name: str, *, payload: object, idempotency_key: str | None = None, **options: Unpack[ScheduleOptions]
    ) -> Schedule:
        """Creates or replaces a schedule. One whose timing is unchanged keeps its beat."""
        return await self._remote.write("PUT", _path(name), Schedule, message_fields(payload, options), idempotency_key)

    async def get(self, name: str) -> Schedule:
        """The schedule with this name."""
        return await self._remote.get(_path(name), Schedule)

    async def pause(self, name: str, *, idempotency_key: str | None = None) -> Schedule:
        """Stops a schedule from sending, and changes nothing else of it."""
        return await self._remote.write("PATCH", _path(name), Schedule, {"paused": True}, idempotency_key)

    async def resume(self, name: str, *, idempotency_key: str | None = None) -> Schedule:
        """Has a paused schedule go on, without making up for the pause."""
        return await self._remote.write("PATCH", _path(name), Schedule, {"paused": False}, idempotency_key)

    async def delete(self, name: str, *, idempotency_key: str | None = None) -> Schedule:
        """Deletes a schedule. The messages that it has sent stay."""
        return await self._remote.write("DELETE", _path(name), Schedule, None, idempotency_key)

    def list(self) -> Listing[Schedule]:
        """The schedules, by name."""
        return self._remote.listing("/v1/schedules", Page[Schedule], {})


def _path(name: str) -> str:
    return f"/v1/schedules/{segment('name', name)}"
