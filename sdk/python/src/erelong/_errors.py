"""One exception for each code of the HTTP API."""

from typing import ClassVar


class ErelongError(Exception):
    """A call failed. Act on its class or `code`, and show its text to people."""

    code: str = "unknown"
    is_transient: ClassVar[bool] = False
    """Whether the same call may succeed a moment later."""


class InvalidRequestError(ErelongError, ValueError):
    """A value is malformed or out of range."""

    code = "invalid_request"


class UnauthenticatedError(ErelongError):
    """The API key is missing or unknown."""

    code = "unauthenticated"


class ForbiddenError(ErelongError):
    """The key's principal lacks a grant."""

    code = "forbidden"


class NotFoundError(ErelongError, LookupError):
    """There is no such queue, message, saga, schedule or principal."""

    code = "not_found"


class KeyConflictError(ErelongError):
    """The key is held by a message with another payload."""

    code = "key_conflict"


class WrongStatusError(ErelongError):
    """The state of the message or queue rules the call out."""

    code = "wrong_status"


class StaleLeaseError(ErelongError):
    """The lease no longer holds its message."""

    code = "stale_lease"


class RevisionConflictError(ErelongError):
    """The saga has changed since it was read."""

    code = "revision_conflict"


class SagaFinishedError(ErelongError):
    """The saga is completed, cancelled or timed out."""

    code = "saga_finished"


class LastAdminError(ErelongError):
    """The change would leave no admin with a key."""

    code = "last_admin"


class TooLargeError(ErelongError):
    """A size limit is passed."""

    code = "too_large"


class IdempotencyMismatchError(ErelongError):
    """The idempotency key belongs to another request."""

    code = "idempotency_mismatch"


class QueueFullError(ErelongError):
    """The queue is at its `max_pending`."""

    code = "queue_full"


class StorageFullError(ErelongError):
    """The server's disk has no room for new messages."""

    code = "storage_full"


class OverloadedError(ErelongError):
    """The server had no room for the call, which was certainly not applied."""

    code = "overloaded"
    is_transient = True


class UnavailableError(ErelongError):
    """No node could serve the call, which was certainly not applied."""

    code = "unavailable"
    is_transient = True


class UnknownOutcomeError(ErelongError):
    """The write may have been applied. It is safe to repeat if it had a key or an `idempotency_key`."""

    code = "unknown_outcome"
    is_transient = True


_BY_CODE = {kind.code: kind for kind in ErelongError.__subclasses__()}


def error_of(code: str, detail: str) -> ErelongError:
    error = _BY_CODE.get(code, ErelongError)(detail)
    error.code = code
    return error
