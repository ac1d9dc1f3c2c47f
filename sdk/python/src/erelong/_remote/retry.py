"""Repeating a request until it is answered, and saying what is known if it never is."""

import asyncio
import time
from itertools import count
from typing import TypeVar

from .._errors import ErelongError, TooLargeError, UnavailableError, UnknownOutcomeError
from .._waiting import pauses
from .._wire import REQUEST_BYTES_MAX
from .nodes import Failure, Nodes, Request

T = TypeVar("T")

# Half the time for which a server remembers an idempotency key.
REPEATABLE_SECONDS = 1800
# These refusals also rule out an earlier try, which may still be on its way. A full queue, say, gets room.
SETTLING_CODES = frozenset(
    ["invalid_request", "too_large", "idempotency_mismatch", "stale_lease", "revision_conflict", "saga_finished"]
)


async def call(nodes: Nodes, request: Request[T]) -> T:
    # A server hangs up on a body that is too large, which would look like a lost reply.
    if (size := len(request.body or b"")) > REQUEST_BYTES_MAX:
        raise TooLargeError(f"the request is {size} bytes, over the limit of {REQUEST_BYTES_MAX}; use several calls")
    started, deadline, in_doubt = time.time(), None, False
    backoff, moves = pauses(), count(1)
    blamed: dict[str, str] = {}
    while True:
        node = nodes.current
        try:
            return await nodes.ask(node, request)
        except Failure as caught:
            failure = caught
        in_doubt |= failure.code == "unknown_outcome"
        deadline = deadline or time.monotonic() + nodes.config.retry_deadline
        if failure.blames_the_node:
            blamed[node] = failure.detail
        # Each node gets a try before the call pauses.
        has_untried_node = failure.blames_the_node and next(moves) % len(nodes.config.urls) != 0
        pause = 0 if has_untried_node else next(backoff) + failure.retry_after
        may_repeat = failure.error().is_transient and (request.is_repeatable or not in_doubt)
        if not may_repeat or time.monotonic() + pause >= deadline:
            break
        await asyncio.sleep(pause)
        # Timers stand still while a machine sleeps, but the server's receipt goes on ageing.
        if time.time() - started > REPEATABLE_SECONDS:
            break
    if failure.blames_the_node and len(blamed) > 1:
        failure.detail = "; ".join(["no node could serve the call", *map(": ".join, blamed.items())])
    raise _verdict(failure, in_doubt, is_read=request.method == "GET")


def _verdict(last: Failure, in_doubt: bool, *, is_read: bool) -> ErelongError:
    error = last.error()
    if is_read:
        return UnavailableError(last.detail) if last.code == "unknown_outcome" else error
    if in_doubt and not (last.is_from_server and last.code in SETTLING_CODES):
        return UnknownOutcomeError(f"the call may or may not have been applied: {last.detail}")
    return error
