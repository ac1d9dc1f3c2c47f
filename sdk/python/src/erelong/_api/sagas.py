from typing import Unpack

from .._models import Saga
from .._options import SagaChange, SagaFilter, Timeout
from .._remote.listing import Listing
from .._remote.remote import Remote
from .._replies import Page
from .._wire import segment
from .commit import saga_write


class AsyncSagas:
    """Records with a deadline. Each times out exactly once, unless it is finished first."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    async def start(
        self, id: str, state: object = None, *, timeout: Timeout | None = None, idempotency_key: str | None = None
    ) -> Saga:
        """Starts a saga, or raises `RevisionConflictError` if it exists."""
        body = saga_write(0, {"state": state, "timeout": timeout})
        return await self._remote.write("POST", _path(id), Saga, body, idempotency_key)

    async def update(self, saga: Saga, *, idempotency_key: str | None = None, **change: Unpack[SagaChange]) -> Saga:
        """Changes a saga, or raises `RevisionConflictError` or `SagaFinishedError` if it is not as it was read."""
        body = saga_write(saga.revision, change)
        return await self._remote.write("POST", _path(saga.id), Saga, body, idempotency_key)

    async def get(self, id: str) -> Saga:
        """The saga with this id."""
        return await self._remote.get(_path(id), Saga)

    async def delete(self, id: str, *, idempotency_key: str | None = None) -> Saga:
        """Erases a saga in any phase, and sends nothing."""
        return await self._remote.write("DELETE", _path(id), Saga, None, idempotency_key)

    def list(self, **filter: Unpack[SagaFilter]) -> Listing[Saga]:
        """The sagas that match, by id."""
        return self._remote.listing("/v1/sagas", Page[Saga], filter)


def _path(id: str) -> str:
    return f"/v1/sagas/{segment('id', id)}"
