"""Every message that a worker holds, from its lease until its outcome leaves for the store.

Handlers' threads only take from `waiting`, add to `outcomes` and note their pace, so the desk needs no lock. All else
happens on the event loop.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from .._models import Delivery
from .._wire import BATCH_MAX, REQUEST_BYTES_MAX
from .outcomes import CUT_OFF, UNSTARTED, Outcome

# Seconds of work to lease ahead: enough to cover a round trip, and too little for other workers to miss.
HORIZON = 0.025
# A message that no handler has started after this many seconds goes back for other workers.
UNSTARTED_MAX = 0.5
# Even a long lease is extended this often, since that is how a handler learns that its message was cancelled.
RENEWAL_MAX = 5
# Leasing pauses while this many outcomes wait for the store.
OUTCOMES_MAX = 2 * BATCH_MAX


@dataclass(slots=True, eq=False)
class Job:
    """A lease, timed by this machine's steady clock alone: the store's may differ from it, or be moved by hand."""

    message: Delivery[Any]
    granted_at: float
    length: float
    is_renewing: bool = False


class Desk:
    def __init__(self, concurrency: int, prefetch_max: int) -> None:
        self.concurrency = concurrency
        self.holds: set[Job] = set()
        self.waiting: deque[Job] = deque()
        self.outcomes: deque[tuple[Job, Outcome]] = deque()
        self.renewals: deque[Job] = deque()
        self.is_settling = False
        self.is_stopping = False
        # How many messages to lease ahead. It starts at none, and at most doubles with each round of messages.
        self._allowance = 0.0
        self._allowance_max = self._prefetch_max = prefetch_max
        self._seconds_per_call: float | None = None
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._is_ringing = False

    def ring(self) -> None:
        """Wakes whoever waits for a change. Any thread may call this, and a burst of calls costs one wake-up."""
        if not self._is_ringing:
            self._is_ringing = True
            # A handler that was given up on may outlive the loop.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._is_ringing = False
        self._changed.set()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def is_clear(self) -> bool:
        """Whether it holds nothing and the store has every outcome."""
        return not self.holds and not self.is_settling

    def wanted(self) -> int:
        """How many messages to lease now, or zero if too few have gone to make a call worthwhile."""
        allowance, done = int(self._allowance), len(self.outcomes)
        room = min(self.concurrency + allowance - (len(self.holds) - done), BATCH_MAX)
        return room if room >= min(max(allowance // 2, 1), BATCH_MAX) and done < OUTCOMES_MAX else 0

    def admit(self, messages: list[Delivery[Any]], length: float, *, ran_dry: bool) -> None:
        now = monotonic()
        jobs = [Job(message, now, length) for message in messages]
        self.holds.update(jobs)
        self.waiting.extend(jobs)
        if size := sum(len(message.raw) for message in messages):
            self._allowance_max = min(self._prefetch_max, REQUEST_BYTES_MAX * len(jobs) // size)
        if ran_dry:
            # What is to come may not be like what went before.
            self._allowance = min(self._allowance, len(jobs))
        self.ring()

    def take(self) -> Job | None:
        """The next message for a handler."""
        try:
            while not self.is_stopping:
                job = self.waiting.popleft()
                if not job.message.lease_lost:
                    return job
                self._finish(job, UNSTARTED)
        except IndexError:
            pass
        return None

    def hand_in(self, job: Job, outcome: Outcome, seconds: float) -> None:
        mean = self._seconds_per_call or seconds
        self._seconds_per_call = mean = mean + (seconds - mean) / 16
        self._allowance = min(self._allowance + 1, self.concurrency * HORIZON / (mean or 1e-9), self._allowance_max)
        self._finish(job, outcome)

    def _finish(self, job: Job, outcome: Outcome) -> None:
        self.outcomes.append((job, outcome))
        self.ring()

    def release_waiting(self, keep: int = 0) -> None:
        with suppress(IndexError):
            while len(self.waiting) > keep:
                self._finish(self.waiting.pop(), UNSTARTED)

    def abandon(self) -> None:
        """Fails the messages whose handlers still run. Only the first outcome of each message counts."""
        self.release_waiting()
        for job in self.holds:
            job.message.lease_lost = True
            self._finish(job, CUT_OFF)

    def next_settlement(self) -> tuple[list[tuple[Job, Outcome]], list[Job]]:
        """One call's worth of outcomes and extensions. A stream of either leaves room for the other."""
        ended = []
        for _ in range(min(len(self.outcomes), BATCH_MAX - min(len(self.renewals), BATCH_MAX // 2))):
            job, _outcome = entry = self.outcomes.popleft()
            if job in self.holds:
                self.holds.remove(job)
                ended.append(entry)
        due = [self.renewals.popleft() for _ in range(min(len(self.renewals), BATCH_MAX - len(ended)))]
        return ended, [job for job in due if job in self.holds]

    def look_over(self) -> None:
        """Gives back messages that have waited too long, and notes the leases that need extending or are lost."""
        now = monotonic()
        startable = max(self.concurrency - (len(self.holds) - len(self.outcomes) - len(self.waiting)), 0)
        with suppress(IndexError):
            if now - self.waiting[startable].granted_at > min(UNSTARTED_MAX, self.waiting[startable].length / 4):
                self.release_waiting(keep=startable)
                self._allowance = 0
        for job in self.holds:
            age = now - job.granted_at
            if age >= job.length:
                job.message.lease_lost = True
            if not job.is_renewing and age >= min(RENEWAL_MAX, job.length / 3):
                job.is_renewing = True
                self.renewals.append(job)
                self.ring()
