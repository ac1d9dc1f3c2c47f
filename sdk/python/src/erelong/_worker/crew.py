"""Running handlers: async ones as tasks, and others in threads."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import monotonic
from typing import Any

from .._api.commit import Commit, apply
from .._models import Delivery
from .._remote.remote import Remote
from .desk import Desk, Job
from .outcomes import COMMITTED, Outcome, outcome_of

Handler = Callable[[Delivery[Any]], object]

# The seconds for which handlers that never wait may keep the event loop from the rest of the worker.
TURN = 0.005


class Crew:
    def __init__(self, desk: Desk, remote: Remote, handler: Handler) -> None:
        self._desk, self._remote, self._handler = desk, remote, handler

    def wake(self, count: int) -> None:
        """Sees to it that `count` new messages are started, as far as the concurrency allows."""
        raise NotImplementedError

    def dismiss(self) -> None:
        raise NotImplementedError

    def _start(self, job: Job) -> object:
        """What the handler returns or raises."""
        try:
            # A payload that cannot be decoded fails here, and the handler never sees it.
            job.message.payload = job.message._decode()
            return self._handler(job.message)
        except BaseException as error:
            return error

    async def _conclude(self, job: Job, result: object) -> Outcome:
        try:
            while result is not None and inspect.isawaitable(result):
                result = await result
            if isinstance(result, Commit):
                # If the outcome is unknown the attempt is failed, which is stale if the commit was applied.
                await apply(self._remote, result, Commit().complete(job.message))
                return COMMITTED
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            result = error
        return outcome_of(result, job.message)


class Tasks(Crew):
    def __init__(self, desk: Desk, remote: Remote, handler: Handler) -> None:
        super().__init__(desk, remote, handler)
        self._tasks: set[asyncio.Task[None]] = set()

    def wake(self, count: int) -> None:
        for _ in range(min(count, self._desk.concurrency - len(self._tasks))):
            self._tasks.add(asyncio.create_task(self._work()))

    def dismiss(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _work(self) -> None:
        desk, task = self._desk, asyncio.current_task()
        assert task is not None
        share, rested_at = TURN / desk.concurrency, monotonic()
        try:
            while not task.cancelling() and (job := desk.take()):
                began = monotonic()
                outcome = await self._conclude(job, self._start(job))
                ended = monotonic()
                desk.hand_in(job, outcome, ended - began)
                if ended - rested_at > share:
                    await asyncio.sleep(0)
                    rested_at = monotonic()
        finally:
            self._tasks.discard(task)


class Threads(Crew):
    def __init__(self, desk: Desk, remote: Remote, handler: Handler) -> None:
        super().__init__(desk, remote, handler)
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[bool] = SimpleQueue()
        for number in range(desk.concurrency):
            # A handler that outlasts the drain must not keep the process alive.
            threading.Thread(target=self._work, name=f"erelong-handler-{number}", daemon=True).start()

    def wake(self, count: int) -> None:
        for _ in range(min(count, self._desk.concurrency - self._calls.qsize())):
            self._calls.put(True)

    def dismiss(self) -> None:
        for _ in range(self._desk.concurrency):
            self._calls.put(False)

    def _work(self) -> None:
        while self._calls.get():
            while job := self._desk.take():
                began, result = monotonic(), self._start(job)
                # A handler that was given up on may have outlived the loop.
                if _needs_the_loop(result) and not self._loop.is_closed():
                    outcome = asyncio.run_coroutine_threadsafe(self._conclude(job, result), self._loop).result()
                else:
                    outcome = outcome_of(result, job.message)
                self._desk.hand_in(job, outcome, monotonic() - began)


def _needs_the_loop(result: object) -> bool:
    return result is not None and (isinstance(result, Commit) or inspect.isawaitable(result))
