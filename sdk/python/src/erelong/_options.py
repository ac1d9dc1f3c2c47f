"""What calls take. Each name means what it does in the HTTP API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Generic, Literal, Required, TypedDict, TypeVar, Unpack
from zoneinfo import ZoneInfo

from ._models import Blocked, Phase, Status
from ._time import Duration
from ._wire import message_fields

T = TypeVar("T")


class When(TypedDict, total=False):
    """One of the two. `after` counts from when the store applies the call."""

    at: datetime
    after: Duration


class SendOptions(When, total=False):
    headers: dict[str, str]
    key: str
    on_conflict: Literal["error", "keep", "replace"]
    group: str
    expires_at: datetime


class NewMessage(Generic[T]):
    """A message for `send_batch`, with options of its own."""

    __slots__ = ("fields",)

    def __init__(self, payload: T, **options: Unpack[SendOptions]) -> None:
        self.fields = message_fields(payload, options)


class Selector(TypedDict, total=False):
    """A message must match every part given."""

    status: Status | Literal["pending"]
    ids: Sequence[str]
    group: str
    header: str
    """Written `NAME:VALUE`."""
    error: str
    """Part of the last error."""
    due_from: datetime
    due_before: datetime
    finished_from: datetime
    finished_before: datetime


class PurgeOptions(Selector, total=False):
    all: bool
    """Needed when there is no selector."""
    dry_run: bool


class RedriveOptions(PurgeOptions, total=False):
    spread: Duration


class BackoffChange(TypedDict, total=False):
    initial: Duration | None
    max: Duration | None
    factor: float | None
    jitter: float | None


class RateChange(TypedDict):
    limit: int
    per: Duration


class SettingsChange(TypedDict, total=False):
    """`None` restores a default."""

    kind: Literal["inbox", "outbox"] | None
    lease: Duration | None
    max_attempts: int | None
    backoff: BackoffChange | None
    keep_finished: Duration | None
    max_pending: int | None
    max_leased: int | None
    rate: RateChange | None


class TimeoutOptions(When, total=False):
    headers: dict[str, str]
    group: str
    expires_at: datetime
    final: bool
    """With `False`, the saga goes on waiting after its message is sent."""


class Timeout:
    """The message that a saga sends to `queue` at its deadline."""

    __slots__ = ("fields",)

    def __init__(self, queue: str, payload: object, **options: Unpack[TimeoutOptions]) -> None:
        self.fields = {"queue": queue, **message_fields(payload, options)}


class SagaChange(TypedDict, total=False):
    """What is left out stays as it is."""

    phase: Literal["waiting", "completed", "cancelled"]
    state: object
    timeout: Timeout | None
    """`None` clears it."""


class SagaFilter(TypedDict, total=False):
    phase: Phase
    blocked: bool | Blocked


class ScheduleOptions(TypedDict, total=False):
    """Give `cron` or `every`."""

    queue: Required[str]
    cron: str
    time_zone: str | ZoneInfo
    every: Duration
    start: datetime
    headers: dict[str, str]
    group: str
    missed: Literal["latest", "all"]
    overlap: Literal["allow", "skip"]
    paused: bool
