"""Draining every worker of this process at its first SIGINT or SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_stops: dict[Callable[[], None], bool] = {}
"""How to stop each worker, and whether it runs in the main thread, which alone can set handlers."""
_displaced: dict[int, Any] = {}


@contextmanager
def on_signal(stop: Callable[[], None]) -> Iterator[None]:
    def entry() -> None:
        stop()

    _stops[entry] = is_main = threading.current_thread() is threading.main_thread()
    if is_main and not _displaced:
        for number in (signal.SIGINT, signal.SIGTERM):
            # None stands for a handler that Python did not set, and so could not put back.
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                _displaced[number] = signal.signal(number, _stop_all)
    try:
        yield
    finally:
        del _stops[entry]
        if is_main and not any(list(_stops.values())):
            _restore()


def _stop_all(number: int, frame: FrameType | None) -> None:
    displaced = _displaced.get(number)
    for stop in list(_stops):
        stop()
    # So a second signal does what the first would have done without a worker.
    _restore()
    # A program with a handler of its own, such as a web server, has to stop too.
    if callable(displaced) and displaced is not signal.default_int_handler:
        displaced(number, frame)


def _restore() -> None:
    while _displaced:
        number, handler = _displaced.popitem()
        if signal.getsignal(number) is _stop_all:
            signal.signal(number, handler)
