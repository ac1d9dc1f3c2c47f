from collections.abc import Sequence

from .._models import NewKey, Principal
from .._remote.listing import Listing
from .._remote.nodes import Request
from .._remote.remote import Remote
from .._replies import Page
from .._wire import segment


class AsyncPrincipals:
    """Who may do what. These calls need the grant `admin`."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    async def put(self, name: str, grants: Sequence[str]) -> Principal:
        """Replaces a principal's grants, and creates it if it is new."""
        return await self._remote.write("PUT", _path(name), Principal, {"grants": grants}, None)

    async def get(self, name: str) -> Principal:
        """The principal with this name."""
        return await self._remote.get(_path(name), Principal)

    async def delete(self, name: str) -> Principal:
        """Deletes a principal and revokes its keys."""
        return await self._remote.write("DELETE", _path(name), Principal, None, None)

    async def create_key(self, name: str) -> NewKey:
        """Makes an API key. No idempotency key covers this, so it is not repeated once it may have been applied."""
        return await self._remote.call(Request("POST", f"{_path(name)}/keys", NewKey, is_repeatable=False))

    async def revoke_key(self, name: str, id: str) -> Principal:
        """Revokes one API key."""
        return await self._remote.write("DELETE", f"{_path(name)}/keys/{segment('id', id)}", Principal, None, None)

    def list(self) -> Listing[Principal]:
        """The principals, by name."""
        return self._remote.listing("/v1/principals", Page[Principal], {})


def _path(name: str) -> str:
    return f"/v1/principals/{segment('name', name)}"
