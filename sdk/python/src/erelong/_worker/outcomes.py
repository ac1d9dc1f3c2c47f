"""What becomes of a message after its handler."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from .._models import Delivery
from .._time import Duration, duration_text, to_timedelta

log = logging.getLogger("erelong")

# A store refuses a time past the year 9998, and with it every other outcome in the same call.
DELAY_MAX = timedelta(days=365_000)
# A character can take six bytes in JSON, and a full call of errors must fit in a request.
ERROR_CHARACTERS_MAX = 2000


class Outcome(NamedTuple):
    action: Literal["complete", "fail", "release", "dead_letter"] | None
    """The list of a settlement that it goes in."""
    tally: Literal["completed", "failed", "given_up", "snoozed"] | None
    details: dict[str, str] | None = None


COMPLETED = Outcome("complete", "completed")
COMMITTED = Outcome(None, "completed")
UNSTARTED = Outcome("release", None, {})
CUT_OFF = Outcome("fail", "failed", {"error": "the worker stopped before the handler finished", "after": "0s"})


@dataclass(slots=True)
class Summary:
    """What one run of a worker did."""

    completed: int = 0
    failed: int = 0
    given_up: int = 0
    snoozed: int = 0
    lost: int = 0
    """Outcomes that came too late to count, since the message was cancelled or leased again."""


class Verdict(Exception):
    outcome: Outcome


class Retry(Verdict):
    """Raise this to use an attempt, and have the message retried after `after` or else the queue's backoff."""

    def __init__(self, error: object, *, after: Duration | None = None) -> None:
        super().__init__(error)
        self.outcome = Outcome("fail", "failed", _error(error) | ({} if after is None else _delay(after)))


class GiveUp(Verdict):
    """Raise this when no retry will help. The message is dead until it is redriven."""

    def __init__(self, error: object) -> None:
        super().__init__(error)
        self.outcome = Outcome("dead_letter", "given_up", _error(error))


class Snooze(Verdict):
    """Raise this to have the message come back after `delay`, with no attempt used."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.outcome = Outcome("release", "snoozed", _delay(delay))


def outcome_of(result: object, message: Delivery[Any]) -> Outcome:
    """An exception counts the same whether it was raised or returned, so a forgotten `raise` completes nothing."""
    if not isinstance(result, BaseException):
        return COMPLETED
    if isinstance(result, Verdict):
        return result.outcome
    log.warning("message %s of %s failed on attempt %d", message.id, message.queue, message.attempts, exc_info=result)
    try:
        return Retry(f"{type(result).__name__}: {result}").outcome
    except Exception:
        return Retry(type(result).__name__).outcome


def _error(error: object) -> dict[str, str]:
    return {"error": str(error)[:ERROR_CHARACTERS_MAX].encode(errors="replace").decode()}


def _delay(delay: Duration) -> dict[str, str]:
    return {"after": duration_text("delay", min(to_timedelta("delay", delay), DELAY_MAX))}
