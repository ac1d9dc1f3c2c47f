"""One run of a worker, from its start to the end of its drain."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Any, Literal, TypeVar

from .._api.leases import Leases
from .._errors import ErelongError, NotFoundError, StorageFullError, UnknownOutcomeError
from .._models import Delivery, QueueInfo
from .._waiting import first, pauses
from .crew import Handler, Tasks, Threads
from .desk import Desk, Job
from .outcomes import Outcome, Summary, log

T = TypeVar("T")

Until = Literal["stopped", "idle", "empty"]

# All in seconds.
LEASE_DEFAULT = 30.0
# The shortest lease taken over from a queue's settings. A shorter one could run out between two extensions.
LEASE_FLOOR = 1.0
SETTINGS_LIFE = 5.0
# How long a lease waits for a message. A stop sits it out: a reply that was dropped on its way would take its messages
# with it until their leases ran out.
WAIT = 1.0
# The same wait, for a worker that must notice when the queue runs out.
RECHECK = 0.1
# At a stop, how overdue a lease call may get before it is dropped all the same.
GRACE = 3.0
# How long the store gets to take the last outcomes, past the drain timeout.
LAST_SETTLEMENT = 5.0


@dataclass(frozen=True, slots=True)
class Plan:
    handler: Handler
    concurrency: int
    prefetch_max: int
    lease: float | None
    drain_timeout: float


class Shift:
    def __init__(self, leases: Leases[Any], plan: Plan, until: Until) -> None:
        self._leases, self._plan, self._until = leases, plan, until
        self._desk = Desk(plan.concurrency, plan.prefetch_max)
        is_async = any(map(inspect.iscoroutinefunction, (plan.handler, type(plan.handler).__call__)))
        self._crew = (Tasks if is_async else Threads)(self._desk, leases.remote, plan.handler)
        self._summary = Summary()
        self._length = plan.lease or LEASE_DEFAULT

    def stop(self) -> None:
        """Any thread or signal handler may call this."""
        self._desk.is_stopping = True
        self._desk.ring()

    async def run(self) -> Summary:
        leaser, settler = asyncio.create_task(self._lease()), asyncio.create_task(self._settle())
        parts = [leaser, settler, asyncio.create_task(self._keep())]
        # Not before the leaser ends, or its waiting lease would take them again.
        leaser.add_done_callback(lambda _: self._desk.release_waiting())
        for part in parts:
            part.add_done_callback(lambda _: self.stop())
        try:
            try:
                await self._stopping()
            finally:
                # Cancelling a worker drains it too. Cancelling it again cuts that short.
                self.stop()
                await self._drain(leaser, settler)
        finally:
            self._desk.abandon()
            self._crew.dismiss()
            for part in parts:
                part.cancel()
            endings = await asyncio.gather(*parts, return_exceptions=True)
        if fault := next((ending for ending in endings if isinstance(ending, Exception)), None):
            raise fault
        return self._summary

    async def _drain(self, leaser: asyncio.Task[None], settler: asyncio.Task[None]) -> None:
        desk = self._desk

        def is_over() -> bool:
            # Without a settler no outcome counts, but running handlers still get to finish.
            return leaser.done() and (len(desk.outcomes) >= len(desk.holds) if settler.done() else desk.is_clear())

        if await self._within(self._plan.drain_timeout, is_over):
            return
        desk.abandon()
        self._crew.dismiss()
        if not await self._within(LAST_SETTLEMENT, is_over) and not desk.is_clear():
            detail = "the worker stopped before the store took every outcome; those messages will be delivered again"
            raise UnknownOutcomeError(detail)

    async def _lease(self) -> None:
        """Keeps the handlers supplied, one lease call at a time."""
        desk, ran_dry, settings_due = self._desk, False, 0.0
        while True:
            await desk.until(lambda: desk.is_stopping or desk.wanted())
            if self._plan.lease is None and monotonic() >= settings_due:
                # The worker names the length in each call, since a reply gives only its end, by another clock.
                info = await self._info()
                self._length = max(info.settings.lease.total_seconds(), LEASE_FLOOR) if info else LEASE_DEFAULT
                settings_due = monotonic() + SETTINGS_LIFE
            if desk.is_stopping or (ran_dry and await self._is_finished()):
                return
            if wanted := desk.wanted():
                wait = (WAIT if self._until == "stopped" else RECHECK) if ran_dry else 0
                messages = await self._take(wanted, wait)
                ran_dry = len(messages) < wanted
                desk.admit(messages, self._length, ran_dry=ran_dry)
                self._crew.wake(len(messages))

    async def _take(self, count: int, wait: float) -> list[Delivery[Any]]:
        async def given_up(at: float) -> list[Delivery[Any]]:
            await self._stopping()
            await asyncio.sleep(at - monotonic())
            return []

        take = partial(self._leases.take, count, timedelta(seconds=self._length), timedelta(seconds=wait))
        return await first(self._persist(take), given_up(monotonic() + wait + GRACE))

    async def _is_finished(self) -> bool:
        if self._until == "stopped" or not await self._within(RECHECK, self._desk.is_clear):
            return False
        if (info := await self._info()) is None:
            return True
        counts = info.counts
        return counts.leased + (counts.pending if self._until == "empty" else counts.ready - counts.held) == 0

    async def _info(self) -> QueueInfo | None:
        with suppress(NotFoundError):
            return await first(self._persist(self._leases.info), self._stopping())
        return None

    async def _settle(self) -> None:
        """Carries outcomes and extensions to the store, one call at a time, so that neither overtakes the other."""
        desk = self._desk
        while True:
            await desk.until(lambda: desk.outcomes or desk.renewals)
            desk.is_settling = True
            ended, extended = desk.next_settlement()
            desk.ring()
            sent_at, stale = monotonic(), set[str]()
            if settlement := _settlement(ended, extended):
                stale = await self._persist(partial(self._leases.settle, settlement))
            for job, (_, tally, _) in ended:
                if tally:
                    name = "lost" if job.message.token in stale else tally
                    setattr(self._summary, name, getattr(self._summary, name) + 1)
            for job in extended:
                if job.message.token in stale:
                    job.message.lease_lost = True
                else:
                    job.granted_at, job.is_renewing = sent_at, False
            desk.is_settling = False
            desk.ring()

    async def _keep(self) -> None:
        """Watches the age of leases. It never waits for the store, so it notices when the store does not answer."""
        while True:
            await self._desk.until(lambda: self._desk.holds)
            await asyncio.sleep(min(0.05, self._length / 6))
            self._desk.look_over()

    async def _persist(self, call: Callable[[], Awaitable[T]]) -> T:
        """Repeats a call for as long as its failures may pass."""
        backoff, is_reported = pauses(), False
        while True:
            try:
                return await call()
            except ErelongError as error:
                if not (error.is_transient or isinstance(error, StorageFullError)):
                    raise
                if not is_reported:
                    log.warning("the worker of %s will keep trying: %s", self._leases.queue, error)
                    is_reported = True
            await asyncio.sleep(next(backoff))

    async def _stopping(self) -> None:
        await self._desk.until(lambda: self._desk.is_stopping)

    async def _within(self, seconds: float, condition: Callable[[], bool]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._desk.until(condition)
        return condition()


def _settlement(ended: list[tuple[Job, Outcome]], extended: list[Job]) -> dict[str, list[object]]:
    settlement: dict[str, list[object]] = defaultdict(list)
    for job, (action, _, details) in ended:
        if action:
            token = job.message.token
            settlement[action].append(token if details is None else {"token": token, **details})
    for job in extended:
        settlement["extend"].append({"token": job.message.token, "lease": f"{job.length:.6f}s"})
    return settlement
