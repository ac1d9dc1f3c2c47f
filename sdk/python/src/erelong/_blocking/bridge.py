"""One event loop in a background thread, and blocking forms of the calls that run on it."""

import asyncio
import os
import selectors
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from .._remote.listing import Listing

P = ParamSpec("P")
R = TypeVar("R")


class _Background:
    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self.thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def started(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self.loop is None:
                # A forked child would share an epoll set, and could take its parent's sockets out of it.
                self.loop = asyncio.SelectorEventLoop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
                self.thread = threading.Thread(target=self.loop.run_forever, name="erelong", daemon=True)
                self.thread.start()
            return self.loop

    def leave_to_parent(self) -> None:
        """A forked child has no background thread, and the connections that it inherits are not its to close."""
        if self.loop is not None:
            self.loop.set_exception_handler(lambda *_: None)
        self.loop, self.thread, self._lock = None, None, threading.Lock()


_background = _Background()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background.leave_to_parent)


def run(call: Coroutine[Any, Any, R]) -> R:
    if threading.current_thread() is _background.thread:
        call.close()
        raise RuntimeError("a blocking call inside an async handler would never return; use AsyncClient there")
    future = asyncio.run_coroutine_threadsafe(call, _background.started())
    try:
        # Python handles a signal only in the main thread, which is not woken if another thread received it.
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=0.5)
        return future.result()
    finally:
        future.cancel()


def clean_up(close: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Runs at exit or in garbage collection, so it starts no thread and does not wait for long."""
    if _background.loop is not None:
        future = asyncio.run_coroutine_threadsafe(close(), _background.loop)
        if threading.current_thread() is not _background.thread:
            with suppress(TimeoutError):
                future.result(timeout=1)


def blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return run(method(self._inner, *args, **kwargs))

    return call


def iterating(method: Callable[Concatenate[Any, P], Listing[R]]) -> Callable[Concatenate[Any, P], Iterator[R]]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        listing = method(self._inner, *args, **kwargs)
        while page := run(listing.next_page()):
            yield from page

    return call
