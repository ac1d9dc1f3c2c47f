import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypedDict, get_args

from .._api.leases import Leases
from .._errors import InvalidRequestError
from .._time import Duration, to_timedelta
from .crew import Handler
from .outcomes import Summary
from .shift import Plan, Shift, Until
from .signals import on_signal


class WorkerOptions(TypedDict, total=False):
    concurrency: int
    """How many handlers run at once: 1 by default."""
    lease: Duration
    """How long a message stays held after this worker dies. By default the queue's, but at least a second."""
    prefetch_max: int
    """The most messages to lease ahead of a free handler: 2,000 by default. Slow handlers take none."""
    drain_timeout: Duration
    """How long running handlers get after a stop: 30 s by default."""
    handle_signals: bool
    """Whether SIGINT and SIGTERM stop the worker, as they do by default."""


class AsyncWorker:
    """Leases messages, runs a handler on each, extends their leases meanwhile, and settles them."""

    def __init__(self, leases: Leases[Any], handler: Handler, options: WorkerOptions) -> None:
        self._leases = leases
        self._plan = _plan(handler, options)
        self._handles_signals = options.get("handle_signals", True)
        self._shifts: set[Shift] = set()
        self._is_stopped = False

    async def run(self, until: Until = "stopped") -> Summary:
        """Works until `stop` is called, a signal arrives or the task is cancelled, and then drains.

        With `"idle"` it also ends when nothing is due or leased, and with `"empty"` when nothing is pending or leased.
        It raises only if waiting cannot help, as with a refused key.
        """
        if until not in get_args(Until):
            raise InvalidRequestError(f'until: {until!r} is unknown; give "stopped", "idle" or "empty"')
        shift = Shift(self._leases, self._plan, until)
        self._shifts.add(shift)
        if self._is_stopped:
            shift.stop()
        try:
            with self._stopping_on_signal():
                return await shift.run()
        finally:
            self._shifts.remove(shift)

    def stop(self) -> None:
        """Asks the worker to drain, for good, and returns at once. Any thread or handler may call it."""
        self._is_stopped = True
        for shift in list(self._shifts):
            shift.stop()

    def _stopping_on_signal(self) -> AbstractContextManager[None]:
        return on_signal(self.stop) if self._handles_signals else nullcontext()


def _plan(handler: Handler, options: WorkerOptions) -> Plan:
    if unknown := options.keys() - WorkerOptions.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}")
    if not callable(handler) or inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise TypeError("handler: give a function that takes a message, and does not yield")

    def count(name: str, default: int, least: int) -> int:
        value = options.get(name, default)
        if not isinstance(value, int) or value < least:
            raise InvalidRequestError(f"{name}: {value!r} is out of range; give a whole number from {least}")
        return value

    lease = to_timedelta("lease", options["lease"]).total_seconds() if "lease" in options else None
    if lease == 0:
        raise InvalidRequestError("lease: it is zero; give 1 ms to 12 hours")
    drain_timeout = to_timedelta("drain_timeout", options.get("drain_timeout", "30s")).total_seconds()
    return Plan(handler, count("concurrency", 1, least=1), count("prefetch_max", 2000, least=0), lease, drain_timeout)
