"""What calls return. Instants are in UTC."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

T = TypeVar("T")

Status = Literal["scheduled", "ready", "leased", "completed", "dead", "cancelled"]
Phase = Literal["waiting", "completed", "cancelled", "timed_out"]
Blocked = Literal["creator_forbidden", "queue_full"]

if TYPE_CHECKING:
    Length = timedelta
else:

    class Length(timedelta):
        """Marks a duration in a reply, since msgspec itself reads a `timedelta` only from ISO 8601."""


_ANY: Decoder[Any] = Decoder()
_ABSENT = Raw()


def _show(value: Struct, lazy: str, raw: bytes) -> str:
    """Shows a lazy field without decoding it, and leaves out private and empty ones."""
    names = (name for name in value.__struct_fields__ if not name.startswith("_") and name != "token")
    parts = [f"{name}={item!r}" for name in names if (item := getattr(value, name)) not in (None, {})]
    return f"{type(value).__name__}({', '.join(parts)}, {lazy}={raw!r})"


class Carrier(Struct, Generic[T], kw_only=True, dict=True):
    """Holds a payload, and decodes it on first use, so that a bad one harms no other."""

    headers: dict[str, str] = {}
    group: str | None = None
    _json: Raw = field(name="payload", default=_ABSENT)
    _set_aside: bytes = field(name="payload_set_aside", default=b"")
    _binary: bytes | None = field(name="payload_base64", default=None)

    _decoder = _ANY

    @property
    def raw(self) -> bytes:
        """The payload's bytes, exactly as they were sent."""
        return self._binary or self._set_aside or bytes(self._json)

    @cached_property
    def payload(self) -> T:
        """The payload: `bytes` if it was sent as such, and `None` if the caller may not read it."""
        return self._decode()

    def _decode(self) -> T:
        text = self._json or self._set_aside
        return cast("T", self._decoder.decode(text) if text else self._binary)

    def __repr__(self) -> str:
        return _show(self, "payload", self.raw)


class Message(Carrier[T], kw_only=True):
    id: str
    queue: str
    status: Status
    created_at: datetime
    attempts: int
    key: str | None = None
    visible_after: datetime | None = None
    asked_for: datetime | None = None
    """Once a retry has moved `visible_after`: the time that was asked for, if one was."""
    expires_at: datetime | None = None
    finished_at: datetime | None = None
    last_error: str | None = None
    held_by: str | None = None
    """The id of the message that holds this one's group."""


class Delivery(Message[T], kw_only=True):
    """A leased message."""

    token: str
    leased_until: datetime
    lease_lost: bool = False
    """A worker sets this when the message may be someone else's. A long handler should look at it, and stop."""


class Sent(Struct, frozen=True):
    id: str
    outcome: Literal["created", "duplicate", "replaced"]
    visible_after: datetime | None = None


class Backoff(Struct, frozen=True):
    initial: Length
    max: Length
    factor: float
    jitter: float


class Rate(Struct, frozen=True):
    limit: int
    per: Length


class Settings(Struct, frozen=True):
    kind: Literal["inbox", "outbox"]
    lease: Length
    max_attempts: int
    backoff: Backoff
    keep_finished: Length
    max_pending: int | None = None
    max_leased: int | None = None
    rate: Rate | None = None


class Counts(Struct, frozen=True):
    pending: int
    scheduled: int
    ready: int
    leased: int
    completed: int
    dead: int
    cancelled: int
    held: int = 0
    """Those of the ready that wait for their group."""


class QueueInfo(Struct, frozen=True):
    name: str
    settings: Settings
    counts: Counts


class PendingTimeout(Carrier[Any], kw_only=True):
    queue: str
    at: datetime
    final: bool
    expires_at: datetime | None = None


class Saga(Struct, kw_only=True, dict=True):
    id: str
    revision: int
    phase: Phase
    creator: str | None = None
    deadline: datetime | None = None
    timeout: PendingTimeout | None = None
    blocked: Blocked | None = None
    _json: Raw = field(name="state", default=_ABSENT)
    _set_aside: bytes = field(name="state_set_aside", default=b"")

    @cached_property
    def state(self) -> Any:
        return _ANY.decode(self._json or self._set_aside or b"null")

    def __repr__(self) -> str:
        return _show(self, "state", self._set_aside or bytes(self._json))


class Schedule(Carrier[Any], kw_only=True):
    name: str
    queue: str
    missed: Literal["latest", "all"] = "latest"
    overlap: Literal["allow", "skip"] = "allow"
    paused: bool = False
    cron: str | None = None
    time_zone: str | None = None
    every: Length | None = None
    start: datetime | None = None
    next: list[datetime] = []
    """The next five occurrences."""
    creator: str | None = None
    blocked: Blocked | None = None


class KeyInfo(Struct, frozen=True):
    id: str


class NewKey(KeyInfo, frozen=True):
    key: str
    """Shown only this once."""

    def __repr__(self) -> str:
        return f"NewKey(id={self.id!r}, key=...)"


class Principal(Struct, frozen=True):
    name: str
    grants: list[str]
    keys: list[KeyInfo]
